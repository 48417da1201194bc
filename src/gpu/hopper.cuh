/* Thin wrappers around Hopper's barriers and its tensor copy engine (TMA).
 *
 * A place in shared memory is a 32-bit address, as shared_address gives. */
#ifndef RAFTER_GPU_HOPPER_CUH
#define RAFTER_GPU_HOPPER_CUH

#include "gpu/device.cuh"
#include "gpu/tensor_map.h"

constexpr unsigned WARPGROUP = 4 * WARP;

/* True in one lane. Unlike a test of the lane's number, it lets the compiler keep what that lane
 * computes in uniform registers, where the copy instructions need it. */
__device__ inline bool elect_lane()
{
    uint32_t elected = 0;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(elected));
    return elected;
}

template <int REGISTERS>
__device__ inline void shrink_registers()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int REGISTERS>
__device__ inline void grow_registers()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

/* Numbered barriers, for some of a block's threads. Number 0 belongs to __syncthreads. */
__device__ inline void named_sync(unsigned number, unsigned threads)
{
    asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

__device__ inline void named_arrive(unsigned number, unsigned threads)
{
    asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

constexpr unsigned BARRIER_BYTES = 8;

__device__ inline void barrier_init(uint32_t barrier, unsigned arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)
                 : "memory");
}

/* Shows new barriers to the cluster. Unlike cluster_sync it flushes no global memory. */
__device__ inline void sync_after_barrier_init(unsigned blocks)
{
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    __syncthreads();
    if (blocks > 1)
        asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
                         : "memory");
}

/* Arrives, and makes the phase also wait for copies of this many bytes. */
__device__ inline void barrier_expect(uint32_t barrier, unsigned bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

__device__ inline void barrier_arrive(uint32_t barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Arrives at the barrier as a block of the cluster has it. */
__device__ inline void barrier_arrive(uint32_t barrier, unsigned block)
{
    asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;\n"
                 "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(barrier),
                 "r"(block)
                 : "memory");
}

/* Waits for the phase of this parity to end. It must be the present phase or the one before. */
__device__ inline void barrier_wait(uint32_t barrier, unsigned parity)
{
    asm volatile("{ .reg .pred done;\n"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "  @!done bra again; }" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

/* Orders the loads and stores of shared memory that this thread has made before later copies by
 * the engine. Each thread needs its own, ahead of the barrier that lets the copy start. */
__device__ inline void engine_fence()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void prefetch_map(const tensor_map &map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

/* Copies a run of bytes. Its size and both its places are multiples of 16. */
__device__ inline void load_run(uint32_t to, const void *from, unsigned bytes, uint32_t barrier)
{
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier)
                 : "memory");
}

/* Copies the box whose first element is at this place along this line. */
__device__ inline void load_box(uint32_t to, const tensor_map &map, uint32_t line, uint32_t place,
                                uint32_t barrier)
{
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                 "l"(&map), "r"(place), "r"(line), "r"(barrier)
                 : "memory");
}

/* The same, to both blocks of a pair, each of which is told at its own barrier. */
__device__ inline void load_box_to_pair(uint32_t to, const tensor_map &map, uint32_t line,
                                        uint32_t place, uint32_t barrier)
{
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
                 "l"(&map), "r"(place), "r"(line), "r"(barrier), "h"(uint16_t(3))
                 : "memory");
}

__device__ inline void prefetch_box(const tensor_map &map, uint32_t line, uint32_t place)
{
    asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(&map),
                 "r"(place), "r"(line));
}

__device__ inline void store_box(const tensor_map &map, uint32_t line, uint32_t place,
                                 uint32_t from)
{
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group"
                 " [%0, {%1, %2}], [%3];" ::"l"(&map),
                 "r"(place), "r"(line), "r"(from)
                 : "memory");
}

/* Makes a group of this thread's store_box calls since the last group. */
__device__ inline void commit_stores()
{
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/* Waits until all but this thread's latest groups have read their shared memory. */
template <int LATEST>
__device__ inline void wait_for_stores()
{
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(LATEST) : "memory");
}

__device__ inline uint4 load_shared(uint32_t from)
{
    uint4 value;
    asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
                 : "r"(from)
                 : "memory");
    return value;
}

__device__ inline uint16_t load_shared_half(uint32_t from)
{
    uint16_t value = 0;
    asm volatile("ld.shared.u16 %0, [%1];" : "=h"(value) : "r"(from) : "memory");
    return value;
}

__device__ inline void store_shared(uint32_t to, uint4 value)
{
    asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(value.x), "r"(value.y),
                 "r"(value.z), "r"(value.w)
                 : "memory");
}

/* The reverse of load_matrices<true>. */
__device__ inline void store_matrices_transposed(uint32_t row, const uint32_t (&pairs)[4])
{
    asm volatile(
        "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
        "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
        : "memory");
}

#endif
