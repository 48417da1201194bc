/* Steering the CPU's caches: asking for memory early, and writing past them. */
#ifndef RAFTER_CORE_CACHE_H
#define RAFTER_CORE_CACHE_H

#include "core/cpu.h"
#include "core/simd.h"

#include <string.h>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

/* A function that only prefetches must be INLINE: GCC sees no effect in it, and drops its calls. */
INLINE void prefetch_to_l1(const void *from, int64_t bytes)
{
    for (int64_t i = 0; i < bytes; i += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)from + i, 0, 3);
}

INLINE void prefetch_to_l2(const void *from, int64_t bytes)
{
    for (int64_t i = 0; i < bytes; i += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)from + i, 0, 2);
}

/* An ordinary store first reads its line from memory, which is wasted on an output that will have
 * left the caches before anybody reads it. These do not. Addresses and sizes are multiples of: */
enum { BYPASS_ALIGNMENT = 16 };

/* Arm's cores notice whole lines being written, and need no special store. */
static inline void bypass_copy(char *to, const char *from, int64_t bytes)
{
#if defined(__SSE2__)
    for (int64_t i = 0; i < bytes; i += BYPASS_ALIGNMENT)
        _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
#else
    memcpy(to, from, (size_t)bytes);
#endif
}

static inline void bypass_zero(char *to, int64_t bytes)
{
#if defined(__SSE2__)
    for (int64_t i = 0; i < bytes; i += BYPASS_ALIGNMENT)
        _mm_stream_si128((__m128i *)(to + i), _mm_setzero_si128());
#else
    memset(to, 0, (size_t)bytes);
#endif
}

/* Only after this do other threads see those stores. */
static inline void bypass_finish(void)
{
#if defined(__SSE2__)
    _mm_sfence();
#endif
}

#endif
