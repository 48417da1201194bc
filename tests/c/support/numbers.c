#include "numbers.h"

#include <math.h>
#include <string.h>

struct format {
    int fraction_bits, min_exponent;
};

static struct format format_of(rafter_dtype dtype)
{
    return dtype == RAFTER_FLOAT16    ? (struct format){10, -14}
           : dtype == RAFTER_BFLOAT16 ? (struct format){7, -126}
           : dtype == RAFTER_FLOAT32  ? (struct format){23, -126}
                                      : (struct format){52, -1022};
}

static int exponent_of(struct format format, double value)
{
    return value == 0 || ilogb(value) < format.min_exponent ? format.min_exponent : ilogb(value);
}

double number_spacing(rafter_dtype dtype, double value)
{
    const struct format format = format_of(dtype);
    return ldexp(1, exponent_of(format, value) - format.fraction_bits);
}

double number_load(rafter_dtype dtype, const char *from)
{
    union {
        double wide;
        float narrow;
        uint16_t half;
    } item = {0};
    memcpy(&item, from, rafter_dtype_size(dtype));
    if (rafter_dtype_size(dtype) > 2)
        return dtype == RAFTER_FLOAT64 ? item.wide : item.narrow;
    const struct format format = format_of(dtype);
    const int one = (int)ldexp(1, format.fraction_bits);
    const int field = (item.half & 0x7fff) / one;
    const int fraction = item.half % one;
    const double magnitude =
        field == 0x7fff / one ? (fraction ? NAN : INFINITY)
        : field == 0
            ? ldexp(fraction, format.min_exponent - format.fraction_bits)
            : ldexp(one + fraction, field - 1 + format.min_exponent - format.fraction_bits);
    return item.half & 0x8000 ? -magnitude : magnitude;
}

static uint16_t half_bits(rafter_dtype dtype, double value)
{
    const struct format format = format_of(dtype);
    const int one = (int)ldexp(1, format.fraction_bits);
    const double infinity = 0x8000 - one;
    if (isnan(value))
        return 0x7fff;
    const double code = isinf(value) ? infinity
                                     : (exponent_of(format, value) - format.min_exponent) * one +
                                           rint(fabs(value) / number_spacing(dtype, value));
    return (uint16_t)((signbit(value) ? 0x8000 : 0) + fmin(code, infinity));
}

void number_store(rafter_dtype dtype, char *to, double value)
{
    if (rafter_dtype_size(dtype) == 1)
        *to = (char)(int)value;
    else if (dtype == RAFTER_INT32)
        memcpy(to, &(int32_t){(int32_t)value}, 4);
    else if (dtype == RAFTER_INT64)
        memcpy(to, &(int64_t){(int64_t)value}, 8);
    else if (dtype == RAFTER_FLOAT64)
        memcpy(to, &value, 8);
    else if (dtype == RAFTER_FLOAT32)
        memcpy(to, &(float){(float)value}, 4);
    else
        memcpy(to, &(uint16_t){half_bits(dtype, value)}, 2);
}
