/* Turns leads into labels.
 *
 * A thread owns a row, and most rows have one centre in the running. For each that has a few, the
 * whole warp measures their distances in float32. The rest are listed as hard, and get a warp each
 * once fine.cu has had its turn. Bound by latency. */
#include "vpq/leads.cuh"

constexpr uint32_t COLUMNS_MASK = (1U << GROUP_CENTERS) - 1;

/* The nearest of the centres that a warp has entered, or the first of equals. */
struct contest {
    static constexpr unsigned LANES = WARP / 2; /* Two are measured at once. */

    const center_table &table;
    const float *row;
    double least = INFINITY;
    uint32_t label = 0;
    uint32_t entered = 0, waiting = 0;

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
                if (entered % 2 <= lane_id() / LANES)
                    waiting = min(group + __ffs(int(rest)) - 1, table.count - 1);
                if (++entered % 2 == 0)
                    measure();
            }
    }

    __device__ uint32_t winner()
    {
        if (entered == 1)
            return waiting;
        if (entered % 2 != 0)
            measure();
        return warp_min(least > __shfl_xor_sync(ALL_LANES, least, LANES) ? UINT32_MAX : label);
    }
};

__device__ inline lead lead_of(const assign_params &params, uint32_t row, uint32_t number)
{
    return params.leads[(uint64_t(number / ROW_THREADS) * params.x.count + row) * ROW_THREADS +
                        number % ROW_THREADS];
}

__device__ inline uint32_t follow_leads(const assign_params &params, uint32_t row, int threshold)
{
    contest centers{params.table, row_of(params.x, row)};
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

__device__ inline uint32_t try_all(const assign_params &params, uint32_t row)
{
    contest centers{params.table, row_of(params.x, row)};
    bool bad = false;
    for (uint32_t i = lane_id(); i < params.x.width; i += WARP)
        bad |= !isfinite(centers.row[i]);
    note_bad_row(params.site, row, bad);
    if (__any_sync(ALL_LANES, bad))
        return 0;
    centers.enter(0, 1, params.table.count, 1);
    return centers.winner();
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS, SETTLE_BLOCKS_AT_ONCE)
    vpq_settle(const __grid_constant__ assign_params params)
{
    const uint32_t place = warp_row() * params.warp_rows + lane_id();
    const bool exists = lane_id() < params.warp_rows && place < params.x.count;
    const uint32_t row = min(place - lane_id() + lane_id() % params.warp_rows, params.x.count - 1);
    const float length = params.lengths[row];
    lead first = {};
    int second = 0;
    int crowded = 0;
    uint32_t number = 0;
#pragma unroll 4
    for (uint32_t i = 0; i < params.parts * ROW_THREADS; i++) {
        const lead next = lead_of(params, row, i);
        second = max(second, min(first.best, next.best));
        crowded = max(crowded, next.rivals & LEAD_CROWDED ? next.best : 0);
        if (next.best > first.best) {
            first = next;
            number = i;
        }
    }
    const uint32_t group = group_of(params, number / ROW_THREADS, number % ROW_THREADS, first.best);
    const int threshold = length < params.table.longest_row
                              ? running_threshold(params.table, length, first.best, group,
                                                  first.rivals >> LEAD_LEADERS_SHIFT)
                              : 0;
    const uint32_t columns = first.rivals & COLUMNS_MASK;
    const bool hard = exists && crowded >= threshold;
    const bool doubtful =
        exists && !hard &&
        (second >= threshold || first.rivals & LEAD_SECOND || __popc(columns) > 1);
    if (hard) {
        const float floor = 2 * __int_as_float(threshold) - __int_as_float(first.best);
        params.hard[atomicAdd(params.hard_count, 1)] = {row, max(threshold, 0),
                                                        params.table.lift - floor};
    }
    uint32_t label = group + __ffs(int(columns)) - 1;
    for (uint32_t i = 0; doubtful && i < params.x.width; i += BOX_LINE_BYTES / sizeof(float))
        prefetch_to_l2(row_of(params.x, row) + i);
    for (uint32_t lanes = __ballot_sync(ALL_LANES, doubtful); lanes != 0; lanes &= lanes - 1) {
        const int lane = __ffs(int(lanes)) - 1;
        const uint32_t their_row = place - lane_id() + lane;
        const uint32_t found =
            follow_leads(params, their_row, __shfl_sync(ALL_LANES, threshold, lane));
        if (int(lane_id()) == lane)
            label = found;
    }
    if (exists)
        params.labels[row] = label;
}

__device__ inline int best_score(const assign_params &params, uint32_t row)
{
    int best = 0;
    for (uint32_t i = lane_id(); i < params.parts * ROW_THREADS; i += WARP)
        best = max(best, lead_of(params, row, i).best);
    return int(~warp_min(~uint32_t(best)));
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS, SETTLE_BLOCKS_AT_ONCE)
    vpq_settle_hard(const __grid_constant__ assign_params params)
{
    const uint32_t count = *params.hard_count;
    for (uint32_t entry = warp_row(); entry < count; entry += gridDim.x * VPQ_WARPS) {
        const hard_row hard = params.hard[entry];
        const int threshold = hard.threshold > 0 && count >= LEAST_RESCORED
                                  ? fine_threshold(params.table, params.lengths[hard.row],
                                                   best_score(params, hard.row), hard.shift)
                                  : hard.threshold;
        const uint32_t label =
            threshold > 0 ? follow_leads(params, hard.row, threshold) : try_all(params, hard.row);
        if (lane_id() == 0)
            params.labels[hard.row] = label;
    }
}
