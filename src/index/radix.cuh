/* One pass of a stable radix sort, over a block's tile of entries.
 *
 * The block ranks its entries by one digit, orders them in shared memory, and writes them out in
 * runs. All that it needs from the table's other tiles is their count of each digit. */
#ifndef RAFTER_INDEX_RADIX_CUH
#define RAFTER_INDEX_RADIX_CUH

#include "index/records.cuh"

constexpr unsigned TILE_ENTRIES = ON_HOPPER ? SORT_HOPPER_TILE_ENTRIES : SORT_PORTABLE_TILE_ENTRIES;
constexpr unsigned ITEMS = TILE_ENTRIES / SORT_THREADS;
constexpr unsigned ITEM_BATCH = SORT_BATCH_ENTRIES / SORT_THREADS;
constexpr unsigned SORT_WARPS = SORT_THREADS / WARP;
/* Fills a tile past the table's end. It has the last digit in every pass, so it stays last. */
constexpr uint32_t PADDING = 0xffffffffU;

struct alignas(SORT_ENTRY_BYTES) entry {
    uint32_t key, position;
};
using items = entry[ITEMS];

/* The block's dynamic shared memory. */
union exchange_area {
    uint16_t warp_counts[SORT_WARPS][SORT_DIGITS];
    entry entries[TILE_ENTRIES];
};

struct digit_tables {
    uint32_t counts[SORT_DIGITS];
    uint32_t shifts[SORT_DIGITS]; /* From a place in the tile to a place in the table. */
    uint2 warp_sums[SORT_WARPS];
};

/* For one digit: its entries in the table's earlier tiles, and in all of them. */
struct digit_share {
    uint32_t before, total;
};

/* A warp owns consecutive entries, and its lanes take them in turn. */
struct sort_tile {
    uint32_t begin, size;

    __device__ sort_tile(const sort_record &table, unsigned number)
        : begin(min(number * table.tile_entries, uint32_t(table.indices.count))),
          size(min(table.tile_entries, uint32_t(table.indices.count) - begin))
    {
    }

    /* Of each thread, with padding. */
    __device__ uint32_t item_count() const
    {
        return (size + SORT_BATCH_ENTRIES - 1) / SORT_BATCH_ENTRIES * ITEM_BATCH;
    }

    /* Whether the threads have this item at all, be it only padding. */
    __device__ bool handles(size_t item) const
    {
        return item / ITEM_BATCH * SORT_BATCH_ENTRIES < size;
    }

    __device__ uint32_t place(size_t item) const
    {
        return (warp_id() * item_count() + uint32_t(item)) * WARP + lane_id();
    }

    __device__ uint32_t position(size_t item) const
    {
        return begin + place(item);
    }

    /* This thread's items that are no padding. */
    __device__ uint32_t real_count() const
    {
        return min(item_count(), (size - min(size, place(0)) + WARP - 1) / WARP);
    }
};

__device__ inline unsigned digit_of(uint32_t key, unsigned pass)
{
    return key >> pass * SORT_DIGIT_BITS & (SORT_DIGITS - 1);
}

/* The lanes that hold the same digit, by a vote on each bit. */
__device__ inline unsigned lanes_with(unsigned digit)
{
    unsigned peers = ALL_LANES;
#pragma unroll
    for (unsigned bit = 0; bit < SORT_DIGIT_BITS; bit++)
        asm volatile("{ .reg .pred set; .reg .b32 lanes;\n"
                     "  and.b32 lanes, %1, %2; setp.ne.u32 set, lanes, 0;\n"
                     "  vote.sync.ballot.b32 lanes, set, 0xffffffff;\n"
                     "  @!set not.b32 lanes, lanes; and.b32 %0, %0, lanes; }"
                     : "+r"(peers)
                     : "r"(digit), "r"(1U << bit));
    return peers;
}

/* Its steps run in the order in which they stand. */
struct radix_pass {
    exchange_area &area;
    digit_tables &digits;
    const sort_tile &tile;
    const unsigned pass;
    uint32_t rank_pairs[ITEMS / 2] = {};

    __device__ uint32_t rank(unsigned item) const
    {
        return uint16_t(rank_pairs[item / 2] >> item % 2 * 16);
    }

    __device__ void add_rank(unsigned item, uint32_t value)
    {
        rank_pairs[item / 2] += value << item % 2 * 16;
        /* Or the compiler sees through the packing, and spends a register on each. */
        asm volatile("" : "+r"(rank_pairs[item / 2]));
    }

    /* Ranks each item among its warp's entries of the same digit, and counts the tile's digits. */
    __device__ void rank_in_warps(const items &own)
    {
        uint16_t *counts = area.warp_counts[warp_id()];
#pragma unroll
        for (unsigned i = 0; i < SORT_DIGITS / 8; i += WARP)
            reinterpret_cast<uint4 *>(counts)[i + lane_id()] = uint4{};
#pragma unroll
        for (unsigned i = 0; i < ITEMS; i++) {
            if (!tile.handles(i))
                break;
            const unsigned digit = digit_of(own[i].key, pass);
            const unsigned peers = lanes_with(digit);
            __syncwarp();
            const uint32_t earlier = counts[digit] + __popc(peers & lower_lanes());
            add_rank(i, earlier);
            __syncwarp();
            if (peers >> lane_id() == 1)
                counts[digit] = uint16_t(earlier + 1);
        }
        __syncthreads();
        uint32_t count = 0;
#pragma unroll
        for (auto &warp : area.warp_counts)
            count += warp[threadIdx.x];
        digits.counts[threadIdx.x] = count;
    }

    /* Exclusive sums, over the block, of two values at once. */
    __device__ uint2 sums_before(uint2 value) const
    {
        const uint2 sums{warp_inclusive_sum(value.x), warp_inclusive_sum(value.y)};
        if (lane_id() == WARP - 1)
            digits.warp_sums[warp_id()] = sums;
        __syncthreads();
        const uint2 earlier = lane_id() < warp_id() ? digits.warp_sums[lane_id()] : uint2{};
        return {warp_sum(earlier.x) + sums.x - value.x, warp_sum(earlier.y) + sums.y - value.y};
    }

    /* Leaves the tile in order in shared memory. The share is of the digit threadIdx.x. */
    __device__ void order(const items &own, digit_share share)
    {
        const uint2 starts = sums_before({digits.counts[threadIdx.x], share.total});
        digits.shifts[threadIdx.x] = starts.y + share.before - starts.x;
        uint32_t place = starts.x;
#pragma unroll 4
        for (auto &warp : area.warp_counts) {
            const uint32_t count = warp[threadIdx.x];
            warp[threadIdx.x] = uint16_t(place);
            place += count;
        }
        __syncthreads();
#pragma unroll
        for (unsigned i = 0; i < ITEMS; i++)
            if (tile.handles(i))
                add_rank(i, area.warp_counts[warp_id()][digit_of(own[i].key, pass)]);
        __syncthreads();
#pragma unroll
        for (unsigned i = 0; i < ITEMS; i++)
            if (tile.handles(i))
                area.entries[rank(i)] = own[i];
        __syncthreads();
    }

    __device__ void write(uint32_t *keys, uint32_t *positions) const
    {
#pragma unroll 4
        for (unsigned place = threadIdx.x; place < tile.size; place += SORT_THREADS) {
            const entry found = area.entries[place];
            const uint32_t to = place + digits.shifts[digit_of(found.key, pass)];
            keys[to] = found.key;
            positions[to] = found.position;
        }
    }
};

#endif
