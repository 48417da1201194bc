/* Short vectors of elements, and their sums in a wider type. */
#ifndef RAFTER_GPU_VECTOR_CUH
#define RAFTER_GPU_VECTOR_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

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

#endif
