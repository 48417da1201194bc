/* Turns leads into labels.
 *
 * A thread owns a row, and most rows have one centre in the running. For each that has a few, the
 * whole warp measures their distances in float32. The rest are listed as hard, and get a block each
 * if they are few, or else a warp each once fine.cu has scored them again. Bound by latency. */
#include "vpq/contest.cuh"

extern "C" __global__ void __launch_bounds__(VPQ_THREADS, 5)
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
            follow_leads<1>(params, their_row, __shfl_sync(ALL_LANES, threshold, lane));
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

template <unsigned TEAM>
__device__ inline void settle_hard(const assign_params &params, uint32_t count)
{
    for (uint32_t entry = warp_row() / TEAM; entry < count; entry += gridDim.x * VPQ_WARPS / TEAM) {
        const hard_row hard = params.hard[entry];
        const int threshold = hard.threshold > 0 && count >= LEAST_RESCORED
                                  ? fine_threshold(params.table, params.lengths[hard.row],
                                                   best_score(params, hard.row), hard.shift)
                                  : hard.threshold;
        const uint32_t label = threshold > 0 ? follow_leads<TEAM>(params, hard.row, threshold)
                                             : try_all<TEAM>(params, hard.row);
        if (threadIdx.x % (TEAM * WARP) == 0)
            params.labels[hard.row] = label;
    }
}

extern "C" __global__ void __launch_bounds__(VPQ_THREADS, HARD_BLOCKS_AT_ONCE)
    vpq_settle_hard(const __grid_constant__ assign_params params)
{
    const uint32_t count = *params.hard_count;
    if (count < LEAST_RESCORED)
        settle_hard<VPQ_WARPS>(params, count);
    else
        settle_hard<1>(params, count);
}
