/* Scores the hard rows again, if there are many, and replaces their leads.
 *
 * Where centres lie in tight groups, float16 cannot tell a group's members apart. Here each value
 * is a high and a low half, which takes three products and gives 8 more bits. A block owns 256 rows
 * of the list and one part of the centres at a time. Bound by L1. */
#include "vpq/tile.cuh"

struct split_runs {
    uint4 high[4], low[4];
};

/* A lane's run of a step has two values from each of four places, in center_table's order. */
__device__ inline split_runs split_rows(const assign_params &params, const uint32_t (&rows)[4],
                                        uint32_t step)
{
    uint32_t high[4][4];
    uint32_t low[4][4];
#pragma unroll
    for (unsigned j = 0; j < 4; j++) {
        const uint32_t column = step + lane_id() % ROW_THREADS / 2 * 16 + lane_id() % 2 * 2 + 4 * j;
        const auto load = [&](const float *from) {
            return column < params.x.width ? __ldg(reinterpret_cast<const float2 *>(from + column))
                                           : float2();
        };
        const float2 mean = load(params.table.mean);
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            const float2 pair = load(row_of(params.x, rows[i]));
            const float first = (pair.x - mean.x) * params.table.scale;
            const float second = (pair.y - mean.y) * params.table.scale;
            high[i][j] = pack_pair<__half>(first, second);
            low[i][j] = pack_pair<__half>(first - unpack_pair<__half>(high[i][j], false),
                                          second - unpack_pair<__half>(high[i][j], true));
        }
    }
    return {{bit_cast<uint4>(high[0]), bit_cast<uint4>(high[1]), bit_cast<uint4>(high[2]),
             bit_cast<uint4>(high[3])},
            {bit_cast<uint4>(low[0]), bit_cast<uint4>(low[1]), bit_cast<uint4>(low[2]),
             bit_cast<uint4>(low[3])}};
}

/* The tensor cores cut each sum short, so they get only one step's. */
__device__ inline void multiply(tile_sums &sums, const assign_params &params,
                                const uint32_t (&rows)[4], uint32_t center)
{
#pragma unroll 1
    for (uint32_t step = 0; step < params.table.width; step += TILE_STEP) {
        const split_runs x = split_rows(params, rows, step);
#pragma unroll
        for (unsigned block = 0; block < TILE_BLOCKS; block++) {
            const uint16_t *run = center_run(params.table, center, block, step);
            const uint4 high = load_halves(run);
            const uint4 low = load_halves(run + params.table.lows);
#pragma unroll
            for (unsigned i = 0; i < 4; i += 2) {
                float own[4] = {};
                multiply_runs(own, x.low[i], x.low[i + 1], high);
                multiply_runs(own, x.high[i], x.high[i + 1], low);
                multiply_runs(own, x.high[i], x.high[i + 1], high);
#pragma unroll
                for (unsigned j = 0; j < 4; j++)
                    sums[i / 2][block][j] += own[j];
            }
        }
    }
}

__device__ inline void score_again(const assign_params &params, uint32_t entry, uint32_t count,
                                   uint32_t part)
{
    uint32_t rows[4];
    float shifts[4];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
        const hard_row &hard = params.hard[min(entry + 8 * i, count - 1)];
        rows[i] = hard.row;
        shifts[i] = hard.shift;
    }
    const uint32_t first = part * params.part_centers;
    const uint32_t end = min(first + params.part_centers, params.table.count);
    lead_tracker trackers[2][2];
#pragma unroll 1
    for (uint32_t center = first; center < end; center += TILE_CENTERS) {
        tile_sums sums = {};
        /* Warps that keep in step share the centres in L1. */
        __syncthreads();
        multiply(sums, params, rows, center);
        track_tile(trackers, sums, params.table.fine_terms, center, (center - first) / BAND_CENTERS,
                   shifts);
    }
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
        const lead_tracker &own = trackers[i / 2][i % 2];
        if (entry + 8 * i < count)
            own.write_from(
                fine_threshold(params.table, params.lengths[rows[i]], own.first, shifts[i]), params,
                part, rows[i]);
    }
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS, 1)
    vpq_score_finely(const __grid_constant__ assign_params params)
{
    const uint32_t count = *params.hard_count;
    if (count < LEAST_RESCORED)
        return;
    const uint32_t jobs = (count + VPQ_THREADS - 1) / VPQ_THREADS * params.parts;
#pragma unroll 1
    for (uint32_t job = blockIdx.x; job < jobs; job += gridDim.x)
        score_again(params,
                    job / params.parts * VPQ_THREADS + warp_id() * WARP + lane_id() / ROW_THREADS,
                    count, job % params.parts);
}
