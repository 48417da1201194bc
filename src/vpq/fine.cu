/* Scores the hard rows again, if there are many, and replaces their leads.
 *
 * Where centres lie in tight groups, float16 cannot tell a group's members apart. Here each value
 * is a high and a low half, which takes three products and gives 8 more bits. A block owns 256 rows
 * of the list and one part of the centres at a time. Bound by the tensor cores. */
#include "vpq/tile.cuh"

using center_ring = tile_ring<true>;

/* The operands of a step, as [first or second 16 values][first or second 16 rows]. */
struct split_rows {
    uint32_t high[2][2][4], low[2][2][4];
};

struct row_values {
    float4 values[2][4];

    __device__ static float4 load(const assign_params &params, const float *from, uint32_t step,
                                  unsigned half)
    {
        const uint32_t column = step + 16 * half + lane_id() % ROW_THREADS * 4;
        return column < params.x.width ? load_four(from + column) : float4();
    }

    __device__ row_values(const assign_params &params, const uint32_t (&rows)[4], uint32_t step)
    {
#pragma unroll
        for (unsigned i = 0; i < 8; i++)
            values[i % 2][i / 2] = load(params, row_of(params.x, rows[i / 2]), step, i % 2);
    }

    __device__ split_rows split(const assign_params &params, uint32_t step) const
    {
        split_rows halves;
#pragma unroll
        for (unsigned i = 0; i < 8; i++) {
            const float4 moved =
                (values[i / 4][i % 4] - load(params, params.table.mean, step, i / 4)) *
                params.table.scale;
            const auto split_pair = [&](float first, float second, unsigned place) {
                const uint32_t high = pack_pair<__half>(first, second);
                halves.high[i / 4][i / 2 % 2][place] = high;
                halves.low[i / 4][i / 2 % 2][place] =
                    pack_pair<__half>(first - unpack_pair<__half>(high, false),
                                      second - unpack_pair<__half>(high, true));
            };
            split_pair(moved.x, moved.y, i % 2);
            split_pair(moved.z, moved.w, 2 + i % 2);
        }
        return halves;
    }
};

/* The tensor cores cut each sum short, so they get only one step's. */
__device__ inline void multiply(tile_sums &sums, const split_rows &x,
                                const center_ring::slot &centers)
{
#pragma unroll
    for (unsigned block = 0; block < TILE_BLOCKS; block++) {
        const uint4 *line = &centers[lane_id() / 8][8 * block + lane_id() % 8];
        uint32_t high[4];
        uint32_t low[4];
        load_matrices<false>(high, shared_address(line));
        load_matrices<false>(low, shared_address(line + TILE_CENTERS));
        float own[2][4] = {};
        const auto add = [&](const uint32_t (&rows)[2][2][4], const uint32_t (&words)[4]) {
            mma<__half>(own[0], rows[0][0], words[0], words[1]);
            mma<__half>(own[1], rows[0][1], words[0], words[1]);
            mma<__half>(own[0], rows[1][0], words[2], words[3]);
            mma<__half>(own[1], rows[1][1], words[2], words[3]);
        };
        add(x.low, high);
        add(x.high, low);
        add(x.high, high);
#pragma unroll
        for (unsigned i = 0; i < 8; i++)
            sums[i / 4][block][i % 4] += own[i / 4][i % 4];
    }
}

__device__ inline void score_again(const assign_params &params, uint32_t entry, uint32_t count,
                                   uint32_t part)
{
    __shared__ center_ring::slot memory[center_ring::SLOTS];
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
    center_ring ring(params.table, memory, first, end);
    lead_tracker trackers[2][2];
#pragma unroll 1
    for (uint32_t center = first; center < end; center += TILE_CENTERS) {
        tile_sums sums = {};
        row_values next(params, rows, 0);
#pragma unroll 1
        for (uint32_t step = 0; step < params.table.width; step += TILE_STEP) {
            const split_rows x = next.split(params, step);
            next = row_values(params, rows, center_ring::next_step(params.table, step));
            multiply(sums, x, ring.take());
        }
        track_tile(trackers, sums, params.table.fine_terms, center, first,
                   [&](float score, unsigned row) { return score + shifts[row]; });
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
