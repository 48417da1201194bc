/* The activations, to a few float32 roundings of their argument's size. NaN stays NaN. */
#ifndef RAFTER_ADDMM_ACTIVATION_CUH
#define RAFTER_ADDMM_ACTIVATION_CUH

#include <rafter/addmm.h>

__device__ inline float power_of_2(float exponent)
{
    float power = 0;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    return power;
}

__device__ inline float relu(float z)
{
    return z < 0 ? 0 : z;
}

/* tanh.approx would take one special-function step, not two, but keeps only 11 bits. */
__device__ inline float silu(float z)
{
    float sigmoid = 0;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(sigmoid) : "f"(1 + power_of_2(z * -float(M_LOG2E))));
    return z * sigmoid;
}

/* Half the instructions of erff. The polynomial is a minimax fit that puts 2^p(t) within 2^-26 of
 * the normal distribution's tail beyond t, and falls without bound. */
__device__ inline float gelu(float z)
{
    constexpr float P[] = {-2.83490976e-06F, 3.93776572e-05F, -0.000186180085F,
                           -0.000136936724F, 0.00706342049F,  -0.0524961799F,
                           -0.45920819F,     -1.15110517F,    -1};
    float exponent = P[0];
#pragma unroll
    for (int i = 1; i < 9; i++)
        exponent = fmaf(exponent, fabsf(z), P[i]);
    const float tail = power_of_2(exponent);
    return z * (z < 0 ? tail : 1 - tail);
}

/* Calls body with the activation as a function. It is not RAFTER_ACTIVATION_NONE. */
template <typename Body>
__device__ inline void with_activation(rafter_activation activation, Body body)
{
    if (activation == RAFTER_ACTIVATION_SILU)
        body([](float z) { return silu(z); });
    else if (activation == RAFTER_ACTIVATION_RELU)
        body([](float z) { return relu(z); });
    else
        body([](float z) { return gelu(z); });
}

/* Applies the activation to each value whose index is_active accepts. */
template <int COUNT, typename IsActive>
__device__ inline void activate(rafter_activation activation, float (&values)[COUNT],
                                IsActive is_active)
{
    with_activation(activation, [&](auto function) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const float result = function(values[i]);
            values[i] = is_active(i) ? result : values[i];
        }
    });
}

#endif
