/* What the CPU and the GPU each provide. A problem has at least one row and one column. */
#ifndef RAFTER_ADDMM_BACKENDS_H
#define RAFTER_ADDMM_BACKENDS_H

#include "addmm/problem.h"
#include "queue/queue.h"

int64_t addmm_cpu_scratch(const rafter_queue *queue, const struct addmm_problem *problem);
int64_t addmm_gpu_scratch(const rafter_queue *queue, const struct addmm_problem *problem);

/* given is the caller's scratch, or NULL. */
rafter_status addmm_cpu(const rafter_queue *queue, const struct addmm_problem *problem, void *given,
                        size_t given_bytes);
rafter_status addmm_gpu(const rafter_queue *queue, const struct addmm_problem *problem, void *given,
                        size_t given_bytes);

#endif
