/* Scores short rows against every centre on Hopper, straight from float32.
 *
 * A warpgroup rounds 64 rows into registers, and sweeps the centres past them. Three do so, each at
 * its own pace, so that the tensor cores have work while one loads or compares. As many tiles of
 * centres as fit stay in shared memory, and the rest pass through a ring that one thread fills.
 * Bound by the tensor cores. */
#ifndef RAFTER_VPQ_SWEEP_CUH
#define RAFTER_VPQ_SWEEP_CUH

#include "gpu/ring.cuh"
#include "vpq/leads.cuh"

constexpr unsigned SWEEPERS = SWEEP_ROWS / WGMMA_BLOCK;

/* Where the tiles lie. Each thread keeps its own place in the ring. */
template <unsigned WIDTH>
struct center_tiles {
    static constexpr unsigned TERMS_BYTES = 16 * SWEEP_CENTERS;
    static constexpr unsigned TILE_BYTES = TERMS_BYTES + 2 * SWEEP_CENTERS * WIDTH;
    static constexpr unsigned SLOTS = HOPPER_SHARED_BYTES / (TILE_BYTES + 2 * BARRIER_BYTES);
    /* Fewer would tie the warpgroups to one pace, and more would ask more of L2. */
    static constexpr unsigned RING_SLOTS = 3;

    uint32_t memory, count, resident;
    unsigned place = SLOTS - RING_SLOTS;
    unsigned parity = 0;

    __device__ explicit center_tiles(const center_table &table)
        : memory(product_memory()), count((table.count + SWEEP_CENTERS - 1) / SWEEP_CENTERS),
          resident(count <= SLOTS ? count : SLOTS - RING_SLOTS)
    {
    }

    __device__ uint32_t data(unsigned slot) const
    {
        return memory + slot * TILE_BYTES;
    }

    __device__ uint32_t full(unsigned slot) const
    {
        return data(SLOTS) + slot * BARRIER_BYTES;
    }

    __device__ uint32_t empty(unsigned slot) const
    {
        return full(SLOTS + slot);
    }

    __device__ void init() const
    {
        for (unsigned slot = 0; slot < SLOTS; slot++) {
            barrier_init(full(slot), 1);
            barrier_init(empty(slot), SWEEPERS * WARPGROUP / WARP);
        }
    }

    __device__ void advance()
    {
        if (++place == SLOTS) {
            place = SLOTS - RING_SLOTS;
            parity ^= 1;
        }
    }

    __device__ void load(const center_table &table, uint32_t tile, unsigned slot) const
    {
        barrier_expect(full(slot), TILE_BYTES);
        load_run(data(slot), table.halves + uint64_t(tile) * table.tile_step - TERMS_BYTES / 2,
                 TILE_BYTES, full(slot));
    }

    __device__ void produce(const assign_params &params)
    {
#pragma unroll 1
        for (uint32_t tile = 0; tile < resident; tile++)
            load(params.table, tile, tile);
#pragma unroll 1
        for (uint32_t row = blockIdx.x * SWEEP_ROWS; row < params.x.count;
             row += gridDim.x * SWEEP_ROWS)
#pragma unroll 1
            for (uint32_t tile = resident; tile < count; tile++, advance()) {
                barrier_wait(empty(place), parity ^ 1);
                load(params.table, tile, place);
            }
    }

    /* One more instruction adds the terms, which costs less than reading them would. */
    __device__ void score(float (&sums)[SWEEP_CENTERS / 2], const uint32_t (&rows)[WIDTH / 16][4],
                          const uint32_t (&weights)[4], uint32_t tile)
    {
        const bool passing = tile >= resident;
        const unsigned slot = passing ? place : tile;
        const uint64_t terms = wgmma_plain_descriptor(data(slot), SWEEP_CENTERS);
        barrier_wait(full(slot), passing ? parity : 0);
        wgmma_begin();
#pragma unroll
        for (unsigned step = 0; step < WIDTH / 16; step++)
            wgmma(sums, rows[step], terms + uint64_t((2 * step + 1) * SWEEP_CENTERS), step > 0);
        wgmma(sums, weights, terms, true);
        wgmma_commit();
        wgmma_wait<0>();
        wgmma_hold(sums);
        if (passing) {
            if (lane_id() == 0)
                barrier_arrive(empty(slot));
            advance();
        }
    }
};

/* Rounds a thread's share of this row and the one 8 further on, and finds their lengths. */
template <unsigned WIDTH>
__device__ inline void load_rows(const assign_params &params, uint32_t row,
                                 uint32_t (&halves)[WIDTH / 16][4], float (&lengths)[2])
{
    const unsigned own = lane_id() % ROW_THREADS;
    float4 values[2][WIDTH / 16];
#pragma unroll
    for (unsigned h = 0; h < 2; h++) {
        const float *from = row_of(params.x, min(row + 8 * h, params.x.count - 1));
#pragma unroll
        for (unsigned step = 0; step < WIDTH / 16; step++) {
            const unsigned i = 16 * step + 4 * own;
            values[h][step] = 16 * step + SWEEP_WIDTH_STEP < WIDTH || i < params.x.width
                                  ? load_streaming(from + i)
                                  : float4();
        }
        const uint32_t next = row + 8 * h + gridDim.x * SWEEP_ROWS;
        if (const unsigned i = 32 * own; next < params.x.count && i < params.x.width)
            prefetch_to_l2(row_of(params.x, next) + i);
    }
    float squares[2] = {};
#pragma unroll
    for (unsigned step = 0; step < WIDTH / 16; step++) {
        const float4 mean = load_four(params.table.mean + (16 * step + 4 * own));
#pragma unroll
        for (unsigned h = 0; h < 2; h++) {
            const float4 moved = (values[h][step] - mean) * params.table.scale;
            squares[h] = add_squares(squares[h], moved);
            halves[step][h] = pack_pair<__half>(moved.x, moved.y);
            halves[step][2 + h] = pack_pair<__half>(moved.z, moved.w);
        }
    }
#pragma unroll
    for (unsigned h = 0; h < 2; h++)
        lengths[h] = sqrtf(lanes_sum(squares[h], ROW_THREADS));
}

template <unsigned WIDTH>
__device__ inline void sweep_rows(const assign_params &params, center_tiles<WIDTH> &tiles,
                                  uint32_t row)
{
    constexpr unsigned PART_TILES = LONGEST_PART / SWEEP_CENTERS;
    uint32_t halves[WIDTH / 16][4];
    float lengths[2];
    load_rows<WIDTH>(params, row, halves, lengths);
    const unsigned own = lane_id() % ROW_THREADS;
    const uint32_t weight =
        pack_pair<__half>(own == 0 ? float(TERM_FACTOR) : float(own == 1), float(own == 0));
    const uint32_t weights[4] = {weight, weight, 0, 0};
    uint32_t tile = 0;
    /* If a loop could run no times, ptxas would make each wgmma wait for the one before. */
#pragma unroll 1
    do {
        const uint32_t part = tile / PART_TILES;
        lead_tracker trackers[2];
#pragma unroll 1
        do {
            float sums[SWEEP_CENTERS / 2];
            tiles.score(sums, halves, weights, tile);
            track(trackers, sums, tile * SWEEP_CENTERS % LONGEST_PART / BAND_CENTERS);
            tile++;
        } while (tile < tiles.count && tile % PART_TILES != 0);
#pragma unroll
        for (unsigned h = 0; h < 2; h++)
            if (row + 8 * h < params.x.count) {
                trackers[h].write(params, part, row + 8 * h, lengths[h]);
                if (part == 0 && own == 0)
                    params.lengths[row + 8 * h] = lengths[h];
            }
    } while (tile < tiles.count);
}

/* The body of a kernel of SWEEP_THREADS and HOPPER_SHARED_BYTES. Every block has rows. */
template <unsigned WIDTH>
__device__ inline void sweep(const assign_params &params)
{
    constexpr unsigned WARPS = WARPGROUP / WARP;
    center_tiles<WIDTH> tiles(params.table);
    const unsigned warp = __shfl_sync(ALL_LANES, warp_id(), 0);
    if (threadIdx.x == 0)
        tiles.init();
    sync_after_barrier_init(1);
    if (warp < WARPS) {
        shrink_registers<24>();
        if (warp == 0 && elect_lane())
            tiles.produce(params);
    } else {
        grow_registers<160>();
        uint32_t first = blockIdx.x * SWEEP_ROWS;
#pragma unroll 1
        do {
            sweep_rows(params, tiles, first + (warp - WARPS) * 16 + lane_id() / ROW_THREADS);
            first += gridDim.x * SWEEP_ROWS;
        } while (first < params.x.count);
    }
}

#endif
