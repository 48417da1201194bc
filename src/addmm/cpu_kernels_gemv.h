/* The product of a single row of x. It uses each element of w once, so it reads w where it lies,
 * along whichever axis is contiguous. Bound by memory bandwidth. */
#ifndef RAFTER_ADDMM_CPU_KERNELS_GEMV_H
#define RAFTER_ADDMM_CPU_KERNELS_GEMV_H

#include "addmm/cpu_kernels_convert.h"

/* Independent sums of a dot product, or rows that are added at once: enough to hide latency. */
enum { DOT_SUMS = 4 * LANES, ROWS_AT_ONCE = 8 };

INLINE float dot(rafter_dtype dtype, const float *x, const char *w, int64_t depth)
{
    float sums[DOT_SUMS] = {0};
    int64_t p = 0;
    for (; p + DOT_SUMS <= depth; p += DOT_SUMS)
        for (int i = 0; i < DOT_SUMS; i++)
            sums[i] += x[p + i] * load_float(dtype, w + (p + i) * element_bytes(dtype));
    for (int i = 0; i < depth - p; i++)
        sums[i] += x[p + i] * load_float(dtype, w + (p + i) * element_bytes(dtype));
    UNROLLED
    for (int level = __builtin_ctz(DOT_SUMS) - 1; level >= 0; level--)
        for (int i = 0; i < 1 << level; i++)
            sums[i] += sums[i + (1 << level)];
    return sums[0];
}

INLINE void gemv_by_columns(rafter_dtype dtype, struct matrix x, struct matrix w, int64_t depth,
                            int64_t cols, float *buffer, float *sums)
{
    for (int64_t p = 0; p < depth; p += GEMV_FLOATS) {
        const int64_t step = min64(GEMV_FLOATS, depth - p);
        load_row(dtype, matrix_from(x, 0, p).data, x.col_stride, step, buffer);
        for (int64_t j = 0; j < cols; j++)
            sums[j] += dot(dtype, buffer, matrix_from(w, p, j).data, step);
    }
}

/* rows is a constant. */
INLINE void add_rows(rafter_dtype dtype, int rows, struct matrix x, struct matrix w, int64_t cols,
                     float *restrict sums)
{
    float factors[ROWS_AT_ONCE];
    load_row(dtype, x.data, x.col_stride, rows, factors);
    for (int64_t j = 0; j < cols; j++) {
        float sum = sums[j];
        for (int i = 0; i < rows; i++)
            sum += factors[i] *
                   load_float(dtype, w.data + i * w.row_stride + j * element_bytes(dtype));
        sums[j] = sum;
    }
}

INLINE void gemv_by_rows(rafter_dtype dtype, struct matrix x, struct matrix w, int64_t depth,
                         int64_t cols, float *buffer, float *sums)
{
    for (int64_t p = 0; p < depth;) {
        const int64_t end = min64(p + STEP_WORDS, depth);
        memset(buffer, 0, (size_t)cols * sizeof *buffer);
        for (; p + ROWS_AT_ONCE <= end; p += ROWS_AT_ONCE)
            add_rows(dtype, ROWS_AT_ONCE, matrix_from(x, 0, p), matrix_from(w, p, 0), cols, buffer);
        for (; p < end; p++)
            add_rows(dtype, 1, matrix_from(x, 0, p), matrix_from(w, p, 0), cols, buffer);
        for (int64_t j = 0; j < cols; j++)
            sums[j] += buffer[j];
    }
}

static void gemv(const struct addmm_problem *problem, struct region region, float *buffer,
                 float *sums)
{
    const struct matrix x = matrix_from(problem->x, 0, region.row);
    const struct matrix w = matrix_from(problem->w, region.row, region.col);
    memset(sums, 0, (size_t)round_up(region.cols, TILE_COLS) * sizeof *sums);
    if (w.row_stride == element_bytes(problem->dtype))
        WITH_TYPE(gemv_by_columns, problem->dtype, x, w, region.rows, region.cols, buffer, sums);
    else
        WITH_TYPE(gemv_by_rows, problem->dtype, x, w, region.rows, region.cols, buffer, sums);
}

#endif
