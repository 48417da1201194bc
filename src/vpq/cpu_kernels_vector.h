/* The few operations on vectors that C has no operator for. */
#ifndef RAFTER_VPQ_CPU_KERNELS_VECTOR_H
#define RAFTER_VPQ_CPU_KERNELS_VECTOR_H

#include "core/vector.h"

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

typedef float quad __attribute__((vector_size(4 * sizeof(float)), aligned(4), may_alias));
typedef int32_t quad_int __attribute__((vector_size(sizeof(quad))));

INLINE vector_int splat_int(int32_t value)
{
    return value + (vector_int){0};
}

/* Either, if one is a NaN. */
INLINE vector lesser(vector a, vector b)
{
#if defined(__AVX512F__)
    return _mm512_min_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_min_ps(a, b);
#elif defined(__SSE2__)
    return _mm_min_ps(a, b);
#elif defined(__aarch64__)
    return vminnmq_f32(a, b);
#else
    return choose(a < b, a, b);
#endif
}

INLINE float least_lane(vector values)
{
    float found = values[0];
    UNROLLED
    for (int lane = 1; lane < LANES; lane++)
        found = values[lane] < found ? values[lane] : found;
    return found;
}

/* A bit for each lane. */
INLINE uint32_t lanes_up_to(vector values, vector limit)
{
#if defined(__AVX512F__)
    return _mm512_cmp_ps_mask(values, limit, _CMP_LE_OQ);
#elif defined(__AVX2__)
    return (uint32_t)_mm256_movemask_ps((vector)(values <= limit));
#elif defined(__SSE2__)
    return (uint32_t)_mm_movemask_ps((vector)(values <= limit));
#else
    const vector_int bits = (values <= limit) & (vector_int){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

/* Looks up LANES codes in a table of up to 2 * LANES entries, which fits in registers. */
INLINE vector look_up(const float *table, int64_t entries, const uint8_t *codes)
{
    const vector low = *(const vector *)table;
    const vector high = entries > LANES ? *(const vector *)(table + LANES) : low;
#if defined(__AVX512F__)
    return _mm512_permutex2var_ps(low, _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)codes)),
                                  high);
#elif defined(__AVX2__)
    const __m256i places = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)codes));
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(low, places),
                            _mm256_permutevar8x32_ps(high, places),
                            (vector)_mm256_slli_epi32(places, 28));
#else
    vector found;
    for (int lane = 0; lane < LANES; lane++)
        found[lane] = (codes[lane] < LANES ? low : high)[codes[lane] % LANES];
    return found;
#endif
}

/* Each lane holds two int16, and gets the sum of their two products. */
INLINE vector_int multiply_pairs(vector_int a, vector_int b)
{
#if defined(__AVX512F__)
    return (vector_int)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (vector_int)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return (vector_int)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(__aarch64__)
    return vpaddq_s32(vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b)),
                      vmull_high_s16((int16x8_t)a, (int16x8_t)b));
#else
    const vector_int low_a = ((a & 0xffff) ^ 0x8000) - 0x8000;
    const vector_int low_b = ((b & 0xffff) ^ 0x8000) - 0x8000;
    return low_a * low_b + (a >> 16) * (b >> 16);
#endif
}

#endif
