/* The vectors of the instruction set that is being compiled. The includer defines real, and
 * real_bits, an integer of its size. */
#ifndef RAFTER_NUFFT_CPU_KERNELS_VECTOR_H
#define RAFTER_NUFFT_CPU_KERNELS_VECTOR_H

#include "core/simd.h"

#include <stdint.h>

/* With a check on each access, the unrolled kernels take minutes to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#undef UNROLLED
#define UNROLLED ROLLED
#endif

/* Rows are short, and would waste more of a wider vector than it gains. */
enum { VECTOR_BYTES = SIMD_BYTES == 16 ? 16 : 32 };
enum { LANES = VECTOR_BYTES / sizeof(real) };

typedef real vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real)), may_alias));
typedef real_bits vector_mask __attribute__((vector_size(VECTOR_BYTES)));

INLINE vector_mask lane_numbers(void)
{
    static const real_bits numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vector_mask lanes;
    __builtin_memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

/* The lanes of b follow those of a. */
INLINE vector shuffle(vector a, vector b, vector_mask lanes)
{
#if defined(__clang__)
    vector picked = {0};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        picked[i] = (lanes[i] & LANES ? b : a)[lanes[i] & (LANES - 1)];
    return picked;
#else
    return __builtin_shuffle(a, b, lanes);
#endif
}

/* A vector's worth of a and then b, from this lane on. As words, it is the same few instructions in
 * either precision. */
INLINE vector slide(vector a, vector b, int first)
{
#if defined(__clang__)
    return shuffle(a, b, lane_numbers() + first);
#else
    typedef int32_t words __attribute__((vector_size(VECTOR_BYTES)));
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    words lanes;
    __builtin_memcpy(&lanes, (const real *)numbers + first, sizeof lanes);
    return (vector)__builtin_shuffle((words)a, (words)b, lanes);
#endif
}

INLINE vector keep(vector values, vector_mask lanes)
{
    return (vector)((vector_mask)values & lanes);
}

/* A complex number in every pair of lanes. */
INLINE vector splat_complex(const real *value)
{
    if (sizeof(real) == sizeof(float)) {
        typedef uint64_t pairs __attribute__((vector_size(VECTOR_BYTES)));
        uint64_t pair;
        __builtin_memcpy(&pair, value, sizeof pair);
        return (vector)(pair + (pairs){0});
    }
    const vector first = {value[0], value[1]};
    return shuffle(first, first, lane_numbers() & 1);
}

/* Leaves the sum of the complex numbers in the first pair of lanes. */
INLINE vector sum_complex(vector values)
{
    UNROLLED
    for (int step = LANES / 2; step >= 2; step /= 2)
        values += shuffle(values, values, lane_numbers() ^ step);
    return values;
}

#endif
