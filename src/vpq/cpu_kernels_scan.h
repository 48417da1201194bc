/* Scores listed rows by looking up their codes. Bound by the rate of loads. */
#ifndef RAFTER_VPQ_CPU_KERNELS_SCAN_H
#define RAFTER_VPQ_CPU_KERNELS_SCAN_H

#include "vpq/cpu_kernels.h"
#include "vpq/cpu_kernels_vector.h"

#include <string.h>

enum { FILL_VECTORS = 4, FILL_ENTRIES = FILL_VECTORS * LANES };

/* vectors is a constant. */
INLINE void fill_entries(int vectors, const float *query, const float *columns, int64_t len,
                         int64_t codewords, float *scores)
{
    vector sums[FILL_VECTORS] = {0};
    for (int64_t i = 0; i < len; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[v] += query[i] * ((const vector *)(columns + i * codewords))[v];
    }
    UNROLLED
    for (int v = 0; v < vectors; v++)
        ((vector *)scores)[v] = sums[v];
}

static void fill_table(const float *query, const float *columns, int64_t book_stride, int64_t len,
                       const struct score_table *table)
{
    const int64_t codewords = table->codewords;
    for (int64_t j = 0; j < table->pq_dim; j++, query += len, columns += book_stride) {
        float *scores = table->scores + j * codewords;
        if (codewords >= FILL_ENTRIES)
            for (int64_t c = 0; c < codewords; c += FILL_ENTRIES)
                fill_entries(FILL_VECTORS, query, columns + c, len, codewords, scores + c);
        else
            for (int64_t c = 0; c < codewords; c += LANES)
                fill_entries(1, query, columns + c, len, codewords, scores + c);
    }
}

/* rows is a constant. All of them use one subspace's entries while those are in the L1 cache. */
INLINE void sum_from_memory(int rows, const struct score_table *table, const struct group *group,
                            float *scores)
{
    quad sums[GROUP_ROWS / 4];
    UNROLLED
    for (int i = 0; i < rows / 4; i++)
        sums[i] = ((const quad *)group->terms)[i];
    const float *entries = table->scores;
    for (int64_t j = 0; j < table->pq_dim; j++, entries += table->codewords) {
        UNROLLED
        for (int64_t i = 0; i < rows / 4; i++) {
            uint32_t codes = 0;
            memcpy(&codes, &group->codes[j][4 * i], sizeof codes);
            sums[i] += (quad){entries[codes & 0xff], entries[codes >> 8 & 0xff],
                              entries[codes >> 16 & 0xff], entries[codes >> 24]};
        }
    }
    UNROLLED
    for (int i = 0; i < rows / 4; i++)
        ((quad *)scores)[i] = sums[i];
}

INLINE void sum_from_registers(const struct score_table *table, const struct group *group,
                               float *scores)
{
    vector sums[GROUP_ROWS / LANES];
    UNROLLED
    for (int i = 0; i < GROUP_ROWS / LANES; i++)
        sums[i] = ((const vector *)group->terms)[i];
    const float *entries = table->scores;
    for (int64_t j = 0; j < table->pq_dim; j++, entries += table->codewords) {
        UNROLLED
        for (int64_t i = 0; i < GROUP_ROWS / LANES; i++)
            sums[i] += look_up(entries, table->codewords, &group->codes[j][i * LANES]);
    }
    UNROLLED
    for (int i = 0; i < GROUP_ROWS / LANES; i++)
        ((vector *)scores)[i] = sums[i];
}

static uint32_t scan_group(const struct score_table *table, const struct group *group, int64_t rows,
                           float limit, float *scores)
{
    if (table->codewords / 2 <= LANES)
        sum_from_registers(table, group, scores);
    else if (rows > GROUP_ROWS / 2)
        sum_from_memory(GROUP_ROWS, table, group, scores);
    else if (rows > GROUP_ROWS / 4)
        sum_from_memory(GROUP_ROWS / 2, table, group, scores);
    else
        sum_from_memory(GROUP_ROWS / 4, table, group, scores);
    uint32_t marks = 0;
    UNROLLED
    for (int i = 0; i < GROUP_ROWS; i += LANES)
        marks |= lanes_up_to(*(const vector *)(scores + i), splat(limit)) << i;
    return marks & UINT32_MAX >> (GROUP_ROWS - rows);
}

#endif
