/* Reduces a thread's approximate scores to leads, at under two integer instructions a score.
 *
 * See the scores as a table, with a line for each band and a column for each place in the group.
 * The thread keeps every column's greatest score, and the three greatest of the lines'. A score
 * that is in the running lies where such a line and such a column cross.
 *
 * Scores are compared as integers, for Hopper's three-way maximum. That orders the positive ones,
 * and puts the rest below them. */
#ifndef RAFTER_VPQ_LEADS_CUH
#define RAFTER_VPQ_LEADS_CUH

#include "vpq/rows.cuh"

constexpr int BAND_MASK = (1 << BAND_BITS) - 1;

/* The first centre of the group that a lead's thread has in this band. */
__device__ inline uint32_t group_of(const assign_params &params, uint32_t part, unsigned thread,
                                    uint32_t band)
{
    return part * params.part_centers + (band & BAND_MASK) * BAND_CENTERS + thread * GROUP_CENTERS;
}

/* A centre over twice as long as the row, and then some, has no chance. */
__device__ inline float reach_of(const center_table &table, float length)
{
    return fminf(table.longest, 2.1F * length + 1.1F * table.typical);
}

/* What the rounding of a squared distance that is measured in float32 is worth in a score. Each
 * threshold allows for it, so that a row has one label whether or not it is scored again. */
__device__ inline float measuring_error(const center_table &table, float distance)
{
    return (0x1p-21F + 0x1p-29F * float(table.depth)) * distance;
}

/* Allows for the bits that the band takes. */
__device__ inline int threshold_below(int best, float margin)
{
    return __float_as_int(__int_as_float(best) * (1 - 0x1p-14F) - margin) & ~BAND_MASK;
}

/* The least score that may belong to a nearer centre than the best score's, for a row of this
 * length. The mask names the members of the group that may have that score.
 *
 * The best may be too high by its rounding and its cover. Another may be too low only if the row is
 * longer than is covered. Subnormal halves and the terms' own rounding add a little. */
__device__ inline int running_threshold(const center_table &table, float length, int best,
                                        uint32_t group, uint32_t mask)
{
    const float reach = reach_of(table, length);
    const float own =
        __popc(mask) == 1 ? __ldg(table.lengths + (group + __ffs(int(mask)) - 1)) : table.longest;
    const float margin =
        table.slope * ((length + table.covered) * own + fmaxf(length - table.covered, 0) * reach) +
        0x1p-17F * (length + reach) + 0x1p-21F * (reach * reach + 1) +
        measuring_error(table, (length + reach) * (length + reach));
    return threshold_below(best, margin);
}

/* The same for fine.cu's scores. */
__device__ inline int fine_threshold(const center_table &table, float length, int best, float shift)
{
    const float reach = reach_of(table, length);
    const auto depth = float(table.depth);
    const float distance = fmaxf(length * length - 2 * (__int_as_float(best) - shift), 0);
    const float margin = (0x1p-18F + 0x1p-28F * depth) * length * reach + 0x1p-22F * reach * reach +
                         0x1p-17F * (length + reach) + measuring_error(table, distance);
    return threshold_below(best, margin);
}

__device__ inline int max_of(int a, int b, int c)
{
    return max(max(a, b), c);
}

struct lead_tracker {
    int columns[GROUP_CENTERS] = {};
    int first = 0, second = 0, third = 0;

    __device__ void add_line(const int (&scores)[GROUP_CENTERS], unsigned band)
    {
        const int greatest =
            max_of(max_of(scores[0], scores[1], scores[2]), max_of(scores[3], scores[4], scores[5]),
                   max(scores[6], scores[7]));
        const int key = (greatest & ~BAND_MASK) | int(band);
        third = max(third, min(second, key));
        second = max(second, min(first, key));
        first = max(first, key);
    }

    __device__ void add_lines(const int (&scores)[2][GROUP_CENTERS], unsigned band)
    {
#pragma unroll
        for (unsigned i = 0; i < GROUP_CENTERS; i++)
            columns[i] = max_of(columns[i], scores[0][i], scores[1][i]);
        add_line(scores[0], band);
        add_line(scores[1], band + 1);
    }

    __device__ uint32_t columns_from(int least) const
    {
        uint32_t mask = 0;
#pragma unroll
        for (unsigned i = 0; i < GROUP_CENTERS; i++)
            mask |= columns[i] >= least ? 1U << i : 0;
        return mask;
    }

    __device__ uint32_t leaders() const
    {
        return columns_from(first & ~BAND_MASK);
    }

    __device__ void write(const assign_params &params, uint32_t part, uint32_t row,
                          float length) const
    {
        const uint32_t group = group_of(params, part, lane_id() % ROW_THREADS, first);
        write_from(running_threshold(params.table, length, first, group, leaders()), params, part,
                   row);
    }

    __device__ void write_from(int threshold, const assign_params &params, uint32_t part,
                               uint32_t row) const
    {
        const uint32_t rivals = columns_from(threshold) | (second & BAND_MASK) << GROUP_CENTERS |
                                (second >= threshold ? LEAD_SECOND : 0) |
                                (third >= threshold ? LEAD_CROWDED : 0) |
                                leaders() << LEAD_LEADERS_SHIFT;
        params.leads[(uint64_t(part) * params.x.count + row) * ROW_THREADS +
                     lane_id() % ROW_THREADS] = {first, rivals};
    }
};

/* Turns the products of a thread's two rows, with the centres from this one on, into scores. They
 * are in the order of gpu/wgmma.cuh. */
template <unsigned COUNT>
__device__ inline void add_terms(float (&sums)[COUNT], const float *all_terms, uint32_t center)
{
    const float *own = all_terms + (center + lane_id() % ROW_THREADS * GROUP_CENTERS);
#pragma unroll
    for (unsigned i = 0; i < COUNT; i += 8) {
        const auto terms =
            bit_cast<vector<float, 4>>(load_four(own + (i / 16 * BAND_CENTERS + i % 16 / 2)));
#pragma unroll
        for (unsigned j = 0; j < 8; j++)
            sums[i + j] += terms.items[j / 4 * 2 + j % 2];
    }
}

/* Takes such scores, which begin this band of the part. */
template <unsigned COUNT>
__device__ inline void track(lead_tracker (&rows)[2], const float (&sums)[COUNT], unsigned band)
{
#pragma unroll
    for (unsigned pair = 0; pair < COUNT / 32; pair++) {
        int scores[2][2][GROUP_CENTERS];
#pragma unroll
        for (unsigned i = 0; i < 32; i++)
            scores[i / 2 % 2][i / 16][i % 16 / 4 * 2 + i % 2] = __float_as_int(sums[32 * pair + i]);
        rows[0].add_lines(scores[0], band + 2 * pair);
        rows[1].add_lines(scores[1], band + 2 * pair);
    }
}

/* For the kernels that read the rows' halves and lengths. The rows are this one and 8 further on.
 */
__device__ inline void write_leads(const lead_tracker (&rows)[2], const assign_params &params,
                                   uint32_t part, uint32_t row)
{
#pragma unroll
    for (unsigned h = 0; h < 2; h++)
        if (row + 8 * h < params.x.count)
            rows[h].write(params, part, row + 8 * h, params.lengths[row + 8 * h]);
}

#endif
