#include "vpq/exact.h"

#include "core/arith.h"
#include "core/half.h"
#include "vpq/model.h"

#include <math.h>

enum {
    /* Independent sums, which the compiler keeps in vectors. */
    CHAINS = 8,
    /* The origin is the median of this many vectors. */
    VOTERS = 15,
};

static inline double term_of(bool distance, double a, double b)
{
    return distance ? (a - b) * (a - b) : a * b;
}

static inline double sum_terms(bool distance, const float *a, const float *b, int64_t len)
{
    double total = 0;
    int64_t i = 0;
    if (len >= CHAINS) {
        double sums[CHAINS] = {0};
        for (; i + CHAINS <= len; i += CHAINS)
            for (int j = 0; j < CHAINS; j++)
                sums[j] += term_of(distance, a[i + j], b[i + j]);
        for (int j = 0; j < CHAINS; j++)
            total += sums[j];
    }
    for (; i < len; i++)
        total += term_of(distance, a[i], b[i]);
    return total;
}

double vpq_distance(const float *a, const float *b, int64_t len)
{
    return sum_terms(true, a, b, len);
}

double vpq_dot(const float *a, const float *b, int64_t len)
{
    return sum_terms(false, a, b, len);
}

static float median_of(const float *values, int64_t count, int64_t stride)
{
    float sorted[VOTERS] = {0};
    for (int64_t i = 0; i < count; i++) {
        int64_t place = i;
        for (; place > 0 && sorted[place - 1] > values[i * stride]; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = values[i * stride];
    }
    return sorted[count / 2];
}

float vpq_find_frame(const float *vectors, int64_t count, int64_t len, float *origin)
{
    const int64_t voters = min64(count, VOTERS);
    for (int64_t i = 0; i < len; i++)
        origin[i] = median_of(vectors + i, voters, count / voters * len);
    double spread = 0;
    for (int64_t v = 0; v < count; v++)
        for (int64_t i = 0; i < len; i++) {
            const double size = fabs((double)vectors[v * len + i] - origin[i]);
            spread = size > spread ? size : spread;
        }
    int exponent = 0;
    frexp(spread, &exponent);
    return ldexpf(1, (int)max64(min64(-exponent, VPQ_MAX_EXPONENT), -VPQ_MAX_EXPONENT));
}

static uint32_t hash_of(const float *values, int64_t len)
{
    uint64_t hash = 0;
    for (int64_t i = 0; i < len; i++)
        hash = (hash + (hash >> 32) + float_bits(values[i])) * 0x9e3779b97f4a7c15U;
    return (uint32_t)(hash >> 32);
}

void vpq_find_repeats(const float *vectors, int64_t count, int64_t len, int32_t *slots,
                      bool *repeats)
{
    const int64_t size = 2 * count;
    memset(slots, -1, (size_t)size * sizeof *slots);
    for (int64_t v = 0; v < count; v++) {
        const float *values = vectors + v * len;
        int64_t slot = hash_of(values, len) * size >> 32;
        while (slots[slot] >= 0 && memcmp((const char *)values, vectors + slots[slot] * len,
                                          (size_t)len * sizeof *values) != 0)
            slot = slot + 1 < size ? slot + 1 : 0;
        repeats[v] = slots[slot] >= 0;
        if (!repeats[v])
            slots[slot] = (int32_t)v;
    }
}
