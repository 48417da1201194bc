/* A tile's product on Intel's matrix unit, as four squares of 16 sums a side.
 *
 * Registers 0 to 3 hold the sums, 4 and 5 the rows of x, and 6 and 7 the columns of w. */
#ifndef RAFTER_ADDMM_CPU_KERNELS_AMX_H
#define RAFTER_ADDMM_CPU_KERNELS_AMX_H

#include "addmm/cpu_kernels.h"
#include "addmm/cpu_kernels_vector.h"

#include <immintrin.h>

enum {
    SIDE = LANES,
    SIDE_BYTES = sizeof(vector),
    X_ROW_BYTES = STRIP_STRIDE * sizeof(float),
    TILE_ROW_BYTES = TILE_COLS * sizeof(float),
};

INLINE void open_matrix_unit(void)
{
    static const struct {
        _Alignas(CACHE_LINE_BYTES) uint8_t palette;
        uint8_t reserved[15];
        uint16_t bytes[16];
        uint8_t rows[16];
    } shapes = {.palette = 1,
                .bytes = {SIDE_BYTES, SIDE_BYTES, SIDE_BYTES, SIDE_BYTES, SIDE_BYTES, SIDE_BYTES,
                          SIDE_BYTES, SIDE_BYTES},
                .rows = {SIDE, SIDE, SIDE, SIDE, SIDE, SIDE, SIDE, SIDE}};
    /* GCC's intrinsic says that it reads only the first 8 bytes. */
    __asm__ volatile("ldtilecfg %0" : : "m"(shapes) : "memory");
}

/* Otherwise the thread's switches would save its 8 KiB, and the core could not sleep deeply. */
INLINE void close_matrix_unit(void)
{
    _tile_release();
}

/* words is a multiple of SIDE. GCC's loads do not say that they read memory, hence the barrier. */
INLINE void multiply_on_matrix_unit(int64_t rows, const float *x, const float *w, int64_t words,
                                    const vector *earlier, vector *to)
{
    __asm__ volatile("" : : : "memory");
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (int64_t p = 0; p < words; p += SIDE) {
        _tile_loadd(4, x + p, X_ROW_BYTES);
        /* These are not used again soon, and would push x out of the L1 cache. */
        _tile_stream_loadd(6, w + p * TILE_COLS, TILE_ROW_BYTES);
        _tile_dpbf16ps(0, 4, 6);
        _tile_stream_loadd(7, w + p * TILE_COLS + SIDE, TILE_ROW_BYTES);
        _tile_dpbf16ps(1, 4, 7);
        if (rows <= SIDE)
            continue;
        _tile_loadd(5, x + (int64_t)SIDE * STRIP_STRIDE + p, X_ROW_BYTES);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
    }
    _Alignas(CACHE_LINE_BYTES) vector step[TILE_ROWS][TILE_VECTORS];
    vector(*sums)[TILE_VECTORS] = earlier ? step : (vector(*)[TILE_VECTORS])to;
    _tile_stored(0, &sums[0][0], TILE_ROW_BYTES);
    _tile_stored(1, &sums[0][1], TILE_ROW_BYTES);
    _tile_stored(2, &sums[SIDE][0], TILE_ROW_BYTES);
    _tile_stored(3, &sums[SIDE][1], TILE_ROW_BYTES);
    for (int64_t i = 0; earlier && i < rows; i++)
        for (int j = 0; j < TILE_VECTORS; j++)
            to[i * TILE_VECTORS + j] = step[i][j] + earlier[i * TILE_VECTORS + j];
}

#endif
