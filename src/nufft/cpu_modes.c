/* Moves modes between the caller's array and the grid, and divides out the kernel's transform.
 *
 * A plan that only spreads is the case of no negative k, and corrections of 1. */
#include "core/arith.h"
#include "core/threads.h"
#include "nufft/cpu.h"

#include <string.h>

enum {
    TASK_CELLS = 8192, /* Enough to hide the cost of taking a task. */
};

static int64_t modes_along(const struct nufft_grid *grid, int axis)
{
    if (axis >= grid->dim)
        return 1;
    return (grid->spread_only ? grid->size : grid->modes)[grid->dim - 1 - axis];
}

static int64_t negative_modes(const struct nufft_grid *grid, int axis)
{
    return grid->spread_only ? 0 : modes_along(grid, axis) / 2;
}

int64_t corrections_count(const struct nufft_grid *grid)
{
    return modes_along(grid, 0) + modes_along(grid, 1) + modes_along(grid, 2);
}

static void set_correction(const struct cpu_grid *grid, int axis, int64_t rank, double value)
{
    if (rank < 0 || rank >= modes_along(grid->grid, axis))
        return;
    if (grid->grid->single)
        ((float *)grid->corrections[axis])[rank] = (float)value;
    else
        ((double *)grid->corrections[axis])[rank] = value;
}

static double correction_at(const struct cpu_grid *grid, int axis, int64_t rank)
{
    return grid->grid->single ? ((const float *)grid->corrections[axis])[rank]
                              : ((const double *)grid->corrections[axis])[rank];
}

/* k and -k have the same correction. */
static void fill_axis(const struct cpu_grid *grid, int axis)
{
    const int64_t zero = negative_modes(grid->grid, axis);
    const int64_t end = max64(zero + 1, modes_along(grid->grid, axis) - zero);
    for (int64_t first = 0; first < end; first += STRIP_POINTS) {
        const int64_t count = min64(STRIP_POINTS, end - first);
        double frequencies[STRIP_POINTS];
        double gains[STRIP_POINTS];
        for (int64_t i = 0; i < count; i++) {
            frequencies[i] = (double)(first + i) / (double)grid->tiling.size[axis];
            gains[i] = 1;
        }
        if (axis < grid->grid->dim && !grid->grid->spread_only)
            grid->places->correct(&grid->grid->kernel, frequencies, count, gains);
        for (int64_t i = 0; i < count; i++) {
            set_correction(grid, axis, zero + first + i, gains[i]);
            set_correction(grid, axis, zero - first - i, gains[i]);
        }
    }
}

void corrections_fill(struct cpu_grid *grid, char *tables)
{
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++) {
        grid->corrections[axis] = tables;
        fill_axis(grid, axis);
        tables += modes_along(grid->grid, axis) * grid->cell_bytes / 2;
    }
}

struct move {
    const struct cpu_grid *grid;
    char *cells;
    const struct modes *modes; /* NULL corrects the cells in place. */
    bool to_cells;
};

static void zero_some(void *context, int64_t task)
{
    const struct move *move = context;
    const int64_t bytes = TASK_CELLS * move->grid->cell_bytes;
    memset(move->cells + task * bytes, 0, (size_t)min64(bytes, move->grid->bytes - task * bytes));
}

void cells_zero(const struct cpu_grid *grid, void *cells)
{
    struct move move = {.grid = grid, .cells = cells};
    parallel_for(ceil_div(grid->bytes, TASK_CELLS * grid->cell_bytes), grid->bytes / 4, zero_some,
                 &move);
}

/* Moves modes that are neighbours both in the array and on the grid. Ranks count as k rises. */
static void move_run(const struct move *move, const int64_t *ranks, int64_t count)
{
    const struct cpu_grid *grid = move->grid;
    int64_t cell = 0;
    int64_t element = 0;
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++) {
        const int64_t k = ranks[axis] - negative_modes(grid->grid, axis);
        const int64_t fft_index = k < 0 ? k + modes_along(grid->grid, axis) : k;
        cell += (k < 0 ? k + grid->tiling.size[axis] : k) * grid->tiling.stride[axis];
        if (move->modes)
            element +=
                (grid->grid->fft_order ? fft_index : ranks[axis]) * move->modes->stride[axis];
    }
    const struct line cells = {move->cells + cell * grid->cell_bytes, 1};
    struct line modes = cells;
    if (move->modes)
        modes =
            (struct line){move->modes->data + element * grid->cell_bytes, move->modes->stride[0]};
    grid->kernels->scale(move->to_cells ? modes : cells,
                         (const char *)grid->corrections[0] + ranks[0] * grid->cell_bytes / 2,
                         correction_at(grid, 1, ranks[1]) * correction_at(grid, 2, ranks[2]), count,
                         move->to_cells ? cells : modes);
}

static int64_t all_modes(const struct nufft_grid *grid)
{
    return modes_along(grid, 0) * modes_along(grid, 1) * modes_along(grid, 2);
}

static void move_some(void *context, int64_t task)
{
    const struct move *move = context;
    const struct nufft_grid *grid = move->grid->grid;
    const int64_t length = modes_along(grid, 0);
    const int64_t zero = negative_modes(grid, 0);
    const int64_t end = min64((task + 1) * TASK_CELLS, all_modes(grid));
    for (int64_t mode = task * TASK_CELLS; mode < end;) {
        const int64_t row = mode / length;
        const int64_t ranks[NUFFT_MAX_DIM] = {mode % length, row % modes_along(grid, 1),
                                              row / modes_along(grid, 1)};
        const int64_t count = min64(end - mode, (ranks[0] < zero ? zero : length) - ranks[0]);
        move_run(move, ranks, count);
        mode += count;
    }
}

static void move_all(struct move move)
{
    const int64_t count = all_modes(move.grid->grid);
    parallel_for(ceil_div(count, TASK_CELLS), count * move.grid->cell_bytes, move_some, &move);
}

void modes_to_cells(const struct cpu_grid *grid, const struct modes *modes, void *cells)
{
    move_all((struct move){grid, cells, modes, true});
}

void modes_from_cells(const struct cpu_grid *grid, void *cells, const struct modes *modes)
{
    move_all((struct move){grid, cells, modes, false});
}

void modes_in_place(const struct cpu_grid *grid, void *cells)
{
    move_all((struct move){grid, cells, NULL, false});
}
