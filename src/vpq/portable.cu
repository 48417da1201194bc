/* Scores rows against centres on any card from capability 8.0, and writes leads.
 *
 * A block owns 256 rows and one part of the centres. The order of a sum is free, so a lane's
 * operands for two instructions are a run of 8 halves. Bound by the tensor cores and by L2. */
#include "vpq/tile.cuh"

using center_ring = tile_ring<false>;

struct row_runs {
    uint4 runs[4];

    __device__ row_runs(const assign_params &params, uint32_t row, uint32_t step)
    {
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            const uint32_t start = min(row + 8 * i, params.x.count - 1) * params.table.depth + step;
            runs[i] = __ldg(reinterpret_cast<const uint4 *>(params.halves) +
                            (start / 8 + lane_id() % ROW_THREADS));
        }
    }
};

__device__ inline void multiply(tile_sums (&sums)[2], const uint4 (&x)[4],
                                const center_ring::slot &centers)
{
#pragma unroll
    for (unsigned block = 0; block < 2 * TILE_BLOCKS; block++) {
        const uint4 w = centers[lane_id() % ROW_THREADS][8 * block + lane_id() / ROW_THREADS];
#pragma unroll
        for (unsigned i = 0; i < 4; i += 2) {
            float (&own)[4] = sums[block / TILE_BLOCKS][i / 2][block % TILE_BLOCKS];
            mma<__half>(own, {x[i].x, x[i + 1].x, x[i].y, x[i + 1].y}, w.x, w.y);
            mma<__half>(own, {x[i].z, x[i + 1].z, x[i].w, x[i + 1].w}, w.z, w.w);
        }
    }
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS, 1)
    vpq_score_portable(const __grid_constant__ assign_params params)
{
    __shared__ center_ring::slot memory[center_ring::SLOTS];
    const uint32_t part = blockIdx.x % params.parts;
    const uint32_t row =
        blockIdx.x / params.parts * VPQ_THREADS + warp_id() * WARP + lane_id() / ROW_THREADS;
    const uint32_t first = part * params.part_centers;
    const uint32_t end = min(first + params.part_centers, params.table.count);
    center_ring ring(params.table, memory, first, end);
    lead_tracker trackers[2][2];
#pragma unroll 1
    for (uint32_t center = first; center < end; center += 2 * TILE_CENTERS) {
        tile_sums sums[2] = {};
#pragma unroll 1
        for (uint32_t step = 0; step < params.table.width; step += TILE_STEP) {
            const row_runs x(params, row, step);
            multiply(sums, x.runs, ring.take());
        }
#pragma unroll
        for (unsigned i = 0; i < 2; i++)
            track_tile(trackers, sums[i], params.table.terms, center + i * TILE_CENTERS, first,
                       [](float score, unsigned /*row*/) { return score; });
    }
    write_leads(trackers[0], params, part, row);
    write_leads(trackers[1], params, part, row + 16);
}
