/* Measures the distances from a row to the centres that are in the running. */
#ifndef RAFTER_VPQ_CONTEST_CUH
#define RAFTER_VPQ_CONTEST_CUH

#include "vpq/leads.cuh"

constexpr uint32_t COLUMNS_MASK = (1U << GROUP_CENTERS) - 1;

/* The nearest of the centres that a warp has entered, or the first of equals. A team of
 * warps that all enter the same ones shares them out. */
template <unsigned TEAM>
struct contest {
    static constexpr unsigned LANES = WARP / 2; /* Two are measured at once. */

    const center_table &table;
    const float *row;
    double least = INFINITY;
    uint32_t label = 0;
    uint32_t offered = 0, entered = 0, waiting = 0;

    /* For squares that leave float32's range. */
    __device__ double measure_widely(const float *values) const
    {
        double sum = 0;
#pragma unroll 1
        for (uint32_t i = lane_id() % LANES; i < table.width; i += LANES) {
            const double difference = (double(row[i]) - values[i]) * table.scale;
            sum += difference * difference;
        }
        return lanes_sum(sum, LANES);
    }

    __device__ void measure()
    {
        const float *values = table.centers + uint64_t(waiting) * table.width;
        float sum = 0;
#pragma unroll 4
        for (uint32_t i = lane_id() % LANES * 4; i < table.width; i += LANES * 4)
            sum = add_squares(sum, (load_four(row + i) - load_four(values + i)) * table.scale);
        sum = lanes_sum(sum, LANES);
        const bool in_range = sum > 0x1p-100F && sum < INFINITY;
        const double wide = __all_sync(ALL_LANES, in_range) ? 0 : measure_widely(values);
        const double distance = in_range ? sum : wide;
        if (distance < least || (distance == least && waiting < label)) {
            least = distance;
            label = waiting;
        }
    }

    /* Enters the members that the mask names, of count groups that are step apart. */
    __device__ void enter(uint32_t group, uint32_t mask, uint32_t count, uint32_t step)
    {
        for (; count > 0 && group < table.count; count--, group += step)
            for (uint32_t rest = mask; rest != 0; rest &= rest - 1) {
                if (TEAM > 1 && offered++ / 2 % TEAM != warp_id())
                    continue;
                if (entered % 2 <= lane_id() / LANES)
                    waiting = min(group + __ffs(int(rest)) - 1, table.count - 1);
                if (++entered % 2 == 0)
                    measure();
            }
    }

    __device__ uint32_t winner()
    {
        if (TEAM == 1 && entered == 1)
            return waiting;
        if (entered % 2 != 0)
            measure();
        if constexpr (TEAM == 1)
            return warp_min(least > __shfl_xor_sync(ALL_LANES, least, LANES) ? UINT32_MAX : label);
        else
            return winner_of_team();
    }

    __device__ uint32_t winner_of_team() const
    {
        __shared__ double distances[2 * TEAM];
        __shared__ uint32_t labels[2 * TEAM];
        __syncthreads();
        if (lane_id() % LANES == 0) {
            distances[threadIdx.x / LANES] = least;
            labels[threadIdx.x / LANES] = label;
        }
        __syncthreads();
        double nearest = INFINITY;
        for (const double distance : distances)
            nearest = fmin(nearest, distance);
        return warp_min(distances[lane_id() % (2 * TEAM)] > nearest
                            ? UINT32_MAX
                            : labels[lane_id() % (2 * TEAM)]);
    }
};

__device__ inline lead lead_of(const assign_params &params, uint32_t row, uint32_t number)
{
    return params.leads[(uint64_t(number / ROW_THREADS) * params.x.count + row) * ROW_THREADS +
                        number % ROW_THREADS];
}

template <unsigned TEAM>
__device__ inline uint32_t follow_leads(const assign_params &params, uint32_t row, int threshold)
{
    contest<TEAM> centers{params.table, row_of(params.x, row)};
    for (uint32_t first = 0; first < params.parts * ROW_THREADS; first += WARP) {
        const lead own = first + lane_id() < params.parts * ROW_THREADS
                             ? lead_of(params, row, first + lane_id())
                             : lead();
        for (uint32_t lanes = __ballot_sync(ALL_LANES, own.best >= threshold); lanes != 0;
             lanes &= lanes - 1) {
            const int lane = __ffs(int(lanes)) - 1;
            const uint32_t number = first + lane;
            const uint32_t best = __shfl_sync(ALL_LANES, own.best, lane);
            const uint32_t rivals = __shfl_sync(ALL_LANES, own.rivals, lane);
            const auto group = [&](uint32_t band) {
                return group_of(params, number / ROW_THREADS, number % ROW_THREADS, band);
            };
            if (rivals & LEAD_CROWDED)
                centers.enter(group(0), rivals & COLUMNS_MASK, params.part_centers / BAND_CENTERS,
                              BAND_CENTERS);
            else
                centers.enter(group(best), rivals & COLUMNS_MASK, rivals & LEAD_SECOND ? 2 : 1,
                              group(rivals >> GROUP_CENTERS) - group(best));
        }
    }
    return centers.winner();
}

template <unsigned TEAM>
__device__ inline uint32_t try_all(const assign_params &params, uint32_t row)
{
    contest<TEAM> centers{params.table, row_of(params.x, row)};
    bool bad = false;
    for (uint32_t i = lane_id(); i < params.x.width; i += WARP)
        bad |= !isfinite(centers.row[i]);
    note_bad_row(params.site, row, bad);
    if (__any_sync(ALL_LANES, bad))
        return 0;
    centers.enter(0, 1, params.table.count, 1);
    return centers.winner();
}

#endif
