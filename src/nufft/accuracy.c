/* Each error follows a law of the prolate function, times a constant that was measured. A test
 * holds the aliasing against every width and factor that a design can choose. */
#include "nufft/accuracy.h"

#include "nufft/kernel.h"

#include <math.h>

/* By width, from 2: on grids less than twice as fine as their modes, and on the others. */
static const double aliasing_factors[][NUFFT_MAX_WIDTH - 1] = {
    {13.1, 8.0, 10.3, 6.6, 7.2, 5.7, 5.5, 4.9, 5.1, 5.2, 5.3, 5.7, 5.9, 6.1, 6.3},
    {12.8, 7.7, 5.0, 4.5, 4.7, 4.8, 5.4, 4.9, 4.9, 5.0, 5.1, 5.0, 5.0, 5.0, 5.0}};

/* Errors of rounding, in units of the precision's own: that which the correction leaves as it is,
 * and that which it magnifies. */
static const double plain_roundings = 10;
static const double noise_roundings = 2.5;

/* Of one axis, in exact arithmetic. */
static double aliasing_of(int width, double upsampling)
{
    const double decay = sqrt(1 - 1 / upsampling);
    /* Below a factor of 1.25, the law's first term no longer falls. */
    return aliasing_factors[upsampling >= 2][width - NUFFT_MIN_WIDTH] * fmax(decay, sqrt(0.2)) *
           exp(-M_PI * width * decay);
}

double nufft_error(int width, double upsampling, int type, int dim, bool single)
{
    /* The correction at the band's edge, over that at its middle. */
    const double droop = exp(M_PI * width * (1 - 0.5 / upsampling - sqrt(1 - 1 / upsampling)));
    /* Errors that differ from cell to cell partly cancel under the kernel. */
    const double noise = droop / sqrt(sqrt(width));
    /* Type 3 corrects twice, and its second correction magnifies its inner transform's aliasing. */
    const int corrections = type == 3 ? 2 * dim : dim;
    const double aliasing =
        aliasing_of(width, upsampling) * (type == 3 ? 1.7 + 1.15 * log(droop) : 1);
    const double roundings = plain_roundings + noise_roundings * pow(noise, corrections);
    return expm1(dim * log1p(aliasing)) + roundings * (single ? 0x1p-24 : 0x1p-53);
}
