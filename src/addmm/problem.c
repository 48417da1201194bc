#include "addmm/problem.h"

#include "core/arith.h"
#include "core/array.h"
#include "core/error.h"
#include "core/overlap.h"

#include <inttypes.h>
#include <math.h>

static rafter_status check_array(enum addmm_purpose purpose, int device,
                                 const struct array_list *argument, const rafter_array *x)
{
    const rafter_array *array = argument->arrays;
    const struct array_name name = {argument->argument, -1};
    TRY(array_check_layout(array, name));
    if (array->dtype != x->dtype)
        return REFUSE("%s is %s, but x is %s", name.argument, rafter_dtype_name(array->dtype),
                      rafter_dtype_name(x->dtype));
    if (array->dtype != RAFTER_BFLOAT16 && array->dtype != RAFTER_FLOAT16 &&
        array->dtype != RAFTER_FLOAT32)
        return REFUSE("%s is %s, but it must be bfloat16, float16 or float32", name.argument,
                      rafter_dtype_name(array->dtype));
    return purpose == ADDMM_SCRATCH ? RAFTER_OK : array_check_data(array, name, device);
}

static rafter_status check_operand(const char *name, const rafter_array *array)
{
    if (array->rank != 2)
        return REFUSE("%s has shape %s, but it must have two axes", name, shape_text(array).chars);
    if (max64(array->shape[0], array->shape[1]) > INT32_MAX)
        return REFUSE("%s has shape %s, but each axis must be shorter than 2^31", name,
                      shape_text(array).chars);
    return RAFTER_OK;
}

static rafter_status check_output(const char *name, const rafter_array *array, int64_t m, int64_t n)
{
    if (array && (array->rank != 2 || array->shape[0] != m || array->shape[1] != n))
        return REFUSE("%s has shape %s, but the product of x and w has [%" PRId64 ", %" PRId64 "]",
                      name, shape_text(array).chars, m, n);
    return RAFTER_OK;
}

/* An array of fewer than two axes gains leading ones of length 1. */
static int64_t length_of(const rafter_array *array, int axis)
{
    const int64_t own = axis + array->rank - 2;
    return own < 0 ? 1 : array->shape[own];
}

static int64_t stride_of(const rafter_array *array, int axis)
{
    const int64_t own = axis + array->rank - 2;
    return own < 0 ? 0 : array_stride_bytes(array, own);
}

static rafter_status check_shapes(const rafter_addmm_args *args)
{
    TRY(check_operand("x", args->x));
    TRY(check_operand("w", args->w));
    if (args->x->shape[1] != args->w->shape[0])
        return REFUSE("x has shape %s and w has shape %s, but w needs a row for each column of x",
                      shape_text(args->x).chars, shape_text(args->w).chars);
    const int64_t m = args->x->shape[0];
    const int64_t n = args->w->shape[1];
    const rafter_array *bias = args->bias;
    if (bias && (bias->rank > 2 || (length_of(bias, 0) != 1 && length_of(bias, 0) != m) ||
                 (length_of(bias, 1) != 1 && length_of(bias, 1) != n)))
        return REFUSE("bias has shape %s, which does not broadcast to the product's [%" PRId64
                      ", %" PRId64 "]",
                      shape_text(bias).chars, m, n);
    TRY(check_output("out", args->out, m, n));
    return check_output("preact_out", args->preact_out, m, n);
}

static rafter_status check_factor(const char *name, const double *factor)
{
    if (factor && isfinite(*factor) && isinf((float)*factor))
        return REFUSE("%s is %g, which is too large for float32", name, *factor);
    return RAFTER_OK;
}

static rafter_status check_options(const rafter_addmm_args *args)
{
    if ((unsigned)args->activation > RAFTER_ACTIVATION_GELU)
        return REFUSE("activation is %d, which is not a rafter_activation", (int)args->activation);
    const int64_t *cols = args->activation_cols;
    if (cols && (*cols < 0 || *cols > args->w->shape[1]))
        return REFUSE("activation_cols is %" PRId64 ", but it must be from 0 to w's %" PRId64
                      " columns",
                      *cols, args->w->shape[1]);
    TRY(check_factor("alpha", args->alpha));
    return check_factor("beta", args->beta);
}

/* In a query for scratch, an array that has no data yet must still count as present. */
static struct matrix matrix_of(const rafter_array *array)
{
    static _Alignas(16) char aligned[1];
    if (!array)
        return (struct matrix){0};
    return (struct matrix){array->data ? array->data : aligned, stride_of(array, 0),
                           stride_of(array, 1)};
}

static bool bias_is_out(const rafter_addmm_args *args)
{
    const struct matrix bias = matrix_of(args->bias);
    const struct matrix out = matrix_of(args->out);
    return bias.data == out.data && bias.row_stride == out.row_stride &&
           bias.col_stride == out.col_stride;
}

static rafter_status check_call(enum addmm_purpose purpose, int device,
                                const rafter_addmm_args *args)
{
    const rafter_array scratch = scratch_view(args->scratch, args->scratch_bytes);
    struct array_list lists[] = {
        {"x", args->x, ONE_ARRAY, false},       {"w", args->w, ONE_ARRAY, false},
        {"out", args->out, ONE_ARRAY, true},    {"preact_out", args->preact_out, ONE_ARRAY, true},
        {"bias", args->bias, ONE_ARRAY, false}, {"scratch", &scratch, ONE_ARRAY, true}};
    enum { REQUIRED = 3, BIAS = 4 };
    for (int i = 0; i <= BIAS; i++) {
        if (lists[i].arrays)
            TRY(check_array(purpose, device, &lists[i], args->x));
        else if (i < REQUIRED)
            return REFUSE("%s is NULL", lists[i].argument);
        else
            lists[i].count = 0;
    }
    TRY(check_shapes(args));
    TRY(check_options(args));
    if (purpose == ADDMM_SCRATCH)
        return RAFTER_OK;
    if (bias_is_out(args))
        lists[BIAS].count = 0;
    return check_overlap(lists, COUNT_OF(lists));
}

struct addmm_problem addmm_transposed(const struct addmm_problem *given)
{
    struct addmm_problem problem = *given;
    problem.m = given->n;
    problem.n = given->m;
    problem.x = transposed(given->w);
    problem.w = transposed(given->x);
    problem.epilogue.bias = transposed(given->epilogue.bias);
    problem.epilogue.preact = transposed(given->epilogue.preact);
    problem.epilogue.out = transposed(given->epilogue.out);
    problem.epilogue.active_rows = given->epilogue.active_cols;
    problem.epilogue.active_cols = given->epilogue.active_rows;
    return problem;
}

rafter_status addmm_describe(enum addmm_purpose purpose, int device, const rafter_addmm_args *args,
                             struct addmm_problem *problem)
{
    TRY(check_call(purpose, device, args));
    const float alpha = args->alpha ? (float)*args->alpha : 1;
    const float beta = args->beta ? (float)*args->beta : 1;
    const int64_t m = args->x->shape[0];
    const int64_t n = args->w->shape[1];
    const int64_t k = alpha == 0 ? 0 : args->x->shape[1];
    const int64_t cols = args->activation_cols ? *args->activation_cols : n;
    const bool active = args->activation != RAFTER_ACTIVATION_NONE && cols > 0;
    *problem = (struct addmm_problem){
        .dtype = args->x->dtype,
        .allow_tf32 = args->allow_tf32 != 0,
        .m = m,
        .n = n,
        .k = k,
        .x = matrix_of(args->x),
        .w = matrix_of(args->w),
        .epilogue = {.bias = matrix_of(beta == 0 ? NULL : args->bias),
                     .preact = matrix_of(args->preact_out),
                     .out = matrix_of(args->out),
                     .alpha = k == 0 ? 0 : alpha,
                     .beta = args->bias ? beta : 0,
                     .active_rows = active ? (uint32_t)m : 0,
                     .active_cols = active ? (uint32_t)cols : 0,
                     .activation = active ? args->activation : RAFTER_ACTIVATION_NONE},
    };
    if (problem->epilogue.out.row_stride == (int64_t)rafter_dtype_size(problem->dtype))
        *problem = addmm_transposed(problem);
    return RAFTER_OK;
}
