/* What the CPU and the GPU each provide. A problem has at least one row and one column. */
#ifndef RAFTER_ADDMM_BACKENDS_H
#define RAFTER_ADDMM_BACKENDS_H

#include "addmm/problem.h"
#include "queue/queue.h"

int64_t addmm_cpu_scratch(const rafter_queue *queue, const struct addmm_problem *problem);
int64_t addmm_gpu_scratch(const rafter_queue *queue, const struct addmm_problem *problem);

rafter_status addmm_cpu(const rafter_queue *queue, const struct addmm_problem *problem,
                        char *scratch);
rafter_status addmm_gpu(const rafter_queue *queue, const struct addmm_problem *problem,
                        char *scratch);

#endif
