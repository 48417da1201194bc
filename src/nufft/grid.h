/* The periodic grid behind a transform, and where points lie on it. Shared with device code.
 *
 * The steps are:
 * - Spread: zero the grid, and add each value times the kernel around its point.
 * - Interpolate: each value is the sum of the cells around its point, times the kernel.
 * - FFT: cell m becomes the sum of cell l times exp(sign 2 pi i l m / size), on each axis.
 * - Correct: multiply mode k, which is cell k mod size, by each axis's nufft_correction(k / size).
 *
 * The transforms are:
 * - Type 1: spread the points, FFT, correct, and copy out the modes.
 * - Type 2: copy the modes into a grid of zeros, correct, FFT, and interpolate at the points.
 * - Type 3: weigh and spread the points, which touch only the modes' cells; correct in place; FFT;
 *   interpolate at the targets, and weigh.
 *
 * An adjoint has the opposite sign. Types 1 and 2 are then each other's, and type 3 takes its steps
 * backwards, with conjugate weights. */
#ifndef RAFTER_NUFFT_GRID_H
#define RAFTER_NUFFT_GRID_H

#include "nufft/kernel.h"

#include <math.h>

enum { NUFFT_MAX_DIM = 3 };

/* Axis dim - 1 is the fastest. Past it, size and modes are 1. */
struct nufft_grid {
    struct nufft_kernel kernel;
    /* At least twice the kernel's width. Unless spread_only, it is even and has no prime factor
     * above 5. */
    int64_t size[NUFFT_MAX_DIM];
    int64_t modes[NUFFT_MAX_DIM]; /* k runs from -(modes / 2) to (modes - 1) / 2. */
    int32_t type, dim, sign;
    bool single;
    bool fft_order;
    bool spread_only; /* The caller's array is the grid itself: no FFT, and no correction. */
};

/* From coordinates to cells: u = (x - center) * scale + origin, once a periodic x is folded. */
struct nufft_mapping {
    double center[NUFFT_MAX_DIM], scale[NUFFT_MAX_DIM], origin[NUFFT_MAX_DIM];
    /* Type 3 alone has weights: see nufft_phase and nufft_gain. */
    double phase, phase_rate[NUFFT_MAX_DIM];
    bool periodic;
    bool corrected; /* Whether these are type 3's targets. */
};

#define NUFFT_PI 3.14159265358979323846
/* Up to here, a count of periods has 26 bits at most, so nufft_fold's products are exact. */
#define NUFFT_FOLD_LIMIT 0x1p28

/* x less its nearest multiple of 2 pi, for |x| up to NUFFT_FOLD_LIMIT. */
NUFFT_SHARED double nufft_fold(double x)
{
    const double periods = rint(x * (0.5 / NUFFT_PI));
    return x - periods * 0x1.921fb54p+2 - periods * 0x1.10b461p-28 -
           periods * 0x1.a62633145c06ep-56;
}

/* The same for any finite x, which is a whole number times a power of two. The bits of 1 / (2 pi)
 * above that power give whole periods, so only the next 128 count. */
NUFFT_SHARED double nufft_fold_any(double x)
{
    static const uint64_t bits[] = {
        0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410,
        0x7f9458eaf7aef158, 0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf,
        0xba208d7d4baed121, 0x3a671c09ad17df90, 0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e,
        0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d, 0xd3d18fd9a797fa8b,
        0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742};
    if (fabs(x) <= NUFFT_FOLD_LIMIT)
        return nufft_fold(x);
    int exponent = 0;
    const uint64_t whole = (uint64_t)(frexp(fabs(x), &exponent) * 0x1p53);
    const int skipped = exponent - 53 + 64;
    const uint64_t *from = bits + skipped / 64;
    const int shift = skipped % 64;
    const uint64_t high = from[0] << shift | from[1] >> 1 >> (63 - shift);
    const uint64_t low = from[1] << shift | from[2] >> 1 >> (63 - shift);
    const uint64_t turn = whole * high + (uint64_t)((__uint128_t)whole * low >> 64);
    return (double)(int64_t)turn * copysign(NUFFT_PI * 0x1p-63, x);
}

struct nufft_spot {
    int64_t first; /* From 0 to size - 1. The cells after it wrap round. */
    double offset; /* As kernel.h has it. Only now may it be rounded to float. */
};

/* x is finite, and already folded if the mapping is periodic. */
NUFFT_SHARED struct nufft_spot nufft_locate(const struct nufft_grid *grid,
                                            const struct nufft_mapping *mapping, int axis, double x)
{
    const double half_width = 0.5 * (double)grid->kernel.width;
    const double u = (x - mapping->center[axis]) * mapping->scale[axis] + mapping->origin[axis];
    const double first = ceil(u - half_width);
    struct nufft_spot spot = {(int64_t)first, 2 * (first - u + half_width) - 1};
    if (spot.first < 0)
        spot.first += grid->size[axis];
    else if (spot.first >= grid->size[axis])
        spot.first -= grid->size[axis];
    return spot;
}

/* The weight of type 3's point or target x is nufft_gain * exp(i nufft_phase). */
NUFFT_SHARED double nufft_phase(const struct nufft_grid *grid, const struct nufft_mapping *mapping,
                                const double *x)
{
    double phase = mapping->phase;
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++)
        if (axis < grid->dim)
            phase += (x[axis] - mapping->center[axis]) * mapping->phase_rate[axis];
    return phase;
}

NUFFT_SHARED double nufft_gain(const struct nufft_grid *grid, const struct nufft_mapping *mapping,
                               const double *x)
{
    double gain = 1;
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++)
        if (axis < grid->dim && mapping->corrected) {
            const double u = (x[axis] - mapping->center[axis]) * mapping->scale[axis];
            gain *= nufft_correction(&grid->kernel, u / (double)grid->size[axis]);
        }
    return gain;
}

NUFFT_SHARED int64_t nufft_cells(const struct nufft_grid *grid)
{
    return grid->size[0] * grid->size[1] * grid->size[2];
}

#endif
