/* What the CPU and the GPU each provide. A problem has at least one group. */
#ifndef RAFTER_INDEX_BACKENDS_H
#define RAFTER_INDEX_BACKENDS_H

#include "index/problem.h"
#include "queue/queue.h"

rafter_status index_select_cpu(const rafter_queue *queue, const struct index_problem *problem);
rafter_status index_select_gpu(const rafter_queue *queue, const struct index_problem *problem);

/* One group's share of the scratch, a multiple of SCRATCH_ALIGNMENT. Shares follow each other. */
int64_t index_add_cpu_scratch(const struct index_group *group, bool accumulate);
int64_t index_add_gpu_scratch(const struct index_group *group, bool accumulate);

rafter_status index_add_cpu(const rafter_queue *queue, const struct index_problem *problem,
                            char *scratch);
rafter_status index_add_gpu(const rafter_queue *queue, const struct index_problem *problem,
                            char *scratch);

/* The bytes of one element's running sum. */
static inline int64_t sum_bytes(rafter_dtype dtype)
{
    return dtype == RAFTER_FLOAT64 ? sizeof(double) : sizeof(float);
}

#endif
