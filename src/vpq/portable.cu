/* Scores rows against centres on any card from capability 8.0, and writes leads.
 *
 * A warp owns 32 rows and one part of the centres. Bound by L1. */
#include "vpq/tile.cuh"

__device__ inline void multiply(tile_sums &sums, const assign_params &params, uint32_t row,
                                uint32_t center)
{
    const center_table &table = params.table;
#pragma unroll 1
    for (uint32_t step = 0; step < table.width; step += TILE_STEP) {
        uint4 x[4];
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            x[i] = load_halves(params.halves +
                               uint64_t(min(row + 8 * i, params.x.count - 1)) * table.depth +
                               (step + lane_id() % ROW_THREADS * 8));
#pragma unroll
        for (unsigned block = 0; block < TILE_BLOCKS; block++) {
            const uint4 centers = load_halves(center_run(table, center, block, step));
            multiply_runs(sums[0][block], x[0], x[1], centers);
            multiply_runs(sums[1][block], x[2], x[3], centers);
        }
    }
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_score_portable(const __grid_constant__ assign_params params)
{
    const uint32_t part = blockIdx.x % params.parts;
    const uint32_t first_row = blockIdx.x / params.parts * VPQ_THREADS + warp_id() * WARP;
    if (first_row >= params.x.count)
        return;
    const uint32_t row = first_row + lane_id() / ROW_THREADS;
    const uint32_t first = part * params.part_centers;
    const uint32_t end = min(first + params.part_centers, params.table.count);
    lead_tracker trackers[2][2];
#pragma unroll 1
    for (uint32_t center = first; center < end; center += TILE_CENTERS) {
        tile_sums sums = {};
        multiply(sums, params, row, center);
        track_tile(trackers, sums, params.table.terms, center, (center - first) / BAND_CENTERS, {});
    }
    write_leads(trackers[0], params, part, row);
    write_leads(trackers[1], params, part, row + 16);
}
