/* The steps of addmm on a GPU, once it is chosen how to do the product. */
#ifndef RAFTER_ADDMM_GPU_H
#define RAFTER_ADDMM_GPU_H

#include "addmm/gpu_choice.h"
#include "addmm/gpu_operand.h"

struct plan {
    struct choice choice;
    struct job_counts counts;
    struct source x, w;
    /* Not 0 if the sums go through finish.cu. Scratch holds x's copy, w's, and then these. */
    int64_t partial_bytes;
    int64_t scratch_bytes;
};

struct plan addmm_plan(const struct addmm_problem *problem, struct choice choice);

rafter_status addmm_run_plan(const struct gpu_stream *stream, const struct addmm_problem *problem,
                             struct plan plan, char *scratch);

/* Launches the product alone. The plan's operands have their data. */
rafter_status addmm_launch_product(const struct gpu_stream *stream, rafter_dtype dtype,
                                   const struct plan *plan, const struct destination *to);

/* The place of a type's kernel in a table of three. */
static inline int kernel_index(rafter_dtype dtype)
{
    return dtype == RAFTER_BFLOAT16 ? 0 : dtype == RAFTER_FLOAT16 ? 1 : 2;
}

#endif
