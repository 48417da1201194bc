/* What nufft's benchmark shares with its check. */
#ifndef RAFTER_CLI_BENCH_NUFFT_H
#define RAFTER_CLI_BENCH_NUFFT_H

#include "bench.h"

/* A batch of transforms with a positive sign, and its inputs on the host. */
struct transform {
    int type, dim;
    bool single;
    double tolerance;
    int64_t side; /* The modes on each axis. */
    int64_t batch, point_count, in_count, out_count;
    double *points, *targets; /* [dim][point_count]. Each is exact in the plan's precision. */
    double *in;               /* [batch][in_count][2] */
};

/* Compares some of the results, which are on the device, with direct sums. */
int check_transform(const rafter_queue *queue, const struct transform *transform,
                    const rafter_array *out, const char *name);

#endif
