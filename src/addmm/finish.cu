/* Adds the splits' partial sums in order, and applies the epilogue. With no splits the sums are 0.
 *
 * A thread owns one run of the output. Bound by the latency of L2, where the partials still are. */
#include "addmm/run.cuh"

template <typename T>
__device__ inline void finish(const finish_params &params)
{
    const destination &to = params.to;
    const uint32_t runs = (to.n + RUN<T> - 1) / RUN<T>;
    const uint64_t run = uint64_t(blockIdx.x) * FINISH_THREADS + threadIdx.x;
    if (run / runs >= to.m)
        return;
    origin at = {uint32_t(run / runs), uint32_t(run % runs) * RUN<T>, 0};
    wait_for_previous_kernel();
    let_next_kernel_start();
    const run_of<T> bias = load_bias<T>(to, at);
    run_sums<T> sums = {};
#pragma unroll 8
    for (; at.split < params.splits; at.split++)
        sums.add(*partial_run<T>(to.partials, at));
    finish_run<T>(to, at, sums, bias);
}

#define DEFINE_KERNEL(name, T)                                                                     \
    extern "C" __global__ void __launch_bounds__(FINISH_THREADS, 4)                                \
        addmm_finish_##name(const __grid_constant__ finish_params params)                          \
    {                                                                                              \
        finish<T>(params);                                                                         \
    }

DEFINE_KERNEL(bfloat16, __nv_bfloat16)
DEFINE_KERNEL(float16, __half)
DEFINE_KERNEL(float32, float)
