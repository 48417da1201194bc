/* Stockham's FFT, for the type real, which the file that includes this defines.
 *
 * A vector holds the same cell of several lines, so every lane does the same sums and no stage is
 * too short to fill it. Each stage reads one tile and writes the other, which sorts as it goes. */
#ifndef RAFTER_NUFFT_CPU_KERNELS_FFT_H
#define RAFTER_NUFFT_CPU_KERNELS_FFT_H

#include "core/simd.h"
#include "nufft/fft_lines.h"

typedef real vector __attribute__((vector_size(SIMD_BYTES), may_alias));

enum { PARTS = SIMD_BYTES / sizeof(real), ROW_VECTORS = FFT_ROW_BYTES / SIMD_BYTES, MAX_RADIX = 8 };

/* Multiplies by -i. The loop compiles to one shuffle. */
INLINE vector rotate(vector value)
{
    vector swapped;
    vector signs;
    UNROLLED
    for (int part = 0; part < PARTS; part++) {
        swapped[part] = value[part ^ 1];
        signs[part] = part % 2 ? -1 : 1;
    }
    return swapped * signs;
}

INLINE vector multiply(vector value, const real *factor)
{
    return value * factor[0] - rotate(value) * factor[1];
}

INLINE void butterfly2(vector *a, vector *b)
{
    const vector sum = *a + *b;
    *b = *a - *b;
    *a = sum;
}

INLINE void butterfly3(vector *x)
{
    const vector sum = x[1] + x[2];
    const vector odd = rotate(x[1] - x[2]) * (real)0.86602540378443864676;
    const vector even = x[0] - sum * (real)0.5;
    x[0] += sum;
    x[1] = even + odd;
    x[2] = even - odd;
}

INLINE void butterfly4(vector *x)
{
    const vector sums[] = {x[0] + x[2], x[1] + x[3]};
    const vector even = x[0] - x[2];
    const vector odd = rotate(x[1] - x[3]);
    x[0] = sums[0] + sums[1];
    x[1] = even + odd;
    x[2] = sums[0] - sums[1];
    x[3] = even - odd;
}

INLINE void butterfly5(vector *x)
{
    /* Of one fifth of a turn, and of two. */
    const real cosines[] = {(real)0.30901699437494742410, (real)-0.80901699437494742410};
    const real sines[] = {(real)0.95105651629515357212, (real)0.58778525229247312917};
    const vector sums[] = {x[1] + x[4], x[2] + x[3]};
    const vector turned[] = {rotate(x[1] - x[4]), rotate(x[2] - x[3])};
    const vector even[] = {x[0] + sums[0] * cosines[0] + sums[1] * cosines[1],
                           x[0] + sums[0] * cosines[1] + sums[1] * cosines[0]};
    const vector odd[] = {turned[0] * sines[0] + turned[1] * sines[1],
                          turned[0] * sines[1] - turned[1] * sines[0]};
    x[0] += sums[0] + sums[1];
    x[1] = even[0] + odd[0];
    x[2] = even[1] + odd[1];
    x[3] = even[1] - odd[1];
    x[4] = even[0] - odd[0];
}

INLINE void butterfly8(vector *x)
{
    const real root_half = (real)0.70710678118654752440;
    vector even[] = {x[0], x[2], x[4], x[6]};
    vector odd[] = {x[1], x[3], x[5], x[7]};
    butterfly4(even);
    butterfly4(odd);
    odd[1] = (rotate(odd[1]) + odd[1]) * root_half;
    odd[2] = rotate(odd[2]);
    odd[3] = (rotate(odd[3]) - odd[3]) * root_half;
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++) {
        x[k] = even[k] + odd[k];
        x[k + 4] = even[k] - odd[k];
    }
}

INLINE void butterfly(int radix, vector *x)
{
    if (radix == 2)
        butterfly2(&x[0], &x[1]);
    else if (radix == 3)
        butterfly3(x);
    else if (radix == 4)
        butterfly4(x);
    else if (radix == 5)
        butterfly5(x);
    else
        butterfly8(x);
}

/* Splits each of done interleaved transforms into radix of them, of length left. */
INLINE void stage(int radix, const vector *restrict from, vector *restrict to, int64_t done,
                  int64_t left, const real *restrict roots)
{
    const int64_t run = done * ROW_VECTORS;
    for (int64_t cell = 0; cell < left; cell++)
        for (int64_t i = 0; i < run; i++) {
            vector x[MAX_RADIX];
#pragma GCC unroll 8
            for (int k = 0; k < radix; k++)
                x[k] = from[(cell + k * left) * run + i];
            butterfly(radix, x);
#pragma GCC unroll 8
            for (int k = 0; k < radix; k++)
                to[(cell * radix + k) * run + i] =
                    k && cell ? multiply(x[k], roots + 2 * cell * done * k) : x[k];
        }
}

static char *transform(char *tile, char *spare, int64_t length, const void *roots)
{
    vector *from = (vector *)tile;
    vector *to = (vector *)spare;
    for (int64_t done = 1, left = length; left > 1; done = length / left) {
        if (left % 5 == 0)
            stage(5, from, to, done, left /= 5, roots);
        else if (left % 3 == 0)
            stage(3, from, to, done, left /= 3, roots);
        else if (left % 8 == 0 && left != 16)
            stage(8, from, to, done, left /= 8, roots);
        else if (left % 4 == 0)
            stage(4, from, to, done, left /= 4, roots);
        else
            stage(2, from, to, done, left /= 2, roots);
        vector *written = to;
        to = from;
        from = written;
    }
    return (char *)from;
}

static void twist(char *row, const char *factors, bool conjugate, const double *common)
{
    const real rounded[] = {(real)common[0], (real)common[1]};
    const real sign = conjugate ? -1 : 1;
    for (int i = 0; i < ROW_VECTORS; i++) {
        const vector factor = ((const vector *)factors)[i];
        vector reals;
        vector imaginaries;
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            reals[part] = factor[part & ~1];
            imaginaries[part] = factor[part | 1];
        }
        const vector value = multiply(((vector *)row)[i], rounded);
        ((vector *)row)[i] = value * reals - rotate(value) * imaginaries * sign;
    }
}

#endif
