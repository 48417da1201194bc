/* Takes each transform of a batch through grid.h's steps.
 *
 * Transforms on small grids run side by side, each in a lane with a grid of its own, since threads
 * then share nothing. The others run one at a time on all threads. The bits are the same. */
#include "core/arith.h"
#include "core/threads.h"
#include "nufft/cpu.h"
#include "nufft/fft.h"

enum {
    /* A larger grid keeps all threads busy by itself, and one for each would overflow the cache. */
    MAX_LANE_GRID_BYTES = 8 << 20,
    CELL_WORK = 4, /* Zeroing and the FFT take as long as moving the grid this many times. */
};

/* Some transforms of a batch, and how they share the threads and the scratch. */
struct round {
    const struct cpu_grid *grid;
    const struct cpu_points *points, *targets;
    int64_t first, end, lanes;
    int threads;                               /* Of each lane. */
    int64_t grid_bytes, fft_bytes, lane_bytes; /* A lane has its grid, the FFT's and a pass's. */
    const struct nufft_job *job;
    char *scratch;
};

/* The first round has whole multiples of its lanes, and a second has what is left. */
static void plan_round(const struct nufft_parts *parts, int64_t first, int64_t batch,
                       struct round *round)
{
    const struct cpu_grid *grid = parts->grid.state;
    const struct cpu_points *points = parts->points.state;
    const int64_t left = batch - first;
    const int64_t lanes = grid->bytes <= MAX_LANE_GRID_BYTES ? min64(left, points->threads) : 1;
    *round = (struct round){.grid = grid,
                            .points = points,
                            .targets = parts->targets.state,
                            .first = first,
                            .end = batch - left % lanes,
                            .lanes = lanes,
                            .threads = (int)ceil_div(points->threads, lanes),
                            .grid_bytes = round_up(grid->bytes, CACHE_LINE_BYTES)};
    if (grid->fft)
        round->fft_bytes = round_up(fft_scratch_bytes(grid->fft, round->threads), CACHE_LINE_BYTES);
    round->lane_bytes =
        round->grid_bytes + round->fft_bytes +
        max64(pass_scratch_bytes(points, round->threads),
              round->targets ? pass_scratch_bytes(round->targets, round->threads) : 0);
}

int64_t nufft_cpu_scratch_bytes(const struct nufft_parts *parts, int64_t batch, bool adjoint)
{
    (void)adjoint;
    int64_t bytes = 0;
    struct round round;
    for (int64_t first = 0; first < batch; first = round.end) {
        plan_round(parts, first, batch, &round);
        bytes = max64(bytes, round.lanes * round.lane_bytes);
    }
    return bytes + CACHE_LINE_BYTES;
}

/* One transform, in its lane. */
struct transform {
    const struct round *round;
    int64_t index;
    char *cells;
};

static char *data_of(const struct transform *transform, const rafter_array *array)
{
    return (char *)array->data +
           transform->index * array->strides[0] * transform->round->grid->cell_bytes;
}

static struct modes modes_of(const struct transform *transform, const rafter_array *array)
{
    struct modes modes = {.data = data_of(transform, array)};
    const int dim = transform->round->grid->tiling.dim;
    for (int axis = 0; axis < dim; axis++)
        modes.stride[axis] = array->strides[dim - axis];
    return modes;
}

static struct pass pass_of(const struct transform *transform, const struct cpu_points *points,
                           const rafter_array *values)
{
    const struct round *round = transform->round;
    return (struct pass){.points = points,
                         .values = {data_of(transform, values), values->strides[1]},
                         .conjugate = round->job->adjoint,
                         .cells = transform->cells,
                         .threads = round->threads,
                         .scratch = transform->cells + round->grid_bytes + round->fft_bytes};
}

static void spread(const struct transform *transform, const struct cpu_points *points)
{
    const struct pass pass = pass_of(transform, points, &transform->round->job->in);
    pass_spread(&pass);
}

static void interpolate(const struct transform *transform, const struct cpu_points *points)
{
    const struct pass pass = pass_of(transform, points, &transform->round->job->out);
    pass_interpolate(&pass);
}

static void run_fft(const struct transform *transform, enum fft_direction direction)
{
    const struct round *round = transform->round;
    const int sign = round->grid->grid->sign;
    if (round->grid->fft)
        fft_run(round->grid->fft, round->threads, transform->cells,
                round->job->adjoint ? -sign : sign, direction,
                transform->cells + round->grid_bytes);
}

static void run_transform(const struct transform *transform)
{
    const struct round *round = transform->round;
    const struct cpu_grid *grid = round->grid;
    const struct nufft_job *job = round->job;
    cells_zero(grid, transform->cells);
    if (grid->grid->type == 3 && !job->adjoint) {
        spread(transform, round->points);
        modes_in_place(grid, transform->cells);
        run_fft(transform, FFT_FROM_MODES);
        interpolate(transform, round->targets);
    } else if (grid->grid->type == 3) {
        spread(transform, round->targets);
        run_fft(transform, FFT_TO_MODES);
        modes_in_place(grid, transform->cells);
        interpolate(transform, round->points);
    } else if ((grid->grid->type == 1) != job->adjoint) {
        const struct modes modes = modes_of(transform, &job->out);
        spread(transform, round->points);
        run_fft(transform, FFT_TO_MODES);
        modes_from_cells(grid, transform->cells, &modes);
    } else {
        const struct modes modes = modes_of(transform, &job->in);
        modes_to_cells(grid, &modes, transform->cells);
        run_fft(transform, FFT_FROM_MODES);
        interpolate(transform, round->points);
    }
}

static void run_in_lane(void *context, int64_t lane, int64_t i)
{
    const struct round *round = context;
    struct transform transform = {round, round->first + i,
                                  round->scratch + lane * round->lane_bytes};
    run_transform(&transform);
}

static int64_t work_of(const struct round *round, int64_t transforms)
{
    const int64_t each = CELL_WORK * round->grid->bytes + pass_work(round->points) +
                         (round->targets ? pass_work(round->targets) : 0);
    return min64(transforms, INT64_MAX / each) * each;
}

rafter_status nufft_cpu_execute(const rafter_queue *queue, const struct nufft_parts *parts,
                                const struct nufft_job *job, char *scratch)
{
    (void)queue;
    struct round round;
    for (int64_t first = 0; first < job->in.shape[0]; first = round.end) {
        plan_round(parts, first, job->in.shape[0], &round);
        round.job = job;
        round.scratch = scratch + -(uintptr_t)scratch % CACHE_LINE_BYTES;
        const int64_t count = round.end - first;
        parallel_for_workers(round.lanes, count, work_of(&round, count), run_in_lane, &round);
    }
    return RAFTER_OK;
}
