/* Cuts the grid into tiles, and the points into tasks. Neither depends on the number of threads,
 * so the order of every sum is fixed. */
#include "core/alloc.h"
#include "core/arith.h"
#include "nufft/cpu.h"

#include <stdlib.h>

enum {
    /* A tile is split when it has more points than both of these allow. Fewer than the first would
     * not repay their patch, and the second leaves enough tasks for a large machine. */
    MIN_TASK_POINTS = 4096,
    WANTED_TASKS = 256,
    /* Each of a tile's tasks rounds its cells once more. */
    MAX_TILE_TASKS = 64,
    /* Rows that are a multiple of this apart would share few of a cache's sets. */
    ALIASING_BYTES = 256,
};

/* Patches fit in L1, or with three axes in L2. No side is less than the kernel's width less one,
 * no tile has more than TILE_BLOCKS blocks, and a tag can name any cell of a patch. */
static const struct tile_shape {
    int bits[NUFFT_MAX_DIM];
} single_shapes[] = {{{10}}, {{6, 5}}, {{5, 4, 4}}},
  double_shapes[] = {{{10}}, {{5, 5}}, {{4, 4, 4}}};

static int64_t padded(int64_t cells, int64_t cell_bytes)
{
    const int64_t bytes = round_up(cells * cell_bytes, CACHE_LINE_BYTES);
    return (bytes % ALIASING_BYTES ? bytes : bytes + CACHE_LINE_BYTES) / cell_bytes;
}

static int64_t kernel_reach(const struct tiling *tiling, int axis)
{
    return axis < tiling->dim ? tiling->width - 1 : 0;
}

void tiling_choose(const struct nufft_grid *grid, struct tiling *tiling)
{
    *tiling =
        (struct tiling){.patch_stride = {1}, .dim = grid->dim, .width = (int)grid->kernel.width};
    const int64_t cell_bytes = grid->single ? 8 : 16;
    const struct tile_shape shape =
        grid->single ? single_shapes[grid->dim - 1] : double_shapes[grid->dim - 1];
    int64_t stride = 1;
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++) {
        const int64_t size = axis < grid->dim ? grid->size[grid->dim - 1 - axis] : 1;
        tiling->tile_bits[axis] = shape.bits[axis];
        const int64_t side = INT64_C(1) << tiling->tile_bits[axis];
        tiling->size[axis] = size;
        tiling->stride[axis] = stride;
        tiling->tiles[axis] = ceil_div(size, side);
        tiling->patch_stride[axis + 1] =
            round_up(tiling->patch_stride[axis] * (min64(side, size) + kernel_reach(tiling, axis)),
                     PATCH_ROW_BYTES / cell_bytes);
        stride *= size;
        if (axis + 1 < grid->dim)
            stride = padded(stride, cell_bytes);
    }
}

int64_t tiling_count(const struct tiling *tiling)
{
    return tiling->tiles[0] * tiling->tiles[1] * tiling->tiles[2];
}

struct box tile_box(const struct tiling *tiling, int64_t tile)
{
    struct box box;
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++) {
        const int64_t side = INT64_C(1) << tiling->tile_bits[axis];
        box.first[axis] = tile % tiling->tiles[axis] * side;
        box.length[axis] =
            min64(side, tiling->size[axis] - box.first[axis]) + kernel_reach(tiling, axis);
        tile /= tiling->tiles[axis];
    }
    return box;
}

struct box block_box(const struct tiling *tiling, const struct box *tile, int block)
{
    struct box box = {.length = {1, 1, 1}};
    for (int axis = 0; axis < tiling->dim; axis++) {
        const int bits = tiling->tile_bits[axis] - BLOCK_BITS;
        box.first[axis] = (block & ((1 << bits) - 1)) << BLOCK_BITS;
        box.length[axis] = min64((1 << BLOCK_BITS) + kernel_reach(tiling, axis),
                                 tile->length[axis] - box.first[axis]);
        block >>= bits;
    }
    return box;
}

/* The last tile may be so thin that the one before it reaches the first. */
static int neighbours_along(int64_t tiles, int64_t place, int64_t *places)
{
    int count = 0;
    for (int64_t step = 0; step < min64(tiles, 3); step++)
        places[count++] = (place + tiles - 1 + step) % tiles;
    if (tiles > 3 && (place == 0 || place == tiles - 2))
        places[count++] = tiles - 2 - place;
    return count;
}

int tile_neighbours(const struct tiling *tiling, int64_t tile, int64_t *neighbours)
{
    int64_t places[NUFFT_MAX_DIM][4];
    int counts[NUFFT_MAX_DIM];
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++) {
        counts[axis] =
            neighbours_along(tiling->tiles[axis], tile % tiling->tiles[axis], places[axis]);
        tile /= tiling->tiles[axis];
    }
    int count = 0;
    for (int z = 0; z < counts[2]; z++)
        for (int y = 0; y < counts[1]; y++)
            for (int x = 0; x < counts[0]; x++)
                neighbours[count++] =
                    (places[2][z] * tiling->tiles[1] + places[1][y]) * tiling->tiles[0] +
                    places[0][x];
    return count;
}

static int64_t tasks_of(const struct cpu_points *points, int64_t count)
{
    const int64_t most = max64(MIN_TASK_POINTS, points->count / WANTED_TASKS);
    return count <= most ? count > 0 : min64(ceil_div(count, most), MAX_TILE_TASKS);
}

static void add_tile(struct cpu_points *points, const int64_t *starts, int64_t tile)
{
    const int64_t count = starts[tile + 1] - starts[tile];
    const int64_t tasks = tasks_of(points, count);
    for (int64_t i = 0; i < tasks; i++) {
        const int64_t first = count * i / tasks;
        points->tasks[points->task_count++] =
            (struct task){tile, starts[tile] + first, count * (i + 1) / tasks - first};
    }
    points->last_tasks[tile] = tasks ? points->task_count - 1 : -1;
}

/* Tiles are taken by the parities of their places, so that those in work at once seldom touch. */
rafter_status tasks_make(const int64_t *starts, struct cpu_points *points)
{
    const struct tiling *tiling = &points->grid->tiling;
    const int64_t *tiles = tiling->tiles;
    int64_t count = 0;
    for (int64_t tile = 0; tile < tiling_count(tiling); tile++)
        count += tasks_of(points, starts[tile + 1] - starts[tile]);
    points->tasks = host_alloc((size_t)count, sizeof *points->tasks);
    if (points->tasks)
        points->last_tasks = host_alloc((size_t)tiling_count(tiling), sizeof *points->last_tasks);
    if (!points->tasks || !points->last_tasks)
        return RAFTER_ERROR_MEMORY;
    for (int parities = 0; parities < 1 << tiling->dim; parities++)
        for (int64_t z = parities >> 2; z < tiles[2]; z += 2)
            for (int64_t y = parities >> 1 & 1; y < tiles[1]; y += 2)
                for (int64_t x = parities & 1; x < tiles[0]; x += 2)
                    add_tile(points, starts, (z * tiles[1] + y) * tiles[0] + x);
    return RAFTER_OK;
}
