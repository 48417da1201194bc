/* Finding the nearest codewords: by their distances in double, and the first of equals. */
#ifndef RAFTER_VPQ_CPU_BOOKS_H
#define RAFTER_VPQ_CPU_BOOKS_H

#include "vpq/cpu_kernels.h"
#include "vpq/cpu_tasks.h"

struct cpu_books {
    int64_t count; /* 1, or one for each piece. */
    int64_t codewords, len;
    const float *values;
    float *entries, *columns, *origins, *scales;
};

void vpq_books_lay_out(struct cpu_books *books, struct arena *arena, int64_t count,
                       int64_t codewords, int64_t len);

/* values, [count, codewords, len], must stay as they are while the books are used. */
void vpq_books_set(struct cpu_books *books, const float *values);

static inline int64_t book_of(const struct cpu_books *books, int64_t piece)
{
    return books->count == 1 ? 0 : piece;
}

/* BATCH_POINTS points, of which the first count are wanted. */
struct batch {
    int64_t count;
    const float *points; /* They are pitch floats apart. */
    int64_t pitch;
    const float *columns; /* The same, transposed. */
    const float *box;     /* The least of each value and then the greatest, or NULL. */
    float *buffer;        /* With room for as many values. */
};

void vpq_code_batch(const struct vpq_cpu_kernels *kernels, const struct cpu_books *books,
                    int64_t piece, const struct batch *batch, uint8_t *codes);

#endif
