/* Changes the form of rows: the caller's to float32, float32 to float16, and codes to float32.
 *
 * A warp owns a row. Bound by memory bandwidth. */
#include "vpq/rows.cuh"

template <typename Read>
__device__ inline double squared_length(Read read, uint32_t dim)
{
    double squares = 0;
#pragma unroll 4
    for (uint32_t i = lane_id(); i < dim; i += WARP) {
        const double value = read(i);
        squares += value * value;
    }
    return lanes_sum(squares);
}

/* Returns whether this lane saw a value that is not finite. */
template <typename Read>
__device__ inline bool widen_row(const widen_params &params, Read read, float *__restrict__ to)
{
    constexpr unsigned AT_ONCE = 4;
    const double factor = params.normalise ? unit_factor(squared_length(read, params.from.dim)) : 1;
    bool bad = false;
    for (uint32_t i = lane_id(); i < params.to.width; i += AT_ONCE * WARP) {
        float values[AT_ONCE];
#pragma unroll
        for (unsigned j = 0; j < AT_ONCE; j++)
            values[j] = i + j * WARP < params.from.dim ? read(i + j * WARP) : 0;
#pragma unroll
        for (unsigned j = 0; j < AT_ONCE; j++) {
            bad |= !isfinite(values[j]);
            if (i + j * WARP < params.to.width)
                to[i + j * WARP] = params.normalise ? float(values[j] * factor) : values[j];
        }
    }
    return bad;
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_widen(const __grid_constant__ widen_params params)
{
    const uint32_t row = warp_row();
    if (row >= params.to.count)
        return;
    const int64_t source = params.picks ? params.picks[row] : row;
    float *to = params.to.values + uint64_t(row) * params.to.pitch;
    bool bad = false;
    with_row(params.from, source, [&](auto read) { bad = widen_row(params, read, to); });
    note_bad_row(params.site, source, bad);
}

/* Half a warp owns a row here, since the depth is a multiple of 64. */
extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_narrow(const __grid_constant__ assign_params params)
{
    constexpr unsigned LANES = DEPTH_STEP / 4;
    constexpr unsigned AT_ONCE = 4;
    const center_table &table = params.table;
    const uint32_t row = blockIdx.x * (VPQ_THREADS / LANES) + threadIdx.x / LANES;
    const bool exists = row < params.x.count;
    const unsigned lane = threadIdx.x % LANES;
    const bool odd = lane % 2;
    uint2 *to = reinterpret_cast<uint2 *>(params.halves + uint64_t(row) * table.depth) +
                (lane / 4 * 4 + lane % 2 * 2 + lane % 4 / 2);
    float squares = 0;
    for (uint32_t first = 0; first < table.depth; first += AT_ONCE * DEPTH_STEP) {
        float4 values[AT_ONCE];
#pragma unroll
        for (unsigned j = 0; j < AT_ONCE; j++) {
            const uint32_t i = first + j * DEPTH_STEP + 4 * lane;
            values[j] =
                exists && i < params.x.width ? load_streaming(row_of(params.x, row) + i) : float4();
        }
#pragma unroll
        for (unsigned j = 0; j < AT_ONCE; j++) {
            const uint32_t step = first + j * DEPTH_STEP;
            if (step >= table.depth)
                break;
            const float4 moved =
                (values[j] - load_four(table.mean + (step + 4 * lane))) * table.scale;
            squares = add_squares(squares, moved);
            const uint32_t low = pack_pair<__half>(moved.x, moved.y);
            const uint32_t high = pack_pair<__half>(moved.z, moved.w);
            const uint32_t other = __shfl_xor_sync(ALL_LANES, odd ? low : high, 1);
            if (exists)
                to[step / 4] = odd ? uint2{other, high} : uint2{low, other};
        }
    }
    squares = lanes_sum(squares, LANES);
    if (exists && lane == 0)
        params.lengths[row] = sqrtf(squares);
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_decode(const __grid_constant__ decode_params params)
{
    const device_model &model = params.model;
    const uint32_t row = warp_row();
    if (row >= params.rows)
        return;
    const auto *bytes =
        reinterpret_cast<const uint8_t *>(params.codes.data + row * params.codes.row_step);
    const auto byte_at = [&](uint32_t i) { return uint32_t(__ldg(bytes + i * params.codes.step)); };
    const uint32_t label = byte_at(0) | byte_at(1) << 8 | byte_at(2) << 16 | byte_at(3) << 24;
    float *to = params.out + uint64_t(row) * model.dim;
    if (label >= model.n_centers) {
        for (uint32_t i = lane_id(); i < model.dim; i += WARP)
            to[i] = 0;
        if (lane_id() == 0)
            note_fault(params.site.record,
                       {params.site.kind, 0, params.site.first + row, label, model.n_centers});
        return;
    }
    const float *center = model.centers + uint64_t(label) * model.width;
#pragma unroll 4
    for (uint32_t i = lane_id(); i < model.dim; i += WARP)
        to[i] = __ldg(center + i) +
                codeword_value(model, i, [&](uint32_t at) { return byte_at(4 + at); });
}
