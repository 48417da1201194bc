/* Random values for the benchmarks, on the host. */
#ifndef RAFTER_CLI_VALUES_H
#define RAFTER_CLI_VALUES_H

#include "cli.h"

/* From 0 up to 1. */
double draw_fraction(uint64_t *random);

/* Draws float32 or bfloat16 multiples of 1/128, from -1 to 1. Up to 2^17 of them sum exactly in
 * float32, so a right result is known to the bit. */
void draw_values(rafter_dtype dtype, uint64_t *random, int64_t count, char *values);

double value_at(rafter_dtype dtype, const char *values, int64_t place);

/* The nearest value of the type to one that float32 holds exactly. */
double nearest_value(rafter_dtype dtype, double value);

#endif
