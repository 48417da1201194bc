/* What the CPU's kernels ask of the compiler, and the width of the instruction set that is being
 * compiled. */
#ifndef RAFTER_CORE_SIMD_H
#define RAFTER_CORE_SIMD_H

/* For a function that is given a constant, such as a dtype: inlined, it is the code for that. */
#define INLINE static inline __attribute__((always_inline))

#define UNROLLED _Pragma("GCC unroll 16")
#define ROLLED _Pragma("GCC unroll 1")

#if defined(__AVX512F__)
#define SIMD_BYTES 64
#elif defined(__AVX2__)
#define SIMD_BYTES 32
#else
#define SIMD_BYTES 16
#endif

#endif
