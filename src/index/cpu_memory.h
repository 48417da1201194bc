/* Moving rows at the speed of memory: asking for them early, and writing past the caches. */
#ifndef RAFTER_INDEX_CPU_MEMORY_H
#define RAFTER_INDEX_CPU_MEMORY_H

#include "core/arith.h"
#include "core/cpu.h"

#include <string.h>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

enum {
    /* Cache lines between a prefetch and its use: enough to cover a miss in the TLB too. */
    LINES_AHEAD = 96,
    /* Further into a row, the processor prefetches by itself. */
    MAX_PREFETCH_BYTES = 512,
};

struct lookahead {
    int64_t rows, bytes;
};

static inline struct lookahead lookahead_for(int64_t row_bytes)
{
    const int64_t bytes = min64(row_bytes, MAX_PREFETCH_BYTES);
    return (struct lookahead){LINES_AHEAD / ceil_div(bytes, CACHE_LINE_BYTES), bytes};
}

static inline void prefetch_row(const char *row, struct lookahead look)
{
    for (int64_t i = 0; i < look.bytes; i += CACHE_LINE_BYTES)
        __builtin_prefetch(row + i, 0, 2);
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
