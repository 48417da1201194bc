/* Plans an FFT's passes.
 *
 * A grid of several axes takes a pass along each. Towards the modes, the axes go from the slowest
 * to the fastest, and a pass skips the lines that no mode needs; from the modes they go the other
 * way, and it skips the lines of zeros. On a grid twice as fine as its modes, that leaves 3/4 of
 * the lines in two dimensions, and 7/12 in three.
 *
 * A single axis is taken as a matrix: a pass along its columns, which are twisted and transposed
 * into a second grid, and a pass along that one's columns, back into the first. */
#include "nufft/fft.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"
#include "nufft/fft_pass.h"

#include <stdlib.h>

struct fft {
    struct fft_engine engine;
    struct fft_lines lines[NUFFT_MAX_DIM];
    struct fft_pass passes[NUFFT_MAX_DIM]; /* Towards the modes. */
    struct fft_twist twist;
    int pass_count;
    int64_t bytes;
    int64_t second_grid_bytes; /* 0 unless there is a single axis. */
};

static struct fft_span whole(int64_t length)
{
    return (struct fft_span){length, length, 0};
}

static struct fft_span modes_of(const struct nufft_grid *grid, int axis)
{
    return (struct fft_span){grid->size[axis], (grid->modes[axis] + 1) / 2, grid->modes[axis] / 2};
}

static rafter_status open_lines(struct fft *fft, int pass, int64_t length, bool twisted)
{
    fft->bytes += length * fft_cell_bytes(&fft->engine);
    return fft_lines_open(&fft->engine, length, twisted, &fft->lines[pass]);
}

static rafter_status plan_axes(struct fft *fft, const struct nufft_grid *grid,
                               const int64_t *strides)
{
    const int last = grid->dim - 1;
    fft->pass_count = grid->dim;
    for (int axis = 0; axis <= last; axis++) {
        TRY(open_lines(fft, axis, grid->size[axis], false));
        struct fft_pass *pass = &fft->passes[axis];
        const int across = axis == last ? last - 1 : last;
        *pass = (struct fft_pass){.transform = &fft->lines[axis],
                                  .read = whole(grid->size[axis]),
                                  .written = modes_of(grid, axis),
                                  .lines = across < axis ? modes_of(grid, across)
                                                         : whole(grid->size[across]),
                                  .planes = whole(1),
                                  .from = {strides[axis], strides[across], 0}};
        if (grid->dim == 3) {
            const int third = 3 - axis - across;
            pass->planes = third < axis ? modes_of(grid, third) : whole(grid->size[third]);
            pass->from.plane = strides[third];
        }
        pass->to = pass->from;
    }
    return RAFTER_OK;
}

static rafter_status plan_twist(struct fft *fft, int64_t length, int64_t rows)
{
    struct fft_twist *twist = &fft->twist;
    twist->fine_bits = bits_below(length) / 2;
    const int64_t fine = (int64_t)1 << twist->fine_bits;
    const int64_t coarse = ceil_div(length, fine);
    const int64_t bytes = rows * FFT_ROW_BYTES + (fine + coarse) * 2 * (int64_t)sizeof(double);
    twist->lanes = host_alloc((size_t)bytes, 1);
    if (!twist->lanes)
        return RAFTER_ERROR_MEMORY;
    fft->bytes += bytes;
    twist->fine = (double *)(twist->lanes + rows * FFT_ROW_BYTES);
    twist->coarse = twist->fine + 2 * fine;
    for (int64_t i = 0; i < fine; i++)
        fft_root(i, length, twist->fine + 2 * i);
    for (int64_t i = 0; i < coarse; i++)
        fft_root(i * fine, length, twist->coarse + 2 * i);
    const int64_t lanes = fft_lanes(&fft->engine);
    for (int64_t i = 0; i < rows * lanes; i++) {
        double root[2];
        fft_root(i / lanes * (i % lanes) % length, length, root);
        fft_store(&fft->engine, twist->lanes, i, root);
    }
    return RAFTER_OK;
}

static rafter_status plan_single_axis(struct fft *fft, const struct nufft_grid *grid)
{
    const int64_t length = grid->size[0];
    int64_t rows = (int64_t)sqrt((double)length);
    while (length % rows != 0)
        rows--;
    const int64_t columns = length / rows;
    TRY(open_lines(fft, 0, rows, true));
    TRY(open_lines(fft, 1, columns, false));
    fft->pass_count = 2;
    fft->second_grid_bytes = round_up(length * fft_cell_bytes(&fft->engine), CACHE_LINE_BYTES);
    fft->passes[0] = (struct fft_pass){.transform = &fft->lines[0],
                                       .read = whole(rows),
                                       .written = whole(rows),
                                       .lines = whole(columns),
                                       .planes = whole(1),
                                       .from = {columns, 1, 0},
                                       .to = {1, rows, 0},
                                       .twist = &fft->twist};
    fft->passes[1] = (struct fft_pass){.transform = &fft->lines[1],
                                       .read = whole(columns),
                                       .written = whole(columns),
                                       .lines = whole(rows),
                                       .planes = whole(1),
                                       .from = {rows, 1, 0},
                                       .to = {rows, 1, 0}};
    return plan_twist(fft, length, rows);
}

rafter_status fft_create(const struct nufft_grid *grid, const int64_t *strides, enum cpu_path path,
                         struct fft **fft)
{
    struct fft_engine engine;
    *fft = NULL;
    TRY(fft_engine_choose(grid->single, path, &engine));
    struct fft *made = host_alloc(1, sizeof *made);
    if (!made)
        return RAFTER_ERROR_MEMORY;
    *made = (struct fft){.engine = engine, .bytes = sizeof *made};
    const rafter_status status =
        grid->dim == 1 ? plan_single_axis(made, grid) : plan_axes(made, grid, strides);
    if (status == RAFTER_OK)
        *fft = made;
    else
        fft_destroy(made);
    return status;
}

void fft_destroy(struct fft *fft)
{
    if (!fft)
        return;
    for (int i = 0; i < NUFFT_MAX_DIM; i++)
        fft_lines_close(&fft->engine, &fft->lines[i]);
    free(fft->twist.lanes);
    free(fft);
}

const char *fft_name(const struct fft *fft)
{
    return fft->engine.fftw ? "fftw" : "builtin";
}

int64_t fft_bytes(const struct fft *fft)
{
    return fft->bytes;
}

int64_t fft_scratch_bytes(const struct fft *fft, int threads)
{
    int64_t tiles = 0;
    for (int i = 0; i < fft->pass_count; i++)
        tiles = max64(tiles, fft_pass_scratch_bytes(&fft->engine, &fft->passes[i], threads));
    return CACHE_LINE_BYTES + fft->second_grid_bytes + tiles;
}

void fft_run(const struct fft *fft, int threads, void *cells, int sign,
             enum fft_direction direction, char *scratch)
{
    char *second = scratch + -(uintptr_t)scratch % CACHE_LINE_BYTES;
    char *tiles = second + fft->second_grid_bytes;
    if (fft->second_grid_bytes) {
        fft_pass_run(&fft->engine, &fft->passes[0], threads, cells, second, sign, tiles);
        fft_pass_run(&fft->engine, &fft->passes[1], threads, second, cells, sign, tiles);
        return;
    }
    for (int i = 0; i < fft->pass_count; i++) {
        struct fft_pass pass = fft->passes[direction == FFT_TO_MODES ? i : fft->pass_count - 1 - i];
        if (direction == FFT_FROM_MODES) {
            pass.read = pass.written;
            pass.written = whole(pass.read.length);
        }
        fft_pass_run(&fft->engine, &pass, threads, cells, cells, sign, tiles);
    }
}
