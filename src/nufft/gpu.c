/* nufft's GPU back end: what it keeps of a grid, and its table. */
#include "nufft/gpu.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"
#include "gpu/pool.h"

#include <stdlib.h>

extern struct gpu_family nufft_modes_kernels;
static struct gpu_kernel find_corrections = GPU_KERNEL(nufft_modes_kernels, "find_corrections");

static void close_grid(void *state)
{
    struct gpu_cells *cells = state;
    pool_free_when_idle(&cells->gpu, cells->tables);
    gpu_fft_destroy(cells->fft);
    pool_remove_user(&cells->gpu);
    free(cells);
}

static int64_t table_bytes(const struct gpu_cells *cells, int axes)
{
    int64_t entries = 0;
    for (int axis = 0; axis < axes; axis++)
        entries += cells->grid->modes[axis] / 2 + 1;
    return entries * cells->cell_bytes / 2;
}

static rafter_status make_tables(const struct gpu_stream *stream, struct gpu_cells *cells)
{
    const struct nufft_grid *grid = cells->grid;
    TRY(gpu_alloc(stream, GPU_KEPT_MEMORY, (size_t)table_bytes(cells, grid->dim),
                  (void **)&cells->tables));
    for (int axis = 0; axis < grid->dim; axis++) {
        const struct correction_args args = {grid->kernel, cells->tables + table_bytes(cells, axis),
                                             grid->modes[axis] / 2 + 1, grid->size[axis],
                                             grid->single};
        cells->corrections[axis] = args.table;
        TRY(gpu_launch(stream, &find_corrections,
                       (struct gpu_grid){.blocks = ceil_div(args.count, MODE_THREADS),
                                         .threads = MODE_THREADS},
                       &args));
    }
    return gpu_wait(stream);
}

static rafter_status fill_grid(const struct gpu_stream *stream, struct gpu_cells *cells)
{
    TRY(columns_choose(cells->grid, &cells->columns));
    cells->group = group_choose(&cells->gpu, cells->columns.cells * cells->cell_bytes);
    if (cells->grid->spread_only)
        return RAFTER_OK;
    TRY(gpu_fft_create(cells, &cells->fft));
    return make_tables(stream, cells);
}

static rafter_status open_grid(const rafter_queue *queue, const struct nufft_grid *grid,
                               struct nufft_part *part, const char **fft)
{
    struct gpu_cells *cells = host_alloc(1, sizeof *cells);
    if (!cells)
        return RAFTER_ERROR_MEMORY;
    *cells = (struct gpu_cells){
        .grid = grid, .gpu = queue->stream.gpu, .cell_bytes = grid->single ? 8 : 16};
    pool_add_user(&cells->gpu);
    const rafter_status status = fill_grid(&queue->stream, cells);
    if (status != RAFTER_OK) {
        close_grid(cells);
        return status;
    }
    *part = (struct nufft_part){cells, cells->fft ? table_bytes(cells, grid->dim) : 0};
    if (cells->fft)
        *fft = "cufft";
    return RAFTER_OK;
}

const struct nufft_backend nufft_gpu = {.costs = nufft_gpu_costs,
                                        .survey = nufft_gpu_survey,
                                        .open_grid = open_grid,
                                        .close_grid = close_grid,
                                        .open_points = nufft_gpu_open_points,
                                        .close_points = nufft_gpu_close_points,
                                        .scratch_bytes = nufft_gpu_scratch_bytes,
                                        .execute = nufft_gpu_execute,
                                        .clear = nufft_gpu_clear};
