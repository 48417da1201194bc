/* Reading and writing single elements on the host, at any alignment. */
#ifndef RAFTER_CORE_ELEMENT_H
#define RAFTER_CORE_ELEMENT_H

#include <rafter/core.h>

#include "core/half.h"
#include "core/simd.h"

/* For the float types. */
INLINE int64_t element_bytes(rafter_dtype dtype)
{
    return dtype == RAFTER_FLOAT64 ? 8 : dtype == RAFTER_FLOAT32 ? 4 : 2;
}

static inline double load_double(const char *from)
{
    double value = 0;
    memcpy(&value, from, sizeof value);
    return value;
}

/* For float32, float16 and bfloat16. */
INLINE float load_float(rafter_dtype dtype, const char *from)
{
    if (dtype == RAFTER_FLOAT32) {
        float value = 0;
        memcpy(&value, from, sizeof value);
        return value;
    }
    uint16_t half = 0;
    memcpy(&half, from, sizeof half);
    return dtype == RAFTER_FLOAT16 ? float16_to_float(half) : bfloat16_to_float(half);
}

INLINE void store_float(rafter_dtype dtype, char *to, float value)
{
    if (dtype == RAFTER_FLOAT32) {
        memcpy(to, &value, sizeof value);
        return;
    }
    const uint16_t half =
        dtype == RAFTER_FLOAT16 ? float_to_float16(value) : float_to_bfloat16(value);
    memcpy(to, &half, sizeof half);
}

#endif
