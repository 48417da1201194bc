/* Finding the nearest codewords: by their distances in double, and the first of equals. */
#ifndef RAFTER_VPQ_CPU_BOOKS_H
#define RAFTER_VPQ_CPU_BOOKS_H

#include "vpq/cpu_kernels.h"
#include "vpq/cpu_tasks.h"

struct cpu_books {
    int64_t count; /* 1, or one for each piece. */
    int64_t codewords, len;
    const float *values;
    float *entries, *origins, *scales;
};

void vpq_books_lay_out(struct cpu_books *books, struct arena *arena, int64_t count,
                       int64_t codewords, int64_t len);

/* values, [count, codewords, len], must stay as they are while the books are used. */
void vpq_books_set(struct cpu_books *books, const float *values);

static inline int64_t book_of(const struct cpu_books *books, int64_t piece)
{
    return books->count == 1 ? 0 : piece;
}

/* Codes the first count of BATCH_POINTS points, which are pitch floats apart. The rest are read,
 * but may hold anything. buffer has room for them all. */
void vpq_code_points(const struct vpq_cpu_kernels *kernels, const struct cpu_books *books,
                     int64_t piece, const float *points, int64_t pitch, int64_t count,
                     float *buffer, uint8_t *codes);

#endif
