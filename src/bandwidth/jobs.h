/* The work that bandwidth times, as both back ends and the kernels take it. */
#ifndef RAFTER_BANDWIDTH_JOBS_H
#define RAFTER_BANDWIDTH_JOBS_H

#include <rafter/core.h>

enum {
    /* A streamed buffer is a whole number of these, so that no kernel needs a bounds check. */
    STREAM_GRAIN_BYTES = 64 << 10,
    /* A read adds its words into this many sums, to spread the atomics. */
    CHECKSUMS = 1024,
    /* For each thread of a GPU block. */
    STREAM_READ_VECTORS = 4,
    REDUCE_MAX_THREADS = 1024,
    REDUCE_MAX_VEC = 16,
    REDUCE_MAX_VEC_BYTES = 32,
};

/* A write sets word i to first_word + i * STREAM_STEP, which is odd and toggles many bits. */
#define STREAM_STEP UINT64_C(0x9e3779b97f4a7c15)

enum stream_kind { STREAM_READ, STREAM_WRITE, STREAM_COPY };

struct stream_job {
    const uint64_t *from;
    uint64_t *to;        /* For a read, the CHECKSUMS sums that it adds to. */
    int64_t bytes;       /* Of the buffer. */
    int64_t passes;      /* How often a read goes over it. */
    uint64_t first_word; /* Of a write. */
};

/* b[i, j] is the sum over k of a[i, k, j]. Integers wrap; floats are summed in order of k, in at
 * least float32. A block owns tx * vec columns of one of the bx parts of the rows. */
struct reduce_job {
    const void *a;
    void *b;
    int64_t xo, k, xi;
    int64_t bx, tx, vec;
    int64_t part_rows, column_blocks;
    rafter_dtype dtype;
};

#endif
