/* Narrows down each point's nearest codeword.
 *
 * A lane owns a point. The least score of each row and each column of the book's grid costs two
 * operations a codeword, and shows both where the winner is and whether it has a close rival.
 * Bound by the rate of multiply-adds. */
#ifndef RAFTER_VPQ_CPU_KERNELS_BOOKS_H
#define RAFTER_VPQ_CPU_KERNELS_BOOKS_H

#include "vpq/cpu_kernels.h"
#include "vpq/cpu_kernels_vector.h"

#include <math.h>

/* A tile's sums are enough to hide the latency of a multiply-add. */
enum { POINT_VECTORS = 2, TILE_POINTS = POINT_VECTORS * LANES, TILE_CODEWORDS = 4 };

/* GCC has Clang's form only from version 12. */
#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad_int){__VA_ARGS__})
#endif

struct grid {
    vector cols[GRID_COLS][POINT_VECTORS], rows[GRID_COLS][POINT_VECTORS];
};

INLINE void transpose_quads(const float *from, int64_t pitch, float *to)
{
    quad rows[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        rows[i] = *(const quad *)(from + i * pitch);
    /* Each round of interleaving moves one bit of the row's number into the lane's. */
    UNROLLED
    for (int round = 0; round < 2; round++) {
        const quad a = rows[0];
        const quad b = rows[1];
        const quad c = rows[2];
        const quad d = rows[3];
        rows[0] = SHUFFLE(a, c, 0, 4, 1, 5);
        rows[1] = SHUFFLE(a, c, 2, 6, 3, 7);
        rows[2] = SHUFFLE(b, d, 0, 4, 1, 5);
        rows[3] = SHUFFLE(b, d, 2, 6, 3, 7);
    }
    UNROLLED
    for (int64_t i = 0; i < 4; i++)
        *(quad *)(to + i * BATCH_POINTS) = rows[i];
}

static void transpose_batch(const float *rows, int64_t pitch, int64_t width,
                            float *restrict columns)
{
    int64_t i = 0;
    for (; i + 4 <= width; i += 4)
        for (int64_t row = 0; row < BATCH_POINTS; row += 4)
            transpose_quads(rows + row * pitch + i, pitch, columns + i * BATCH_POINTS + row);
    for (; i < width; i++)
        for (int64_t row = 0; row < BATCH_POINTS; row++)
            columns[i * BATCH_POINTS + row] = rows[row * pitch + i];
}

/* Stores the points less the origin and scaled, and finds their squared lengths. */
INLINE void load_points(int64_t len, const struct scaled_book *book, const float *columns,
                        vector *values, vector *squares)
{
    for (int64_t v = 0; v < POINT_VECTORS; v++) {
        squares[v] = splat(0);
        for (int64_t i = 0; i < len; i++) {
            const vector given = ((const vector *)(columns + i * BATCH_POINTS))[v];
            const vector value = (given - book->origin[i]) * book->scale;
            values[i * POINT_VECTORS + v] = value;
            squares[v] += value * value;
        }
    }
}

INLINE void score_tile(int64_t len, const float *entries, const vector *values,
                       vector cols[][POINT_VECTORS], vector *row)
{
    vector sums[TILE_CODEWORDS][POINT_VECTORS];
    UNROLLED
    for (int64_t c = 0; c < TILE_CODEWORDS; c++)
        sums[c][0] = sums[c][1] = splat(entries[c * (1 + len)]);
    for (int64_t i = 0; i < len; i++) {
        UNROLLED
        for (int64_t c = 0; c < TILE_CODEWORDS; c++)
            for (int v = 0; v < POINT_VECTORS; v++)
                sums[c][v] += entries[c * (1 + len) + 1 + i] * values[i * POINT_VECTORS + v];
    }
    UNROLLED
    for (int v = 0; v < POINT_VECTORS; v++) {
        UNROLLED
        for (int c = 0; c < TILE_CODEWORDS; c++)
            cols[c][v] = lesser(sums[c][v], cols[c][v]);
        row[v] =
            lesser(row[v], lesser(lesser(sums[0][v], sums[1][v]), lesser(sums[2][v], sums[3][v])));
    }
}

INLINE vector_int mark_lines(const struct grid *grid, int64_t height, int v, vector squares,
                             float error)
{
    vector best = grid->rows[0][v];
    for (int64_t r = 1; r < height; r++)
        best = lesser(best, grid->rows[r][v]);
    /* The winner is off by under 2 error (|point|^2 + |codeword|^2), and as its squared distance is
     * 2 best + |point|^2, its own squared length is at most 4 (best + |point|^2). */
    const vector limit = best + error * (11 * squares + 9 * best) + 0x1p-120F;
    vector_int marks = {0};
    UNROLLED
    for (int c = 0; c < GRID_COLS; c++)
        marks |= (grid->cols[c][v] <= limit) & 1 << c;
    for (int64_t r = 0; r < height; r++)
        marks |= (grid->rows[r][v] <= limit) & (int32_t)(1U << (GRID_COLS + r));
    /* A point this far off, or not finite, may be nearest to any. */
    return marks | (~(squares < 0x1p60F) & (int32_t)(UINT32_MAX >> (GRID_COLS - height)));
}

INLINE void mark_tile(int64_t len, const struct scaled_book *book, const float *columns,
                      vector *values, vector_int *marks)
{
    const int64_t height = book->count / GRID_COLS;
    const float *entries = book->entries;
    vector squares[POINT_VECTORS];
    load_points(len, book, columns, values, squares);
    struct grid grid;
    UNROLLED
    for (int c = 0; c < GRID_COLS; c++)
        grid.cols[c][0] = grid.cols[c][1] = splat(INFINITY);
    for (int64_t r = 0; r < height; r++) {
        vector row[POINT_VECTORS] = {splat(INFINITY), splat(INFINITY)};
        ROLLED
        for (int64_t c = 0; c < GRID_COLS; c += TILE_CODEWORDS)
            score_tile(len, entries + (r * GRID_COLS + c) * (1 + len), values, grid.cols + c, row);
        grid.rows[r][0] = row[0];
        grid.rows[r][1] = row[1];
    }
    for (int v = 0; v < POINT_VECTORS; v++)
        marks[v] = mark_lines(&grid, height, v, squares[v], book_error(len));
}

static void mark_codewords(const struct scaled_book *book, const float *columns, float *buffer,
                           uint32_t *marks)
{
    for (int64_t first = 0; first < BATCH_POINTS; first += TILE_POINTS) {
        const float *from = columns + first;
        vector_int *to = (vector_int *)(marks + first);
        /* Short points stay in registers. */
        vector values[4 * POINT_VECTORS];
        if (book->len == 1)
            mark_tile(1, book, from, values, to);
        else if (book->len == 2)
            mark_tile(2, book, from, values, to);
        else if (book->len == 4)
            mark_tile(4, book, from, values, to);
        else
            mark_tile(book->len, book, from, (vector *)buffer, to);
    }
}

#endif
