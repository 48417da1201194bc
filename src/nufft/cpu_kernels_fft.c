/* The built-in FFT, compiled for each CPU path and each precision. */
#include "nufft/fft_lines.h"

#include "core/simd.h"

#include <string.h>

enum { ROW_VECTORS = FFT_ROW_BYTES / SIMD_BYTES, MAX_RADIX = 8 };

#define REAL double
#define LITERAL(number) (number)
#define NAMED(name) name##_double
#include "nufft/cpu_kernels_fft_stages.h"
#undef REAL
#undef LITERAL
#undef NAMED

#define REAL float
#define LITERAL(number) number##F
#define NAMED(name) name##_float
#include "nufft/cpu_kernels_fft_stages.h"

const struct fft_kernel_table CPU_TABLE(fft_kernels) = {
    {{transform_double, twist_double}, {transform_float, twist_float}}};
