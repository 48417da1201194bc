/* nufft's CPU back end: its costs, what it keeps of a grid, and its table. */
#include "nufft/cpu.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "nufft/fft.h"

#include <stdlib.h>
#include <string.h>

/* In nanoseconds, fitted to one core of a Zen 4. A point pays for its scattered value, for its
 * polynomials and for the vectors of its rows. With three axes a cell is in about two patches. */
static void costs(const rafter_queue *queue, int type, int dim, bool single,
                  struct nufft_costs *costs)
{
    const int64_t cell_bytes = single ? 8 : 16;
    const int64_t vector_cells = (queue->cpu_path == CPU_BASELINE ? 16 : 32) / cell_bytes;
    const int64_t shift = type != 2 && dim > 1 ? vector_cells - 1 : 0;
    *costs = (struct nufft_costs){.cell = (dim == 3 ? 0.75 : 0.4) * (double)cell_bytes,
                                  .fft = 0.04 * (double)cell_bytes};
    for (int width = NUFFT_MIN_WIDTH; width <= NUFFT_MAX_WIDTH; width++) {
        const int64_t terms = ceil_div(width, 4 * vector_cells) * NUFFT_TERMS(width, single) * dim;
        const double vectors = pow(width, dim - 1) * (double)ceil_div(width + shift, vector_cells);
        costs->point[width] = 8 + 0.4 * (double)terms + 0.65 * vectors;
    }
}

static void close_grid(void *state)
{
    struct cpu_grid *grid = state;
    if (!grid)
        return;
    fft_destroy(grid->fft);
    free(grid->horner);
    free(grid);
}

enum { HORNER_REALS = NUFFT_MAX_TERMS * NUFFT_MAX_WIDTH };

static int64_t table_bytes(const struct cpu_grid *grid)
{
    return (HORNER_REALS + corrections_count(grid->grid)) * grid->cell_bytes / 2;
}

static rafter_status make_tables(struct cpu_grid *grid)
{
    grid->horner = host_alloc((size_t)table_bytes(grid), 1);
    if (!grid->horner)
        return RAFTER_ERROR_MEMORY;
    const struct nufft_kernel *kernel = &grid->grid->kernel;
    if (grid->grid->single)
        for (int i = 0; i < HORNER_REALS; i++)
            ((float *)grid->horner)[i] =
                (float)kernel->horner[i / NUFFT_MAX_WIDTH][i % NUFFT_MAX_WIDTH];
    else
        memcpy(grid->horner, kernel->horner, sizeof kernel->horner);
    corrections_fill(grid, (char *)grid->horner + HORNER_REALS * grid->cell_bytes / 2);
    return RAFTER_OK;
}

static rafter_status make_fft(struct cpu_grid *grid, enum cpu_path path)
{
    int64_t strides[NUFFT_MAX_DIM] = {0};
    for (int axis = 0; axis < grid->tiling.dim; axis++)
        strides[axis] = grid->tiling.stride[grid->tiling.dim - 1 - axis];
    return fft_create(grid->grid, strides, path, &grid->fft);
}

static rafter_status open_grid(const rafter_queue *queue, const struct nufft_grid *design,
                               struct nufft_part *part, const char **fft)
{
    struct cpu_grid *grid = host_alloc(1, sizeof *grid);
    if (!grid)
        return RAFTER_ERROR_MEMORY;
    *grid = (struct cpu_grid){.grid = design,
                              .kernels = design->single
                                             ? CPU_TABLE_FOR(nufft_single_kernels, queue->cpu_path)
                                             : CPU_TABLE_FOR(nufft_double_kernels, queue->cpu_path),
                              .places = CPU_TABLE_FOR(nufft_place_kernels, queue->cpu_path),
                              .cell_bytes = design->single ? 8 : 16,
                              .stage_points = pass_stage_points(design)};
    tiling_choose(design, &grid->tiling);
    grid->bytes = grid->tiling.size[2] * grid->tiling.stride[2] * grid->cell_bytes;
    rafter_status status = make_tables(grid);
    if (status == RAFTER_OK && !design->spread_only)
        status = make_fft(grid, queue->cpu_path);
    if (status != RAFTER_OK) {
        close_grid(grid);
        return status;
    }
    *part = (struct nufft_part){grid, table_bytes(grid)};
    if (grid->fft) {
        part->bytes += fft_bytes(grid->fft);
        *fft = fft_name(grid->fft);
    }
    return RAFTER_OK;
}

static void clear_from(const rafter_array *out, int axis, char *data)
{
    const int64_t bytes = (int64_t)rafter_dtype_size(out->dtype);
    const bool last = axis + 1 == out->rank;
    for (int64_t i = 0; i < out->shape[axis]; i++)
        if (last)
            memset(data + i * out->strides[axis] * bytes, 0, (size_t)bytes);
        else
            clear_from(out, axis + 1, data + i * out->strides[axis] * bytes);
}

static rafter_status clear(const rafter_queue *queue, const rafter_array *out)
{
    (void)queue;
    clear_from(out, 0, out->data);
    return RAFTER_OK;
}

const struct nufft_backend nufft_cpu = {.costs = costs,
                                        .survey = nufft_cpu_survey,
                                        .open_grid = open_grid,
                                        .close_grid = close_grid,
                                        .open_points = nufft_cpu_open_points,
                                        .close_points = nufft_cpu_close_points,
                                        .scratch_bytes = nufft_cpu_scratch_bytes,
                                        .execute = nufft_cpu_execute,
                                        .clear = clear};
