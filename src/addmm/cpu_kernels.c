/* Packs operands, multiplies a tile in registers, and runs the epilogue on it.
 *
 * Bound by the rate of multiply-adds, or for a thin product by the memory that packing reads. */
#include "addmm/cpu_kernels.h"

#include "addmm/cpu_kernels_activation.h"
#include "addmm/cpu_kernels_convert.h"
#include "addmm/cpu_kernels_gemv.h"
#include "core/cache.h"

#if defined(PACKS_PAIRS)
#include "addmm/cpu_kernels_pairs.h"
#else
#include "addmm/cpu_kernels_floats.h"
#endif

enum { BLOCK_ROWS = 4 * STRIP_ROWS, STEP_DEPTH = STEP_WORDS * WORD_TERMS };

_Static_assert(STRIP_ROWS % TILE_ROWS == 0, "a strip is whole tiles");

INLINE void add_bias(rafter_dtype dtype, const struct epilogue *epilogue, struct region tile,
                     vector *values)
{
    const float beta = epilogue->beta;
    const bool one_row = epilogue->bias.row_stride == 0;
    const int64_t rows = one_row ? 1 : tile.rows;
    vector bias[TILE_ROWS][TILE_VECTORS];
    if (tile.cols < TILE_COLS)
        memset(bias, 0, (size_t)rows * sizeof *bias);
    load_rows(dtype, matrix_from(epilogue->bias, tile.row, tile.col), rows, tile.cols,
              (float *)bias, TILE_COLS);
    for (int64_t i = 0; i < tile.rows; i++)
        for (int j = 0; j < TILE_VECTORS; j++)
            values[i * TILE_VECTORS + j] += beta * bias[one_row ? 0 : i][j];
}

static void activate_tile(const struct epilogue *epilogue, struct region tile, vector *values)
{
    const rafter_activation activation = epilogue->activation;
    const int64_t rows = min64(tile.rows, epilogue->active_rows - tile.row);
    const int64_t cols = min64(tile.cols, epilogue->active_cols - tile.col);
    for (int64_t j = 0; j * LANES < cols; j++) {
        const vector_int active = first_lanes((int32_t)(cols - j * LANES));
        for (int64_t i = 0; i < rows; i++) {
            vector *z = &values[i * TILE_VECTORS + j];
            *z = choose(active, activate(activation, *z), *z);
        }
    }
}

INLINE void finish_typed(rafter_dtype dtype, const struct epilogue *epilogue, struct region tile,
                         vector *values)
{
    const float alpha = epilogue->alpha;
    if (alpha != 1)
        for (int64_t i = 0; i < tile.rows * TILE_VECTORS; i++)
            values[i] *= alpha;
    if (epilogue->bias.data)
        add_bias(dtype, epilogue, tile, values);
    if (epilogue->preact.data)
        store_tile(dtype, matrix_from(epilogue->preact, tile.row, tile.col), tile.rows, tile.cols,
                   (float *)values);
    activate_tile(epilogue, tile, values);
    store_tile(dtype, matrix_from(epilogue->out, tile.row, tile.col), tile.rows, tile.cols,
               (float *)values);
}

static void finish_tile(const struct addmm_problem *problem, struct region tile, vector *values)
{
    WITH_TYPE(finish_typed, problem->dtype, &problem->epilogue, tile, values);
}

INLINE void prefetch_tile(struct matrix matrix, struct region tile)
{
    if (!matrix.data || matrix.row_stride == 0)
        return;
    for (int64_t i = 0; i < tile.rows; i++) {
        __builtin_prefetch(matrix_from(matrix, tile.row + i, tile.col + tile.cols / 2).data);
        __builtin_prefetch(matrix_from(matrix, tile.row + i, tile.col + tile.cols - 1).data);
    }
}

/* Asks for the first rows of a row-major region to come to the L2 cache, and moves past them. */
INLINE void prefetch_rows(struct matrix matrix, struct region *region, int64_t rows)
{
    for (; rows > 0 && region->rows > 0; rows--, region->rows--)
        prefetch_to_l2(matrix_from(matrix, region->row++, region->col).data,
                       region->cols * matrix.col_stride);
}

static void multiply(const struct addmm_problem *problem, const struct tile_row *row)
{
    const struct region region = row->region;
    struct region ahead = row->ahead;
    const int64_t rows_each = ceil_div(TILE_ROWS, ceil_div(region.cols, TILE_COLS));
    _Alignas(CACHE_LINE_BYTES) vector totals[TILE_ROWS * TILE_VECTORS];
#if defined(USES_MATRIX_UNIT)
    open_matrix_unit();
#endif
    for (int64_t j = 0; j < region.cols; j += TILE_COLS) {
        const struct region tile = {region.row, region.col + j, region.rows,
                                    min64(TILE_COLS, region.cols - j)};
        vector *sums = row->resume || !row->finish ? (vector *)(row->sums + j * TILE_ROWS) : NULL;
        if (row->finish) {
            prefetch_tile(problem->epilogue.bias, tile);
            prefetch_tile(problem->epilogue.preact, tile);
            prefetch_tile(problem->epilogue.out, tile);
        }
        prefetch_rows(problem->x, &ahead, rows_each);
        multiply_tile(tile.rows, tile.cols, row->x,
                      row->w + j / TILE_COLS * panel_floats(row->depth), row->depth,
                      row->resume ? sums : NULL, row->finish ? totals : sums);
        if (row->finish)
            finish_tile(problem, tile, totals);
    }
#if defined(USES_MATRIX_UNIT)
    close_matrix_unit();
#endif
}

static void join(const struct addmm_problem *problem, struct region tile, const float *sums,
                 int64_t parts, int64_t stride)
{
    _Alignas(CACHE_LINE_BYTES) vector totals[TILE_ROWS * TILE_VECTORS] = {0};
    for (int64_t part = 0; part < parts; part++)
        for (int64_t i = 0; i < tile.rows * TILE_VECTORS; i++)
            totals[i] += ((const vector *)(sums + part * stride))[i];
    finish_tile(problem, tile, totals);
}

const struct addmm_cpu_kernels CPU_TABLE(addmm_cpu_kernels) = {
    TILE_ROWS, TILE_COLS, BLOCK_ROWS, BLOCK_COLS, STEP_DEPTH, panel_floats,
    pack_x,    pack_w,    multiply,   gemv,       join};
