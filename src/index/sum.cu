/* Sums gradient rows into their table rows, in a fixed order and with no atomic on the data.
 *
 * A block owns one chunk of the columns of a tile (tiles.cuh). It starts the copies of all the
 * tile's gradient rows into shared memory, zeroes its empty rows while they fly, then sums each run
 * of equal keys and writes its row. A run that crosses tiles leaves a partial sum in each,
 * and whichever block comes last adds those up. The order of every sum depends on the indices and
 * the row's size, never on the width of a piece. Bound by memory bandwidth. */
#include "gpu/vector.cuh"
#include "index/tiles.cuh"

namespace
{

/* As many as Hopper's shared memory holds. Other cards hold fewer, and may use more registers. */
constexpr int BLOCKS_PER_SM = ON_HOPPER ? 5 : 3;
constexpr uint32_t NO_ROW = 0xffffffffU;
constexpr unsigned WORDS = SUM_MAX_ENTRIES / WARP;
constexpr unsigned ENTRIES_PER_THREAD = SUM_MAX_ENTRIES / SUM_THREADS;
/* A stretch of this many entries inside one run is summed beforehand, by threads of its own. */
constexpr unsigned SEGMENT = WARP;
/* One thread adds up the ways' sums at the end, so more would only move the wait there. */
constexpr unsigned MAX_WAYS = 32;

using sum_list = record_list<MEDIUM_LIST_BYTES>;

struct shared_tile {
    alignas(16) char stage[SUM_STAGE_BYTES];
    alignas(16) char segment_sums[2 * SUM_STAGE_BYTES / SEGMENT];
    uint32_t run_rows[SUM_MAX_ENTRIES];
    uint16_t run_starts[SUM_MAX_ENTRIES + 2];
    uint32_t heads[WORDS];                  /* A bit for each entry that starts a run. */
    uint32_t named[WORDS << SUM_ROW_SHIFT]; /* A bit for each row that has an entry. */
    tile_edge edges[2];
    uint32_t sharing[2][2]; /* For the run cut by each edge: its first and last tile. */
    uint32_t came_last[2];
};

/* A thread's keys, SUM_THREADS apart. Lane i also has the key before its warp's i-th ones. */
struct tile_keys {
    uint32_t rows[ENTRIES_PER_THREAD];
    uint32_t before;
};

template <typename T, int PIECE_BYTES>
struct tile_sum {
    static constexpr int N = PIECE_BYTES / sizeof(T);
    /* Loads that pass through registers are limited by them. */
    static constexpr unsigned GATHER_LOADS = N == 1 ? 4 : 8;
    using raw = word<PIECE_BYTES>;
    using piece = vector<T, N>;
    using sum = typename sum_of<T>::type;
    using sums = vector<sum, N>;
    static constexpr unsigned PARTIAL_LOADS = 48 / sizeof(sum);

    shared_tile &shared;
    const sum_record &table;
    const column own;
    const unsigned tile, chunk;
    unsigned entries = 0, runs = 0;

    template <typename U>
    __device__ U &in_lane(char *rows, unsigned row) const
    {
        return reinterpret_cast<U *>(rows)[row * table.map.lanes + own.lane];
    }

    __device__ bool misaligned() const
    {
        return N == 1 && table.misaligned;
    }

    __device__ raw load(const char *from) const
    {
        if constexpr (N == 1)
            if (misaligned())
                return load_bytewise<raw>(from);
        return *reinterpret_cast<const raw *>(from);
    }

    __device__ void store(char *to, raw value) const
    {
        if constexpr (N == 1)
            if (misaligned())
                return store_bytewise(to, value);
        *reinterpret_cast<raw *>(to) = value;
    }

    /* Where the tile is if the indices are spread evenly. Two warps fetch keys, two positions. */
    __device__ void prefetch_likely_entries() const
    {
        const uint32_t share = table.count / table.tiles + 1;
        const uint32_t within = threadIdx.x % (2 * WARP) * (SUM_MAX_ENTRIES / (2 * WARP));
        const uint32_t entry = tile * share + within;
        if (within < share && entry < table.count)
            prefetch_to_l2(table.entries + entry + (warp_id() & 2 ? table.count : 0));
    }

    __device__ void find_tile()
    {
        if (warp_id() < 2) {
            const tile_edge edge = find_edge(table, tile + warp_id());
            if (lane_id() == 0)
                shared.edges[warp_id()] = edge;
        } else if (warp_id() >= 4) {
            prefetch_likely_entries();
        }
        for (unsigned i = threadIdx.x; i < WORDS << SUM_ROW_SHIFT; i += SUM_THREADS)
            shared.named[i] = 0;
        __syncthreads();
        entries = shared.edges[1].entry - shared.edges[0].entry;
    }

    __device__ const char *gradient(uint32_t position) const
    {
        return own.from + position * table.map.from_stride;
    }

    __device__ void start_gather() const
    {
        const uint32_t *positions = table.entries + table.count + shared.edges[0].entry;
        for (unsigned first = own.slot; own.active && first < entries;
             first += GATHER_LOADS * own.slots) {
            uint32_t found[GATHER_LOADS];
#pragma unroll
            for (unsigned i = 0, entry = first; i < GATHER_LOADS; i++, entry += own.slots)
                found[i] = positions[min(entry, entries - 1)];
            raw pieces[GATHER_LOADS] = {};
            if constexpr (!HAS_COPY_ASYNC<PIECE_BYTES>) {
#pragma unroll
                for (unsigned i = 0; i < GATHER_LOADS; i++)
                    pieces[i] = load(gradient(found[i]));
            }
#pragma unroll
            for (unsigned i = 0, entry = first; i < GATHER_LOADS; i++, entry += own.slots) {
                if (entry >= entries)
                    continue;
                raw &to = in_lane<raw>(shared.stage, entry);
                if constexpr (!HAS_COPY_ASYNC<PIECE_BYTES>)
                    to = pieces[i];
                else if (misaligned())
                    to = load(gradient(found[i]));
                else
                    copy_async<PIECE_BYTES>(&to, gradient(found[i]));
            }
        }
    }

    /* Before the gather, or these loads would queue behind it. */
    __device__ tile_keys load_keys() const
    {
        const uint32_t *keys = table.entries + shared.edges[0].entry;
        tile_keys found{};
#pragma unroll
        for (unsigned i = 0, entry = threadIdx.x; i < ENTRIES_PER_THREAD; i++, entry += SUM_THREADS)
            found.rows[i] = entry < entries ? keys[entry] : 0;
        const unsigned first = lane_id() * SUM_THREADS + warp_id() * WARP;
        found.before = first < entries && first > 0 ? keys[first - 1] : NO_ROW;
        return found;
    }

    /* Lists the runs, and marks the rows that have one. */
    __device__ void find_runs(const tile_keys &keys)
    {
        const auto &rows = keys.rows;
        bool heads[ENTRIES_PER_THREAD];
#pragma unroll
        for (unsigned i = 0, entry = threadIdx.x; i < ENTRIES_PER_THREAD;
             i++, entry += SUM_THREADS) {
            const uint32_t before = __shfl_sync(ALL_LANES, keys.before, int(i));
            const uint32_t left = __shfl_up_sync(ALL_LANES, rows[i], 1);
            heads[i] = entry < entries && rows[i] != (lane_id() == 0 ? before : left);
            const unsigned word = __ballot_sync(ALL_LANES, heads[i]);
            if (lane_id() == 0)
                shared.heads[entry / WARP] = word;
            const uint32_t row = rows[i] - shared.edges[0].row;
            if (heads[i] && table.zero_rest && rows[i] >= shared.edges[0].row)
                atomicOr(&shared.named[row / WARP], 1U << row % WARP);
        }
        __syncthreads();
        const unsigned in_word = lane_id() < WORDS ? __popc(shared.heads[lane_id()]) : 0;
        const unsigned through_word = warp_inclusive_sum(in_word);
        runs = __shfl_sync(ALL_LANES, through_word, WARP - 1);
#pragma unroll
        for (unsigned i = 0, entry = threadIdx.x; i < ENTRIES_PER_THREAD;
             i++, entry += SUM_THREADS) {
            const unsigned before =
                __shfl_sync(ALL_LANES, through_word - in_word, int(entry / WARP));
            if (heads[i]) {
                const unsigned run = before + __popc(shared.heads[entry / WARP] & lower_lanes());
                shared.run_starts[run] = uint16_t(entry);
                shared.run_rows[run] = rows[i];
            }
        }
        if (threadIdx.x == 0)
            shared.run_starts[runs] = uint16_t(entries);
    }

    /* Whether this tile leaves a partial sum at that edge. A run cut by both counts as the first.
     */
    __device__ bool leaves_partial(unsigned side) const
    {
        return shared.edges[side].split && (side == 0 || runs > 1 || !shared.edges[0].split);
    }

    __device__ void find_sharing_tiles() const
    {
        const unsigned side = warp_id() / 2;
        if (side >= 2 || !leaves_partial(side))
            return;
        const uint32_t found =
            find_sharing_tile(table, tile + side, shared.edges[side], warp_id() % 2 == 0);
        if (lane_id() == 0)
            shared.sharing[side][warp_id() % 2] = found;
    }

    __device__ void zero_empty_rows() const
    {
        if (!table.zero_rest || !own.active)
            return;
        const uint32_t rows = shared.edges[1].row - shared.edges[0].row;
        char *to = own.to + (shared.edges[0].row + own.slot) * table.map.to_stride;
        /* Part of a sector costs L2 more than all of it. A row's sum is written after a barrier. */
        const bool all = uint64_t(table.map.to_stride) < SECTOR_BYTES;
#pragma unroll 2
        for (uint32_t row = own.slot; row < rows;
             row += own.slots, to += own.slots * table.map.to_stride)
            if (all || !(shared.named[row / WARP] >> row % WARP & 1))
                store(to, raw{});
    }

    __device__ void add_entries(sums &total, unsigned begin, unsigned end) const
    {
#pragma unroll 1
        for (unsigned entry = begin; entry < end; entry++)
            total.add(bit_cast<piece>(raw(in_lane<raw>(shared.stage, entry))));
    }

    __device__ void sum_segments() const
    {
        const bool whole = lane_id() < entries / SEGMENT && shared.heads[lane_id()] <= 1;
        const unsigned segments = __ballot_sync(ALL_LANES, whole);
        if (segments == 0)
            return;
        for (unsigned segment = own.slot; own.active && segment < WORDS; segment += own.slots)
            if (segments >> segment & 1) {
                sums total{};
                add_entries(total, segment * SEGMENT, (segment + 1) * SEGMENT);
                in_lane<sums>(shared.segment_sums, segment) = total;
            }
        __syncthreads();
    }

    __device__ sums sum_run(unsigned begin, unsigned end) const
    {
        sums total{};
        if (end - begin >= SEGMENT) {
            const unsigned first = (begin + SEGMENT - 1) / SEGMENT;
            add_entries(total, begin, first * SEGMENT);
#pragma unroll 1
            for (unsigned segment = first; segment < end / SEGMENT; segment++)
                total.add(in_lane<sums>(shared.segment_sums, segment));
            begin = end / SEGMENT * SEGMENT;
        }
        add_entries(total, begin, end);
        return total;
    }

    __device__ void write_row(uint32_t row, sums total) const
    {
        if (row == table.rows)
            return;
        char *to = own.to + row * table.map.to_stride;
        if (table.accumulate)
            total.add(bit_cast<piece>(load(to)));
        store(to, bit_cast<raw>(total.template rounded<T>()));
    }

    __device__ sums *partials(uint32_t of_tile, unsigned side) const
    {
        const size_t place = (size_t(of_tile) * 2 + side) * table.map.chunks + chunk;
        return static_cast<sums *>(table.partials) + place * table.map.lanes;
    }

    __device__ void sum_runs() const
    {
        const unsigned cut_first = leaves_partial(0) ? 0 : runs;
        const unsigned cut_last = leaves_partial(1) ? runs - 1 : runs;
        for (unsigned run = own.slot; own.active && run < runs; run += own.slots) {
            const sums total = sum_run(shared.run_starts[run], shared.run_starts[run + 1]);
            if (run != cut_first && run != cut_last)
                write_row(shared.run_rows[run], total);
            else
                partials(tile, run == cut_last)[own.lane] = total;
        }
    }

    /* Several threads, the ways, share each element's partial sums. */
    __device__ void sum_partials(unsigned side) const
    {
        const uint32_t first = shared.sharing[side][0];
        const uint32_t count = shared.sharing[side][1] - first + 1;
        const unsigned present = N * __syncthreads_count(own.active && own.slot == 0);
        const unsigned elements = N * table.map.lanes;
        const unsigned ways = min(min(count, MAX_WAYS), SUM_THREADS / elements);
        const unsigned way = threadIdx.x / elements;
        if (const unsigned element = threadIdx.x - way * elements;
            way < ways && element < present) {
            const auto *next = reinterpret_cast<const sum *>(partials(first + way, 0)) + element;
            const size_t step = size_t(2) * ways * elements * table.map.chunks;
            sum total = reinterpret_cast<const sum *>(partials(first + way, way == 0))[element];
#pragma unroll 1
            for (uint32_t done = way + ways; done < count; done += PARTIAL_LOADS * ways) {
                sum terms[PARTIAL_LOADS];
#pragma unroll
                for (unsigned i = 0; i < PARTIAL_LOADS; i++) {
                    next += step;
                    terms[i] = done + i * ways < count ? *next : 0;
                }
#pragma unroll
                for (const sum term : terms)
                    total += term;
            }
            reinterpret_cast<sum *>(shared.stage)[threadIdx.x] = total;
        }
        __syncthreads();
        if (own.active && own.slot == 0) {
            sums total{};
#pragma unroll 1
            for (unsigned way = 0; way < ways; way++)
                total.add(in_lane<sums>(shared.stage, way));
            write_row(shared.run_rows[side == 0 ? 0 : runs - 1], total);
        }
    }

    __device__ void finish_cut_runs() const
    {
        if (!shared.edges[0].split && !shared.edges[1].split)
            return;
        __syncthreads();
        if (const unsigned side = threadIdx.x; side < 2) {
            shared.came_last[side] = false;
            if (leaves_partial(side)) {
                const auto [first, last] = shared.sharing[side];
                uint32_t *arrivals = &table.arrivals[size_t(first) * table.map.chunks + chunk];
                shared.came_last[side] = count_arrival(arrivals) == last - first;
            }
        }
        __syncthreads();
#pragma unroll 1
        for (unsigned side = 0; side < 2; side++)
            if (shared.came_last[side])
                sum_partials(side);
    }
};

template <typename T, int PIECE_BYTES>
__device__ void sum_rows(const sum_list &list)
{
    __shared__ shared_tile shared;
    unsigned block = 0;
    const sum_record &table = list.find<sum_record>(block);
    const unsigned tile = block / table.map.chunks;
    const unsigned chunk = block - tile * table.map.chunks;
    tile_sum<T, PIECE_BYTES> sum{
        shared, table, find_column(table.map, list.axes(), chunk, SUM_THREADS), tile, chunk};
    wait_for_previous_kernel();
    sum.find_tile();
    const tile_keys keys = sum.load_keys();
    sum.start_gather();
    sum.find_runs(keys);
    sum.zero_empty_rows();
    sum.find_sharing_tiles();
    copy_async_wait();
    __syncthreads();
    sum.sum_segments();
    sum.sum_runs();
    sum.finish_cut_runs();
}

} // namespace

#define SUM_KERNEL(name, T, piece_bytes)                                                           \
    extern "C" __global__ void __launch_bounds__(SUM_THREADS, BLOCKS_PER_SM)                       \
        name(const __grid_constant__ sum_list list)                                                \
    {                                                                                              \
        sum_rows<T, piece_bytes>(list);                                                            \
    }

SUM_KERNEL(index_sum_float32_16, float, 16)
SUM_KERNEL(index_sum_bfloat16_16, __nv_bfloat16, 16)
SUM_KERNEL(index_sum_float64_16, double, 16)
SUM_KERNEL(index_sum_float64_8, double, 8)
SUM_KERNEL(index_sum_float32_8, float, 8)
SUM_KERNEL(index_sum_float32_4, float, 4)
SUM_KERNEL(index_sum_float16_16, __half, 16)
SUM_KERNEL(index_sum_float16_8, __half, 8)
SUM_KERNEL(index_sum_float16_4, __half, 4)
SUM_KERNEL(index_sum_float16_2, __half, 2)
SUM_KERNEL(index_sum_bfloat16_8, __nv_bfloat16, 8)
SUM_KERNEL(index_sum_bfloat16_4, __nv_bfloat16, 4)
SUM_KERNEL(index_sum_bfloat16_2, __nv_bfloat16, 2)
