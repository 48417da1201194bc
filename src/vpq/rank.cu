/* Turns a query's candidates into its results.
 *
 * A block owns a query. It keeps the best of its parts' candidates, scores each in double precision
 * by its decoded row or the original, and sorts them. Bound by latency. */
#include "vpq/keys.cuh"
#include "vpq/listed.cuh"

#include <cfloat>

/* A candidate, in the order of the results. */
struct ranked {
    double cost;
    uint32_t position;

    __device__ bool operator<(const ranked &other) const
    {
        return cost < other.cost || (cost == other.cost && position < other.position);
    }
};

/* To float32's precision but not its range, so that scores tie when they are reported equal. */
__device__ inline double round_score(double score)
{
    constexpr int DROPPED = DBL_MANT_DIG - FLT_MANT_DIG;
    const uint64_t bits = __double_as_longlong(score);
    const uint64_t to_even = (uint64_t(1) << (DROPPED - 1)) - 1 + (bits >> DROPPED & 1);
    return isfinite(score) ? __longlong_as_double(int64_t((bits + to_even) >> DROPPED << DROPPED))
                           : score;
}

/* For a whole warp. */
template <typename Read>
__device__ inline double score(const search_params &params, Read read, bool normalise, bool &bad)
{
    const float *query = row_of(params.queries, blockIdx.x);
    double sum = 0;
    double squares = 0;
    for (uint32_t i = lane_id(); i < params.model.dim; i += WARP) {
        const double value = read(i);
        sum += params.model.l2 ? (query[i] - value) * (query[i] - value) : query[i] * value;
        squares += value * value;
    }
    bad = !isfinite(squares);
    return lanes_sum(sum) * (normalise ? unit_factor(lanes_sum(squares)) : 1);
}

__device__ inline double score_row(const search_params &params, uint32_t position)
{
    const device_model &model = params.model;
    bool bad = false;
    if (params.refine.data) {
        double found = 0;
        with_row(params.refine, position,
                 [&](auto read) { found = score(params, read, params.normalise, bad); });
        note_bad_row(params.site, position, bad);
        return found;
    }
    const uint32_t slot = params.lists.slots[position];
    const uint32_t *row = params.lists.groups +
                          uint64_t(slot / GROUP_ROWS) * params.lists.lines * GROUP_ROWS +
                          slot % GROUP_ROWS;
    return score(params, decoded_reader(model, row), false, bad);
}

/* A bitonic sort that only ever moves the lesser key down, so that those past count need not exist.
 */
__device__ inline void sort(ranked *keys, uint32_t count)
{
    for (uint32_t run = 2; run / 2 < count; run *= 2)
        for (uint32_t gap = run / 2; gap > 0; gap /= 2) {
            for (uint32_t i = threadIdx.x; i < count; i += VPQ_THREADS) {
                const uint32_t other = i ^ (gap == run / 2 ? run - 1 : gap);
                if (i < other && other < count && keys[other] < keys[i]) {
                    const ranked lesser = keys[other];
                    keys[other] = keys[i];
                    keys[i] = lesser;
                }
            }
            __syncthreads();
        }
}

/* NULL marks a result as missing. */
__device__ inline void write_result(const search_params &params, uint32_t place,
                                    const ranked *found)
{
    const uint64_t at = uint64_t(blockIdx.x) * params.k + place;
    const float cost = found ? float(found->cost) : FLT_MAX;
    params.scores[at] = params.model.l2 ? cost : __fsub_rn(0, cost);
    if (!found)
        params.ids[at] = -1;
    else
        params.ids[at] = params.lists.ids ? params.lists.ids[found->position] : found->position;
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS, 4)
    vpq_rank(const __grid_constant__ search_params params)
{
    __shared__ ranked keys[VPQ_MAX_CANDIDATES];
    __shared__ selection least;
    __shared__ uint32_t count;
    const uint32_t offered = params.parts * params.candidates;
    const uint64_t *given = params.keys + uint64_t(blockIdx.x) * offered;
    if (threadIdx.x == 0)
        count = 0;
    __syncthreads();
    const uint64_t bound =
        least.bound([&](uint32_t i) { return given[i]; }, offered, params.candidates);
    for (uint32_t i = threadIdx.x; i < offered; i += VPQ_THREADS)
        if (given[i] <= bound)
            keys[atomicAdd(&count, 1)].position = uint32_t(given[i]);
    __syncthreads();
    for (uint32_t i = warp_id(); i < count; i += VPQ_WARPS) {
        const double found = round_score(score_row(params, keys[i].position));
        if (lane_id() == 0)
            keys[i].cost = params.model.l2 ? found : -found;
    }
    __syncthreads();
    sort(keys, count);
    for (uint32_t i = threadIdx.x; i < params.k; i += VPQ_THREADS)
        write_result(params, i, i < count ? &keys[i] : nullptr);
}
