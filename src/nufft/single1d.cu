#include "nufft/passes.cuh"

PASS_KERNELS(float, 1)
