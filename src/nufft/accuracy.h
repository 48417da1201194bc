/* The error that a kernel leaves, as a share of the size of one term of the sum.
 *
 * These are the worst over a point's offset and over the band, with every axis at its worst at
 * once, so they hold for one point and one mode. Random data has a fraction of that. */
#ifndef RAFTER_NUFFT_ACCURACY_H
#define RAFTER_NUFFT_ACCURACY_H

#include <stdbool.h>

/* Of a whole transform, apart from the rounding of its coordinates. */
double nufft_error(int width, double upsampling, int type, int dim, bool single);

#endif
