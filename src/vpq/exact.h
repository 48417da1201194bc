/* Arithmetic in double that settles what the kernels' estimates leave open. It is compiled once,
 * so that no result depends on the instruction set. */
#ifndef RAFTER_VPQ_EXACT_H
#define RAFTER_VPQ_EXACT_H

#include <stdbool.h>
#include <stdint.h>

/* The square of the distance. */
double vpq_distance(const float *a, const float *b, int64_t len);

double vpq_dot(const float *a, const float *b, int64_t len);

/* Finds a point among the vectors, which a few far ones do not move. Returns a power of two that
 * brings the largest |value - origin| near 1. */
float vpq_find_frame(const float *vectors, int64_t count, int64_t len, float *origin);

/* Marks vectors that have an earlier one's bits. slots has room for 2 * count. */
void vpq_find_repeats(const float *vectors, int64_t count, int64_t len, int32_t *slots,
                      bool *repeats);

#endif
