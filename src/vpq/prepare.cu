/* What a scan reads: the rows in their lists, and each query's probes and table. */
#include "vpq/keys.cuh"
#include "vpq/rows.cuh"
#include "vpq/search_records.h"

/* Products of this many times the residual's squared length leave 8 bits of it when they cancel. */
constexpr float MOST_CANCELLED = 0x1p16F;

/* A warp owns a row. */
extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_list_rows(const __grid_constant__ list_params params)
{
    const device_model &model = params.model;
    const uint32_t row = warp_row();
    if (row >= params.rows)
        return;
    const uint32_t row_words = params.lists.lines - LINE_LABEL;
    const uint32_t *words = params.codes + uint64_t(row) * row_words;
    const float *center = model.centers + uint64_t(words[0]) * model.width;
    const auto byte_at = [&](uint32_t at) {
        return uint32_t(reinterpret_cast<const uint8_t *>(words + 1)[at]);
    };
    float squares = 0;
    float crossed = 0;
    float size = 0;
    for (uint32_t i = lane_id(); model.l2 && i < model.dim; i += WARP) {
        const float value = codeword_value(model, i, byte_at) * model.scale;
        const float product = 2 * value * (center[i] * model.scale - model.mean[i] * model.scale);
        squares += value * value;
        crossed += product;
        size += fabsf(product);
    }
    squares = lanes_sum(squares);
    crossed = lanes_sum(crossed);
    const float cost = lanes_sum(size) > MOST_CANCELLED * squares ? NAN : squares + crossed;
    const uint32_t position = params.first + row;
    const uint32_t slot = params.lists.slots[position];
    uint32_t *to = params.lists.groups +
                   uint64_t(slot / GROUP_ROWS) * params.lists.lines * GROUP_ROWS +
                   slot % GROUP_ROWS;
    for (uint32_t line = lane_id(); line < params.lists.lines; line += WARP)
        to[uint64_t(line) * GROUP_ROWS] = line == LINE_COST       ? __float_as_uint(cost)
                                          : line == LINE_POSITION ? position
                                                                  : words[line - LINE_LABEL];
}

constexpr unsigned COARSE_STEP = 16;
using coarse_tile = float[COARSE_STEP][COARSE_TILE + 4];

__device__ inline void store_transposed(coarse_tile &tile, float4 values)
{
    const float each[] = {values.x, values.y, values.z, values.w};
#pragma unroll
    for (unsigned i = 0; i < 4; i++)
        tile[threadIdx.x % 4 * 4 + i][threadIdx.x / 4] = each[i];
}

__device__ inline void add_costs(float (&costs)[4][4], const coarse_tile &queries,
                                 const coarse_tile &centers, bool l2)
{
#pragma unroll 4
    for (unsigned at = 0; at < COARSE_STEP; at++) {
        const auto q = reinterpret_cast<const vector<float, 4> *>(queries[at])[threadIdx.x / 16];
        const auto c = reinterpret_cast<const vector<float, 4> *>(centers[at])[threadIdx.x % 16];
#pragma unroll
        for (unsigned i = 0; i < 16; i++) {
            const float difference = q.items[i / 4] - c.items[i % 4];
            float &cost = costs[i / 4][i % 4];
            cost = l2 ? fmaf(difference, difference, cost)
                      : fmaf(-q.items[i / 4], c.items[i % 4], cost);
        }
    }
}

/* A thread owns 4 queries by 4 centres. */
extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_cost_centers(const __grid_constant__ search_params params)
{
    __shared__ __align__(16) coarse_tile queries;
    __shared__ __align__(16) coarse_tile centers;
    const device_model &model = params.model;
    const uint32_t tiles = (model.n_centers + COARSE_TILE - 1) / COARSE_TILE;
    const uint32_t first_query = blockIdx.x / tiles * COARSE_TILE;
    const uint32_t first_center = blockIdx.x % tiles * COARSE_TILE;
    const float *query =
        row_of(params.queries, min(first_query + threadIdx.x / 4, params.queries.count - 1));
    const float *center =
        model.centers +
        uint64_t(min(first_center + threadIdx.x / 4, model.n_centers - 1)) * model.width;
    float costs[4][4] = {};
    for (uint32_t step = 0; step < model.width; step += COARSE_STEP) {
        const uint32_t i = step + threadIdx.x % 4 * 4;
        const bool inside = i < model.width;
        const float4 mean = inside && !model.l2 ? load_four(model.mean + i) : float4();
        store_transposed(queries,
                         inside ? load_four(query + i) * (model.l2 ? model.scale : 1) : float4());
        store_transposed(centers, inside ? load_four(center + i) * model.scale - mean * model.scale
                                         : float4());
        __syncthreads();
        if (model.l2)
            add_costs(costs, queries, centers, true);
        else
            add_costs(costs, queries, centers, false);
        __syncthreads();
    }
#pragma unroll
    for (unsigned i = 0; i < 16; i++) {
        const uint32_t row = first_query + threadIdx.x / 16 * 4 + i / 4;
        const uint32_t column = first_center + threadIdx.x % 16 * 4 + i % 4;
        if (row < params.queries.count && column < model.n_centers)
            params.center_costs[uint64_t(row) * model.n_centers + column] = costs[i / 4][i % 4];
    }
}

/* A block owns a query. The order of its probes is left to chance, and changes no result. */
extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_choose_probes(const __grid_constant__ search_params params)
{
    __shared__ selection nearest;
    __shared__ uint32_t count;
    const uint32_t n_centers = params.model.n_centers;
    const float *costs = params.center_costs + uint64_t(blockIdx.x) * n_centers;
    const auto key_at = [&](uint32_t center) { return key_of(costs[center], center); };
    if (threadIdx.x == 0)
        count = 0;
    __syncthreads();
    const uint64_t bound = nearest.bound(key_at, n_centers, params.n_probes);
    for (uint32_t center = threadIdx.x; center < n_centers; center += VPQ_THREADS) {
        if (key_at(center) > bound)
            continue;
        const uint32_t start = params.lists.starts[center];
        const uint32_t groups = params.lists.starts[center + 1] - start;
        if (groups > 0)
            params.probes[uint64_t(blockIdx.x) * params.n_probes + atomicAdd(&count, 1)] = {
                start, groups, costs[center]};
    }
    __syncthreads();
    if (threadIdx.x == 0)
        params.probe_counts[blockIdx.x] = count;
}

/* A thread owns one codeword of a query's table. */
extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_fill_tables(const __grid_constant__ search_params params)
{
    const device_model &model = params.model;
    const uint32_t blocks = params.table_values / VPQ_THREADS;
    const float *query = row_of(params.queries, blockIdx.x / blocks);
    const uint32_t entry = blockIdx.x % blocks * VPQ_THREADS + threadIdx.x;
    const uint32_t subspace = entry >> model.bits;
    const uint32_t first = subspace * model.len;
    const uint32_t codeword =
        subspace * model.book_stride + (entry - (subspace << model.bits)) * model.len;
    float cost = 0;
    for (uint32_t i = first; i < min(first + model.len, model.dim); i++) {
        const float weight =
            model.l2 ? 2 * (query[i] * model.scale - model.mean[i] * model.scale) : query[i];
        cost -= weight * (model.books[codeword + i - first] * model.scale);
    }
    params.tables[uint64_t(blockIdx.x) * VPQ_THREADS + threadIdx.x] = cost;
}
