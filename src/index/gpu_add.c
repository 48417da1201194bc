/* Launches an add: sort.cu, then sum.cu, for as many tables at a time as a list holds. */
#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"
#include "index/gpu_list.h"
#include "index/gpu_plan.h"

#include <stdlib.h>

extern struct gpu_family index_sort_kernels, index_sum_kernels;

#define SORT_KERNEL(name) {GPU_KERNEL(index_sort_kernels, name), MEDIUM_LIST_BYTES}

static struct list_kernel sort_cluster = SORT_KERNEL("index_sort_cluster");
static struct list_kernel sort_steps[] = {SORT_KERNEL("index_sort_count"),
                                          SORT_KERNEL("index_sort_scan"),
                                          SORT_KERNEL("index_sort_scatter")};
enum { SCAN_STEP = 1, SCATTER_STEP = 2 };

#define SUM_KERNEL(dtype, piece_bytes, name)                                                       \
    {                                                                                              \
        dtype, piece_bytes,                                                                        \
        {                                                                                          \
            GPU_KERNEL(index_sum_kernels, name), MEDIUM_LIST_BYTES                                 \
        }                                                                                          \
    }

static struct sum_kernel {
    rafter_dtype dtype;
    int piece_bytes;
    struct list_kernel code;
} sum_kernels[] = {
    SUM_KERNEL(RAFTER_FLOAT64, 16, "index_sum_float64_16"),
    SUM_KERNEL(RAFTER_FLOAT64, 8, "index_sum_float64_8"),
    SUM_KERNEL(RAFTER_FLOAT32, 16, "index_sum_float32_16"),
    SUM_KERNEL(RAFTER_FLOAT32, 8, "index_sum_float32_8"),
    SUM_KERNEL(RAFTER_FLOAT32, 4, "index_sum_float32_4"),
    SUM_KERNEL(RAFTER_FLOAT16, 16, "index_sum_float16_16"),
    SUM_KERNEL(RAFTER_FLOAT16, 8, "index_sum_float16_8"),
    SUM_KERNEL(RAFTER_FLOAT16, 4, "index_sum_float16_4"),
    SUM_KERNEL(RAFTER_FLOAT16, 2, "index_sum_float16_2"),
    SUM_KERNEL(RAFTER_BFLOAT16, 16, "index_sum_bfloat16_16"),
    SUM_KERNEL(RAFTER_BFLOAT16, 8, "index_sum_bfloat16_8"),
    SUM_KERNEL(RAFTER_BFLOAT16, 4, "index_sum_bfloat16_4"),
    SUM_KERNEL(RAFTER_BFLOAT16, 2, "index_sum_bfloat16_2"),
};

struct table {
    const struct index_group *group;
    struct add_plan plan;
    const struct sum_kernel *kernel;
    enum sort_method method;
    char *scratch;
};

struct add {
    const struct gpu *gpu;
    struct table *tables;
    int64_t count;
    struct launch_list list;
};

static const struct sum_kernel *choose_sum_kernel(const struct index_group *group)
{
    const int64_t piece_bytes =
        max64(widest_piece(group), (int64_t)rafter_dtype_size(group->dtype));
    const struct sum_kernel *kernel = sum_kernels;
    while (kernel->dtype != group->dtype || kernel->piece_bytes != piece_bytes)
        kernel++;
    return kernel;
}

static rafter_status begin_sort(struct add *add, struct list_kernel *kernel, int cluster, int pass)
{
    const bool exchanges = kernel == &sort_cluster || kernel == &sort_steps[SCATTER_STEP];
    const int shared_bytes = exchanges ? (int)sort_tile_entries(add->gpu) * SORT_ENTRY_BYTES : 0;
    return list_begin(&add->list, (struct list_job){.kernels = kernel,
                                                    .kernel_count = 1,
                                                    .threads = SORT_THREADS,
                                                    .shared_bytes = shared_bytes,
                                                    .cluster = cluster,
                                                    .pass = pass,
                                                    .overlaps = true,
                                                    .record_bytes = sizeof(struct sort_record)});
}

static rafter_status list_sort(struct add *add, const struct table *table, int64_t tile_entries,
                               int64_t blocks)
{
    const struct add_plan *plan = &table->plan;
    struct sort_record record = {
        .indices = table->group->indices,
        .entries = (uint32_t *)table->scratch,
        .digit_counts = (uint32_t *)(table->scratch + plan->digit_counts_at),
        .arrivals = (uint32_t *)(table->scratch + plan->arrivals_at),
        .arrival_count = (plan->partials_at - plan->arrivals_at) / (int64_t)sizeof(uint32_t),
        .tile_entries = (uint32_t)tile_entries,
        .passes = (uint32_t)plan->sort_passes,
    };
    return list_add(&add->list, &record, NULL, blocks);
}

static bool sorts_by(const struct table *table, enum sort_method method)
{
    return table->method == method && table->group->indices.count > 0;
}

static rafter_status sort_in_one_launch(struct add *add, enum sort_method method)
{
    int64_t tables = 0;
    int64_t most_entries = 0;
    for (const struct table *table = add->tables; table < add->tables + add->count; table++)
        if (sorts_by(table, method)) {
            tables++;
            most_entries = max64(most_entries, table->group->indices.count);
        }
    const int cluster = choose_cluster(add->gpu, tables, most_entries);
    TRY(begin_sort(add, &sort_cluster, cluster, 0));
    for (const struct table *table = add->tables; table < add->tables + add->count; table++)
        if (sorts_by(table, method))
            TRY(list_sort(
                add, table,
                round_up(ceil_div(table->group->indices.count, cluster), SORT_BATCH_ENTRIES),
                cluster));
    return RAFTER_OK;
}

static rafter_status sort_in_launches(struct add *add)
{
    const int64_t tile_entries = sort_tile_entries(add->gpu);
    int64_t passes = 0;
    for (const struct table *table = add->tables; table < add->tables + add->count; table++)
        if (sorts_by(table, SORT_IN_LAUNCHES))
            passes = max64(passes, table->plan.sort_passes);
    for (int pass = 0; pass < passes; pass++)
        for (int step = 0; step < COUNT_OF(sort_steps); step++) {
            TRY(begin_sort(add, &sort_steps[step], 1, pass));
            for (const struct table *table = add->tables; table < add->tables + add->count;
                 table++) {
                const int64_t tiles = ceil_div(table->group->indices.count, tile_entries);
                if (sorts_by(table, SORT_IN_LAUNCHES) && pass < table->plan.sort_passes)
                    TRY(list_sort(add, table, tile_entries,
                                  step == SCAN_STEP ? SORT_SCAN_BLOCKS : tiles));
            }
        }
    return RAFTER_OK;
}

/* To zero a table is to sum no entries into it. */
static rafter_status list_sum(struct add *add, const struct table *table, bool zero_only)
{
    const struct index_group *group = table->group;
    const struct add_plan *plan = &table->plan;
    const struct sum_tiling tiling =
        zero_only ? tile_sum(group->row_bytes, 0, group->indices.rows) : plan->tiling;
    struct sum_record record = {
        .map = map_rows(group, table->kernel->piece_bytes, tiling.chunk_bytes),
        .rows = (uint32_t)group->indices.rows,
        .tiles = (uint32_t)tiling.tiles,
        .tile_weight = (uint16_t)tiling.tile_weight,
        .zero_rest = zero_only || plan->rest == REST_ZEROED,
        .accumulate = plan->rest == REST_KEPT,
    };
    const int64_t blocks = tiling.tiles * tiling.chunks;
    record.misaligned = widest_piece(group) < table->kernel->piece_bytes;
    if (!zero_only) {
        record.count = (uint32_t)group->indices.count;
        record.entries = (const uint32_t *)table->scratch;
        record.arrivals = (uint32_t *)(table->scratch + plan->arrivals_at);
        record.partials = table->scratch + plan->partials_at;
    }
    return list_add(&add->list, &record, group->axes, blocks);
}

static rafter_status sum(struct add *add, bool zero_only)
{
    for (struct sum_kernel *kernel = sum_kernels; kernel < sum_kernels + COUNT_OF(sum_kernels);
         kernel++) {
        TRY(list_begin(&add->list, (struct list_job){.kernels = &kernel->code,
                                                     .kernel_count = 1,
                                                     .threads = SUM_THREADS,
                                                     .overlaps = true,
                                                     .record_bytes = sizeof(struct sum_record)}));
        for (const struct table *table = add->tables; table < add->tables + add->count; table++)
            if (table->kernel == kernel && (zero_only ? table->plan.rest == REST_ZEROED_FIRST
                                                      : table->group->indices.count > 0))
                TRY(list_sum(add, table, zero_only));
    }
    return RAFTER_OK;
}

static rafter_status run(struct add *add)
{
    TRY(sum(add, true));
    TRY(sort_in_launches(add));
    TRY(sort_in_one_launch(add, SORT_IN_CLUSTER));
    TRY(sort_in_one_launch(add, SORT_IN_BLOCK));
    TRY(sum(add, false));
    return list_launch(&add->list);
}

rafter_status index_add_gpu(const rafter_queue *queue, const struct index_problem *problem,
                            char *scratch)
{
    struct add add;
    add.gpu = &queue->stream.gpu;
    add.count = problem->count;
    add.tables = host_alloc((size_t)add.count, sizeof *add.tables);
    if (!add.tables)
        return RAFTER_ERROR_MEMORY;
    for (int64_t g = 0; g < add.count; g++) {
        const struct index_group *group = &problem->groups[g];
        add.tables[g] = (struct table){.group = group,
                                       .plan = plan_add(group, problem->accumulate),
                                       .kernel = choose_sum_kernel(group),
                                       .method = choose_sort(add.gpu, group->indices.count)};
        add.tables[g].scratch = scratch;
        if (add.tables[g].plan.scratch_bytes > 0)
            scratch += add.tables[g].plan.scratch_bytes;
    }
    list_init(&add.list, queue);
    const rafter_status status = run(&add);
    free(add.tables);
    return status;
}
