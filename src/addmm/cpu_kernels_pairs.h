/* A tile's product with operands packed as they are, in bfloat16, two terms to a word.
 *
 * The processor's dot products take subnormal numbers for zero. So each packed row of x and panel
 * of w ends in a note of its least exponent, and a tile that could meet one is widened instead. */
#ifndef RAFTER_ADDMM_CPU_KERNELS_PAIRS_H
#define RAFTER_ADDMM_CPU_KERNELS_PAIRS_H

#include "addmm/cpu_kernels_convert.h"

#include <immintrin.h>

enum {
    WORD_TERMS = 2,
    FRACTION_BITS = 7,
    /* If two biased exponents add up to this, the last bit of their product is a normal number,
     * and so is any sum of such products. */
    SAFE_EXPONENTS = 128 + 2 * FRACTION_BITS,
};

#if defined(USES_MATRIX_UNIT)
#include "addmm/cpu_kernels_amx.h"
enum { WORD_MULTIPLE = SIDE };
#else
enum { WORD_MULTIPLE = 1 };

INLINE vector add_word(vector sums, const float *x, vector w)
{
    return _mm512_dpbf16_ps(sums, (__m512bh)splat_bits(x), (__m512bh)w);
}

#include "addmm/cpu_kernels_registers.h"
#endif

typedef uint16_t half __attribute__((may_alias));

INLINE int64_t words_of(int64_t depth)
{
    return round_up(ceil_div(depth, WORD_TERMS), WORD_MULTIPLE);
}

static int64_t panel_floats(int64_t depth)
{
    return (words_of(depth) + 1) * TILE_COLS;
}

/* Of the numbers that are not zero; 256 or more if there are none. */
INLINE float least_exponent(const float *words, int64_t count)
{
    uint16_t least = UINT16_MAX;
    for (int64_t i = 0; i < WORD_TERMS * count; i++) {
        const uint16_t below = (uint16_t)((((const half *)words)[i] & 0x7fff) - 1);
        least = below < least ? below : least;
    }
    return (float)((least + 1) >> FRACTION_BITS);
}

INLINE void zip_row(const char *restrict first, const char *restrict second, int64_t stride,
                    int64_t cols, float *restrict to)
{
    for (int64_t j = 0; j < cols; j++) {
        uint16_t halves[WORD_TERMS] = {0};
        memcpy(&halves[0], first + j * stride, sizeof(half));
        if (second)
            memcpy(&halves[1], second + j * stride, sizeof(half));
        to[j] = bits_float(halves[0] | (uint32_t)halves[1] << 16);
    }
}

/* Makes a row of words from each two rows. */
INLINE void zip_rows(struct matrix from, int64_t terms, int64_t cols, float *to, int64_t to_stride)
{
    for (int64_t i = 0; i < terms; i += WORD_TERMS, to += to_stride) {
        const char *first = matrix_from(from, i, 0).data;
        if (i + 1 == terms)
            zip_row(first, NULL, from.col_stride, cols, to);
        else if (from.col_stride != sizeof(half))
            zip_row(first, first + from.row_stride, from.col_stride, cols, to);
        else if (cols == TILE_COLS)
            zip_row(first, first + from.row_stride, sizeof(half), TILE_COLS, to);
        else
            zip_row(first, first + from.row_stride, sizeof(half), cols, to);
    }
}

static void zip_columns(struct matrix x, int64_t height, int64_t depth, float *to)
{
    _Alignas(CACHE_LINE_BYTES) float band[LANES][STRIP_ROWS];
    for (int64_t p = 0; p < depth; p += (int64_t)WORD_TERMS * LANES) {
        const int64_t terms = min64((int64_t)WORD_TERMS * LANES, depth - p);
        zip_rows(transposed(matrix_from(x, 0, p)), terms, height, band[0], STRIP_ROWS);
        load_matrix(RAFTER_FLOAT32, (struct matrix){(char *)band, sizeof(float), sizeof *band},
                    height, ceil_div(terms, WORD_TERMS), to + p / WORD_TERMS, STRIP_STRIDE);
    }
}

static void pack_x(const struct addmm_problem *problem, struct region region, float *to)
{
    const struct matrix x = matrix_from(problem->x, region.row, region.col);
    const int64_t words = words_of(region.cols);
    if (x.col_stride != sizeof(half))
        zip_columns(x, region.rows, region.cols, to);
    for (int64_t i = 0; i < round_up(region.rows, SHORT_ROWS); i++, to += STRIP_STRIDE) {
        const int64_t terms = i < region.rows ? region.cols : 0;
        if (terms > 0 && x.col_stride == sizeof(half))
            memcpy(to, matrix_from(x, i, 0).data, (size_t)terms * sizeof(half));
        if (terms < words * WORD_TERMS)
            memset((half *)to + terms, 0, (size_t)(words * WORD_TERMS - terms) * sizeof(half));
        to[STEP_WORDS] = least_exponent(to, words);
    }
}

/* A column-major matrix's pairs are words already, which only need transposing. */
static void transpose_panel(struct matrix w, int64_t depth, int64_t cols, float *to)
{
    const int64_t whole = depth / WORD_TERMS;
    load_matrix(RAFTER_FLOAT32, (struct matrix){w.data, sizeof(float), w.col_stride}, whole, cols,
                to, TILE_COLS);
    if (depth % WORD_TERMS != 0)
        zip_rows(matrix_from(w, depth - 1, 0), 1, cols, to + whole * TILE_COLS, TILE_COLS);
}

static void pack_w(const struct addmm_problem *problem, struct region region, float *to)
{
    const struct matrix w = matrix_from(problem->w, region.row, region.col);
    const int64_t depth = region.rows;
    const int64_t floats = panel_floats(depth);
    const int64_t words = words_of(depth) * TILE_COLS;
    const int64_t band = w.row_stride == sizeof(half) ? depth : PACK_ROWS;
    if (region.cols % TILE_COLS != 0)
        memset(to + region.cols / TILE_COLS * floats, 0, (size_t)floats * sizeof *to);
    for (int64_t i = 0; i < depth; i += band)
        for (int64_t j = 0; j < region.cols; j += TILE_COLS) {
            const int64_t cols = min64(TILE_COLS, region.cols - j);
            float *panel = to + j / TILE_COLS * floats;
            if (w.row_stride == sizeof(half))
                transpose_panel(matrix_from(w, 0, j), depth, cols, panel);
            else
                zip_rows(matrix_from(w, i, j), min64(band, depth - i), cols,
                         panel + i / WORD_TERMS * TILE_COLS, TILE_COLS);
        }
    const int64_t filled = ceil_div(depth, WORD_TERMS) * TILE_COLS;
    for (int64_t j = 0; j < region.cols; j += TILE_COLS, to += floats) {
        memset(to + filled, 0, (size_t)(words - filled) * sizeof *to);
        to[words] = least_exponent(to, filled);
    }
}

INLINE bool may_underflow(int64_t rows, const float *x, float w_exponent)
{
    float x_exponent = x[STEP_WORDS];
    for (int64_t i = 1; i < rows; i++) {
        const float exponent = x[i * STRIP_STRIDE + STEP_WORDS];
        x_exponent = exponent < x_exponent ? exponent : x_exponent;
    }
    return x_exponent == 0 || w_exponent == 0 || x_exponent + w_exponent < (float)SAFE_EXPONENTS;
}

INLINE vector add_widened(vector sums, vector_bits x, vector_bits w)
{
    sums += (vector)(x << 16) * (vector)(w << 16);
    return sums + (vector)(x & 0xffff0000) * (vector)(w & 0xffff0000);
}

static __attribute__((noinline)) void multiply_widened(int64_t rows, const float *x,
                                                       const vector *w, int64_t words,
                                                       const vector *earlier, vector *to)
{
    enum { ROWS = 4, VECTORS = ROWS * TILE_VECTORS };
    _Static_assert(SHORT_ROWS % ROWS == 0, "x is padded to these rows");
    for (int64_t first = 0; first < rows; first += ROWS) {
        vector sums[VECTORS] = {0};
        for (int64_t p = 0; p < words; p++) {
            UNROLLED
            for (int i = 0; i < VECTORS; i++)
                sums[i] = add_widened(sums[i],
                                      splat_bits(&x[(first + i / TILE_VECTORS) * STRIP_STRIDE + p]),
                                      (vector_bits)w[p * TILE_VECTORS + i % TILE_VECTORS]);
        }
        UNROLLED
        for (int i = 0; i < VECTORS; i++) {
            const int64_t place = first * TILE_VECTORS + i;
            if (earlier)
                sums[i] += earlier[place];
            to[place] = sums[i];
        }
    }
}

INLINE void multiply_tile(int64_t rows, int64_t cols, const float *x, const float *w, int64_t depth,
                          const vector *earlier, vector *to)
{
    const int64_t words = words_of(depth);
    if (may_underflow(rows, x, w[words * TILE_COLS])) {
        multiply_widened(rows, x, (const vector *)w, words, earlier, to);
        return;
    }
#if defined(USES_MATRIX_UNIT)
    (void)cols;
    multiply_on_matrix_unit(rows, x, w, words, earlier, to);
#else
    multiply_in_registers(rows, cols, x, (const vector *)w, words, earlier, to);
#endif
}

#endif
