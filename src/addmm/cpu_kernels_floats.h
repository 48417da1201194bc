/* A tile's product with operands packed as float32, a term to a word.
 *
 * Each sum has a lane to itself, and takes its terms in the order of k. */
#ifndef RAFTER_ADDMM_CPU_KERNELS_FLOATS_H
#define RAFTER_ADDMM_CPU_KERNELS_FLOATS_H

#include "addmm/cpu_kernels_convert.h"

enum { WORD_TERMS = 1 };

static int64_t panel_floats(int64_t depth)
{
    return depth * TILE_COLS;
}

static void pack_x(const struct addmm_problem *problem, struct region region, float *to)
{
    WITH_TYPE(load_matrix, problem->dtype, matrix_from(problem->x, region.row, region.col),
              region.rows, region.cols, to, STRIP_STRIDE);
    for (int64_t i = region.rows; i % SHORT_ROWS != 0; i++)
        memset(to + i * STRIP_STRIDE, 0, (size_t)region.cols * sizeof *to);
}

static void pack_w(const struct addmm_problem *problem, struct region region, float *to)
{
    const struct matrix w = matrix_from(problem->w, region.row, region.col);
    const int64_t floats = panel_floats(region.rows);
    const int64_t band = abs64(w.row_stride) > abs64(w.col_stride) ? PACK_ROWS : STEP_WORDS;
    if (region.cols % TILE_COLS != 0)
        memset(to + region.cols / TILE_COLS * floats, 0, (size_t)floats * sizeof *to);
    for (int64_t i = 0; i < region.rows; i += band)
        for (int64_t j = 0; j < region.cols; j += TILE_COLS)
            WITH_TYPE(load_matrix, problem->dtype, matrix_from(w, i, j),
                      min64(band, region.rows - i), min64(TILE_COLS, region.cols - j),
                      to + j * region.rows + i * TILE_COLS, TILE_COLS);
}

INLINE vector add_word(vector sums, const float *x, vector w)
{
    return sums + *x * w;
}

#include "addmm/cpu_kernels_registers.h"

INLINE void multiply_tile(int64_t rows, int64_t cols, const float *x, const float *w, int64_t depth,
                          const vector *earlier, vector *to)
{
    multiply_in_registers(rows, cols, x, (const vector *)w, depth, earlier, to);
}

#endif
