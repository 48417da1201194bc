/* Compiles both passes for each width. A file has one precision and dimension, so that a program
 * loads only those that it uses. */
#ifndef RAFTER_NUFFT_PASSES_CUH
#define RAFTER_NUFFT_PASSES_CUH

#include "nufft/interpolate.cuh"
#include "nufft/spread.cuh"

/* Besides the patch, as ptxas needs them on any card so as not to spill. A wide kernel takes more
 * to evaluate, and a narrow one keeps more planes on their way. */
template <typename P>
constexpr int spread_registers =
    P::SINGLE ? (P::DIM == 3 ? 52 : 44) + (P::WIDTH > 8) * 2 * P::WIDTH : 64 + (P::WIDTH > 13) * 8;
template <typename P>
constexpr int interpolate_registers =
    spread_registers<P> + (P::DIM == 3 && (P::SINGLE || P::WIDTH < 6)) * 8;

/* NOLINTBEGIN(bugprone-macro-parentheses): these are types and templates. */
#define PASS_KERNEL(pass, width, real, dim)                                                        \
    extern "C" __global__ __maxnreg__(                                                             \
        (patch<real, dim, width>::registers(pass##_registers<patch<real, dim, width>>))) void      \
    pass##_##width(const __grid_constant__ pass_args args)                                         \
    {                                                                                              \
        pass<patch<real, dim, width>>(args);                                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Static analysis takes seconds for each kernel, and these two reach all the code. */
#ifdef __clang_analyzer__
#undef EACH_WIDTH
#define EACH_WIDTH(X, pass, ...) X(pass, 5, __VA_ARGS__) X(pass, 16, __VA_ARGS__)
#endif

#define PASS_KERNELS(real, dim)                                                                    \
    EACH_WIDTH(PASS_KERNEL, spread, real, dim)                                                     \
    EACH_WIDTH(PASS_KERNEL, interpolate, real, dim)

#endif
