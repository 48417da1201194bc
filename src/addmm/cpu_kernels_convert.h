/* Moves rectangles between the caller's matrices and row-major float32. */
#ifndef RAFTER_ADDMM_CPU_KERNELS_CONVERT_H
#define RAFTER_ADDMM_CPU_KERNELS_CONVERT_H

#include "addmm/cpu_kernels.h"
#include "addmm/cpu_kernels_vector.h"
#include "core/arith.h"
#include "core/element.h"

/* Calls an INLINE function with its dtype as a constant. */
#define WITH_TYPE(function, dtype, ...)                                                            \
    ((dtype) == RAFTER_FLOAT32   ? function(RAFTER_FLOAT32, __VA_ARGS__)                           \
     : (dtype) == RAFTER_FLOAT16 ? function(RAFTER_FLOAT16, __VA_ARGS__)                           \
                                 : function(RAFTER_BFLOAT16, __VA_ARGS__))

INLINE struct matrix matrix_from(struct matrix matrix, int64_t row, int64_t col)
{
    matrix.data += row * matrix.row_stride + col * matrix.col_stride;
    return matrix;
}

INLINE vector load_vector(rafter_dtype dtype, const char *from)
{
    vector values;
    if (dtype == RAFTER_FLOAT32) {
        memcpy(&values, from, sizeof values);
        return values;
    }
    /* Widened first, they convert as one whole vector instead of two halves. */
    uint16_t halves __attribute__((vector_size(LANES * sizeof(uint16_t))));
    memcpy(&halves, from, sizeof halves);
    const vector_bits bits = __builtin_convertvector(halves, vector_bits);
    if (dtype == RAFTER_BFLOAT16)
        return (vector)(bits << 16);
    /* A float16 is its fields moved into place, with the exponent's bias corrected. */
    const vector_int size = (vector_int)bits & 0x7fff;
    const vector_int normal = (size << 13) + (112 << 23) + ((size >= 0x7c00) & 112 << 23);
    const vector subnormal = __builtin_convertvector(size, vector) * 0x1p-24F;
    return (vector)((bits & 0x8000) << 16 |
                    (vector_bits)choose(size < 0x400, subnormal, (vector)normal));
}

INLINE void load_row(rafter_dtype dtype, const char *restrict from, int64_t stride, int64_t cols,
                     float *restrict to)
{
    if (stride != element_bytes(dtype))
        for (int64_t j = 0; j < cols; j++)
            to[j] = load_float(dtype, from + j * stride);
    else
        for (int64_t j = 0; j < cols; j++)
            to[j] = load_float(dtype, from + j * element_bytes(dtype));
}

INLINE void store_row(rafter_dtype dtype, char *restrict to, int64_t stride, int64_t cols,
                      const float *restrict from)
{
    if (stride != element_bytes(dtype))
        for (int64_t j = 0; j < cols; j++)
            store_float(dtype, to + j * stride, from[j]);
    else
        for (int64_t j = 0; j < cols; j++)
            store_float(dtype, to + j * element_bytes(dtype), from[j]);
}

INLINE void load_rows(rafter_dtype dtype, struct matrix from, int64_t rows, int64_t cols, float *to,
                      int64_t to_stride)
{
    /* A constant width needs no loop. */
    if (cols == TILE_COLS)
        for (int64_t i = 0; i < rows; i++)
            load_row(dtype, from.data + i * from.row_stride, from.col_stride, TILE_COLS,
                     to + i * to_stride);
    else
        for (int64_t i = 0; i < rows; i++)
            load_row(dtype, from.data + i * from.row_stride, from.col_stride, cols,
                     to + i * to_stride);
}

INLINE void store_tile(rafter_dtype dtype, struct matrix to, int64_t rows, int64_t cols,
                       const float *from)
{
    if (cols == TILE_COLS)
        for (int64_t i = 0; i < rows; i++)
            store_row(dtype, to.data + i * to.row_stride, to.col_stride, TILE_COLS,
                      from + i * TILE_COLS);
    else
        for (int64_t i = 0; i < rows; i++)
            store_row(dtype, to.data + i * to.row_stride, to.col_stride, cols,
                      from + i * TILE_COLS);
}

/* From a column-major matrix. */
INLINE void load_square(rafter_dtype dtype, struct matrix from, float *to, int64_t to_stride)
{
    vector square[LANES];
    UNROLLED
    for (int j = 0; j < LANES; j++)
        square[j] = load_vector(dtype, from.data + j * from.col_stride);
    transpose_square(square);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        *(vector *)(to + i * to_stride) = square[i];
}

INLINE void load_matrix(rafter_dtype dtype, struct matrix from, int64_t rows, int64_t cols,
                        float *to, int64_t to_stride)
{
    if (from.row_stride != element_bytes(dtype) || rows < LANES || cols < LANES) {
        load_rows(dtype, from, rows, cols, to, to_stride);
        return;
    }
    /* The last square of each axis overlaps its neighbour rather than pass the edge. */
    for (int64_t j = 0; j < cols; j += LANES)
        for (int64_t i = 0; i < rows; i += LANES) {
            const int64_t row = min64(i, rows - LANES);
            const int64_t col = min64(j, cols - LANES);
            load_square(dtype, matrix_from(from, row, col), to + row * to_stride + col, to_stride);
        }
}

#endif
