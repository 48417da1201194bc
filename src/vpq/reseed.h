/* Choosing which means of a k-means start again, and at which points. */
#ifndef RAFTER_VPQ_RESEED_H
#define RAFTER_VPQ_RESEED_H

#include "vpq/backends.h"

struct vpq_reseeding {
    /* Mean means[i] is to restart at points[i]. Each array has room for every mean. */
    int64_t count;
    int64_t *means, *points;
    struct ranked *ranking;
    struct merger *mergers;
};

/* Free it even if this fails. */
rafter_status vpq_reseeding_alloc(const struct vpq_kmeans *kmeans, struct vpq_reseeding *plan);
void vpq_reseeding_free(struct vpq_reseeding *plan);

/* Reseeds the empty clusters. With relocate, it also reseeds means that do little where they are,
 * which raises the error until a few passes have followed. */
void vpq_plan_reseeding(const struct vpq_kmeans *kmeans, const float *means,
                        const struct vpq_cluster *clusters, bool relocate,
                        struct vpq_reseeding *plan);

#endif
