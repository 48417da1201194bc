/* Launches select.cu. */
#include "core/arith.h"
#include "core/error.h"
#include "index/gpu_list.h"

/* Leaves at most a fifth of a block's threads over when rows are dealt to it. */
enum { MAX_LANES = 64 };

extern struct gpu_family index_select_kernels;

static struct list_kernel kernels[] = {
    {GPU_KERNEL(index_select_kernels, "index_select_small"), SMALL_LIST_BYTES},
    {GPU_KERNEL(index_select_kernels, "index_select_medium"), MEDIUM_LIST_BYTES},
    {GPU_KERNEL(index_select_kernels, "index_select_large"), LARGE_LIST_BYTES},
};

static rafter_status list_group(struct launch_list *list, const struct index_group *group)
{
    const int piece_bytes = widest_piece(group);
    const int64_t chunk_bytes = chunk_bytes_for(group->row_bytes, (int64_t)MAX_LANES * piece_bytes);
    struct select_record record = {map_rows(group, piece_bytes, chunk_bytes), group->indices};
    const int tile_rows = SELECT_THREADS / record.map.lanes * SELECT_ROWS;
    const int64_t blocks = ceil_div(group->indices.count, tile_rows) * record.map.chunks;
    return list_add(list, &record, group->axes, blocks);
}

rafter_status index_select_gpu(const rafter_queue *queue, const struct index_problem *problem)
{
    struct launch_list list;
    list_init(&list, queue);
    TRY(list_begin(&list, (struct list_job){.kernels = kernels,
                                            .kernel_count = COUNT_OF(kernels),
                                            .threads = SELECT_THREADS,
                                            .record_bytes = sizeof(struct select_record)}));
    for (int64_t g = 0; g < problem->count; g++)
        TRY(list_group(&list, &problem->groups[g]));
    return list_launch(&list);
}
