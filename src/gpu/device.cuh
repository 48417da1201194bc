/* Thin wrappers around the PTX that several kernels use. Where an older card lacks an
 * instruction, the wrapper does the same job the plain way. */
#ifndef RAFTER_GPU_DEVICE_CUH
#define RAFTER_GPU_DEVICE_CUH

#include <stdint.h>

#if __CUDA_ARCH__ >= 900
constexpr bool ON_HOPPER = true;
#else
constexpr bool ON_HOPPER = false;
#endif

constexpr unsigned WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffU;

/* The type that moves this many bytes in one instruction. */
template <int BYTES>
struct word_of;
template <>
struct word_of<1> {
    using type = unsigned char;
};
template <>
struct word_of<2> {
    using type = unsigned short;
};
template <>
struct word_of<4> {
    using type = unsigned;
};
template <>
struct word_of<8> {
    using type = uint2;
};
template <>
struct word_of<16> {
    using type = uint4;
};
template <int BYTES>
using word = typename word_of<BYTES>::type;

/* For values in registers. One in memory would be read a byte at a time. */
template <typename To, typename From>
__device__ inline To bit_cast(const From &from)
{
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/* For an address that may not be a multiple of the size. */
template <typename T>
__device__ inline T load_bytewise(const char *from)
{
    uint64_t bits = 0;
#pragma unroll 1
    for (unsigned i = 0; i < sizeof(T); i++)
        bits |= uint64_t(reinterpret_cast<const unsigned char *>(from)[i]) << 8 * i;
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <typename T>
__device__ inline void store_bytewise(char *to, T value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
#pragma unroll 1
    for (unsigned i = 0; i < sizeof(T); i++)
        to[i] = char(bits >> 8 * i);
}

/* A store that will not be read again soon, so that L2 evicts it first. */
template <int BYTES>
__device__ inline void store_streaming(void *to, word<BYTES> value)
{
    /* NOLINTBEGIN(bugprone-branch-clone): the check does not read assembly. */
    if constexpr (BYTES == 16)
        asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(value.x),
                     "r"(value.y), "r"(value.z), "r"(value.w));
    else if constexpr (BYTES == 8)
        asm volatile("st.global.cs.v2.u32 [%0], {%1, %2};" ::"l"(to), "r"(value.x), "r"(value.y));
    else if constexpr (BYTES == 4)
        asm volatile("st.global.cs.u32 [%0], %1;" ::"l"(to), "r"(value));
    else if constexpr (BYTES == 2)
        asm volatile("st.global.cs.u16 [%0], %1;" ::"l"(to), "h"(value));
    else
        asm volatile("st.global.cs.u8 [%0], %1;" ::"l"(to), "r"(unsigned(value)));
    /* NOLINTEND(bugprone-branch-clone) */
}

__device__ inline unsigned lane_id()
{
    return threadIdx.x % WARP;
}

__device__ inline unsigned warp_id()
{
    return threadIdx.x / WARP;
}

/* The mask of the lanes before this one. */
__device__ inline unsigned lower_lanes()
{
    return (1U << lane_id()) - 1;
}

template <typename T>
__device__ inline T warp_inclusive_sum(T value)
{
#pragma unroll
    for (unsigned distance = 1; distance < WARP; distance *= 2) {
        const T lower = __shfl_up_sync(ALL_LANES, value, distance);
        if (lane_id() >= distance)
            value += lower;
    }
    return value;
}

__device__ inline uint32_t warp_sum(uint32_t value)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, value);
#else
    return __shfl_sync(ALL_LANES, warp_inclusive_sum(value), WARP - 1);
#endif
}

__device__ inline uint32_t warp_min(uint32_t value)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(ALL_LANES, value);
#else
    for (int distance = 1; distance < int(WARP); distance *= 2)
        value = min(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
#endif
}

/* Sums over each run of lanes, whose number is a power of two. All of them get the same bits. */
template <typename T>
__device__ inline T lanes_sum(T value, unsigned lanes = WARP)
{
    for (int distance = 1; distance < int(lanes); distance *= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

/* A load that leaves L1 to data that will be read again. L2 fetches the whole line. */
__device__ inline float4 load_streaming(const float *from)
{
    float4 value;
    asm volatile("ld.global.nc.L1::no_allocate.L2::128B.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(value.x), "=f"(value.y), "=f"(value.z), "=f"(value.w)
                 : "l"(from));
    return value;
}

__device__ inline uint32_t shared_address(const void *shared)
{
    return uint32_t(__cvta_generic_to_shared(shared));
}

__device__ inline void prefetch_to_l2(const void *global)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

/* Reads four 8 x 8 matrices of 16-bit items, as the tensor cores want them. Lane 8i + r gives the
 * address of matrix i's row r. Lane t gets items 2 (t % 4) and the next, of row t / 4. */
template <bool TRANSPOSED>
__device__ inline void load_matrices(uint32_t (&pairs)[4], uint32_t row)
{
    /* NOLINTBEGIN(bugprone-branch-clone): the check does not read assembly. */
    if constexpr (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                     : "r"(row)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                     : "r"(row)
                     : "memory");
    /* NOLINTEND(bugprone-branch-clone) */
}

/* Whether copy_async exists for this size on the card being compiled for. */
template <int BYTES>
constexpr bool HAS_COPY_ASYNC =
#if __CUDA_ARCH__ >= 800
    BYTES >= 4;
#else
    false;
#endif

/* Starts a copy from global to shared memory that passes through no register. */
template <int BYTES>
__device__ inline void copy_async(void *shared, const void *global)
{
    const uint32_t address = shared_address(shared);
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(global),
                     "n"(BYTES));
}

/* The same, but it reads only the first bytes, perhaps none, and fills the rest with zeros. */
template <int BYTES>
__device__ inline void copy_async_padded(uint32_t shared, const void *global, unsigned first)
{
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(global),
                     "r"(first));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared), "l"(global),
                     "n"(BYTES), "r"(first));
}

/* The same for 4 bytes that are all read, or all zeros. It takes far fewer instructions. */
__device__ inline void copy_async_or_zero(uint32_t shared, const void *global, bool read)
{
    asm volatile("{ .reg .pred absent; setp.eq.u32 absent, %2, 0;\n"
                 "  cp.async.ca.shared.global [%0], [%1], 4, absent; }" ::"r"(shared),
                 "l"(global), "r"(unsigned(read)));
}

/* Makes a group of this thread's copies since the last group. */
__device__ inline void copy_async_commit()
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Waits for all but this thread's latest groups. */
template <int LATEST>
__device__ inline void copy_async_wait_groups()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(LATEST) : "memory");
}

/* Waits for this thread's copies. */
__device__ inline void copy_async_wait()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/* Adds one to a counter, and returns what it held. With a barrier on each side, the block's earlier
 * writes are visible to later arrivals, and it sees those of the earlier ones. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it. */
__device__ inline uint32_t count_arrival(uint32_t *counter)
{
    uint32_t earlier = 0;
    asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], 1;"
                 : "=r"(earlier)
                 : "l"(counter)
                 : "memory");
    return earlier;
}

/* Lets a kernel that was launched with gpu_grid.early start beside this one. */
__device__ inline void let_next_kernel_start()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline void wait_for_previous_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* Before Hopper, every block is a cluster of its own. */
__device__ inline unsigned cluster_size()
{
#if __CUDA_ARCH__ >= 900
    return __clusterSizeInBlocks();
#else
    return 1;
#endif
}

/* A barrier that orders shared and global memory among the cluster's threads. */
__device__ inline void cluster_sync()
{
#if __CUDA_ARCH__ >= 900
    if (cluster_size() > 1) {
        __cluster_barrier_arrive();
        __cluster_barrier_wait();
        return;
    }
#endif
    __syncthreads();
}

/* The same for each block's writes to its own shared memory, so global stores need not finish. */
__device__ inline void cluster_sync_shared()
{
#if __CUDA_ARCH__ >= 900
    if (cluster_size() > 1) {
        asm volatile("fence.release.sync_restrict::shared::cta.cluster;\n"
                     "barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
                         : "memory");
        return;
    }
#endif
    __syncthreads();
}

/* Reads a shared variable as another block of the cluster has it. */
__device__ inline uint32_t cluster_read(const uint32_t *shared, [[maybe_unused]] unsigned block)
{
#if __CUDA_ARCH__ >= 900
    if (cluster_size() > 1) {
        uint32_t value = 0;
        asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %1, %2;\n"
                     "  ld.shared::cluster.u32 %0, [remote]; }"
                     : "=r"(value)
                     : "r"(shared_address(shared)), "r"(block)
                     : "memory");
        return value;
    }
#endif
    return *shared;
}

#endif
