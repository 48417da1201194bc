/* Hopper's warpgroup product: sums[64, N] += a[64, 32 bytes] b[N, 32 bytes]^T.
 *
 * Both operands lie in shared memory as the copy engine leaves them: in swizzled lines of 128
 * bytes. Lines run along k, or for 16-bit types may run across it, in boxes of 64 lines.
 *
 * Thread t's sum 4j + 2h + e is at [16 (t / 32) + t % 32 / 4 + 8h, 8j + 2 (t % 4) + e]. */
#ifndef RAFTER_GPU_WGMMA_CUH
#define RAFTER_GPU_WGMMA_CUH

#include "gpu/tensor_map.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

constexpr unsigned WGMMA_BLOCK = 64;
constexpr unsigned WGMMA_BLOCK_BYTES = WGMMA_BLOCK * BOX_LINE_BYTES;
constexpr unsigned WGMMA_DEPTH_BYTES = 32;

/* A descriptor counts in 16 bytes, so adding a sixteenth of an offset moves it. */
__device__ inline uint64_t wgmma_descriptor(uint32_t shared)
{
    constexpr uint64_t NEXT_BOX = WGMMA_BLOCK_BYTES / 16;
    constexpr uint64_t NEXT_8_LINES = 8 * BOX_LINE_BYTES / 16;
    constexpr uint64_t SWIZZLE_128_BYTES = 1;
    /* The bits above the mask say which block of a cluster this is. */
    return (shared & 0x3ffff) / 16 | NEXT_BOX << 16 | NEXT_8_LINES << 32 | SWIZZLE_128_BYTES << 62;
}

/* For an operand that is not swizzled, and lies as [16 bytes of k][line]. */
__device__ inline uint64_t wgmma_plain_descriptor(uint32_t shared, uint32_t lines)
{
    constexpr uint64_t NEXT_8_LINES = 8;
    return ((shared & 0x3ffff) / 16 | lines << 16) | NEXT_8_LINES << 32;
}

/* What to add to a descriptor to reach the next instruction's part of k. */
template <bool ALONG_K>
constexpr unsigned WGMMA_ADVANCE = (ALONG_K ? WGMMA_DEPTH_BYTES : 16 * BOX_LINE_BYTES) / 16;

__device__ inline void wgmma_begin()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits for all but the latest groups. */
template <int LATEST>
__device__ inline void wgmma_wait()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LATEST) : "memory");
}

/* Keeps the compiler from moving a use of the sums above a wait. */
template <int COUNT>
__device__ inline void wgmma_hold(float (&sums)[COUNT])
{
#pragma unroll
    for (float &sum : sums)
        asm volatile("" : "+f"(sum)::"memory");
}

/* An instruction's text must name each register, so each N needs a text of its own. */
#define WGMMA_SUMS_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define WGMMA_SUMS_64                                                                              \
    WGMMA_SUMS_32 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, "  \
                  "%31"
#define WGMMA_SUMS_96                                                                              \
    WGMMA_SUMS_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, "  \
                  "%47"
#define WGMMA_SUMS_128                                                                             \
    WGMMA_SUMS_96 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, "  \
                  "%63"
#define WGMMA_SUMS_160                                                                             \
    WGMMA_SUMS_128                                                                                 \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define WGMMA_SUMS_192                                                                             \
    WGMMA_SUMS_160                                                                                 \
    ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define WGMMA_SUMS_224                                                                             \
    WGMMA_SUMS_192 ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, "  \
                   "%109, %110, %111"
#define WGMMA_SUMS_256                                                                             \
    WGMMA_SUMS_224 ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, "    \
                   "%124, %125, %126, %127"

#define WGMMA_BIND_4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define WGMMA_BIND_16(i)                                                                           \
    WGMMA_BIND_4(i), WGMMA_BIND_4((i) + 4), WGMMA_BIND_4((i) + 8), WGMMA_BIND_4((i) + 12)
#define WGMMA_BIND_32 WGMMA_BIND_16(0)
#define WGMMA_BIND_64 WGMMA_BIND_32, WGMMA_BIND_16(16)
#define WGMMA_BIND_96 WGMMA_BIND_64, WGMMA_BIND_16(32)
#define WGMMA_BIND_128 WGMMA_BIND_96, WGMMA_BIND_16(48)
#define WGMMA_BIND_160 WGMMA_BIND_128, WGMMA_BIND_16(64)
#define WGMMA_BIND_192 WGMMA_BIND_160, WGMMA_BIND_16(80)
#define WGMMA_BIND_256 WGMMA_BIND_192, WGMMA_BIND_16(96), WGMMA_BIND_16(112)

#define WGMMA_TEXT(n, types, operands, add, orders)                                                \
    asm volatile("{ .reg .pred add; setp.ne.b32 add, " add ", 0;\n"                                \
                 "  wgmma.mma_async.sync.aligned.m64n" #n types " {" WGMMA_SUMS_##n                \
                 "}, " operands ", add, 1, 1" orders "; }"                                         \
                 : WGMMA_BIND_##n                                                                  \
                 : "l"(a), "l"(b), "r"(unsigned(accumulate)), "n"(int(!A_ALONG_K)),                \
                   "n"(int(!B_ALONG_K)))

/* The strings are the numbers of the operands that follow the sums. */
#define WGMMA_DEFINE(n, operands, add, orders)                                                     \
    template <typename T, bool A_ALONG_K, bool B_ALONG_K>                                          \
    __device__ inline void wgmma(float (&sums)[(n) / 2], uint64_t a, uint64_t b, bool accumulate)  \
    {                                                                                              \
        if constexpr (std::is_same_v<T, __nv_bfloat16>)                                            \
            WGMMA_TEXT(n, "k16.f32.bf16.bf16", operands, add, orders);                             \
        else if constexpr (std::is_same_v<T, __half>)                                              \
            WGMMA_TEXT(n, "k16.f32.f16.f16", operands, add, orders);                               \
        else                                                                                       \
            WGMMA_TEXT(n, "k8.f32.tf32.tf32", operands, add, "");                                  \
    }

/* NOLINTBEGIN(bugprone-branch-clone): the check does not read assembly. */
WGMMA_DEFINE(32, "%16, %17", "%18", ", %19, %20")
WGMMA_DEFINE(64, "%32, %33", "%34", ", %35, %36")
WGMMA_DEFINE(96, "%48, %49", "%50", ", %51, %52")
WGMMA_DEFINE(128, "%64, %65", "%66", ", %67, %68")
WGMMA_DEFINE(160, "%80, %81", "%82", ", %83, %84")
WGMMA_DEFINE(192, "%96, %97", "%98", ", %99, %100")
WGMMA_DEFINE(256, "%128, %129", "%130", ", %131, %132")
/* NOLINTEND(bugprone-branch-clone) */

/* For float16 with a in registers, where each warp has 16 rows as gpu/mma.cuh has x. */
#define WGMMA_DEFINE_HELD(n, operands, add)                                                        \
    __device__ inline void wgmma(float (&sums)[(n) / 2], const uint32_t (&a)[4], uint64_t b,       \
                                 bool accumulate)                                                  \
    {                                                                                              \
        asm volatile("{ .reg .pred add; setp.ne.b32 add, " add ", 0;\n"                            \
                     "  wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 {" WGMMA_SUMS_##n   \
                     "}, " operands ", add, 1, 1, 0; }"                                            \
                     : WGMMA_BIND_##n                                                              \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b),                         \
                       "r"(unsigned(accumulate)));                                                 \
    }

WGMMA_DEFINE_HELD(32, "{%16, %17, %18, %19}, %20", "%21")
WGMMA_DEFINE_HELD(64, "{%32, %33, %34, %35}, %36", "%37")
WGMMA_DEFINE_HELD(128, "{%64, %65, %66, %67}, %68", "%69")

#endif
