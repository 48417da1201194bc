/* Stockham's FFT, for the type REAL, whose constants LITERAL spells. Included once for each
 * precision.
 *
 * A vector holds the same cell of several lines, so every lane does the same sums and no stage is
 * too short to fill it. Each stage reads one tile and writes the other, which sorts as it goes. */

typedef REAL NAMED(vector) __attribute__((vector_size(SIMD_BYTES), may_alias));
#define VECTOR NAMED(vector)
#define PARTS ((int)(SIMD_BYTES / sizeof(REAL)))

/* Multiplies by -i. The loop compiles to one shuffle. */
INLINE VECTOR NAMED(rotate)(VECTOR value)
{
    VECTOR swapped;
    VECTOR signs;
    UNROLLED
    for (int part = 0; part < PARTS; part++) {
        swapped[part] = value[part ^ 1];
        signs[part] = part % 2 ? -1 : 1;
    }
    return swapped * signs;
}

INLINE VECTOR NAMED(multiply)(VECTOR value, const REAL *factor)
{
    return value * factor[0] - NAMED(rotate)(value) * factor[1];
}

INLINE void NAMED(butterfly2)(VECTOR *a, VECTOR *b)
{
    const VECTOR sum = *a + *b;
    *b = *a - *b;
    *a = sum;
}

INLINE void NAMED(butterfly3)(VECTOR *x)
{
    const VECTOR sum = x[1] + x[2];
    const VECTOR odd = NAMED(rotate)(x[1] - x[2]) * LITERAL(0.86602540378443864676);
    const VECTOR even = x[0] - sum * LITERAL(0.5);
    x[0] += sum;
    x[1] = even + odd;
    x[2] = even - odd;
}

INLINE void NAMED(butterfly4)(VECTOR *x)
{
    const VECTOR sums[] = {x[0] + x[2], x[1] + x[3]};
    const VECTOR even = x[0] - x[2];
    const VECTOR odd = NAMED(rotate)(x[1] - x[3]);
    x[0] = sums[0] + sums[1];
    x[1] = even + odd;
    x[2] = sums[0] - sums[1];
    x[3] = even - odd;
}

INLINE void NAMED(butterfly5)(VECTOR *x)
{
    /* Of one fifth of a turn, and of two. */
    const REAL cosines[] = {LITERAL(0.30901699437494742410), LITERAL(-0.80901699437494742410)};
    const REAL sines[] = {LITERAL(0.95105651629515357212), LITERAL(0.58778525229247312917)};
    const VECTOR sums[] = {x[1] + x[4], x[2] + x[3]};
    const VECTOR turned[] = {NAMED(rotate)(x[1] - x[4]), NAMED(rotate)(x[2] - x[3])};
    const VECTOR even[] = {x[0] + sums[0] * cosines[0] + sums[1] * cosines[1],
                           x[0] + sums[0] * cosines[1] + sums[1] * cosines[0]};
    const VECTOR odd[] = {turned[0] * sines[0] + turned[1] * sines[1],
                          turned[0] * sines[1] - turned[1] * sines[0]};
    x[0] += sums[0] + sums[1];
    x[1] = even[0] + odd[0];
    x[2] = even[1] + odd[1];
    x[3] = even[1] - odd[1];
    x[4] = even[0] - odd[0];
}

INLINE void NAMED(butterfly8)(VECTOR *x)
{
    const REAL root_half = LITERAL(0.70710678118654752440);
    VECTOR even[] = {x[0], x[2], x[4], x[6]};
    VECTOR odd[] = {x[1], x[3], x[5], x[7]};
    NAMED(butterfly4)(even);
    NAMED(butterfly4)(odd);
    odd[1] = (NAMED(rotate)(odd[1]) + odd[1]) * root_half;
    odd[2] = NAMED(rotate)(odd[2]);
    odd[3] = (NAMED(rotate)(odd[3]) - odd[3]) * root_half;
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++) {
        x[k] = even[k] + odd[k];
        x[k + 4] = even[k] - odd[k];
    }
}

INLINE void NAMED(butterfly)(int radix, VECTOR *x)
{
    if (radix == 2)
        NAMED(butterfly2)(&x[0], &x[1]);
    else if (radix == 3)
        NAMED(butterfly3)(x);
    else if (radix == 4)
        NAMED(butterfly4)(x);
    else if (radix == 5)
        NAMED(butterfly5)(x);
    else
        NAMED(butterfly8)(x);
}

/* Splits each of done interleaved transforms into radix of them, of length left. */
INLINE void NAMED(stage)(int radix, const VECTOR *restrict from, VECTOR *restrict to, int64_t done,
                         int64_t left, const REAL *restrict roots)
{
    const int64_t run = done * ROW_VECTORS;
    for (int64_t cell = 0; cell < left; cell++)
        for (int64_t i = 0; i < run; i++) {
            VECTOR x[MAX_RADIX];
#pragma GCC unroll 8
            for (int k = 0; k < radix; k++)
                x[k] = from[(cell + k * left) * run + i];
            NAMED(butterfly)(radix, x);
#pragma GCC unroll 8
            for (int k = 0; k < radix; k++)
                to[(cell * radix + k) * run + i] =
                    k && cell ? NAMED(multiply)(x[k], roots + 2 * cell * done * k) : x[k];
        }
}

static char *NAMED(transform)(char *tile, char *spare, int64_t length, const void *roots)
{
    VECTOR *from = (VECTOR *)tile;
    VECTOR *to = (VECTOR *)spare;
    for (int64_t done = 1, left = length; left > 1; done = length / left) {
        if (left % 5 == 0)
            NAMED(stage)(5, from, to, done, left /= 5, roots);
        else if (left % 3 == 0)
            NAMED(stage)(3, from, to, done, left /= 3, roots);
        else if (left % 8 == 0 && left != 16)
            NAMED(stage)(8, from, to, done, left /= 8, roots);
        else if (left % 4 == 0)
            NAMED(stage)(4, from, to, done, left /= 4, roots);
        else
            NAMED(stage)(2, from, to, done, left /= 2, roots);
        VECTOR *written = to;
        to = from;
        from = written;
    }
    return (char *)from;
}

static void NAMED(twist)(char *row, const char *factors, bool conjugate, const double *common)
{
    const REAL rounded[] = {(REAL)common[0], (REAL)common[1]};
    const REAL sign = conjugate ? -1 : 1;
    for (int i = 0; i < ROW_VECTORS; i++) {
        const VECTOR factor = ((const VECTOR *)factors)[i];
        VECTOR real;
        VECTOR imaginary;
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            real[part] = factor[part & ~1];
            imaginary[part] = factor[part | 1];
        }
        const VECTOR value = NAMED(multiply)(((VECTOR *)row)[i], rounded);
        ((VECTOR *)row)[i] = value * real - NAMED(rotate)(value) * imaginary * sign;
    }
}

#undef VECTOR
#undef PARTS
