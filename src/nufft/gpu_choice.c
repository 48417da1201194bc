/* How a GPU cuts up a grid and its points, and what it expects each step to take. */
#include "core/arith.h"
#include "core/error.h"
#include "nufft/accuracy.h"
#include "nufft/gpu.h"

#include <inttypes.h>

enum {
    /* Longer tiles flush fewer planes twice. A record has six bits for the plane. */
    TILE_PLANES = 64,
    TILE_CELLS_1D = 256,
    MAX_ROUNDS = 16,
    /* A tile's points whose sums may meet in one cell by atomics. Beyond these, equal terms round
       too badly. */
    SINGLE_SUMMED_POINTS = 4096,
    DOUBLE_SUMMED_POINTS = 131072,
    GROUP = 8,
};

/* Rows are counted in 32 bits, and so are keys. */
static const int64_t max_cells = INT64_C(1) << 34;

/* A point's place may be rounded by this share of the kernel's own error. */
static const double place_share = 1.0 / 32;

static double patch_cells(struct patch_shape shape)
{
    return (double)shape.lanes_x * shape.lanes_y * shape.rows;
}

/* The patches that hold any one cell. */
static double cover_of(int dim, bool single, int width)
{
    const struct patch_shape shape = patch_shape_of(dim, single, width);
    const double column_y = dim == 3 ? shape.lanes_y * shape.rows - width + 1 : 1;
    return patch_cells(shape) / ((shape.lanes_x - width + 1) * column_y);
}

/* In picoseconds, fitted to an H100. */
void nufft_gpu_costs(const rafter_queue *queue, int type, int dim, bool single,
                     struct nufft_costs *costs)
{
    (void)queue;
    (void)type;
    const double cell_bytes = single ? 8 : 16;
    /* Where a patch is cheap to move, it is often moved in several rounds. */
    const double touch = dim == 1 || (dim == 2 && single) ? 1 : 0.4;
    *costs = (struct nufft_costs){.cell = 0.5 * cell_bytes,
                                  .fft = (dim == 3 ? 0.07 : 0.12) * cell_bytes,
                                  .power_of_two_gain = dim == 3 ? 0 : 0.3};
    for (int width = NUFFT_MIN_WIDTH; width <= NUFFT_MAX_WIDTH; width++) {
        const double products =
            patch_cells(patch_shape_of(dim, single, width)) * (dim == 1 ? 1 : width + 1);
        costs->point[width] = 20 + (0.012 * products + 0.1 * width * dim) * cell_bytes;
        costs->touch[width] = touch * cell_bytes * cover_of(dim, single, width);
    }
}

static uint32_t low_bits_of(const struct nufft_grid *grid)
{
    if (grid->single)
        return 0;
    const int shared = 32 / grid->dim;
    const struct nufft_kernel *kernel = &grid->kernel;
    const double rounding =
        grid->dim * ldexp(M_PI / kernel->upsampling, -(fraction_bits(grid->dim) + shared + 1));
    const double error = nufft_error((int)kernel->width, kernel->upsampling, 1, grid->dim, false);
    return rounding <= place_share * error ? (uint32_t)shared : 32;
}

rafter_status columns_choose(const struct nufft_grid *grid, struct columns *columns)
{
    const int dim = grid->dim;
    const int64_t width = grid->kernel.width;
    const struct patch_shape shape = patch_shape_of(dim, grid->single, (int)width);
    const int64_t size_x = grid->size[dim - 1];
    const int64_t size_y = dim == 3 ? grid->size[1] : 1;
    const int64_t patch_y = (int64_t)shape.lanes_y * shape.rows;
    const int64_t column_x = shape.lanes_x - width + 1;
    const int64_t column_y = dim == 3 ? patch_y - width + 1 : 1;
    const int64_t planes = dim == 1 ? ceil_div(size_x, column_x) : grid->size[0];
    const int64_t layers = ceil_div(planes, dim == 1 ? TILE_CELLS_1D / column_x : TILE_PLANES);
    const int64_t tile_planes = ceil_div(planes, layers);
    const int64_t across_x = dim == 1 ? 1 : ceil_div(size_x, column_x);
    const int64_t across_y = ceil_div(size_y, column_y);
    const int64_t tiles = across_x * across_y * layers;
    if (nufft_cells(grid) >= max_cells || tiles * tile_planes >= INT32_MAX)
        return FAIL(RAFTER_ERROR_MEMORY,
                    "the grid has %" PRId64 " cells, too many for a GPU to index",
                    nufft_cells(grid));
    const uint32_t low_bits = low_bits_of(grid);
    *columns = (struct columns){
        .size_x = (uint32_t)size_x,
        .size_y = (uint32_t)size_y,
        .size_z = (uint32_t)planes,
        .cells = nufft_cells(grid),
        .plane_cells = (uint32_t)(dim == 1 ? column_x : size_x * size_y),
        .patch_x = (uint32_t)shape.lanes_x,
        .patch_y = (uint32_t)patch_y,
        .column_x = (uint32_t)column_x,
        .column_y = (uint32_t)column_y,
        .across_x = (uint32_t)across_x,
        .across_y = (uint32_t)across_y,
        .tiles = (uint32_t)tiles,
        .tile_planes = (uint32_t)tile_planes,
        .side_cells = (uint32_t)(shape.lanes_x * patch_y * (tile_planes + (dim > 1) * (width - 1))),
        .record_words = 1 + (uint32_t)dim + (uint32_t)ceil_div((int64_t)low_bits * dim, 32),
        .low_bits = low_bits,
        .dim = dim};
    return RAFTER_OK;
}

/* Small grids fill the GPU only together, and stay in L2 between the steps. */
int64_t group_choose(const struct gpu *gpu, int64_t grid_bytes)
{
    return GROUP * grid_bytes <= gpu->l2_bytes ? GROUP : 1;
}

/* Each round moves every patch. It spares each of its points a sector of memory, which takes as
 * long as four cells of a patch. */
static int64_t rounds_for(const struct gpu *gpu, const struct nufft_grid *grid, int64_t points)
{
    const int64_t rounds = ceil_div(points * (grid->single ? 8 : 16), gpu->l2_bytes / 2);
    const double moved =
        (double)nufft_cells(grid) * cover_of(grid->dim, grid->single, (int)grid->kernel.width);
    return rounds <= MAX_ROUNDS && (double)rounds * moved <= 4 * (double)points ? rounds : 1;
}

struct sharing sharing_choose(const struct gpu *gpu, const struct nufft_grid *grid, int64_t points)
{
    const int64_t round_points = ceil_div(points, rounds_for(gpu, grid, points));
    const int64_t rounds = ceil_div(points, round_points);
    const int64_t summed = grid->single ? SINGLE_SUMMED_POINTS : DOUBLE_SUMMED_POINTS;
    /* Every round adds to the same grid, but to side grids of its own. */
    const int64_t direct = summed / rounds;
    const int64_t wanted = round_up(ceil_div(points, 64 * (int64_t)gpu->multiprocessors), 32);
    const int64_t task_points = min64(max64(wanted, 128), grid->single ? 256 : 1024);
    return (struct sharing){.rounds = rounds,
                            .round_points = round_points,
                            .task_points = task_points,
                            .plane_points = direct / grid->kernel.width,
                            .direct_tasks = direct / task_points,
                            .side_tasks = summed / task_points};
}
