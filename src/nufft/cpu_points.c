/* Surveys the caller's points, and sorts them by tile into records.
 *
 * It is a counting sort, in which each thread takes a share of the points. The sort is stable, so
 * the shares do not show in its result. */
#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"
#include "core/threads.h"
#include "nufft/cpu.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SHARES = 64,
    MIN_SHARE_POINTS = 16384, /* Fewer take less time than waking a thread. */
    SORT_WORK = 32,           /* For a point, as bytes that could be moved meanwhile. */
};

static int64_t shares_for(int64_t count)
{
    const int64_t most = min64(count / MIN_SHARE_POINTS, MAX_SHARES);
    return most > 1 ? min64(most, thread_count()) : 1;
}

struct survey {
    const struct nufft_place_kernels *places;
    const struct nufft_coordinates *coordinates;
    int64_t shares;
    struct nufft_extent extents[MAX_SHARES];
};

static int64_t first_not_finite(const double *x)
{
    int64_t i = 0;
    while (isfinite(x[i]))
        i++;
    return i;
}

static void survey_share(void *context, int64_t share)
{
    struct survey *survey = context;
    const struct nufft_coordinates *coordinates = survey->coordinates;
    const int64_t start = coordinates->count * share / survey->shares;
    const int64_t end = coordinates->count * (share + 1) / survey->shares;
    struct nufft_extent extent = {.bad = {-1, -1, -1}};
    for (int axis = 0; axis < coordinates->dim; axis++) {
        extent.low[axis] = INFINITY;
        extent.high[axis] = -INFINITY;
        for (int64_t first = start; first < end && extent.bad[axis] < 0; first += STRIP_POINTS) {
            _Alignas(CACHE_LINE_BYTES) double x[STRIP_POINTS];
            const int64_t count = min64(STRIP_POINTS, end - first);
            survey->places->load(&coordinates->axes[axis], first, count, x);
            if (!survey->places->widen(x, count, &extent.low[axis], &extent.high[axis]))
                extent.bad[axis] = first + first_not_finite(x);
        }
    }
    survey->extents[share] = extent;
}

rafter_status nufft_cpu_survey(const rafter_queue *queue,
                               const struct nufft_coordinates *coordinates,
                               struct nufft_extent *extent)
{
    if (coordinates->count > INT64_C(1) << TAG_POSITION_BITS)
        return FAIL(RAFTER_ERROR_MEMORY, "%" PRId64 " points are too many: a plan holds up to 2^%d",
                    coordinates->count, TAG_POSITION_BITS);
    struct survey survey = {.places = CPU_TABLE_FOR(nufft_place_kernels, queue->cpu_path),
                            .coordinates = coordinates,
                            .shares = shares_for(coordinates->count)};
    parallel_for(survey.shares, coordinates->count * coordinates->dim * (int64_t)sizeof(float),
                 survey_share, &survey);
    *extent = survey.extents[0];
    for (int64_t share = 1; share < survey.shares; share++)
        for (int axis = 0; axis < coordinates->dim; axis++) {
            extent->low[axis] = fmin(extent->low[axis], survey.extents[share].low[axis]);
            extent->high[axis] = fmax(extent->high[axis], survey.extents[share].high[axis]);
            if (extent->bad[axis] < 0)
                extent->bad[axis] = survey.extents[share].bad[axis];
        }
    return RAFTER_OK;
}

struct sort {
    const struct nufft_points *given;
    struct cpu_points *points;
    int64_t shares, tiles;
    int64_t pitch;   /* Whole cache lines, so that threads write to none in common. */
    int64_t *counts; /* [shares][pitch]: a share's points in each tile, and then its next record. */
    int64_t *starts; /* [tiles + 1] */
};

static void load_strip(const struct sort *sort, int64_t first, int64_t end, struct strip *strip)
{
    const struct nufft_place_kernels *places = sort->points->grid->places;
    const struct nufft_points *given = sort->given;
    strip->first = first;
    strip->count = min64(STRIP_POINTS, end - first);
    for (int axis = 0; axis < given->coordinates.dim; axis++) {
        double *x = strip->x[given->coordinates.dim - 1 - axis];
        places->load(&given->coordinates.axes[axis], first, strip->count, x);
        if (given->mapping.periodic)
            places->fold(x, strip->count, fmax(-given->extent.low[axis], given->extent.high[axis]));
    }
}

/* Strips start at the same points whatever the shares, since a loop's tail may round differently.
 */
static int64_t share_start(const struct sort *sort, int64_t share)
{
    const int64_t count = sort->points->count;
    return min64(round_up(count * share / sort->shares, STRIP_POINTS), count);
}

static void count_share(void *context, int64_t share)
{
    const struct sort *sort = context;
    const struct cpu_grid *grid = sort->points->grid;
    int64_t *counts = sort->counts + share * sort->pitch;
    memset(counts, 0, (size_t)sort->tiles * sizeof *counts);
    const int64_t end = share_start(sort, share + 1);
    struct strip strip;
    for (int64_t first = share_start(sort, share); first < end; first += STRIP_POINTS) {
        load_strip(sort, first, end, &strip);
        grid->places->find_tiles(&grid->tiling, &sort->given->mapping, &strip);
        const int64_t count = strip.count;
        for (int64_t i = 0; i < count; i++)
            counts[strip.tile[i]]++;
    }
}

static void assign_records(const struct sort *sort)
{
    int64_t next = 0;
    for (int64_t tile = 0; tile < sort->tiles; tile++) {
        sort->starts[tile] = next;
        for (int64_t share = 0; share < sort->shares; share++) {
            const int64_t count = sort->counts[share * sort->pitch + tile];
            sort->counts[share * sort->pitch + tile] = next;
            next += count;
        }
    }
    sort->starts[sort->tiles] = next;
}

static void file_share(void *context, int64_t share)
{
    const struct sort *sort = context;
    const struct cpu_points *points = sort->points;
    const struct cpu_grid *grid = points->grid;
    const int64_t end = share_start(sort, share + 1);
    struct strip strip;
    for (int64_t first = share_start(sort, share); first < end; first += STRIP_POINTS) {
        load_strip(sort, first, end, &strip);
        grid->places->locate(&grid->tiling, &sort->given->mapping, &strip);
        if (points->weighted)
            grid->places->weigh(grid->grid, &sort->given->mapping, &strip);
        grid->kernels->file(&strip, grid->tiling.dim, points->weighted,
                            sort->counts + share * sort->pitch, points->records);
    }
}

static rafter_status sort_points(const struct nufft_points *given, struct cpu_points *points)
{
    points->records =
        host_alloc((size_t)(points->count + POINTS_AHEAD), (size_t)points->record_bytes);
    if (!points->records)
        return RAFTER_ERROR_MEMORY;
    memset(points->records + points->count * points->record_bytes, 0,
           (size_t)(POINTS_AHEAD * points->record_bytes));
    struct sort sort = {given, points, .tiles = tiling_count(&points->grid->tiling)};
    /* The counts never outnumber the points by much. */
    sort.shares = min64(shares_for(points->count), ceil_div(points->count, sort.tiles));
    sort.pitch = round_up(sort.tiles + 1, CACHE_LINE_BYTES / sizeof(int64_t));
    sort.counts = host_alloc((size_t)((sort.shares + 1) * sort.pitch), sizeof(int64_t));
    if (!sort.counts)
        return RAFTER_ERROR_MEMORY;
    sort.starts = sort.counts + sort.shares * sort.pitch;
    parallel_for(sort.shares, points->count * SORT_WORK, count_share, &sort);
    assign_records(&sort);
    parallel_for(sort.shares, points->count * SORT_WORK, file_share, &sort);
    const rafter_status status = tasks_make(sort.starts, points);
    free(sort.counts);
    return status;
}

rafter_status nufft_cpu_open_points(const rafter_queue *queue, void *grid_state,
                                    const struct nufft_points *given, struct nufft_part *part)
{
    (void)queue;
    const struct cpu_grid *grid = grid_state;
    struct cpu_points *points = host_alloc(1, sizeof *points);
    if (!points)
        return RAFTER_ERROR_MEMORY;
    const bool weighted = grid->grid->type == 3;
    const int64_t reals = grid->tiling.dim + 2 * weighted;
    *points = (struct cpu_points){.grid = grid,
                                  .count = given->coordinates.count,
                                  .record_bytes =
                                      (int64_t)sizeof(uint64_t) + reals * grid->cell_bytes / 2,
                                  .weighted = weighted,
                                  .threads = thread_count()};
    const rafter_status status = sort_points(given, points);
    if (status != RAFTER_OK) {
        nufft_cpu_close_points(points);
        return status;
    }
    *part = (struct nufft_part){points, (points->count + POINTS_AHEAD) * points->record_bytes +
                                            points->task_count * (int64_t)sizeof *points->tasks +
                                            tiling_count(&grid->tiling) * (int64_t)sizeof(int64_t)};
    return RAFTER_OK;
}

void nufft_cpu_close_points(void *state)
{
    struct cpu_points *points = state;
    if (!points)
        return;
    free(points->records);
    free(points->tasks);
    free(points->last_tasks);
    free(points);
}
