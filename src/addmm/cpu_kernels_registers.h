/* A tile's product, summed in vector registers. The includer defines add_word, which adds the terms
 * of a word of x and a vector of w's words. */
#ifndef RAFTER_ADDMM_CPU_KERNELS_REGISTERS_H
#define RAFTER_ADDMM_CPU_KERNELS_REGISTERS_H

#include "addmm/cpu_kernels.h"
#include "addmm/cpu_kernels_vector.h"

/* to = x w, plus earlier unless it is NULL. rows and vectors are constants. Starting each step
 * from zero keeps single terms from being added to a sum far larger than themselves. */
INLINE void multiply_part(int rows, int vectors, const float *x, const vector *w, int64_t words,
                          const vector *earlier, vector *to)
{
    vector sums[TILE_ROWS][TILE_VECTORS] = {0};
    for (int64_t p = 0; p < words; p++) {
        UNROLLED
        for (int64_t i = 0; i < rows; i++) {
            UNROLLED
            for (int j = 0; j < vectors; j++)
                sums[i][j] =
                    add_word(sums[i][j], &x[i * STRIP_STRIDE + p], w[p * TILE_VECTORS + j]);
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

INLINE void multiply_rows(int rows, int64_t cols, const float *x, const vector *w, int64_t words,
                          const vector *earlier, vector *to)
{
    if (cols > LANES)
        multiply_part(rows, TILE_VECTORS, x, w, words, earlier, to);
    else
        multiply_part(rows, 1, x, w, words, earlier, to);
}

/* Apart from its caller, it has all the registers. */
static __attribute__((noinline)) void multiply_in_registers(int64_t rows, int64_t cols,
                                                            const float *x, const vector *w,
                                                            int64_t words, const vector *earlier,
                                                            vector *to)
{
    if (rows > TILE_ROWS - SHORT_ROWS)
        multiply_rows(TILE_ROWS, cols, x, w, words, earlier, to);
    else if (rows > SHORT_ROWS)
        multiply_rows(TILE_ROWS - SHORT_ROWS, cols, x, w, words, earlier, to);
    else
        multiply_rows(SHORT_ROWS, cols, x, w, words, earlier, to);
}

#endif
