/* The sums of a k-means step, once each point's nearest mean is known.
 *
 * A few lanes own a point. One pass finds each cluster's reach, which sets the fixed point for the
 * second. Integer atomics then give the same bits in any order. Bound by those atomics. */
#include "vpq/rows.cuh"

struct point {
    const kmeans_params &params;
    uint32_t number, lane;
    bool exists;

    __device__ explicit point(const kmeans_params &given)
        : params(given),
          number(blockIdx.x * (VPQ_THREADS / given.lanes) + threadIdx.x / given.lanes),
          lane(threadIdx.x % given.lanes), exists(number < given.count)
    {
        number = min(number, given.count - 1);
    }

    __device__ float value(uint32_t i) const
    {
        const uint32_t column = number % params.pieces * params.len + i;
        return column < params.x.width ? row_of(params.x, number / params.pieces)[column] : 0;
    }

    __device__ uint32_t cluster() const
    {
        if (params.row_words == 0)
            return params.nearest[number];
        const uint32_t subspace = number % params.pieces;
        const uint32_t *codes =
            params.nearest + uint64_t(number / params.pieces) * params.row_words + 1;
        return (params.shared ? 0 : subspace * params.means) +
               reinterpret_cast<const uint8_t *>(codes)[subspace];
    }

    /* Calls visit with each of this lane's differences from the mean, and sums all their squares.
     */
    template <typename Visit>
    __device__ double compare(uint32_t mean, Visit visit) const
    {
        double squares = 0;
        for (uint32_t i = lane; i < params.len; i += params.lanes) {
            const double difference =
                double(value(i)) - params.values[uint64_t(mean) * params.pitch + i];
            squares += difference * difference;
            visit(i, difference);
        }
        return lanes_sum(squares, params.lanes);
    }
};

__device__ inline double power_of_two(int exponent)
{
    return __hiloint2double((exponent + 1023) << 20, 0);
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_kmeans_reach(const __grid_constant__ kmeans_params params)
{
    const point own(params);
    const uint32_t cluster = own.cluster();
    const double squares = own.compare(cluster, [](uint32_t, double) {});
    if (own.exists && own.lane == 0)
        atomicMax(&params.tallies[cluster].reach,
                  uint64_t(__double2hiint(squares)) << 32 | ~own.number);
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_kmeans_tally(const __grid_constant__ kmeans_params params)
{
    const point own(params);
    const uint32_t cluster = own.cluster();
    tally &total = params.tallies[cluster];
    const int exponent = TALLY_EXPONENT(total.reach);
    const double one = power_of_two(TALLY_BITS - exponent / 2);
    const double squares = own.compare(cluster, [&](uint32_t i, double difference) {
        if (own.exists)
            atomicAdd(&params.sums[uint64_t(cluster) * params.len + i],
                      __double2ll_rn(difference * one));
    });
    if (own.exists && own.lane == 0) {
        atomicAdd(&total.count, 1);
        atomicAdd(&total.error, __double2ull_rn(squares * one * power_of_two(-exponent / 2)));
    }
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_kmeans_fetch(const __grid_constant__ kmeans_params params)
{
    point own(params);
    float *to = params.values + uint64_t(own.number) * params.len;
    own.number = uint32_t(params.points[own.number]);
    for (uint32_t i = own.lane; own.exists && i < params.len; i += params.lanes)
        to[i] = own.value(i);
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS)
    vpq_kmeans_subtract(const __grid_constant__ kmeans_params params)
{
    const point own(params);
    const float *mean = params.values + uint64_t(own.cluster()) * params.pitch;
    for (uint32_t i = own.lane; own.exists && i < params.len; i += params.lanes)
        params.x.values[uint64_t(own.number) * params.x.pitch + i] -= mean[i];
}
