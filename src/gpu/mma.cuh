/* A warp's product on the tensor cores of capability 8.0: sums[16, 8] += x[16, 32 bytes] w^T.
 *
 * Lane 4g + q has rows g and g + 8 of x, in x[0] and x[1] for the 4 bytes at 4q, and in x[2] and
 * x[3] for those at 16 + 4q. It has the same bytes of w's row g. Its sum 2h + e is at
 * [g + 8h, 2q + e]. */
#ifndef RAFTER_GPU_MMA_CUH
#define RAFTER_GPU_MMA_CUH

#include "gpu/vector.cuh"

#define MMA(shape_and_types)                                                                       \
    asm volatile("mma.sync.aligned." shape_and_types ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "   \
                 "{%8, %9}, {%0, %1, %2, %3};"                                                     \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                      \
                 : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(w_low), "r"(w_high))

template <typename T>
__device__ inline void mma(float (&sums)[4], const uint32_t (&x)[4], uint32_t w_low,
                           uint32_t w_high)
{
    /* NOLINTBEGIN(bugprone-branch-clone): the check does not read assembly. */
    if constexpr (std::is_same_v<T, __nv_bfloat16>)
        MMA("m16n8k16.row.col.f32.bf16.bf16");
    else if constexpr (std::is_same_v<T, __half>)
        MMA("m16n8k16.row.col.f32.f16.f16");
    else
        MMA("m16n8k8.row.col.f32.tf32.tf32");
    /* NOLINTEND(bugprone-branch-clone) */
}

#endif
