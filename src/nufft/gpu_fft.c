/* A grid's FFT, by cuFFT.
 *
 * A large grid of three axes takes two steps: lines along the slowest axis, and then whole planes,
 * but only those that hold modes. That spares a third of the work when the grid is twice the modes.
 */
#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"
#include "nufft/cufft.h"
#include "nufft/gpu.h"

#include <pthread.h>
#include <stdlib.h>

enum { ONE, WHOLE_GROUP, LINES, PLANES, PLAN_KINDS };

struct gpu_fft {
    const struct gpu_cells *cells;
    struct fft_plan {
        int handle;
        bool made;
        size_t work_bytes;
    } plans[PLAN_KINDS];
    int64_t end_planes;   /* At each end of the slowest axis. */
    pthread_mutex_t lock; /* A plan has one stream and one work area, until its work is enqueued. */
};

struct fft_shape {
    int rank;
    const int64_t *sizes;
    int64_t stride, distance, batch;
};

static rafter_status make_plan(struct gpu_fft *fft, int kind, struct fft_shape shape)
{
    struct fft_plan *plan = &fft->plans[kind];
    int64_t sizes[NUFFT_MAX_DIM] = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        sizes[axis] = shape.sizes[axis];
    int64_t *layout = shape.stride == 1 ? NULL : sizes;
    TRY(CUFFT(cufftCreate, &plan->handle));
    plan->made = true;
    TRY(CUFFT(cufftSetAutoAllocation, plan->handle, 0));
    return CUFFT(cufftMakePlanMany64, plan->handle, shape.rank, sizes, layout, shape.stride,
                 shape.distance, layout, shape.stride, shape.distance,
                 fft->cells->grid->single ? CUFFT_C2C : CUFFT_Z2Z, shape.batch, &plan->work_bytes);
}

static void destroy_plans(struct gpu_fft *fft)
{
    for (int kind = 0; kind < PLAN_KINDS; kind++) {
        if (fft->plans[kind].made)
            cufft.cufftDestroy(fft->plans[kind].handle);
        fft->plans[kind] = (struct fft_plan){0};
    }
}

static rafter_status make_plans(struct gpu_fft *fft)
{
    const struct gpu_cells *cells = fft->cells;
    const struct nufft_grid *grid = cells->grid;
    if (grid->dim == 3 && cells->group == 1) {
        const int64_t plane = cells->columns.plane_cells;
        fft->end_planes = ceil_div(grid->modes[0], 2);
        TRY(make_plan(fft, LINES, (struct fft_shape){1, grid->size, plane, 1, plane}));
        /* Lines that cuFFT cannot transform in one pass take longer than its whole FFT. */
        if (fft->plans[LINES].work_bytes == 0)
            return make_plan(fft, PLANES,
                             (struct fft_shape){2, grid->size + 1, 1, plane, fft->end_planes});
        destroy_plans(fft);
    }
    struct fft_shape shape = {grid->dim, grid->size, 1, nufft_cells(grid), 1};
    TRY(make_plan(fft, ONE, shape));
    shape.batch = cells->group;
    return cells->group > 1 ? make_plan(fft, WHOLE_GROUP, shape) : RAFTER_OK;
}

rafter_status gpu_fft_create(const struct gpu_cells *cells, struct gpu_fft **fft)
{
    TRY(cufft_open());
    struct gpu_fft *made = host_alloc(1, sizeof *made);
    if (!made)
        return RAFTER_ERROR_MEMORY;
    *made = (struct gpu_fft){.cells = cells, .lock = PTHREAD_MUTEX_INITIALIZER};
    const rafter_status status = IN_CONTEXT(&cells->gpu, make_plans(made));
    if (status == RAFTER_OK)
        *fft = made;
    else
        gpu_fft_destroy(made);
    return status;
}

void gpu_fft_destroy(struct gpu_fft *fft)
{
    if (fft)
        TIDY_UP(&fft->cells->gpu, destroy_plans(fft));
    free(fft);
}

int64_t gpu_fft_work_bytes(const struct gpu_fft *fft, int64_t transforms)
{
    int64_t bytes = 0;
    for (int kind = 0; kind < PLAN_KINDS; kind++)
        if (kind != WHOLE_GROUP || transforms == fft->cells->group)
            bytes = max64(bytes, (int64_t)fft->plans[kind].work_bytes);
    return bytes;
}

static rafter_status run_plan(const struct gpu_stream *stream, const struct gpu_fft *fft,
                              const struct gpu_fft_job *job, int kind, int64_t first_cell)
{
    const struct fft_plan *plan = &fft->plans[kind];
    char *cells = job->cells + first_cell * fft->cells->cell_bytes;
    TRY(CUFFT(cufftSetStream, plan->handle, stream->handle));
    if (plan->work_bytes > 0)
        TRY(CUFFT(cufftSetWorkArea, plan->handle, job->work));
    return fft->cells->grid->single ? CUFFT(cufftExecC2C, plan->handle, cells, cells, job->sign)
                                    : CUFFT(cufftExecZ2Z, plan->handle, cells, cells, job->sign);
}

static rafter_status run_plans(const struct gpu_stream *stream, const struct gpu_fft *fft,
                               const struct gpu_fft_job *job)
{
    const struct columns *columns = &fft->cells->columns;
    if (fft->plans[LINES].made) {
        if (job->to_modes)
            TRY(run_plan(stream, fft, job, LINES, 0));
        TRY(run_plan(stream, fft, job, PLANES, 0));
        TRY(run_plan(stream, fft, job, PLANES,
                     columns->cells - fft->end_planes * columns->plane_cells));
        return job->to_modes ? RAFTER_OK : run_plan(stream, fft, job, LINES, 0);
    }
    if (fft->plans[WHOLE_GROUP].made && job->transforms == fft->cells->group)
        return run_plan(stream, fft, job, WHOLE_GROUP, 0);
    for (int64_t i = 0; i < job->transforms; i++)
        TRY(run_plan(stream, fft, job, ONE, i * columns->cells));
    return RAFTER_OK;
}

rafter_status gpu_fft_run(const struct gpu_stream *stream, struct gpu_fft *fft,
                          const struct gpu_fft_job *job)
{
    pthread_mutex_lock(&fft->lock);
    const rafter_status status = IN_CONTEXT(&stream->gpu, run_plans(stream, fft, job));
    pthread_mutex_unlock(&fft->lock);
    return status;
}
