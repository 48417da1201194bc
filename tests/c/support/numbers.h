/* The float types by their definition, with none of the library's code. */
#ifndef RAFTER_TESTS_NUMBERS_H
#define RAFTER_TESTS_NUMBERS_H

#include <rafter/core.h>

double number_load(rafter_dtype dtype, const char *from);

/* Rounds to nearest, ties to even. Takes whole numbers for the index and byte types too. */
void number_store(rafter_dtype dtype, char *to, double value);

/* The distance between neighbouring values of the type, at this finite value. */
double number_spacing(rafter_dtype dtype, double value);

#endif
