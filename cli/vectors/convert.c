/* Turns stored values into the caller's type, and stops at any that would not survive. */
#include "shard.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are read in place");

union value {
    char bytes[MAX_VALUE_BYTES];
    int8_t int8;
    int16_t int16;
    int32_t int32;
    int64_t int64;
    uint8_t uint8;
    uint16_t uint16;
    uint32_t uint32;
    uint64_t uint64;
    float float32;
    double float64;
    long double extended;
};

static double widen_float16(uint16_t bits)
{
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double size = fraction * 0x1p-24;
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    else if (exponent > 0)
        size = (1024 + fraction) * 0x1p-25 * (1 << exponent);
    return bits >> 15 ? -size : size;
}

static union value load(const struct shard *shard, const char *from)
{
    union value value = {0};
    const int64_t last = shard->value_bytes - 1;
    for (int64_t i = 0; i <= last; i++)
        value.bytes[i] = from[shard->big_endian ? last - i : i];
    return value;
}

static double as_double(const struct shard *shard, const union value *value)
{
    switch (shard->dtype) {
    case RAFTER_BOOL:
        return value->uint8 != 0;
    case RAFTER_INT8:
        return value->int8;
    case RAFTER_INT16:
        return value->int16;
    case RAFTER_INT32:
        return value->int32;
    case RAFTER_INT64:
        return (double)value->int64;
    case RAFTER_UINT8:
        return value->uint8;
    case RAFTER_UINT16:
        return value->uint16;
    case RAFTER_UINT32:
        return value->uint32;
    case RAFTER_UINT64:
        return (double)value->uint64;
    case RAFTER_FLOAT16:
        return widen_float16(value->uint16);
    case RAFTER_FLOAT32:
        return value->float32;
    default:
        return shard->value_bytes > 8 ? (double)value->extended : value->float64;
    }
}

/* From this size on, a floating-point id may be a neighbouring one, rounded. */
static double exact_limit(rafter_dtype dtype)
{
    return dtype == RAFTER_FLOAT16 ? 0x1p11 : dtype == RAFTER_FLOAT32 ? 0x1p24 : 0x1p53;
}

static bool store_int64(const struct shard *shard, const union value *value, char *to)
{
    if (shard->dtype == RAFTER_INT64 || shard->dtype == RAFTER_UINT64) {
        memcpy(to, value, sizeof(int64_t));
        return shard->dtype == RAFTER_INT64 || value->int64 >= 0;
    }
    const double real = as_double(shard, value);
    if (!(fabs(real) < exact_limit(shard->dtype)))
        return false;
    const int64_t whole = (int64_t)real;
    memcpy(to, &whole, sizeof whole);
    return (double)whole == real;
}

static bool store(const struct shard *shard, const union value *value, rafter_dtype dtype, char *to)
{
    if (dtype == RAFTER_INT64)
        return store_int64(shard, value, to);
    const float real = (float)as_double(shard, value);
    if (dtype == RAFTER_FLOAT32)
        memcpy(to, &real, sizeof real);
    else
        memcpy(to, value, (size_t)shard->value_bytes);
    return isfinite(real);
}

/* Has no early exit, so that it is vectorised. */
static bool all_finite(rafter_dtype dtype, const char *values, int64_t count)
{
    int bad = 0;
    if (dtype == RAFTER_FLOAT32) {
        for (int64_t i = 0; i < count; i++) {
            uint32_t bits;
            memcpy(&bits, values + i * 4, sizeof bits);
            bad |= (bits & 0x7f800000) == 0x7f800000;
        }
    } else if (dtype == RAFTER_FLOAT16) {
        for (int64_t i = 0; i < count; i++) {
            uint16_t bits;
            memcpy(&bits, values + i * 2, sizeof bits);
            bad |= (bits & 0x7c00) == 0x7c00;
        }
    }
    return !bad;
}

/* The common cases, in loops that are vectorised. Returns false for the rest. */
static bool convert_quickly(const struct shard *shard, const char *from, int64_t count,
                            rafter_dtype dtype, char *to)
{
    if (shard->big_endian || shard->value_bytes > 8)
        return false;
    if (dtype == shard->dtype) {
        memcpy(to, from, (size_t)(count * shard->value_bytes));
        return true;
    }
    if (dtype != RAFTER_FLOAT32)
        return false;
    float *values = (float *)to;
    if (shard->dtype == RAFTER_UINT8) {
        for (int64_t i = 0; i < count; i++)
            values[i] = (uint8_t)from[i];
    } else if (shard->dtype == RAFTER_INT8) {
        for (int64_t i = 0; i < count; i++)
            values[i] = (int8_t)from[i];
    } else if (shard->dtype == RAFTER_FLOAT64) {
        for (int64_t i = 0; i < count; i++) {
            double value;
            memcpy(&value, from + i * 8, sizeof value);
            values[i] = (float)value;
        }
    } else {
        return false;
    }
    return true;
}

int64_t convert_values(const struct shard *shard, const char *from, int64_t count,
                       rafter_dtype dtype, char *to)
{
    if (convert_quickly(shard, from, count, dtype, to) && all_finite(dtype, to, count))
        return count;
    const int64_t to_bytes = (int64_t)rafter_dtype_size(dtype);
    for (int64_t i = 0; i < count; i++) {
        const union value value = load(shard, from + i * shard->value_bytes);
        if (!store(shard, &value, dtype, to + i * to_bytes))
            return i;
    }
    return count;
}

bool refuse_value(const struct source *source, const char *value, rafter_dtype dtype, int64_t row,
                  int64_t column)
{
    const union value loaded = load(source->shard, value);
    const double real = as_double(source->shard, &loaded);
    if (!isfinite(real))
        return REFUSE(source, "row %" PRId64 " has %s in column %" PRId64, row,
                      isnan(real) ? "a NaN" : "an infinity", column);
    const rafter_dtype stored = source->shard->dtype;
    if (dtype == RAFTER_INT64 && stored != RAFTER_UINT64 && fabs(real) >= exact_limit(stored))
        return REFUSE(source,
                      "row %" PRId64 " has about %.9g in column %" PRId64 ", which is not an exact "
                      "id in this format; save the ids as integers, in .npy or .ivecs",
                      row, real, column);
    return REFUSE(source, "row %" PRId64 " has %.9g in column %" PRId64 ", which is %s", row, real,
                  column, dtype == RAFTER_INT64 ? "not an exact id" : "too large for float32");
}
