/* Packs operands, multiplies a tile in registers, and runs the epilogue on it.
 *
 * Each sum has a lane to itself, and takes its terms in the order of k. Bound by the rate of
 * multiply-adds, or for a thin product by the memory that packing reads. */
#include "addmm/cpu_kernels.h"

#include "addmm/cpu_kernels_activation.h"
#include "addmm/cpu_kernels_convert.h"
#include "addmm/cpu_kernels_gemv.h"

enum {
    BLOCK_ROWS = 8 * STRIP_ROWS,
    /* A tile at the lower edge is computed to a multiple of this height. */
    SHORT_ROWS = TILE_ROWS / 3,
    /* Rows of w that are read side by side: few enough for the processor to prefetch. */
    PACK_ROWS = 16,
};

_Static_assert(STRIP_ROWS % TILE_ROWS == 0, "a strip is whole tiles");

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
    const int64_t panel_floats = region.rows * TILE_COLS;
    const int64_t band = abs64(w.row_stride) > abs64(w.col_stride) ? PACK_ROWS : STEP_DEPTH;
    if (region.cols % TILE_COLS != 0)
        memset(to + region.cols / TILE_COLS * panel_floats, 0, (size_t)panel_floats * sizeof *to);
    for (int64_t i = 0; i < region.rows; i += band)
        for (int64_t j = 0; j < region.cols; j += TILE_COLS)
            WITH_TYPE(load_matrix, problem->dtype, matrix_from(w, i, j),
                      min64(band, region.rows - i), min64(TILE_COLS, region.cols - j),
                      to + j * region.rows + i * TILE_COLS, TILE_COLS);
}

/* to = x w, plus earlier unless it is NULL. rows and vectors are constants. Starting each step
 * from zero keeps single terms from being added to a sum far larger than themselves. */
INLINE void multiply_part(int rows, int vectors, const float *x, const vector *w, int64_t depth,
                          const vector *earlier, vector *to)
{
    vector sums[TILE_ROWS][TILE_VECTORS] = {0};
    for (int64_t p = 0; p < depth; p++) {
        UNROLLED
        for (int64_t i = 0; i < rows; i++) {
            UNROLLED
            for (int j = 0; j < vectors; j++)
                sums[i][j] += x[i * STRIP_STRIDE + p] * w[p * TILE_VECTORS + j];
        }
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < TILE_VECTORS; j++) {
            if (earlier)
                sums[i][j] += earlier[i * TILE_VECTORS + j];
            to[i * TILE_VECTORS + j] = sums[i][j];
        }
    }
}

INLINE void multiply_rows(int rows, int64_t cols, const float *x, const vector *w, int64_t depth,
                          const vector *earlier, vector *to)
{
    if (cols > LANES)
        multiply_part(rows, TILE_VECTORS, x, w, depth, earlier, to);
    else
        multiply_part(rows, 1, x, w, depth, earlier, to);
}

/* Apart from its caller, it has all the registers. */
static __attribute__((noinline)) void multiply_tile(int64_t rows, int64_t cols, const float *x,
                                                    const vector *w, int64_t depth,
                                                    const vector *earlier, vector *to)
{
    if (rows > TILE_ROWS - SHORT_ROWS)
        multiply_rows(TILE_ROWS, cols, x, w, depth, earlier, to);
    else if (rows > SHORT_ROWS)
        multiply_rows(TILE_ROWS - SHORT_ROWS, cols, x, w, depth, earlier, to);
    else
        multiply_rows(SHORT_ROWS, cols, x, w, depth, earlier, to);
}

TYPED void add_bias(rafter_dtype dtype, const struct epilogue *epilogue, struct region tile,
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
        const vector_mask active = first_lanes((int32_t)(cols - j * LANES));
        for (int64_t i = 0; i < rows; i++) {
            vector *z = &values[i * TILE_VECTORS + j];
            *z = choose(active, activate(activation, *z), *z);
        }
    }
}

TYPED void finish_typed(rafter_dtype dtype, const struct epilogue *epilogue, struct region tile,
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

static void multiply(const struct addmm_problem *problem, const struct tile_row *row)
{
    const struct region region = row->region;
    _Alignas(CACHE_LINE_BYTES) vector totals[TILE_ROWS * TILE_VECTORS];
    for (int64_t j = 0; j < region.cols; j += TILE_COLS) {
        const struct region tile = {region.row, region.col + j, region.rows,
                                    min64(TILE_COLS, region.cols - j)};
        vector *sums = row->resume || !row->finish ? (vector *)(row->sums + j * TILE_ROWS) : NULL;
        if (row->finish) {
            prefetch_tile(problem->epilogue.bias, tile);
            prefetch_tile(problem->epilogue.preact, tile);
            prefetch_tile(problem->epilogue.out, tile);
        }
        multiply_tile(tile.rows, tile.cols, row->x, (const vector *)(row->w + j * row->depth),
                      row->depth, row->resume ? sums : NULL, row->finish ? totals : sums);
        if (row->finish)
            finish_tile(problem, tile, totals);
    }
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
    TILE_ROWS, TILE_COLS, BLOCK_ROWS, BLOCK_COLS, pack_x, pack_w, multiply, gemv, join};
