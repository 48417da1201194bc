/* Streams and sums on one core. Bound by memory bandwidth. */
#include "bandwidth/cpu_kernels.h"

#include "core/arith.h"
#include "core/cache.h"
#include "core/element.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    LANES = SIMD_BYTES / sizeof(uint64_t),
    STRIP_ELEMENTS = 2048, /* Their sums stay in the L1 cache. */
    PREFETCH_BYTES = 2048, /* Ahead of the sums: about what a core can have in flight. */
};

typedef uint64_t vector __attribute__((vector_size(SIMD_BYTES), may_alias));

static inline void store(uint64_t *to, vector value, bool bypass)
{
#if defined(__x86_64__)
    if (bypass) {
#if defined(__AVX512F__)
        _mm512_stream_si512((__m512i *)to, (__m512i)value);
#elif defined(__AVX2__)
        _mm256_stream_si256((__m256i *)to, (__m256i)value);
#else
        _mm_stream_si128((__m128i *)to, (__m128i)value);
#endif
        return;
    }
#endif
    (void)bypass;
    *(vector *)to = value;
}

static uint64_t read_words(const uint64_t *from, int64_t words)
{
    vector sums[4] = {{0}};
    for (int64_t i = 0; i < words; i += (int64_t)COUNT_OF(sums) * LANES)
        for (int64_t j = 0; j < COUNT_OF(sums); j++)
            sums[j] += *(const vector *)(from + i + j * LANES);
    const vector all = sums[0] + sums[1] + sums[2] + sums[3];
    uint64_t sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += all[lane];
    return sum;
}

static void write_words(uint64_t *to, int64_t words, uint64_t first_word, bool bypass)
{
    vector value = {0};
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = first_word + (uint64_t)lane * STREAM_STEP;
    for (int64_t i = 0; i < words; i += LANES, value += LANES * STREAM_STEP)
        store(to + i, value, bypass);
    bypass_finish();
}

static void copy_words(uint64_t *to, const uint64_t *from, int64_t words, bool bypass)
{
    for (int64_t i = 0; i < words; i += LANES)
        store(to + i, *(const vector *)(from + i), bypass);
    bypass_finish();
}

/* A block's rows are too short for the hardware's prefetcher to find them. */
INLINE void prefetch_row(const char *row, int64_t bytes)
{
    if (bytes <= PREFETCH_BYTES)
        prefetch_to_l2(row, bytes);
}

/* Defines a function that sums up to STRIP_ELEMENTS columns of one row of B. */
/* NOLINTBEGIN(bugprone-macro-parentheses): element and sum are types. */
#define SUM_STRIP(name, element, sum, widen, narrow)                                               \
    static void name(const struct reduce_job *job, int64_t row, int64_t column, int64_t columns)   \
    {                                                                                              \
        const element *a = (const element *)job->a + column;                                       \
        element *b = (element *)job->b + row * job->xi + column;                                   \
        const int64_t bytes = columns * (int64_t)sizeof *a;                                        \
        const int64_t ahead = ceil_div(PREFETCH_BYTES, max64(bytes, CACHE_LINE_BYTES));            \
        sum sums[STRIP_ELEMENTS];                                                                  \
        memset(sums, 0, (size_t)columns * sizeof *sums);                                           \
        for (int64_t k = row * job->k; k < (row + 1) * job->k; k++) {                              \
            prefetch_row((const char *)(a + min64(k + ahead, job->xo * job->k - 1) * job->xi),     \
                         bytes);                                                                   \
            for (int64_t j = 0; j < columns; j++)                                                  \
                sums[j] += widen(a[k * job->xi + j]);                                              \
        }                                                                                          \
        for (int64_t j = 0; j < columns; j++)                                                      \
            b[j] = narrow(sums[j]);                                                                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

SUM_STRIP(sum_int8, uint8_t, uint8_t, , )
SUM_STRIP(sum_int16, uint16_t, uint16_t, , )
SUM_STRIP(sum_int32, uint32_t, uint32_t, , )
SUM_STRIP(sum_int64, uint64_t, uint64_t, , )
SUM_STRIP(sum_float16, uint16_t, float, float16_to_float, float_to_float16)
SUM_STRIP(sum_bfloat16, uint16_t, float, bfloat16_to_float, float_to_bfloat16)
SUM_STRIP(sum_float32, float, float, , )
SUM_STRIP(sum_float64, double, double, , )

static void reduce(const struct reduce_job *job, int64_t row, int64_t column, int64_t columns)
{
    static void (*const strips[])(const struct reduce_job *, int64_t, int64_t, int64_t) = {
        [RAFTER_INT8] = sum_int8,       [RAFTER_UINT8] = sum_int8,
        [RAFTER_INT16] = sum_int16,     [RAFTER_UINT16] = sum_int16,
        [RAFTER_INT32] = sum_int32,     [RAFTER_UINT32] = sum_int32,
        [RAFTER_INT64] = sum_int64,     [RAFTER_UINT64] = sum_int64,
        [RAFTER_FLOAT16] = sum_float16, [RAFTER_BFLOAT16] = sum_bfloat16,
        [RAFTER_FLOAT32] = sum_float32, [RAFTER_FLOAT64] = sum_float64,
    };
    for (int64_t done = 0; done < columns; done += STRIP_ELEMENTS)
        strips[job->dtype](job, row, column + done, min64(STRIP_ELEMENTS, columns - done));
}

const struct bandwidth_cpu_kernels CPU_TABLE(bandwidth_cpu_kernels) = {read_words, write_words,
                                                                       copy_words, reduce};
