#include "index/gpu_list.h"

#include "core/arith.h"
#include "core/error.h"

#include <string.h>

enum { WIDEST_PIECE_BYTES = 16 };

void list_init(struct launch_list *list, const rafter_queue *queue)
{
    list->queue = queue;
    list->launched = false;
    list->count = list->axis_count = 0;
    list->blocks = 0;
}

static size_t records_at(int count)
{
    return (size_t)round_up((int64_t)(sizeof(struct list_head) + sizeof(uint32_t) * (size_t)count),
                            sizeof(int64_t));
}

static size_t packed_bytes(const struct list_job *job, int count, int axis_count)
{
    return records_at(count) + (size_t)count * job->record_bytes +
           (size_t)axis_count * sizeof(struct row_axis);
}

rafter_status list_launch(struct launch_list *list)
{
    if (list->count == 0)
        return RAFTER_OK;
    const struct list_job *job = &list->job;
    const struct list_head head = {.faults = list->queue->faults,
                                   .count = (uint16_t)list->count,
                                   .records_at = (uint16_t)records_at(list->count),
                                   .axes_at = (uint16_t)packed_bytes(job, list->count, 0),
                                   .pass = (uint16_t)job->pass};
    _Alignas(int64_t) char packed[LARGE_LIST_BYTES];
    memcpy(packed, &head, sizeof head);
    memcpy(packed + sizeof head, list->first_block, (size_t)list->count * sizeof(uint32_t));
    memcpy(packed + head.records_at, list->records, (size_t)list->count * job->record_bytes);
    memcpy(packed + head.axes_at, list->axes, (size_t)list->axis_count * sizeof *list->axes);

    struct list_kernel *smallest = job->kernels;
    while (smallest->list_bytes < packed_bytes(job, list->count, list->axis_count))
        smallest++;
    const struct gpu_grid grid = {list->blocks, job->threads, job->shared_bytes, job->cluster,
                                  job->overlaps && list->launched};
    list->launched = true;
    list->count = list->axis_count = 0;
    list->blocks = 0;
    return gpu_launch(&list->queue->stream, &smallest->kernel, grid, packed);
}

rafter_status list_begin(struct launch_list *list, struct list_job job)
{
    TRY(list_launch(list));
    list->job = job;
    return RAFTER_OK;
}

/* Where these axes stand in the list, or the end if they are new. Tables often share a layout. */
static int find_axes(const struct launch_list *list, const struct row_axis *axes, int count)
{
    for (int at = 0; at + count <= list->axis_count; at++)
        if (count == 0 || memcmp(&list->axes[at], axes, (size_t)count * sizeof *axes) == 0)
            return at;
    return list->axis_count;
}

rafter_status list_add(struct launch_list *list, void *record, const struct row_axis *axes,
                       int64_t blocks)
{
    const struct list_job *job = &list->job;
    const int own_axes = axes ? ((const struct row_map *)record)->axis_count : 0;
    int first_axis = find_axes(list, axes, own_axes);
    const int axis_count = (int)max64(list->axis_count, first_axis + own_axes);
    if (list->count == LIST_MAX_TABLES || axis_count > COUNT_OF(list->axes) ||
        list->blocks + blocks > GPU_MAX_BLOCKS ||
        packed_bytes(job, list->count + 1, axis_count) >
            job->kernels[job->kernel_count - 1].list_bytes) {
        TRY(list_launch(list));
        first_axis = 0;
    }
    if (own_axes > 0) {
        ((struct row_map *)record)->first_axis = (uint16_t)first_axis;
        memcpy(&list->axes[first_axis], axes, (size_t)own_axes * sizeof *axes);
        list->axis_count = (int)max64(list->axis_count, first_axis + own_axes);
    }
    memcpy(list->records + (size_t)list->count * job->record_bytes, record, job->record_bytes);
    list->first_block[list->count++] = (uint32_t)list->blocks;
    list->blocks += blocks;
    return RAFTER_OK;
}

int widest_piece(const struct index_group *group)
{
    uint64_t bits = WIDEST_PIECE_BYTES | (uintptr_t)group->from | (uintptr_t)group->to |
                    (uint64_t)(group->from_stride | group->to_stride | group->run_bytes);
    for (int i = 0; i < group->axis_count; i++)
        bits |= (uint64_t)(group->axes[i].from_stride | group->axes[i].to_stride);
    return (int)(bits & -bits);
}

int64_t chunk_bytes_for(int64_t row_bytes, int64_t limit)
{
    if (row_bytes <= limit)
        return round_up(row_bytes, WIDEST_PIECE_BYTES);
    /* Blocks that share a sector would each write part of it. */
    return round_up(ceil_div(row_bytes, ceil_div(row_bytes, limit)), SECTOR_BYTES);
}

struct row_map map_rows(const struct index_group *group, int piece_bytes, int64_t chunk_bytes)
{
    return (struct row_map){
        .from = group->from,
        .to = group->to,
        .from_stride = group->from_stride,
        .to_stride = group->to_stride,
        .run_pieces = group->run_bytes / piece_bytes,
        .chunks = (uint32_t)min64(ceil_div(group->row_bytes, chunk_bytes), UINT32_MAX),
        .lanes = (uint16_t)(min64(chunk_bytes, group->row_bytes) / piece_bytes),
        .axis_count = (uint8_t)group->axis_count,
        .piece_bytes = (uint8_t)piece_bytes,
    };
}
