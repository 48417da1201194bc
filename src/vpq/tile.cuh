/* A warp's scores of 32 rows by 64 centres, for the kernels that use mma.sync.
 *
 * The order of a sum is free, so a lane's operands for two instructions are a run of 8 halves,
 * which it loads for itself. Its rows are 8 apart. */
#ifndef RAFTER_VPQ_TILE_CUH
#define RAFTER_VPQ_TILE_CUH

#include "gpu/mma.cuh"
#include "vpq/leads.cuh"

constexpr unsigned TILE_STEP = 8 * ROW_THREADS;
constexpr unsigned TILE_BLOCKS = TILE_CENTERS / 8;

using tile_sums = float[2][TILE_BLOCKS][4];

__device__ inline uint4 load_halves(const uint16_t *halves)
{
    return __ldg(reinterpret_cast<const uint4 *>(halves));
}

/* This lane's run of a step, in a block of the tile that starts at this centre. */
__device__ inline const uint16_t *center_run(const center_table &table, uint32_t center,
                                             unsigned block, uint32_t step)
{
    const uint32_t row = center % SWEEP_CENTERS + 8 * block + lane_id() / ROW_THREADS;
    const uint32_t run = step / 8 + lane_id() % ROW_THREADS;
    return table.halves + uint64_t(center / SWEEP_CENTERS) * table.tile_step +
           (row * table.row_step + run * table.run_step);
}

__device__ inline void multiply_runs(float (&sums)[4], uint4 row, uint4 next_row, uint4 centers)
{
    mma<__half>(sums, {row.x, next_row.x, row.y, next_row.y}, centers.x, centers.y);
    mma<__half>(sums, {row.z, next_row.z, row.w, next_row.w}, centers.z, centers.w);
}

/* Adds the terms and then each row's shift. */
__device__ inline void track_tile(lead_tracker (&trackers)[2][2], const tile_sums &sums,
                                  const float *terms, uint32_t center, unsigned band,
                                  const float (&shifts)[4])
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
            scores[j] += shifts[2 * i + j / 2 % 2];
        track(trackers[i], scores, band);
    }
}

#endif
