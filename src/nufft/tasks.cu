/* Turns the counts of the keys into places, and shares each tile's points among tasks. */
#include "nufft/cells.cuh"

struct block_sums {
    uint32_t before, all;
};

__device__ inline block_sums sum_over_block(uint32_t value)
{
    __shared__ uint32_t warps[SCAN_THREADS / WARP];
    const uint32_t through = warp_inclusive_sum(value);
    __syncthreads();
    if (lane_id() == WARP - 1)
        warps[warp_id()] = through;
    __syncthreads();
    const uint32_t each = warps[lane_id()];
    return {warp_sum(lane_id() < warp_id() ? each : 0) + through - value, warp_sum(each)};
}

/* Counts go four at a time. Their number and the span are multiples of that. */
extern "C" __global__ __launch_bounds__(SCAN_THREADS) void total_counts(const scan_args args)
{
    const int64_t end = min(args.count, (blockIdx.x + 1) * args.span);
    uint32_t sum = 0;
    for (int64_t i = blockIdx.x * args.span + 4 * int64_t(threadIdx.x); i < end;
         i += 4 * int64_t(SCAN_THREADS)) {
        const uint4 four = *reinterpret_cast<const uint4 *>(args.counts + i);
        sum += four.x + four.y + four.z + four.w;
    }
    sum = sum_over_block(sum).all;
    if (threadIdx.x == 0)
        args.totals[blockIdx.x] = sum;
}

/* There are no more blocks than a block has threads. */
extern "C" __global__ __launch_bounds__(SCAN_THREADS) void scan_counts(const scan_args args)
{
    const int64_t end = min(args.count, (blockIdx.x + 1) * args.span);
    uint32_t earlier = sum_over_block(threadIdx.x < blockIdx.x ? args.totals[threadIdx.x] : 0).all;
    for (int64_t first = blockIdx.x * args.span; first < end; first += 4 * int64_t(SCAN_THREADS)) {
        const int64_t i = first + 4 * int64_t(threadIdx.x);
        auto *place = reinterpret_cast<uint4 *>(args.counts + i);
        const uint4 four = i < end ? *place : uint4{};
        const block_sums sums = sum_over_block(four.x + four.y + four.z + four.w);
        const uint32_t start = earlier + sums.before;
        if (i < end)
            *place = {start, start + four.x, start + four.x + four.y,
                      start + four.x + four.y + four.z};
        earlier += sums.all;
    }
}

__device__ inline bool has_crowded_plane(const task_args &args, const uint32_t *starts)
{
    bool crowded = false;
    for (uint32_t plane = lane_id(); plane < args.tile_planes; plane += WARP)
        crowded |= starts[plane + 1] - starts[plane] > args.plane_points;
    return __any_sync(ALL_LANES, crowded);
}

/* A warp owns a tile of one round. */
extern "C" __global__ __launch_bounds__(POINT_THREADS) void make_tasks(const task_args args)
{
    static_assert(TILE_THREADS == WARP);
    const uint32_t index = blockIdx.x * (POINT_THREADS / WARP) + warp_id();
    if (index >= args.round_tiles)
        return;
    const uint32_t *starts = args.starts + uint64_t(index) * args.tile_planes;
    const uint32_t first = starts[0];
    const uint32_t count = starts[args.tile_planes] - first;
    if (count == 0)
        return;
    const uint32_t tile = index % args.tiles;
    const uint32_t tasks = (count - 1) / args.task_points + 1;
    /* Whole batches, and as even as they can be. */
    const uint32_t each = ((count - 1) / tasks / WARP + 1) * WARP;
    const uint32_t direct = has_crowded_plane(args, starts) ? min(args.direct_tasks, tasks) : tasks;
    const uint32_t sides = (tasks - direct + args.side_tasks - 1) / args.side_tasks;
    uint32_t first_side = 0;
    if (sides > 0 && lane_id() == 0) {
        first_side = atomicAdd(&args.totals->sides, sides);
        args.crowds[atomicAdd(&args.totals->crowds, 1)] = {tile, first_side, sides};
    }
    first_side = __shfl_sync(ALL_LANES, first_side, 0);
    column_task *own = args.tasks + index + first / args.task_points;
    for (uint32_t i = lane_id(); i < tasks; i += WARP)
        own[i] = {first + i * each, min(each, count - i * each), tile,
                  i < direct ? NO_SIDE : int32_t(first_side + (i - direct) / args.side_tasks)};
}
