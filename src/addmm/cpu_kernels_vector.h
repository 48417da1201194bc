/* The tile of the instruction set that is being compiled, and the shuffles that pack it. */
#ifndef RAFTER_ADDMM_CPU_KERNELS_VECTOR_H
#define RAFTER_ADDMM_CPU_KERNELS_VECTOR_H

#include "core/vector.h"

/* A tile's sums take three quarters of the registers, or half of the matrix unit's. A tile at
 * the lower edge is computed to a multiple of SHORT_ROWS. ZIP lists the lanes that interleave two
 * vectors, from lane i of each. */
#if defined(__AVX512F__)
#if defined(USES_MATRIX_UNIT)
enum { TILE_ROWS = 32, SHORT_ROWS = 16, BLOCK_COLS = 512 };
#else
enum { TILE_ROWS = 12, SHORT_ROWS = 4, BLOCK_COLS = 512 };
#endif
#define ZIP(i) ZIP_4(i), ZIP_4((i) + 2), ZIP_4((i) + 4), ZIP_4((i) + 6)
#elif defined(__AVX2__)
enum { TILE_ROWS = 6, SHORT_ROWS = 2, BLOCK_COLS = 256 };
#define ZIP(i) ZIP_4(i), ZIP_4((i) + 2)
#else
enum { TILE_ROWS = 6, SHORT_ROWS = 2, BLOCK_COLS = 256 };
#define ZIP(i) ZIP_4(i)
#endif
#define ZIP_4(i) (i), (i) + LANES, (i) + 1, (i) + 1 + LANES

enum { TILE_VECTORS = 2, TILE_COLS = TILE_VECTORS * LANES };

typedef uint32_t vector_bits __attribute__((vector_size(sizeof(vector))));

/* GCC has Clang's form only from version 12. */
#if defined(__clang__)
#define SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (vector_int){lanes})
#endif

INLINE vector_bits splat_bits(const float *word)
{
    uint32_t bits = 0;
    __builtin_memcpy(&bits, word, sizeof bits);
    return bits + (vector_bits){0};
}

INLINE vector_int first_lanes(int32_t count)
{
    vector_int lanes;
    UNROLLED
    for (int i = 0; i < LANES; i++)
        lanes[i] = i;
    return lanes < count;
}

/* Each round of interleaving moves one bit of the row's number into the lane's. */
INLINE void transpose_square(vector rows[LANES])
{
    UNROLLED
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vector zipped[LANES];
        UNROLLED
        for (int64_t i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = SHUFFLE(rows[i], rows[i + LANES / 2], ZIP(0));
            zipped[2 * i + 1] = SHUFFLE(rows[i], rows[i + LANES / 2], ZIP(LANES / 2));
        }
        UNROLLED
        for (int i = 0; i < LANES; i++)
            rows[i] = zipped[i];
    }
}

#endif
