/* Spreads and interpolates one transform's points, on several threads.
 *
 * A thread takes the next task and spreads it into its own patch. It adds that to the grid only
 * after every earlier task that touches the same cells, so there are no atomics on the grid and
 * each cell's sum has one order. A crowded tile's tasks run side by side, and only add in turn. */
#include "core/arith.h"
#include "core/threads.h"
#include "nufft/accuracy.h"
#include "nufft/cpu.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum {
    /* A long sum of like terms rounds the same way each time. So after this many points, a block's
     * cells are moved to totals in double precision. */
    SHORT_STAGE_POINTS = 64,
    LONG_STAGE_POINTS = 1024,
    POINT_WORK = 32, /* Besides its cells, as bytes that could be moved meanwhile. */
};

struct crew {
    const struct pass *pass;
    struct visit visit;
    _Atomic bool *added; /* For each task. */
    bool *zeroed;        /* For each worker. */
    char *patches;
    int64_t workers;
};

static int64_t patch_cells(const struct cpu_grid *grid)
{
    return grid->tiling.patch_stride[NUFFT_MAX_DIM];
}

static int64_t patch_bytes(const struct cpu_grid *grid)
{
    return round_up(patch_cells(grid) * grid->cell_bytes + PATCH_SLACK_BYTES, CACHE_LINE_BYTES);
}

static int64_t totals_bytes(const struct cpu_grid *grid)
{
    return round_up(2 * patch_cells(grid) * (int64_t)sizeof(double), CACHE_LINE_BYTES);
}

/* Of one kind of flag. There are no more workers than tasks. */
static int64_t flags_bytes(const struct cpu_points *points)
{
    return round_up(points->task_count * (int64_t)sizeof(_Atomic bool), CACHE_LINE_BYTES);
}

static int64_t workers_for(const struct cpu_points *points, int threads)
{
    return min64(points->task_count, threads);
}

/* A point's cells are in cache, and move about four times as fast as memory's. */
int64_t pass_work(const struct cpu_points *points)
{
    const struct cpu_grid *grid = points->grid;
    int64_t bytes = grid->cell_bytes;
    for (int axis = 0; axis < grid->tiling.dim; axis++)
        bytes *= grid->tiling.width;
    return points->count * (POINT_WORK + bytes / 4) + points->task_count * patch_bytes(grid) / 4;
}

int64_t pass_scratch_bytes(const struct cpu_points *points, int threads)
{
    return 2 * flags_bytes(points) +
           workers_for(points, threads) * (patch_bytes(points->grid) + totals_bytes(points->grid));
}

/* A stage may be long only if its rounding is small beside the kernel's error. */
uint16_t pass_stage_points(const struct nufft_grid *grid)
{
    const double error = nufft_error((int)grid->kernel.width, grid->kernel.upsampling, grid->type,
                                     grid->dim, grid->single);
    const bool tight = grid->single || error < (double)LONG_STAGE_POINTS * 0x1p-53;
    return tight ? SHORT_STAGE_POINTS : LONG_STAGE_POINTS;
}

static const char *records_of(const struct cpu_points *points, const struct task *task)
{
    return points->records + task->first * points->record_bytes;
}

static void spread_task(const struct crew *crew, const struct task *task, const struct box *box,
                        char *patch)
{
    const struct cpu_points *points = crew->pass->points;
    const struct cpu_grid *grid = points->grid;
    const uint16_t stage = grid->stage_points;
    uint16_t room[TILE_BLOCKS];
    for (int block = 0; block < TILE_BLOCKS; block++)
        room[block] = stage;
    double *totals = (double *)(patch + patch_bytes(grid));
    bool banked = false;
    const char *records = records_of(points, task);
    for (int64_t left = task->count;;) {
        const int64_t done = grid->kernels->widths[grid->tiling.width].spread(&crew->visit, records,
                                                                              left, patch, room);
        left -= done;
        if (left == 0)
            break;
        records += done * points->record_bytes;
        if (!banked)
            memset(totals, 0, (size_t)totals_bytes(grid));
        banked = true;
        const int block = tag_block(tag_of(records - points->record_bytes));
        const struct box full = block_box(&grid->tiling, box, block);
        grid->kernels->bank(&grid->tiling, &full, patch, totals);
        room[block] = stage;
    }
    if (banked)
        grid->kernels->add_totals(totals, patch_cells(grid), patch);
}

/* Tasks are taken in order, so a thread is at work on this one, and the earliest never waits. */
static void wait_for(const struct crew *crew, int64_t task)
{
    while (!atomic_load_explicit(&crew->added[task], memory_order_acquire))
        sched_yield();
}

static void wait_for_turn(const struct crew *crew, int64_t task)
{
    const struct cpu_points *points = crew->pass->points;
    const int64_t tile = points->tasks[task].tile;
    if (task > 0 && points->tasks[task - 1].tile == tile) {
        wait_for(crew, task - 1);
        return;
    }
    int64_t neighbours[MAX_NEIGHBOURS];
    const int count = tile_neighbours(&points->grid->tiling, tile, neighbours);
    for (int i = 0; i < count; i++) {
        const int64_t last = points->last_tasks[neighbours[i]];
        if (last >= 0 && last < task)
            wait_for(crew, last);
    }
}

/* It is zeroed at its first use, which may never come. */
static char *patch_of(const struct crew *crew, int64_t worker)
{
    const struct cpu_grid *grid = crew->pass->points->grid;
    char *patch = crew->patches + worker * (patch_bytes(grid) + totals_bytes(grid));
    if (!crew->zeroed[worker]) {
        memset(patch, 0, (size_t)patch_bytes(grid));
        crew->zeroed[worker] = true;
    }
    return patch;
}

static void spread_and_add(void *context, int64_t worker, int64_t i)
{
    struct crew *crew = context;
    const struct cpu_points *points = crew->pass->points;
    const struct cpu_grid *grid = points->grid;
    char *patch = patch_of(crew, worker);
    const struct box box = tile_box(&grid->tiling, points->tasks[i].tile);
    spread_task(crew, &points->tasks[i], &box, patch);
    if (crew->workers > 1)
        wait_for_turn(crew, i);
    grid->kernels->add_patch(&grid->tiling, &box, patch, crew->pass->cells);
    atomic_store_explicit(&crew->added[i], true, memory_order_release);
}

static void read_and_interpolate(void *context, int64_t worker, int64_t i)
{
    const struct crew *crew = context;
    const struct cpu_points *points = crew->pass->points;
    const struct cpu_grid *grid = points->grid;
    char *patch = patch_of(crew, worker);
    const struct task *task = &points->tasks[i];
    const struct box box = tile_box(&grid->tiling, task->tile);
    grid->kernels->read_patch(&grid->tiling, &box, crew->pass->cells, patch);
    grid->kernels->widths[grid->tiling.width].interpolate(&crew->visit, records_of(points, task),
                                                          task->count, patch);
}

static void run_pass(const struct pass *pass, void (*task)(void *, int64_t, int64_t))
{
    const struct cpu_points *points = pass->points;
    const int sign = pass->conjugate ? -1 : 1;
    struct crew crew = {.pass = pass,
                        .visit = {&points->grid->tiling, points->grid->horner, pass->values.data,
                                  pass->values.stride, points->record_bytes,
                                  points->weighted ? sign : 0},
                        .added = (_Atomic bool *)pass->scratch,
                        .zeroed = (bool *)(pass->scratch + flags_bytes(points)),
                        .patches = pass->scratch + 2 * flags_bytes(points),
                        .workers = workers_for(points, pass->threads)};
    memset(pass->scratch, 0, 2 * (size_t)flags_bytes(points));
    parallel_for_workers(crew.workers, points->task_count, pass_work(points), task, &crew);
}

void pass_spread(const struct pass *pass)
{
    run_pass(pass, spread_and_add);
}

void pass_interpolate(const struct pass *pass)
{
    run_pass(pass, read_and_interpolate);
}
