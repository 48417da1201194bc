/* Small integer arithmetic. */
#ifndef RAFTER_CORE_ARITH_H
#define RAFTER_CORE_ARITH_H

#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t abs64(int64_t a)
{
    return a < 0 ? -a : a;
}

/* For a >= 0 and b > 0. */
static inline int64_t ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t round_up(int64_t a, int64_t multiple)
{
    return ceil_div(a, multiple) * multiple;
}

/* The bits that it takes to write every number below limit. */
static inline int bits_below(int64_t limit)
{
    return limit <= 1 ? 0 : 64 - __builtin_clzll((unsigned long long)limit - 1);
}

#endif
