/* Takes a batch through grid.h's steps on a GPU, a group of transforms at a time. */
#include "core/arith.h"
#include "core/error.h"
#include "nufft/gpu.h"

#include <string.h>

enum pass { SPREAD, INTERPOLATE, PASSES };

extern struct gpu_family nufft_single1d_kernels, nufft_single2d_kernels, nufft_single3d_kernels,
    nufft_double1d_kernels, nufft_double2d_kernels, nufft_double3d_kernels, nufft_crowds_kernels,
    nufft_modes_kernels;

#define PASS(pass, width, family) GPU_KERNEL(family, #pass "_" #width),
#define PASSES_OF(family)                                                                          \
    {                                                                                              \
        {EACH_WIDTH(PASS, spread, family)},                                                        \
        {                                                                                          \
            EACH_WIDTH(PASS, interpolate, family)                                                  \
        }                                                                                          \
    }

/* Each table is by whether the precision is single. */
static struct gpu_kernel passes[2][NUFFT_MAX_DIM][PASSES][NUFFT_MAX_WIDTH - NUFFT_MIN_WIDTH + 1] = {
    {PASSES_OF(nufft_double1d_kernels), PASSES_OF(nufft_double2d_kernels),
     PASSES_OF(nufft_double3d_kernels)},
    {PASSES_OF(nufft_single1d_kernels), PASSES_OF(nufft_single2d_kernels),
     PASSES_OF(nufft_single3d_kernels)}};
static struct gpu_kernel add_crowds[] = {GPU_KERNEL(nufft_crowds_kernels, "add_double_crowds"),
                                         GPU_KERNEL(nufft_crowds_kernels, "add_single_crowds")};
static struct gpu_kernel move_modes[] = {GPU_KERNEL(nufft_modes_kernels, "move_double_modes"),
                                         GPU_KERNEL(nufft_modes_kernels, "move_single_modes")};

/* Some transforms of a batch. Scratch has their grids, their side grids, and the FFT's work area.
 */
struct group {
    const struct gpu_stream *stream;
    const struct gpu_cells *cells;
    const struct gpu_points *from, *to; /* Spread and interpolated. NULL stands for the modes. */
    const struct nufft_job *job;
    int64_t first, count;
    char *scratch;
};

static int64_t grid_bytes(const struct group *group)
{
    const struct gpu_cells *cells = group->cells;
    return round_up(group->count * cells->columns.cells * cells->cell_bytes, PART_ALIGNMENT);
}

static int64_t side_bytes(const struct group *group)
{
    const struct gpu_cells *cells = group->cells;
    const int64_t sides = group->from ? group->count * group->from->totals.sides : 0;
    return sides * cells->columns.side_cells * cells->cell_bytes;
}

static struct group group_of(const struct nufft_parts *parts, int64_t batch, bool adjoint)
{
    const struct gpu_cells *cells = parts->grid.state;
    const bool from_points = (cells->grid->type == 2) == adjoint;
    struct group group = {.cells = cells,
                          .from = from_points ? parts->points.state : parts->targets.state,
                          .to = from_points ? parts->targets.state : parts->points.state,
                          .count = 1};
    group.count = min64(batch, min64(cells->group, group_choose(&cells->gpu, side_bytes(&group))));
    return group;
}

/* The FFT starts when the side grids are done with, so it works in their place. */
int64_t nufft_gpu_scratch_bytes(const struct nufft_parts *parts, int64_t batch, bool adjoint)
{
    const struct group group = group_of(parts, batch, adjoint);
    const int64_t work = group.cells->fft ? gpu_fft_work_bytes(group.cells->fft, group.count) : 0;
    return PART_ALIGNMENT + grid_bytes(&group) + max64(side_bytes(&group), work);
}

static char *data_of(const struct group *group, const rafter_array *array)
{
    return (char *)array->data + group->first * array->strides[0] * group->cells->cell_bytes;
}

static void copy_horner(const struct nufft_grid *grid, struct pass_args *args)
{
    for (int term = 0; term < NUFFT_MAX_TERMS; term++)
        for (int cell = 0; cell < NUFFT_MAX_WIDTH / 2; cell++)
            if (grid->single)
                args->horner.single[term][cell] = (float)grid->kernel.horner[term][cell];
            else
                args->horner.wide[term][cell] = grid->kernel.horner[term][cell];
}

static rafter_status run_pass(const struct group *group, enum pass pass)
{
    const struct nufft_grid *grid = group->cells->grid;
    const struct gpu_points *points = pass == SPREAD ? group->from : group->to;
    const rafter_array *values = pass == SPREAD ? &group->job->in : &group->job->out;
    struct pass_args args = {.columns = group->cells->columns,
                             .tasks = points->tasks,
                             .records = points->records,
                             .weights = points->weights,
                             .crowds = points->crowds,
                             .values = data_of(group, values),
                             .cells = group->scratch,
                             .sides = group->scratch + grid_bytes(group),
                             .value_stride = values->strides[1],
                             .batch_stride = values->strides[0],
                             .task_count = points->task_count,
                             .crowd_count = points->totals.crowds,
                             .side_count = points->totals.sides,
                             .conjugate = group->job->adjoint,
                             .in_rounds = points->rounds > 1 && values->strides[1] == 1};
    copy_horner(grid, &args);
    const int width = (int)grid->kernel.width;
    const int threads = patch_threads(patch_shape_of(grid->dim, grid->single, width));
    TRY(gpu_launch(
        group->stream, &passes[grid->single][grid->dim - 1][pass][width - NUFFT_MIN_WIDTH],
        (struct gpu_grid){.blocks = group->count * args.task_count, .threads = threads}, &args));
    if (pass == INTERPOLATE || args.crowd_count == 0)
        return RAFTER_OK;
    const int64_t crowd_blocks = ceil_div(2 * (int64_t)args.columns.side_cells, POINT_THREADS);
    return gpu_launch(group->stream, &add_crowds[grid->single],
                      (struct gpu_grid){.blocks = group->count * args.crowd_count * crowd_blocks,
                                        .threads = POINT_THREADS},
                      &args);
}

/* With one mode on each axis, for the caller to change. */
static struct mode_args blank_modes(enum mode_move move)
{
    struct mode_args args = {.move = move};
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++)
        args.axes[axis] = (struct mode_axis){.count = 1, .size = 1, .wrap = INT64_MAX};
    return args;
}

static void take_array(const rafter_array *array, struct mode_args *args)
{
    args->batch_stride = array->strides[0];
    for (int axis = 1; axis < array->rank; axis++) {
        struct mode_axis *line = &args->axes[NUFFT_MAX_DIM - array->rank + axis];
        line->count = array->shape[axis];
        line->stride = array->strides[axis];
    }
}

static rafter_status launch_modes(const struct gpu_stream *stream, bool single, int64_t transforms,
                                  struct mode_args *args)
{
    args->count = args->axes[0].count * args->axes[1].count * args->axes[2].count;
    args->transform_blocks = ceil_div(args->count, (int64_t)MODE_THREADS * MODES_EACH);
    return gpu_launch(
        stream, &move_modes[single],
        (struct gpu_grid){.blocks = transforms * args->transform_blocks, .threads = MODE_THREADS},
        args);
}

static rafter_status run_modes(const struct group *group, enum mode_move move)
{
    const struct nufft_grid *grid = group->cells->grid;
    struct mode_args args = blank_modes(move);
    args.cells = group->scratch;
    for (int axis = 0; axis < grid->dim; axis++) {
        const int64_t modes = grid->modes[axis];
        args.axes[NUFFT_MAX_DIM - grid->dim + axis] = (struct mode_axis){
            .count = modes,
            .size = grid->size[axis],
            .shift = grid->spread_only || grid->fft_order ? 0 : modes / 2,
            .wrap = !grid->spread_only && grid->fft_order ? (modes + 1) / 2 : modes,
            .corrections = group->cells->corrections[axis]};
    }
    if (move != MODES_IN_PLACE) {
        const rafter_array *array = move == MODES_TO_CELLS ? &group->job->in : &group->job->out;
        take_array(array, &args);
        args.modes = data_of(group, array);
    }
    return launch_modes(group->stream, grid->single, group->count, &args);
}

static rafter_status run_fft(const struct group *group, bool to_modes)
{
    const int sign = group->cells->grid->sign;
    const struct gpu_fft_job job = {.cells = group->scratch,
                                    .work = group->scratch + grid_bytes(group),
                                    .transforms = group->count,
                                    .sign = group->job->adjoint ? -sign : sign,
                                    .to_modes = to_modes};
    return group->cells->fft ? gpu_fft_run(group->stream, group->cells->fft, &job) : RAFTER_OK;
}

static rafter_status run_group(const struct group *group)
{
    const bool to_modes = group->to ? group->from && group->job->adjoint : true;
    TRY(gpu_fill(group->stream, group->scratch, 0,
                 (size_t)(grid_bytes(group) + side_bytes(group))));
    if (group->from)
        TRY(run_pass(group, SPREAD));
    if (!to_modes)
        TRY(run_modes(group, group->from ? MODES_IN_PLACE : MODES_TO_CELLS));
    TRY(run_fft(group, to_modes));
    if (to_modes)
        TRY(run_modes(group, group->to ? MODES_IN_PLACE : MODES_FROM_CELLS));
    return group->to ? run_pass(group, INTERPOLATE) : RAFTER_OK;
}

rafter_status nufft_gpu_execute(const rafter_queue *queue, const struct nufft_parts *parts,
                                const struct nufft_job *job, char *scratch)
{
    const int64_t batch = job->in.shape[0];
    struct group group = group_of(parts, batch, job->adjoint);
    group.stream = &queue->stream;
    group.job = job;
    group.scratch = scratch + -(uintptr_t)scratch % PART_ALIGNMENT;
    for (; group.first < batch; group.first += group.count) {
        group.count = min64(group.count, batch - group.first);
        TRY(run_group(&group));
    }
    return RAFTER_OK;
}

rafter_status nufft_gpu_clear(const rafter_queue *queue, const rafter_array *out)
{
    struct mode_args args = blank_modes(MODES_CLEAR);
    take_array(out, &args);
    args.modes = out->data;
    return launch_modes(&queue->stream, out->dtype == RAFTER_COMPLEX64, out->shape[0], &args);
}
