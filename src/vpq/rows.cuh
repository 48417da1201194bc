/* Reading vectors and codes in the forms that callers give them. */
#ifndef RAFTER_VPQ_ROWS_CUH
#define RAFTER_VPQ_ROWS_CUH

#include "gpu/fault.cuh"
#include "gpu/vector.cuh"
#include "vpq/records.h"

/* The row of a kernel that gives each a warp. */
__device__ inline uint32_t warp_row()
{
    return blockIdx.x * VPQ_WARPS + warp_id();
}

__device__ inline const float *row_of(const float_rows &x, uint32_t row)
{
    return x.values + uint64_t(row) * x.pitch;
}

__device__ inline float4 load_four(const float *from)
{
    return __ldg(reinterpret_cast<const float4 *>(from));
}

__device__ inline float4 operator-(float4 a, float4 b)
{
    return {a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w};
}

__device__ inline float4 operator*(float4 a, float factor)
{
    return {a.x * factor, a.y * factor, a.z * factor, a.w * factor};
}

__device__ inline float add_squares(float sum, float4 a)
{
    return fmaf(a.w, a.w, fmaf(a.z, a.z, fmaf(a.y, a.y, fmaf(a.x, a.x, sum))));
}

template <typename T>
__device__ inline auto aligned_reader(const char *from, int64_t step)
{
    return [=](uint32_t i) { return float(*reinterpret_cast<const T *>(from + i * step)); };
}

/* Calls body with a function that reads one of the row's values. */
template <typename Body>
__device__ inline void with_row(const any_rows &x, int64_t row, Body body)
{
    const char *from = x.data + row * x.row_step;
    const auto bytewise = [&](uint32_t i) {
        const char *at = from + i * x.step;
        if (x.dtype == RAFTER_FLOAT32)
            return load_bytewise<float>(at);
        const uint32_t bits = load_bytewise<uint16_t>(at);
        return x.dtype == RAFTER_FLOAT16 ? unpack_pair<__half>(bits, false)
                                         : unpack_pair<__nv_bfloat16>(bits, false);
    };
    if (x.dtype == RAFTER_INT8)
        body(aligned_reader<int8_t>(from, x.step));
    else if (x.dtype == RAFTER_UINT8)
        body(aligned_reader<uint8_t>(from, x.step));
    else if (uintptr_t(from) % (x.dtype == RAFTER_FLOAT32 ? 4 : 2) != 0)
        body(bytewise);
    else if (x.dtype == RAFTER_FLOAT16)
        body(aligned_reader<__half>(from, x.step));
    else if (x.dtype == RAFTER_BFLOAT16)
        body(aligned_reader<__nv_bfloat16>(from, x.step));
    else
        body(aligned_reader<float>(from, x.step));
}

/* What brings a vector with this squared length to length 1, or leaves it 0. */
__device__ inline double unit_factor(double squares)
{
    return squares > 0 ? rsqrt(squares) : 0;
}

/* For a whole warp, any of whose lanes may have seen the fault. */
__device__ inline void note_bad_row(const fault_site &site, int64_t row, bool bad)
{
    if (__any_sync(ALL_LANES, bad) && site.kind != FAULT_NONE && lane_id() == 0)
        note_fault(site.record, {site.kind, 0, site.first + row, 0, 0});
}

/* Value i of a row's decoded residual. byte_at reads the bytes that follow its label. */
template <typename Bytes>
__device__ inline float codeword_value(const device_model &model, uint32_t i, Bytes byte_at)
{
    const uint32_t subspace = i / model.len;
    const uint32_t bit = subspace * model.bits;
    uint32_t bits = byte_at(bit / 8);
    if (bit % 8 + model.bits > 8)
        bits |= byte_at(bit / 8 + 1) << 8;
    const uint32_t code = bits >> bit % 8 & ((1U << model.bits) - 1);
    return __ldg(model.books + (subspace * model.book_stride + (code - subspace) * model.len + i));
}

#endif
