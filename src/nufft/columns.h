/* How a GPU orders points, and what its kernels take. Shared with device code.
 *
 * Here x is the grid's fastest axis and z its slowest; only three dimensions have a y. The grid is
 * cut into columns along z, and a column into tiles. Points are sorted by their first cell's tile,
 * and then by its plane. A block takes some of a tile's points. It keeps in registers a patch that
 * holds every cell they can touch in the present few planes, and slides that along the column.
 *
 * In one dimension a plane is the next few cells of x, and each has a patch to itself. */
#ifndef RAFTER_NUFFT_COLUMNS_H
#define RAFTER_NUFFT_COLUMNS_H

#include "nufft/grid.h"

#include <stdalign.h>

#ifdef __CUDACC__
#define NUFFT_CONSTANT NUFFT_SHARED constexpr
#else
#define NUFFT_CONSTANT NUFFT_SHARED
#endif

/* A patch is lanes_x cells by lanes_y times rows. A thread has one x and that many rows. */
struct patch_shape {
    int lanes_x, lanes_y, rows;
};

/* A point costs a multiplication for every cell of the patch, so a small one is quicker. But the
 * column is the patch less the kernel's width, and a thin one moves each cell many times. */
NUFFT_CONSTANT struct patch_shape patch_shape_of(int dim, bool single, int width)
{
    const struct patch_shape lines[] = {{16, 1, 1}, {32, 1, 1}};
    const struct patch_shape squares[] = {{8, 4, 2}, {16, 8, 2}, {20, 8, 3}};
    const struct patch_shape singles[] = {{8, 4, 3}, {16, 2, 5}, {16, 2, 6}, {16, 4, 4}};
    if (dim < 3)
        return lines[width > 11];
    if (single && width > 5 && width <= 13)
        return singles[(width > 6) + (width > 7) + (width > 9)];
    return squares[(width > 5) + (width > 13)];
}

/* Where a patch needs less than a warp, the warp has several, for a point each. */
NUFFT_CONSTANT int patch_threads(struct patch_shape shape)
{
    return shape.lanes_x * shape.lanes_y > 32 ? shape.lanes_x * shape.lanes_y : 32;
}

/* A point's record is 32-bit words: its position in the caller's arrays, and one for each axis from
 * x on. That has its first cell in the tile above these many bits, and in them (offset + 1) / 2. In
 * double precision the next bits follow, either in a word for each axis or all in one. */
NUFFT_CONSTANT int fraction_bits(int dim)
{
    return dim == 1 ? 24 : 26;
}

struct columns {
    int64_t cells;
    uint32_t size_x, size_y, size_z; /* Unused in one dimension. */
    uint32_t plane_cells;            /* From one plane of the grid to the next. */
    uint32_t patch_x, patch_y, column_x, column_y;
    uint32_t across_x, across_y; /* Columns. */
    uint32_t tiles, tile_planes;
    uint32_t side_cells; /* Of a side grid: a patch for each plane that a tile's points touch. */
    uint32_t record_words, low_bits;
    int32_t dim;
};

enum { NO_SIDE = -1 };

/* One block's points. A long sum rounds badly, so a crowded tile's later tasks add to side grids,
 * a few to each, and those are summed with care. */
struct column_task {
    alignas(16) uint32_t first;
    uint32_t count, tile;
    int32_t side;
};

struct crowd {
    uint32_t tile, first_side, sides;
};

/* One axis of the caller's points. */
struct coordinate_line {
    const void *data;
    int64_t stride;
};

struct point_lines {
    struct coordinate_line axes[NUFFT_MAX_DIM];
    int64_t count;
    bool single;
};

/* points.cu */

enum { POINT_THREADS = 256, SURVEY_BLOCKS = 384, SCAN_THREADS = 1024, TILE_THREADS = 32 };

struct line_extent {
    double low, high;
    int64_t bad; /* INT64_MAX if all are finite. */
};

struct survey_args {
    struct point_lines points;
    struct line_extent *extents; /* [dim][SURVEY_BLOCKS] */
};

/* The caller's values are reached in the order of the tiles, so at random. Where the grid is small,
 * the points are therefore sorted in rounds, each of as many as have their values in L2 at once. A
 * key is a round, a tile and a plane. */
struct sort_args {
    struct nufft_grid grid;
    struct nufft_mapping mapping;
    struct columns columns;
    struct point_lines points;
    double per_column_x, per_column_y, per_tile_planes;
    uint32_t round_points;
    uint32_t *counts; /* Of each key, or with records, its next record. */
    uint32_t *records;
    void *weights; /* Complex, in the records' order. Only type 3 has them. */
};

/* Turns counts into the sums of those before. A block has span of them. */
struct scan_args {
    uint32_t *counts, *totals;
    int64_t count, span;
};

struct crowd_totals {
    uint32_t crowds, sides;
};

/* Tile t's tasks start at t + its first record / task_points. Places between stay empty. */
struct task_args {
    const uint32_t *starts;
    struct column_task *tasks;
    struct crowd *crowds;
    struct crowd_totals *totals;
    uint32_t round_tiles, tiles, tile_planes; /* In all the rounds, and in one. */
    uint32_t task_points;
    uint32_t plane_points;             /* A tile is crowded if a plane has more. */
    uint32_t direct_tasks, side_tasks; /* Of such a tile, for the grid and for each side grid. */
};

/* spread.cuh, interpolate.cuh and crowds.cu. Each transform has its grid, and its side grids. */

struct pass_args {
    /* The first half of nufft_kernel's columns. */
    union {
        float single[NUFFT_MAX_TERMS][NUFFT_MAX_WIDTH / 2];
        double wide[NUFFT_MAX_TERMS][NUFFT_MAX_WIDTH / 2];
    } horner;
    struct columns columns;
    const struct column_task *tasks;
    const uint32_t *records;
    const void *weights;
    const struct crowd *crowds;
    void *values, *cells, *sides;
    int64_t value_stride, batch_stride;
    uint32_t task_count, crowd_count, side_count;
    bool conjugate;
    bool in_rounds; /* And the values are contiguous. */
};

/* clang-format off */
#define EACH_WIDTH(X, pass, ...)                                                                   \
    X(pass, 2, __VA_ARGS__) X(pass, 3, __VA_ARGS__) X(pass, 4, __VA_ARGS__)                        \
    X(pass, 5, __VA_ARGS__) X(pass, 6, __VA_ARGS__) X(pass, 7, __VA_ARGS__)                        \
    X(pass, 8, __VA_ARGS__) X(pass, 9, __VA_ARGS__) X(pass, 10, __VA_ARGS__)                       \
    X(pass, 11, __VA_ARGS__) X(pass, 12, __VA_ARGS__) X(pass, 13, __VA_ARGS__)                     \
    X(pass, 14, __VA_ARGS__) X(pass, 15, __VA_ARGS__) X(pass, 16, __VA_ARGS__)
/* clang-format on */

/* modes.cu */

enum { MODE_THREADS = 256, MODES_EACH = 4 };

/* The correction of each |k| on one axis. */
struct correction_args {
    struct nufft_kernel kernel;
    void *table;
    int64_t count, size;
    bool single;
};

enum mode_move { MODES_TO_CELLS, MODES_FROM_CELLS, MODES_IN_PLACE, MODES_CLEAR };

/* Index i is the mode k = i - shift, less the count if i reaches wrap. */
struct mode_axis {
    int64_t count, stride, size, shift, wrap;
    const void *corrections; /* NULL for none. */
};

struct mode_args {
    struct mode_axis axes[NUFFT_MAX_DIM]; /* The last is the fastest, whatever the dimension. */
    void *modes, *cells;
    int64_t batch_stride, count, transform_blocks;
    enum mode_move move;
};

#endif
