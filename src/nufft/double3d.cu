#include "nufft/passes.cuh"

PASS_KERNELS(double, 3)
