/* Adding points to the sums and clusters of k-means. */
#ifndef RAFTER_VPQ_CPU_TALLY_H
#define RAFTER_VPQ_CPU_TALLY_H

#include "core/simd.h"
#include "vpq/backends.h"

typedef float floats __attribute__((vector_size(4 * sizeof(float)), aligned(4), may_alias));
typedef double doubles __attribute__((vector_size(4 * sizeof(double)), aligned(8), may_alias));
typedef double double_pair __attribute__((vector_size(2 * sizeof(double)), aligned(8), may_alias));

struct tally {
    double *sums;
    struct vpq_cluster *clusters;
};

static inline struct tally tally_from(struct tally tally, int64_t mean, int64_t len)
{
    return (struct tally){tally.sums + mean * len, tally.clusters + mean};
}

static inline void clear(struct tally tally, int64_t means, int64_t len)
{
    memset(tally.sums, 0, (size_t)(means * len) * sizeof *tally.sums);
    memset(tally.clusters, 0, (size_t)means * sizeof *tally.clusters);
}

static inline void join(struct vpq_cluster *cluster, struct vpq_cluster more)
{
    /* In a cell's order, new extremes are too common for a branch. */
    const int64_t farther = -(int64_t)((cluster->count == 0) | (more.reach > cluster->reach));
    cluster->farthest ^= (cluster->farthest ^ more.farthest) & farther;
    cluster->reach = more.reach > cluster->reach ? more.reach : cluster->reach;
    cluster->count += more.count;
    cluster->error += more.error;
}

INLINE void add_point(int64_t len, struct tally tally, int64_t point, const float *values,
                      const float *mean)
{
    double_pair squares = {0};
    int64_t i = 0;
    for (; i + 4 <= len; i += 4) {
        const doubles differences =
            __builtin_convertvector(*(const floats *)(values + i), doubles) -
            __builtin_convertvector(*(const floats *)(mean + i), doubles);
        const double_pair low = {differences[0], differences[1]};
        const double_pair high = {differences[2], differences[3]};
        *(double_pair *)(tally.sums + i) += low;
        *(double_pair *)(tally.sums + i + 2) += high;
        squares += low * low + high * high;
    }
    double distance = squares[0] + squares[1];
    for (; i < len; i++) {
        const double difference = (double)values[i] - mean[i];
        tally.sums[i] += difference;
        distance += difference * difference;
    }
    join(tally.clusters, (struct vpq_cluster){1, point, distance, distance});
}

#endif
