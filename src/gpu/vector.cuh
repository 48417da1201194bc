/* Short vectors of elements, and their sums in a wider type. */
#ifndef RAFTER_GPU_VECTOR_CUH
#define RAFTER_GPU_VECTOR_CUH

#include "gpu/device.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

/* The type in which a T is summed. */
template <typename T>
struct sum_of {
    using type = T;
};
template <>
struct sum_of<__half> {
    using type = float;
};
template <>
struct sum_of<__nv_bfloat16> {
    using type = float;
};

/* Two 16-bit floats in a register, the first in its low half. */
template <typename T>
__device__ inline uint32_t pack_pair(float first, float second)
{
    if constexpr (std::is_same_v<T, __half>)
        return bit_cast<uint32_t>(__half2_raw(__floats2half2_rn(first, second)));
    else
        return bit_cast<uint32_t>(__nv_bfloat162_raw(__floats2bfloat162_rn(first, second)));
}

template <typename T>
__device__ inline float unpack_pair(uint32_t pair, bool second)
{
    if constexpr (std::is_same_v<T, __half>)
        return __half2float(__ushort_as_half(uint16_t(second ? pair >> 16 : pair)));
    else
        return __uint_as_float(second ? pair & 0xffff0000U : pair << 16);
}

template <typename T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) vector {
    T items[N];

    template <typename U>
    __device__ void add(const vector<U, N> other)
    {
#pragma unroll
        for (int i = 0; i < N; i++)
            items[i] += T(other.items[i]);
    }

    template <typename U>
    __device__ vector<U, N> rounded() const
    {
        vector<U, N> result;
#pragma unroll
        for (int i = 0; i < N; i++)
            result.items[i] = U(items[i]);
        return result;
    }
};

/* Reads count items, or N if that is fewer, at any stride and alignment. The others are zero. */
template <typename T, int N>
__device__ inline vector<T, N> gather(const char *from, int64_t stride, uint32_t count)
{
    vector<T, N> found = {};
    const auto each = [&](auto read) {
#pragma unroll
        for (unsigned i = 0; i < N; i++)
            if (i < count)
                found.items[i] = read(from + i * stride);
    };
    if (uintptr_t(from) % sizeof(T) == 0)
        each([](const char *place) { return *reinterpret_cast<const T *>(place); });
    else
        each([](const char *place) { return load_bytewise<T>(place); });
    return found;
}

template <typename T, int N>
__device__ inline void scatter(char *to, int64_t stride, uint32_t count, const vector<T, N> &values)
{
    const auto each = [&](auto write) {
#pragma unroll
        for (unsigned i = 0; i < N; i++)
            if (i < count)
                write(to + i * stride, values.items[i]);
    };
    if (uintptr_t(to) % sizeof(T) == 0)
        each([](char *place, T item) { *reinterpret_cast<T *>(place) = item; });
    else
        each([](char *place, T item) { store_bytewise(place, item); });
}

#endif
