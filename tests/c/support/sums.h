/* Fourier sums by their definition, with none of the library's code. */
#ifndef RAFTER_TESTS_SUMS_H
#define RAFTER_TESTS_SUMS_H

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

/* One side of a sum: scattered points, or, where coordinates[0] is NULL, a row-major box of modes.
 */
struct sites {
    int64_t dim, count;
    double *coordinates[3];
    int64_t modes[3];
    bool fft_order; /* An axis starts at mode 0, and not at its lowest. */
};

/* sums[b][i] is the sum, over each site j of from, of values[b][j] exp(sign I
 * from[j].to[places[i]]). Where one side is modes, a coordinate of any size is folded with an error
 * near 2^-64 turns. */
void direct_sums(const struct sites *from, const struct sites *to, int sign, int64_t batch,
                 const double complex *values, const int64_t *places, int64_t place_count,
                 double complex *sums);

#endif
