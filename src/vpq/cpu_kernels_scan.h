/* Scores listed rows by looking up their codes. Bound by the rate of loads. */
#ifndef RAFTER_VPQ_CPU_KERNELS_SCAN_H
#define RAFTER_VPQ_CPU_KERNELS_SCAN_H

#include "vpq/cpu_kernels.h"
#include "vpq/cpu_kernels_vector.h"

#include <string.h>

/* Rows that are summed side by side, to hide the latency of an addition. */
enum { SCAN_ROWS = 8 };

static void fill_table(const float *query, const float *columns, int64_t book_stride, int64_t len,
                       const struct score_table *table)
{
    const int64_t codewords = table->codewords;
    for (int64_t j = 0; j < table->pq_dim; j++) {
        const float *book = columns + j * book_stride;
        float *scores = table->scores + j * codewords;
        for (int64_t c = 0; c < codewords; c += LANES) {
            vector sum = {0};
            for (int64_t i = 0; i < len; i++)
                sum += query[j * len + i] * *(const vector *)(book + i * codewords + c);
            *(vector *)(scores + c) = sum;
        }
    }
}

INLINE void sum_entries(const struct score_table *table, const struct group *group, int64_t first,
                        float *scores)
{
    float sums[SCAN_ROWS];
    memcpy(sums, group->terms + first, sizeof sums);
    const float *entries = table->scores;
    for (int64_t j = 0; j < table->pq_dim; j++, entries += table->codewords) {
        UNROLLED
        for (int64_t i = 0; i < SCAN_ROWS; i++)
            sums[i] += entries[group->codes[j][first + i]];
    }
    memcpy(scores + first, sums, sizeof sums);
}

static uint32_t scan_group(const struct score_table *table, const struct group *group, int64_t rows,
                           float limit, float *scores)
{
    for (int64_t first = 0; first < rows; first += SCAN_ROWS)
        sum_entries(table, group, first, scores);
    uint32_t marks = 0;
    UNROLLED
    for (int i = 0; i < GROUP_ROWS; i += LANES)
        marks |= lanes_up_to(*(const vector *)(scores + i), splat(limit)) << i;
    return marks & UINT32_MAX >> (GROUP_ROWS - rows);
}

#endif
