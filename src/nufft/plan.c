/* A plan's life, and the setting of its points. */
#include "nufft/plan.h"

#include "core/alloc.h"
#include "core/array.h"
#include "core/error.h"
#include "nufft/check.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void nufft_lock_to_read(const rafter_nufft *plan)
{
    lock_to_read((struct lock *)&plan->lock);
}

void nufft_unlock(const rafter_nufft *plan)
{
    lock_release((struct lock *)&plan->lock);
}

/* Closes a setting, but for what it shares with the one that is kept. */
static void close_setting(const struct nufft_backend *backend, const struct nufft_setting *setting,
                          const struct nufft_setting *kept)
{
    const struct nufft_parts *parts = &setting->parts;
    if (parts->targets.state)
        backend->close_points(parts->targets.state);
    if (parts->points.state)
        backend->close_points(parts->points.state);
    if (parts->grid.state && parts->grid.state != kept->parts.grid.state)
        backend->close_grid(parts->grid.state);
    if (setting->grid != kept->grid)
        free(setting->grid);
}

static bool same_grid(const struct nufft_grid *a, const struct nufft_grid *b)
{
    return a->kernel.width == b->kernel.width && a->kernel.upsampling == b->kernel.upsampling &&
           memcmp(a->size, b->size, sizeof a->size) == 0 &&
           memcmp(a->modes, b->modes, sizeof a->modes) == 0;
}

/* Gives next the design's grid, which is the present one if that is the same. */
static rafter_status take_grid(const struct nufft_setting *present,
                               const struct nufft_design *design, struct nufft_setting *next)
{
    next->tolerance = design->tolerance;
    if (present->grid && same_grid(present->grid, &design->grid)) {
        next->grid = present->grid;
        return RAFTER_OK;
    }
    next->grid = host_alloc(1, sizeof *next->grid);
    if (!next->grid)
        return RAFTER_ERROR_MEMORY;
    *next->grid = design->grid;
    return RAFTER_OK;
}

/* Until there are points. It also finds out whether any grid can fit. */
static rafter_status guess_setting(const struct nufft_problem *problem,
                                   struct nufft_setting *setting)
{
    const int64_t *modes = problem->args.modes;
    const double count = (double)modes[0] * (double)modes[1] * (double)modes[2];
    const struct nufft_cloud points = {.count = (int64_t)fmin(count, (double)ARRAY_MAX_BYTES)};
    const struct nufft_cloud targets = {.count = problem->args.type == 3};
    struct nufft_design design;
    TRY(nufft_design(problem, &points, &targets, &design));
    *setting = (struct nufft_setting){.n_points = -1};
    return take_grid(&(struct nufft_setting){0}, &design, setting);
}

rafter_status nufft_create_forced(const rafter_queue *queue, const rafter_nufft_create_args *args,
                                  struct nufft_forced forced, rafter_nufft **plan)
{
    REQUIRE(plan);
    *plan = NULL;
    TRY(rafter_queue_check(queue));
    struct nufft_problem problem = {.forced = forced};
    TRY(nufft_check_create(args, &problem.args));
    const struct nufft_backend *backend = nufft_backend_of(queue);
    rafter_device_info device = {.struct_size = sizeof device};
    TRY(rafter_device_describe(queue->device, &device));
    problem.memory_bytes = device.memory_bytes;
    backend->costs(queue, problem.args.type, problem.args.dim,
                   problem.args.dtype == RAFTER_COMPLEX64, &problem.costs);

    struct nufft_setting setting;
    TRY(guess_setting(&problem, &setting));
    rafter_nufft *made = host_alloc(1, sizeof *made);
    if (!made) {
        free(setting.grid);
        return RAFTER_ERROR_MEMORY;
    }
    *made = (rafter_nufft){.device = queue->device,
                           .backend = backend,
                           .problem = problem,
                           .lock = LOCK_INITIALIZER,
                           .setting = setting};
    *plan = made;
    return RAFTER_OK;
}

rafter_status rafter_nufft_create(const rafter_queue *queue, const rafter_nufft_create_args *args,
                                  rafter_nufft **plan)
{
    return nufft_create_forced(queue, args, (struct nufft_forced){0}, plan);
}

void rafter_nufft_destroy(rafter_nufft *plan)
{
    if (!plan)
        return;
    close_setting(plan->backend, &plan->setting, &(struct nufft_setting){0});
    lock_destroy(&plan->lock);
    free(plan);
}

/* Finds the extent, and names the first point that is not finite. */
static rafter_status survey(const rafter_queue *queue, const rafter_nufft *plan, const char *noun,
                            struct nufft_points *points)
{
    if (points->coordinates.count == 0)
        return RAFTER_OK;
    TRY(plan->backend->survey(queue, &points->coordinates, &points->extent));
    const int64_t *bad = points->extent.bad;
    int first = -1;
    for (int axis = 0; axis < points->coordinates.dim; axis++)
        if (bad[axis] >= 0 && (first < 0 || bad[axis] < bad[first]))
            first = axis;
    if (first >= 0)
        return FAIL(RAFTER_ERROR_VALUE,
                    "%s %" PRId64 " is not finite: %ss[%d] holds a NaN or an infinity at position "
                    "%" PRId64,
                    noun, bad[first], noun, first, bad[first]);
    return RAFTER_OK;
}

/* The design knew the grid's size, but not what the back end adds to it. */
static rafter_status check_fit(const rafter_nufft *plan, const struct nufft_parts *parts)
{
    const int64_t bytes = parts->grid.bytes + parts->points.bytes + parts->targets.bytes +
                          plan->backend->scratch_bytes(parts, 1, false);
    if (bytes > plan->problem.memory_bytes)
        return FAIL(RAFTER_ERROR_MEMORY,
                    "the grid and the points need %" PRId64 " bytes, but the device has %" PRId64,
                    bytes, plan->problem.memory_bytes);
    return RAFTER_OK;
}

/* A back end's failure may leave anything in the part, which must then not be closed. */
static rafter_status keep_if_open(rafter_status status, struct nufft_part *part)
{
    if (status != RAFTER_OK)
        part->state = NULL;
    return status;
}

static rafter_status open_parts(const rafter_queue *queue, const rafter_nufft *plan,
                                const struct nufft_points *points,
                                const struct nufft_points *targets, struct nufft_setting *next)
{
    const struct nufft_backend *backend = plan->backend;
    struct nufft_parts *parts = &next->parts;
    if (next->grid == plan->setting.grid && plan->setting.parts.grid.state) {
        parts->grid = plan->setting.parts.grid;
        next->fft = plan->setting.fft;
    } else {
        struct nufft_kernel *kernel = &next->grid->kernel;
        nufft_kernel_design((int)kernel->width, kernel->upsampling, next->grid->single, kernel);
        TRY(keep_if_open(backend->open_grid(queue, next->grid, &parts->grid, &next->fft),
                         &parts->grid));
    }
    TRY(keep_if_open(backend->open_points(queue, parts->grid.state, points, &parts->points),
                     &parts->points));
    if (next->n_targets > 0)
        TRY(keep_if_open(backend->open_points(queue, parts->grid.state, targets, &parts->targets),
                         &parts->targets));
    return check_fit(plan, parts);
}

static rafter_status open_setting(const rafter_queue *queue, const rafter_nufft *plan,
                                  struct nufft_points *points, struct nufft_points *targets,
                                  struct nufft_setting *next)
{
    const rafter_nufft_create_args *args = &plan->problem.args;
    struct nufft_design design;
    TRY(nufft_design(&plan->problem, &(struct nufft_cloud){next->n_points, points->extent},
                     &(struct nufft_cloud){next->n_targets, targets->extent}, &design));
    TRY(take_grid(&plan->setting, &design, next));
    if (next->n_points == 0 || (args->type == 3 && next->n_targets == 0) || args->modes[0] == 0 ||
        args->modes[1] == 0 || args->modes[2] == 0)
        return RAFTER_OK;
    points->mapping = design.points;
    targets->mapping = design.targets;
    return open_parts(queue, plan, points, targets, next);
}

rafter_status rafter_nufft_set_points(const rafter_queue *queue, rafter_nufft *plan,
                                      const rafter_nufft_set_points_args *args)
{
    struct nufft_points points = {0};
    struct nufft_points targets = {0};
    TRY(rafter_queue_check(queue));
    TRY(nufft_check_queue(queue, plan));
    TRY(nufft_check_points(plan, args, &points.coordinates, &targets.coordinates));
    TRY(survey(queue, plan, "point", &points));
    TRY(survey(queue, plan, "target", &targets));

    struct nufft_setting next = {.n_points = points.coordinates.count,
                                 .n_targets = targets.coordinates.count};
    lock_to_write(&plan->lock);
    const rafter_status status = open_setting(queue, plan, &points, &targets, &next);
    if (status == RAFTER_OK) {
        close_setting(plan->backend, &plan->setting, &next);
        plan->setting = next;
    } else {
        close_setting(plan->backend, &next, &plan->setting);
    }
    nufft_unlock(plan);
    return status;
}
