/* Copies operands of any strides and alignment into aligned lines, padded with zeros.
 *
 * A thread writes 16 bytes. Where its source is contiguous, it reads the two aligned words around
 * them and shifts. Bound by memory bandwidth. */
#include "addmm/records.h"
#include "gpu/vector.cuh"

/* Returns count bytes from this many past an aligned address, and zeros after them. */
__device__ inline uint4 load_shifted(const char *aligned, unsigned bytes, unsigned count)
{
    const uint4 low = *reinterpret_cast<const uint4 *>(aligned);
    const uint4 high = *reinterpret_cast<const uint4 *>(aligned + 16);
    uint32_t words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (unsigned i = 0; i < 6; i++)
        words[i] = bytes & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (unsigned i = 0; i < 5; i++)
        words[i] = bytes & 4 ? words[i + 1] : words[i];
#pragma unroll
    for (unsigned i = 0; i < 4; i++)
        words[i] = __funnelshift_r(words[i], words[i + 1], bytes % 4 * 8) &
                   __funnelshift_lc(~0U, 0, count > 4 * i ? 8 * (count - 4 * i) : 0);
    return {words[0], words[1], words[2], words[3]};
}

template <typename T>
__device__ inline void repack(const repack_params &params)
{
    constexpr uint32_t ITEMS = 16 / sizeof(T);
    const bool second = blockIdx.x >= params.jobs[0].blocks;
    const repack_job &job = params.jobs[second];
    const uint32_t block = blockIdx.x - (second ? params.jobs[0].blocks : 0);
    const uint64_t quad = (uint64_t(block) * REPACK_THREADS + threadIdx.x) / REPACK_QUAD;
    const uint64_t stack = quad >> job.group_bits;
    uint64_t group = stack / job.quads;
    /* Or the compiler would divide again, for the remainder. */
    asm("" : "+l"(group));
    const uint64_t line = (group << job.group_bits) + (quad - (stack << job.group_bits));
    const uint32_t piece =
        uint32_t(stack - group * job.quads) * REPACK_QUAD + threadIdx.x % REPACK_QUAD;
    const uint32_t first = piece * ITEMS;
    if (line >= job.to.count || int64_t(piece) * 16 >= job.to.pitch)
        return;
    const uint32_t count = first < job.to.length ? min(job.to.length - first, ITEMS) : 0;
    const char *from =
        job.from.data + int64_t(line) * job.from.row_stride + first * job.from.col_stride;
    const unsigned shift = uintptr_t(from) % 16;
    const bool inside = from - shift >= job.low && from - shift + 32 <= job.high;
    wait_for_previous_kernel();
    let_next_kernel_start();
    uint4 word = {};
    if (count > 0)
        word = job.from.col_stride == sizeof(T) && inside
                   ? load_shifted(from - shift, shift, count * sizeof(T))
                   : bit_cast<uint4>(gather<T, ITEMS>(from, job.from.col_stride, count));
    *reinterpret_cast<uint4 *>(job.to.data + line * job.to.pitch + uint64_t(piece) * 16) = word;
}

#define DEFINE_KERNEL(bytes, T)                                                                    \
    extern "C" __global__ void __launch_bounds__(REPACK_THREADS)                                   \
        addmm_repack_##bytes(const __grid_constant__ repack_params params)                         \
    {                                                                                              \
        repack<T>(params);                                                                         \
    }

DEFINE_KERNEL(2, uint16_t)
DEFINE_KERNEL(4, uint32_t)
