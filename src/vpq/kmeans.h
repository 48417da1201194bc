/* The policy of k-means. A back end does the arithmetic. */
#ifndef RAFTER_VPQ_KMEANS_H
#define RAFTER_VPQ_KMEANS_H

#include "vpq/backends.h"

/* Writes means, [books, means, len], after at most that many passes over the points. */
rafter_status vpq_find_means(const rafter_queue *queue, const struct vpq_kmeans *kmeans,
                             int64_t iterations, uint64_t *random, float *means);

/* Sets the message, and gives the status, for a distance or a residual that overflows. */
rafter_status vpq_too_far_apart(void);

#endif
