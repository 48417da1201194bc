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

/* The least score that may belong to a nearer centre than best does, for a row of this length.
 *
 * Rounding to float16 moves a product by 2^-10 of the two lengths' product, and each of two scores
 * may move. Summing adds a little, and so do subnormal halves, the terms' own rounding and the
 * band's bits. A centre over twice as long as the row, and then some, has no chance. */
__device__ inline int running_threshold(const center_table &table, float length, int best)
{
    const float reach = fminf(table.longest, 2.1F * length + 1.1F * table.typical);
    const float margin = (0x1.08p-9F + 0x1p-25F * float(table.depth)) * length * reach +
                         0x1p-17F * (length + reach) + 0x1p-21F * (reach * reach + 1);
    return __float_as_int(__int_as_float(best) * (1 - 0x1p-14F) - margin) & ~BAND_MASK;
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

    __device__ void write(const assign_params &params, uint32_t part, uint32_t row,
                          float length) const
    {
        const int threshold = running_threshold(params.table, length, first);
        uint32_t rivals = (second & BAND_MASK) << GROUP_CENTERS |
                          (second >= threshold ? LEAD_SECOND : 0) |
                          (third >= threshold ? LEAD_CROWDED : 0);
#pragma unroll
        for (unsigned i = 0; i < GROUP_CENTERS; i++)
            rivals |= columns[i] >= threshold ? 1U << i : 0;
        params.leads[(uint64_t(part) * params.x.count + row) * ROW_THREADS +
                     lane_id() % ROW_THREADS] = {first, rivals};
    }
};

/* Takes the products of a thread's two rows with the centres from this one on, which begin this
 * band of the part. They are in the order of gpu/wgmma.cuh. */
template <unsigned COUNT>
__device__ inline void track(lead_tracker (&rows)[2], const float (&sums)[COUNT],
                             const center_table &table, uint32_t center, unsigned band)
{
    const float *own_terms = table.terms + (center + lane_id() % ROW_THREADS * GROUP_CENTERS);
#pragma unroll
    for (unsigned pair = 0; pair < COUNT / (2 * GROUP_CENTERS); pair += 2) {
        int scores[2][2][GROUP_CENTERS];
#pragma unroll
        for (unsigned line = 0; line < 2; line++) {
            const unsigned offset = (pair + line) * BAND_CENTERS;
            const float4 low = load_four(own_terms + offset);
            const float4 high = load_four(own_terms + offset + 4);
            const float terms[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
            for (unsigned i = 0; i < 2 * GROUP_CENTERS; i++) {
                const unsigned column = i / 4 * 2 + i % 2;
                scores[i / 2 % 2][line][column] =
                    __float_as_int(sums[(pair + line) * 2 * GROUP_CENTERS + i] + terms[column]);
            }
        }
        rows[0].add_lines(scores[0], band + pair);
        rows[1].add_lines(scores[1], band + pair);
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
