/* Sums A[i, k, j] over k, in the launch shape that the caller chose.
 *
 * A thread owns vec columns of its block's rows, and keeps several steps of k in flight.
 * Bound by memory bandwidth, if the shape has enough threads. */
#include "bandwidth/jobs.h"
#include "gpu/device.cuh"
#include "gpu/vector.cuh"

namespace
{

/* What a thread has in flight: half of the registers that 1024 threads leave it. */
constexpr int FLIGHT_BYTES = 128;
constexpr int MAX_LOADS = 16;

/* A is read once, so it passes by L1. */
template <typename Piece>
__device__ Piece load_once(const Piece *from)
{
    using unit = word<alignof(Piece)>;
    unit units[sizeof(Piece) / sizeof(unit)];
#pragma unroll
    for (unsigned i = 0; i < sizeof(Piece) / sizeof(unit); i++)
        units[i] = __ldcg(reinterpret_cast<const unit *>(from) + i);
    return bit_cast<Piece>(units);
}

template <typename T, int VEC>
__device__ void reduce(const reduce_job &job)
{
    using piece = vector<T, VEC>;
    using sums = vector<typename sum_of<T>::type, VEC>;
    /* Elements that get a register each count as 4 bytes. */
    constexpr int HELD_BYTES = VEC * (sizeof(T) < 4 ? 4 : sizeof(T));
    constexpr int LOADS =
        FLIGHT_BYTES / HELD_BYTES < MAX_LOADS ? FLIGHT_BYTES / HELD_BYTES : MAX_LOADS;
    const int64_t pitch = job.xi / VEC;
    const unsigned part = blockIdx.x / unsigned(job.column_blocks);
    const int64_t column = (blockIdx.x - part * job.column_blocks) * job.tx + threadIdx.x;
    const int64_t end = min((part + 1) * job.part_rows, job.xo);
    if (column >= pitch)
        return;
    const piece *a =
        static_cast<const piece *>(job.a) + part * job.part_rows * job.k * pitch + column;
    for (int64_t row = part * job.part_rows; row < end; row++) {
        sums total{};
        int64_t left = job.k;
#pragma unroll 1
        for (; left >= LOADS; left -= LOADS) {
            piece pieces[LOADS];
#pragma unroll
            for (int i = 0; i < LOADS; i++, a += pitch)
                pieces[i] = load_once(a);
#pragma unroll
            for (int i = 0; i < LOADS; i++)
                total.add(pieces[i]);
        }
#pragma unroll 1
        for (; left > 0; left--, a += pitch)
            total.add(*a);
        static_cast<piece *>(job.b)[row * pitch + column] = total.template rounded<T>();
    }
}

template <typename T, int VEC = 1>
__device__ void reduce_any_vec(const reduce_job &job)
{
    if (job.vec == VEC)
        reduce<T, VEC>(job);
    else if constexpr (VEC < REDUCE_MAX_VEC && VEC * sizeof(T) < REDUCE_MAX_VEC_BYTES)
        reduce_any_vec<T, 2 * VEC>(job);
}

} // namespace

#define REDUCE_KERNEL(name, T)                                                                     \
    extern "C" __global__ void __launch_bounds__(REDUCE_MAX_THREADS, 1) name(const reduce_job job) \
    {                                                                                              \
        reduce_any_vec<T>(job);                                                                    \
    }

REDUCE_KERNEL(bandwidth_reduce_int8, uint8_t)
REDUCE_KERNEL(bandwidth_reduce_int16, uint16_t)
REDUCE_KERNEL(bandwidth_reduce_int32, uint32_t)
REDUCE_KERNEL(bandwidth_reduce_int64, uint64_t)
REDUCE_KERNEL(bandwidth_reduce_float16, __half)
REDUCE_KERNEL(bandwidth_reduce_bfloat16, __nv_bfloat16)
REDUCE_KERNEL(bandwidth_reduce_float32, float)
REDUCE_KERNEL(bandwidth_reduce_float64, double)
