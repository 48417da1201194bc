/* The activations, on vectors. Each is z times a weight from 0 to 1 that cannot overflow, so a
 * finite z gives a finite result and NaN stays NaN. The polynomials are minimax fits. */
#ifndef RAFTER_ADDMM_CPU_KERNELS_ACTIVATION_H
#define RAFTER_ADDMM_CPU_KERNELS_ACTIVATION_H

#include <rafter/addmm.h>

#include "addmm/cpu_kernels_vector.h"
#include "core/arith.h"

/* The highest power comes first. */
INLINE vector polynomial(const float *coefficients, int count, vector x)
{
    vector sum = splat(coefficients[0]);
    UNROLLED
    for (int i = 1; i < count; i++)
        sum = sum * x + coefficients[i];
    return sum;
}

/* For x <= 0, as 2^n exp(r). It is 0 where it would be subnormal. */
INLINE vector exp_of_negative(vector x)
{
    static const float series[] = {
        0.0013901303F, 0.008363168F, 0.041666854F, 0.16666578F, 0.5F, 1, 1};
    /* Floats of this size are 1 apart: adding it rounds to n, and leaves 2^n's biased exponent in
     * the low bits. */
    const float rounder = 0x1.8p23F + 127;
    const vector shifted = x * 1.442695F + rounder;
    const vector n = shifted - rounder;
    /* log 2 in two parts, of which the first times n is exact. */
    const vector r = x - n * 0x1.62ep-1F - n * 0x1.0bfbe8p-15F;
    const vector power = (vector)((vector_bits)shifted << 23);
    return choose(x > -87.0F, polynomial(series, COUNT_OF(series), r) * power, splat(0));
}

INLINE vector silu(vector z)
{
    const vector small = exp_of_negative(-magnitude(z));
    return z * (choose(z < 0, small, splat(1)) / (1 + small));
}

/* Computing the normal distribution's tail beyond |z| spares negative z the cancellation in
 * 1 + erf. The tail is exp(-z^2 / 2) times a function that is smooth in t. */
INLINE vector gelu(vector z)
{
    static const float fit[] = {0.021364974F, -0.075161204F, 0.05239954F, 0.0370998F, 0.043084834F,
                                0.095979095F, 0.100448936F,  0.11260416F, 0.11217988F};
    const vector t = 1 / (1 + 0.28125F * magnitude(z));
    const vector tail = exp_of_negative(-0.5F * z * z) * (t * polynomial(fit, COUNT_OF(fit), t));
    return z * choose(z < 0, tail, 1 - tail);
}

INLINE vector activate(rafter_activation activation, vector z)
{
    switch (activation) {
    case RAFTER_ACTIVATION_RELU:
        return choose(z < 0, splat(0), z);
    case RAFTER_ACTIVATION_SILU:
        return silu(z);
    case RAFTER_ACTIVATION_GELU:
        return gelu(z);
    default:
        return z;
    }
}

#endif
