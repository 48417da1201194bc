/* Scores rows against centres on any card from capability 8.0, and writes leads.
 *
 * A warp owns 32 rows and one part of the centres. The order of a sum is free, so a lane's operands
 * for two instructions are 16 bytes in a run, which it loads for itself. Bound by L1. */
#include "gpu/mma.cuh"
#include "vpq/leads.cuh"

constexpr unsigned STEP = 32;
constexpr unsigned BLOCKS = PORTABLE_CENTERS / 8;

using warp_sums = float[2][BLOCKS][4];

__device__ inline uint4 load_run(const uint16_t *halves)
{
    return __ldg(reinterpret_cast<const uint4 *>(halves));
}

__device__ inline void multiply(warp_sums &sums, const assign_params &params, uint32_t row,
                                uint32_t center)
{
    const center_table &table = params.table;
    const uint16_t *centers = table.halves + uint64_t(center / SWEEP_CENTERS) * table.tile_step +
                              size_t(center % SWEEP_CENTERS * table.row_step);
#pragma unroll 1
    for (uint32_t step = 0; step < table.width; step += STEP) {
        const uint32_t run = step / 8 + lane_id() % ROW_THREADS;
        uint4 x[4];
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            x[i] = load_run(params.halves +
                            uint64_t(min(row + 8 * i, params.x.count - 1)) * table.depth +
                            size_t(8 * run));
#pragma unroll
        for (unsigned block = 0; block < BLOCKS; block++) {
            const uint4 w = load_run(centers + (8 * block * table.row_step + run * table.run_step));
#pragma unroll
            for (unsigned i = 0; i < 4; i += 2) {
                mma<__half>(sums[i / 2][block], {x[i].x, x[i + 1].x, x[i].y, x[i + 1].y}, w.x, w.y);
                mma<__half>(sums[i / 2][block], {x[i].z, x[i + 1].z, x[i].w, x[i + 1].w}, w.z, w.w);
            }
        }
    }
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_score_portable(const __grid_constant__ assign_params params)
{
    const uint32_t part = blockIdx.x % params.parts;
    const uint32_t first_row = blockIdx.x / params.parts * PORTABLE_ROWS + warp_id() * WARP;
    if (first_row >= params.x.count)
        return;
    const unsigned line = lane_id() / ROW_THREADS;
    const uint32_t first = part * params.part_centers;
    const uint32_t end = min(first + params.part_centers, params.table.count);
    lead_tracker trackers[2][2];
#pragma unroll 1
    for (uint32_t center = first; center < end; center += PORTABLE_CENTERS) {
        warp_sums sums = {};
        multiply(sums, params, first_row + line, center + line);
#pragma unroll
        for (unsigned i = 0; i < 2; i++) {
            float flat[BLOCKS * 4];
#pragma unroll
            for (unsigned j = 0; j < BLOCKS * 4; j++)
                flat[j] = sums[i][j / 4][j % 4];
            add_terms(flat, params.table, center);
            track(trackers[i], flat, (center - first) / BAND_CENTERS);
        }
    }
    write_leads(trackers[0], params, part, first_row + line);
    write_leads(trackers[1], params, part, first_row + line + 16);
}
