/* The widest vectors of floats in the instruction set that is being compiled. */
#ifndef RAFTER_CORE_VECTOR_H
#define RAFTER_CORE_VECTOR_H

#include "core/simd.h"

#include <stdint.h>

enum { LANES = SIMD_BYTES / sizeof(float) };

typedef float vector __attribute__((vector_size(SIMD_BYTES), aligned(4), may_alias));
typedef int32_t vector_int __attribute__((vector_size(SIMD_BYTES), aligned(4), may_alias));

INLINE vector splat(float value)
{
    return value - (vector){0};
}

/* The mask is a comparison's result. */
INLINE vector choose(vector_int mask, vector yes, vector no)
{
    return (vector)((mask & (vector_int)yes) | (~mask & (vector_int)no));
}

INLINE vector magnitude(vector value)
{
    return (vector)((vector_int)value & INT32_MAX);
}

#endif
