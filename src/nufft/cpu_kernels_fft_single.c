typedef float real;

#include "nufft/cpu_kernels_fft.h"

const struct fft_kernels CPU_TABLE(fft_single_kernels) = {transform, twist};
