#include "nufft/passes.cuh"

PASS_KERNELS(float, 3)
