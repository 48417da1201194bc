/* A checked call of addmm, as both back ends take it. */
#ifndef RAFTER_ADDMM_PROBLEM_H
#define RAFTER_ADDMM_PROBLEM_H

#include "addmm/epilogue.h"

#include <stdbool.h>

/* A call with a column-major output is described as its transpose, so the back ends need to be
 * fast for row-major outputs alone. If there is no product to add, k and alpha are both 0. */
struct addmm_problem {
    rafter_dtype dtype;
    bool allow_tf32;
    int64_t m, n, k;
    struct matrix x, w;
    struct epilogue epilogue;
};

enum addmm_purpose { ADDMM_RUN, ADDMM_SCRATCH };

rafter_status addmm_describe(enum addmm_purpose purpose, int device, const rafter_addmm_args *args,
                             struct addmm_problem *problem);

/* The same work, as out^T = w^T x^T. */
struct addmm_problem addmm_transposed(const struct addmm_problem *given);

static inline struct matrix transposed(struct matrix matrix)
{
    return (struct matrix){matrix.data, matrix.col_stride, matrix.row_stride};
}

#endif
