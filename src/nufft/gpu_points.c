/* Surveys the caller's points on a GPU, and sorts them into records and tasks. */
#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"
#include "gpu/pool.h"
#include "nufft/gpu.h"

#include <inttypes.h>
#include <stdlib.h>

extern struct gpu_family nufft_points_kernels, nufft_tasks_kernels;
static struct gpu_kernel survey_points = GPU_KERNEL(nufft_points_kernels, "survey_points");
static struct gpu_kernel sort_points[] = {GPU_KERNEL(nufft_points_kernels, "sort_points_1"),
                                          GPU_KERNEL(nufft_points_kernels, "sort_points_2"),
                                          GPU_KERNEL(nufft_points_kernels, "sort_points_3")};
static struct gpu_kernel total_counts = GPU_KERNEL(nufft_tasks_kernels, "total_counts");
static struct gpu_kernel scan_counts = GPU_KERNEL(nufft_tasks_kernels, "scan_counts");
static struct gpu_kernel make_tasks = GPU_KERNEL(nufft_tasks_kernels, "make_tasks");

static struct gpu_grid thread_each(int64_t count)
{
    return (struct gpu_grid){.blocks = ceil_div(count, POINT_THREADS), .threads = POINT_THREADS};
}

static struct point_lines lines_of(const struct nufft_coordinates *coordinates)
{
    struct point_lines lines = {.count = coordinates->count,
                                .single = coordinates->axes[0].dtype == RAFTER_FLOAT32};
    for (int axis = 0; axis < coordinates->dim; axis++)
        lines.axes[axis] = (struct coordinate_line){coordinates->axes[axis].data,
                                                    coordinates->axes[axis].strides[0]};
    return lines;
}

static rafter_status read_extents(const struct gpu_stream *stream, const struct survey_args *args,
                                  int64_t blocks, struct line_extent *found)
{
    TRY(gpu_launch(stream, &survey_points,
                   (struct gpu_grid){.blocks = blocks, .threads = POINT_THREADS}, args));
    return gpu_copy_and_wait(stream, found, args->extents, (size_t)blocks * sizeof *found);
}

static rafter_status run_survey(const struct gpu_stream *stream,
                                const struct nufft_coordinates *coordinates,
                                struct line_extent *found)
{
    const int64_t blocks = (int64_t)coordinates->dim * SURVEY_BLOCKS;
    struct survey_args args = {.points = lines_of(coordinates)};
    TRY(gpu_alloc(stream, GPU_KEPT_MEMORY, (size_t)blocks * sizeof *found, (void **)&args.extents));
    const rafter_status status = read_extents(stream, &args, blocks, found);
    gpu_free(stream, GPU_KEPT_MEMORY, args.extents);
    return status;
}

static void join_extents(const struct line_extent *found, int axis, struct nufft_extent *extent)
{
    struct line_extent all = found[0];
    for (int block = 1; block < SURVEY_BLOCKS; block++)
        all =
            (struct line_extent){fmin(all.low, found[block].low), fmax(all.high, found[block].high),
                                 min64(all.bad, found[block].bad)};
    extent->low[axis] = all.low;
    extent->high[axis] = all.high;
    extent->bad[axis] = all.bad == INT64_MAX ? -1 : all.bad;
}

rafter_status nufft_gpu_survey(const rafter_queue *queue,
                               const struct nufft_coordinates *coordinates,
                               struct nufft_extent *extent)
{
    if (coordinates->count > INT32_MAX)
        return FAIL(RAFTER_ERROR_MEMORY,
                    "%" PRId64 " points are too many: on a GPU, a plan holds fewer than 2^31",
                    coordinates->count);
    struct line_extent found[NUFFT_MAX_DIM][SURVEY_BLOCKS];
    /* The plan may have no grid yet, and may never get one. */
    pool_add_user(&queue->stream.gpu);
    const rafter_status status = run_survey(&queue->stream, coordinates, found[0]);
    pool_remove_user(&queue->stream.gpu);
    TRY(status);
    *extent = (struct nufft_extent){.bad = {-1, -1, -1}};
    for (int axis = 0; axis < coordinates->dim; axis++)
        join_extents(found[axis], axis, extent);
    return RAFTER_OK;
}

/* Needed only while the points are sorted. The counts follow it. */
struct sort_memory {
    _Alignas(16) struct crowd_totals totals;
    uint32_t block_totals[SCAN_THREADS];
};

struct sort {
    const struct gpu_stream *stream;
    const struct gpu_cells *cells;
    const struct nufft_points *given;
    struct sharing sharing;
    struct gpu_points *points;
    struct sort_memory *memory;
    int64_t counts; /* One more than the keys, so that the last has an end. */
};

static uint32_t *counts_of(const struct sort *sort)
{
    return (uint32_t *)(sort->memory + 1);
}

static size_t sort_bytes(const struct sort *sort)
{
    return sizeof *sort->memory + (size_t)sort->counts * sizeof(uint32_t);
}

/* Without records it only counts. */
static rafter_status run_sort(const struct sort *sort, bool records)
{
    const struct columns *columns = &sort->cells->columns;
    const struct sort_args args = {.grid = *sort->cells->grid,
                                   .mapping = sort->given->mapping,
                                   .columns = *columns,
                                   .points = lines_of(&sort->given->coordinates),
                                   .per_column_x = 1.0 / columns->column_x,
                                   .per_column_y = 1.0 / columns->column_y,
                                   .per_tile_planes = 1.0 / columns->tile_planes,
                                   .round_points = (uint32_t)sort->sharing.round_points,
                                   .counts = counts_of(sort),
                                   .records = records ? sort->points->records : NULL,
                                   .weights = sort->points->weights};
    return gpu_launch(sort->stream, &sort_points[columns->dim - 1], thread_each(args.points.count),
                      &args);
}

static rafter_status run_scan(const struct sort *sort)
{
    const struct scan_args args = {
        counts_of(sort), sort->memory->block_totals, sort->counts,
        round_up(ceil_div(sort->counts, SCAN_THREADS), 4 * (int64_t)SCAN_THREADS)};
    const struct gpu_grid grid = {.blocks = ceil_div(args.count, args.span),
                                  .threads = SCAN_THREADS};
    TRY(gpu_launch(sort->stream, &total_counts, grid, &args));
    return gpu_launch(sort->stream, &scan_counts, grid, &args);
}

static rafter_status run_tasks(const struct sort *sort)
{
    const struct columns *columns = &sort->cells->columns;
    const struct gpu_points *points = sort->points;
    const struct sharing *sharing = &sort->sharing;
    const struct task_args args = {.starts = counts_of(sort),
                                   .tasks = points->tasks,
                                   .crowds = points->crowds,
                                   .totals = &sort->memory->totals,
                                   .round_tiles = (uint32_t)sharing->rounds * columns->tiles,
                                   .tiles = columns->tiles,
                                   .tile_planes = columns->tile_planes,
                                   .task_points = (uint32_t)sharing->task_points,
                                   .plane_points = (uint32_t)sharing->plane_points,
                                   .direct_tasks = (uint32_t)sharing->direct_tasks,
                                   .side_tasks = (uint32_t)sharing->side_tasks};
    TRY(gpu_fill(sort->stream, points->tasks, 0, points->task_count * sizeof *points->tasks));
    return gpu_launch(sort->stream, &make_tasks,
                      thread_each((int64_t)args.round_tiles * TILE_THREADS), &args);
}

static rafter_status run_steps(const struct sort *sort)
{
    TRY(gpu_fill(sort->stream, sort->memory, 0, sort_bytes(sort)));
    TRY(run_sort(sort, false));
    TRY(run_scan(sort));
    TRY(run_tasks(sort));
    TRY(run_sort(sort, true));
    return gpu_copy_and_wait(sort->stream, &sort->points->totals, &sort->memory->totals,
                             sizeof sort->points->totals);
}

static rafter_status allocate_points(const struct sort *sort, int64_t *bytes)
{
    const struct gpu_cells *cells = sort->cells;
    const struct sharing *sharing = &sort->sharing;
    struct gpu_points *points = sort->points;
    const int64_t count = sort->given->coordinates.count;
    const int64_t tasks = sharing->rounds * cells->columns.tiles + count / sharing->task_points;
    const int64_t crowds = count / (sharing->direct_tasks * sharing->task_points);
    const bool weighted = cells->grid->type == 3;
    const int64_t weights_at = round_up(count * cells->columns.record_words * 4, PART_ALIGNMENT);
    const int64_t tasks_at =
        weights_at + round_up(weighted * count * cells->cell_bytes, PART_ALIGNMENT);
    const int64_t crowds_at = tasks_at + tasks * (int64_t)sizeof *points->tasks;
    *bytes = crowds_at + crowds * (int64_t)sizeof *points->crowds;
    TRY(gpu_alloc(sort->stream, GPU_KEPT_MEMORY, (size_t)*bytes, (void **)&points->memory));
    points->records = (uint32_t *)points->memory;
    points->weights = weighted ? points->memory + weights_at : NULL;
    points->tasks = (struct column_task *)(points->memory + tasks_at);
    points->crowds = (struct crowd *)(points->memory + crowds_at);
    points->task_count = (uint32_t)tasks;
    points->rounds = (uint32_t)sharing->rounds;
    return RAFTER_OK;
}

static rafter_status fill_points(struct sort *sort, int64_t *bytes)
{
    const struct columns *columns = &sort->cells->columns;
    sort->sharing =
        sharing_choose(&sort->stream->gpu, sort->cells->grid, sort->given->coordinates.count);
    sort->counts = round_up(sort->sharing.rounds * columns->tiles * columns->tile_planes + 1, 4);
    TRY(allocate_points(sort, bytes));
    TRY(gpu_alloc(sort->stream, GPU_KEPT_MEMORY, sort_bytes(sort), (void **)&sort->memory));
    const rafter_status status = run_steps(sort);
    gpu_free(sort->stream, GPU_KEPT_MEMORY, sort->memory);
    return status;
}

rafter_status nufft_gpu_open_points(const rafter_queue *queue, void *grid_state,
                                    const struct nufft_points *given, struct nufft_part *part)
{
    struct gpu_points *points = host_alloc(1, sizeof *points);
    if (!points)
        return RAFTER_ERROR_MEMORY;
    *points = (struct gpu_points){.gpu = queue->stream.gpu};
    struct sort sort = {&queue->stream, grid_state, given, .points = points};
    const rafter_status status = fill_points(&sort, &part->bytes);
    if (status == RAFTER_OK)
        part->state = points;
    else
        nufft_gpu_close_points(points);
    return status;
}

/* Executions on any stream may still be reading them. */
void nufft_gpu_close_points(void *state)
{
    struct gpu_points *points = state;
    pool_free_when_idle(&points->gpu, points->memory);
    free(points);
}
