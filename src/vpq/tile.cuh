/* What the kernels that score by mma.sync share. A warp owns 32 rows, of which a lane has four that
 * are 8 apart, and loads for itself. The centres pass through shared memory, for the whole block.
 */
#ifndef RAFTER_VPQ_TILE_CUH
#define RAFTER_VPQ_TILE_CUH

#include "gpu/mma.cuh"
#include "vpq/leads.cuh"

constexpr unsigned TILE_CENTERS = VPQ_THREADS / ROW_THREADS;
constexpr unsigned TILE_BLOCKS = TILE_CENTERS / 8;
constexpr unsigned TILE_STEP = 8 * ROW_THREADS;

using tile_sums = float[2][TILE_BLOCKS][4];

/* A slot has a step of two tiles, as [run of 8 halves][centre]. They are the next TILE_CENTERS and
 * those after, or if SPLIT their high and low halves. */
template <bool SPLIT>
struct tile_ring {
    static constexpr unsigned SLOTS = 4;
    static constexpr unsigned RUN_PITCH = 2 * TILE_CENTERS + 2; /* Spreads 4 runs over the banks. */
    using slot = uint4[ROW_THREADS][RUN_PITCH];

    const center_table &table;
    slot *slots;
    uint32_t center, end, step = 0; /* Of the next to be filled. */
    unsigned filled = 0;

    __device__ tile_ring(const center_table &given, slot *memory, uint32_t first, uint32_t last)
        : table(given), slots(memory), center(first), end(last)
    {
        __syncthreads();
        while (filled < SLOTS - 1)
            fill();
    }

    __device__ void fill()
    {
        const unsigned line = threadIdx.x / ROW_THREADS;
        const unsigned run = threadIdx.x % ROW_THREADS;
        if (center < end) {
            const uint16_t *from = table.halves +
                                   uint64_t(center / SWEEP_CENTERS) * table.tile_step +
                                   ((center % SWEEP_CENTERS + line) * table.row_step +
                                    (step / 8 + run) * table.run_step);
            uint4 *to = &slots[filled % SLOTS][run][line];
            copy_async<16>(to, from);
            copy_async<16>(to + TILE_CENTERS,
                           from + (SPLIT ? table.lows : size_t(TILE_CENTERS * table.row_step)));
        }
        copy_async_commit();
        filled++;
        step = next_step(table, step);
        center += step > 0 ? 0 : (SPLIT ? 1 : 2) * TILE_CENTERS;
    }

    /* For the whole block, which is then done with the slot before. */
    __device__ const slot &take()
    {
        copy_async_wait_groups<SLOTS - 2>();
        __syncthreads();
        fill();
        return slots[filled % SLOTS];
    }

    __device__ static uint32_t next_step(const center_table &of, uint32_t after)
    {
        return after + TILE_STEP < of.width ? after + TILE_STEP : 0;
    }
};

/* Adds the terms, and then lets finish change each score, given which of the lane's rows it is of.
 */
template <typename Finish>
__device__ inline void track_tile(lead_tracker (&trackers)[2][2], const tile_sums &sums,
                                  const float *terms, uint32_t center, uint32_t first,
                                  Finish finish)
{
#pragma unroll
    for (unsigned i = 0; i < 2; i++) {
        float scores[TILE_BLOCKS * 4];
#pragma unroll
        for (unsigned j = 0; j < TILE_BLOCKS * 4; j++)
            scores[j] = sums[i][j / 4][j % 4];
        add_terms(scores, terms, center);
#pragma unroll
        for (unsigned j = 0; j < TILE_BLOCKS * 4; j++)
            scores[j] = finish(scores[j], 2 * i + j / 2 % 2);
        track(trackers[i], scores, (center - first) / BAND_CENTERS);
    }
}

#endif
