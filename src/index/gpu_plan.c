#include "index/gpu_plan.h"

#include "core/arith.h"
#include "index/gpu_list.h"

enum {
    /* Wider chunks leave room for fewer entries, so more runs are cut and scratch grows. */
    MAX_CHUNK_BYTES = 256,
    /* Past this many rows an index, zeroing a table first writes at most an eighth of it twice,
     * and keeps the tiles, and with them the scratch, in proportion to the indices. */
    SPARSE_ROWS_PER_ENTRY = 8,
};

struct sum_tiling tile_sum(int64_t row_bytes, int64_t entries, int64_t zeroed_rows)
{
    struct sum_tiling tiling = {.chunk_bytes = chunk_bytes_for(row_bytes, MAX_CHUNK_BYTES)};
    tiling.chunks = ceil_div(row_bytes, tiling.chunk_bytes);
    tiling.tile_weight =
        min64(SUM_STAGE_BYTES / tiling.chunk_bytes, SUM_MAX_ENTRIES) - SUM_OVERHANG;
    tiling.tiles =
        ceil_div(entries + ceil_div(zeroed_rows, 1 << SUM_ROW_SHIFT), tiling.tile_weight);
    return tiling;
}

static int64_t reserve(struct add_plan *plan, int64_t bytes)
{
    const int64_t at = plan->scratch_bytes;
    plan->scratch_bytes += round_up(bytes, SCRATCH_ALIGNMENT);
    return at;
}

struct add_plan plan_add(const struct index_group *group, bool accumulate)
{
    const int64_t count = group->indices.count;
    const int64_t rows = group->indices.rows;
    const int64_t word = sizeof(uint32_t);
    struct add_plan plan = {
        .rest = accumulate                             ? REST_KEPT
                : rows > SPARSE_ROWS_PER_ENTRY * count ? REST_ZEROED_FIRST
                                                       : REST_ZEROED,
        .sort_passes = (int)ceil_div(bits_below(rows + 1), SORT_DIGIT_BITS),
    };
    plan.tiling = tile_sum(group->row_bytes, count, plan.rest == REST_ZEROED ? rows : 0);
    reserve(&plan, count * word * (plan.sort_passes > 1 ? 4 : 2));
    if (count > SORT_PORTABLE_TILE_ENTRIES)
        plan.digit_counts_at =
            reserve(&plan, (ceil_div(count, SORT_PORTABLE_TILE_ENTRIES) + 1) * SORT_DIGITS * word);
    /* Only a run longer than the overhang is ever cut. */
    const int64_t blocks =
        plan.tiling.tiles > 1 && count > SUM_OVERHANG ? plan.tiling.tiles * plan.tiling.chunks : 0;
    const int64_t chunk_elements =
        plan.tiling.chunk_bytes / (int64_t)rafter_dtype_size(group->dtype);
    plan.arrivals_at = reserve(&plan, blocks * word);
    plan.partials_at = reserve(&plan, 2 * blocks * chunk_elements * sum_bytes(group->dtype));
    return plan;
}

int64_t index_add_gpu_scratch(const struct index_group *group, bool accumulate)
{
    return plan_add(group, accumulate).scratch_bytes;
}

int64_t sort_tile_entries(const struct gpu *gpu)
{
    return gpu->path == GPU_HOPPER ? SORT_HOPPER_TILE_ENTRIES : SORT_PORTABLE_TILE_ENTRIES;
}

enum sort_method choose_sort(const struct gpu *gpu, int64_t entries)
{
    if (entries <= sort_tile_entries(gpu))
        return SORT_IN_BLOCK;
    if (gpu->path == GPU_HOPPER && entries <= SORT_MAX_CLUSTER * sort_tile_entries(gpu))
        return SORT_IN_CLUSTER;
    return SORT_IN_LAUNCHES;
}

int choose_cluster(const struct gpu *gpu, int64_t tables, int64_t most_entries)
{
    if (choose_sort(gpu, most_entries) != SORT_IN_CLUSTER)
        return 1;
    /* Enough blocks to hold the entries, and more for as long as multiprocessors stand idle. */
    int cluster = 2;
    while (cluster < SORT_MAX_CLUSTER && (most_entries > cluster * sort_tile_entries(gpu) ||
                                          2 * tables * cluster <= gpu->multiprocessors))
        cluster *= 2;
    return cluster;
}
