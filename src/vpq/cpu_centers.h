/* Finding the nearest centres: by their distances in double, and the first of equals. */
#ifndef RAFTER_VPQ_CPU_CENTERS_H
#define RAFTER_VPQ_CPU_CENTERS_H

#include "vpq/cpu_kernels.h"
#include "vpq/cpu_shortlist.h"
#include "vpq/cpu_tasks.h"

struct cpu_centers {
    int64_t count, dim;
    const float *values;
    struct rounded_centers rounded;
    float *origin;
    float scale;
    /* What stand for the origin and for the norms in an inner product. */
    float *zeros, *no_norms;
    bool *repeats;
    int32_t *slots;
};

void vpq_centers_lay_out(struct cpu_centers *centers, struct arena *arena, int64_t count,
                         int64_t dim);

/* values, [count, dim], must stay as they are while the centres are used. */
void vpq_centers_set(struct cpu_centers *centers, const float *values);

/* One thread's means of comparing rows with the centres. */
struct center_finder {
    const struct vpq_cpu_kernels *kernels;
    const struct cpu_centers *centers;
    int64_t room; /* The rows that it bounds at once. */
    struct rounded_rows rows;
    int32_t *places;
    float *direction;
};

struct center_finder vpq_center_finder(const struct vpq_cpu_kernels *kernels,
                                       const struct cpu_centers *centers, struct arena *arena,
                                       int64_t most_rows);

/* For finite rows that are pitch floats apart. */
void vpq_label_rows(struct center_finder *finder, const float *x, int64_t pitch, int64_t count,
                    uint32_t *labels);

/* Prepares up to finder->room finite queries for vpq_find_probes. */
void vpq_bound_queries(struct center_finder *finder, const float *queries, int64_t count,
                       bool by_product);

/* Ranks the centres for one of those queries, by squared distance or by negated inner product.
 * probes has shortlist_room(n_probes) places. */
void vpq_find_probes(const struct center_finder *finder, const float *queries, int64_t row,
                     bool by_product, int64_t n_probes, struct candidate *probes);

#endif
