/* One case of the vpq benchmark, and the checks of its results. */
#ifndef RAFTER_CLI_BENCH_VPQ_H
#define RAFTER_CLI_BENCH_VPQ_H

#include "bench.h"

enum {
    /* The rows repeat one pool of normal values. Its length is prime, so that a million of them in
     * a run all differ. */
    VPQ_POOL = 1048573,
    VPQ_MAX_DIM = 768,
    VPQ_K = 10,
};

enum vpq_operand { VPQ_X, VPQ_CODES, VPQ_DECODED, VPQ_SCORES, VPQ_IDS, VPQ_OPERANDS };

struct vpq_run {
    const rafter_queue *queue;
    const float *pool; /* On the host. */
    const char *name;  /* Of what is being checked. */
    int64_t rows;
    rafter_vpq *vpq;
    rafter_vpq_info info;
    rafter_array arrays[VPQ_OPERANDS];
    rafter_array queries; /* The first rows of X. */
    void *scratch;
    size_t scratch_bytes;
    float *centers, *codebook; /* On the host. */
};

/* Each checks a sample of the rows against a plain computation in double precision. */
int check_vpq_codes(const struct vpq_run *run);
int check_vpq_decoded(const struct vpq_run *run);
int check_vpq_neighbours(const struct vpq_run *run);

#endif
