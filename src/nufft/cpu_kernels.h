/* nufft's hot loops on the CPU, and the layout of what they work on.
 *
 * The grid is cut into tiles, and a point belongs to the tile of its first cell. Points are spread
 * into, or interpolated from, a patch: a private copy of the tile and of the cells past it that the
 * kernel reaches. Here axis 0 is the fastest, and axes past dim have one cell. */
#ifndef RAFTER_NUFFT_CPU_KERNELS_H
#define RAFTER_NUFFT_CPU_KERNELS_H

#include "core/cpu.h"
#include "nufft/grid.h"

enum {
    BLOCK_BITS = 2,     /* Crowding is counted in blocks of 4 cells an axis. */
    TILE_BLOCKS = 256,  /* The most that a tile has. */
    STRIP_POINTS = 256, /* Placed at once, so that their arrays stay in L1. */
    /* The kernels read ahead of the last point, and whole vectors past the last cell of a patch. */
    POINTS_AHEAD = 48,
    PATCH_SLACK_BYTES = 64,
    PATCH_ROW_BYTES = 32, /* A patch's rows start on multiples of this, which is a vector. */
};

struct tiling {
    int64_t size[NUFFT_MAX_DIM], stride[NUFFT_MAX_DIM]; /* Of the grid, in cells. */
    int64_t tiles[NUFFT_MAX_DIM];
    int tile_bits[NUFFT_MAX_DIM];            /* A whole tile's side is 2 to this power. */
    int64_t patch_stride[NUFFT_MAX_DIM + 1]; /* The last is all of a patch's cells. */
    int dim, width;
};

/* The cells that a tile's patch stands for. They wrap round. */
struct box {
    int64_t first[NUFFT_MAX_DIM], length[NUFFT_MAX_DIM];
};

/* A point's record is its tag, its offset on each axis, and for type 3 its complex weight. The tag
 * has its position in the caller's arrays, its block, and its first cell in the patch. */
enum { TAG_BLOCK_SHIFT = 16, TAG_POSITION_SHIFT = 24, TAG_POSITION_BITS = 40 };

static inline uint64_t tag_of(const char *record)
{
    uint64_t tag;
    __builtin_memcpy(&tag, record, sizeof tag);
    return tag;
}

static inline int64_t tag_cell(uint64_t tag)
{
    return (uint16_t)tag;
}

static inline int tag_block(uint64_t tag)
{
    return (uint8_t)(tag >> TAG_BLOCK_SHIFT);
}

static inline int64_t tag_position(uint64_t tag)
{
    return (int64_t)(tag >> TAG_POSITION_SHIFT);
}

/* Some points, on their way to becoming records. */
struct strip {
    _Alignas(CACHE_LINE_BYTES) double x[NUFFT_MAX_DIM][STRIP_POINTS];
    double offset[NUFFT_MAX_DIM][STRIP_POINTS];
    double weight[2][STRIP_POINTS];
    int64_t tile[STRIP_POINTS];
    uint64_t tag[STRIP_POINTS];
    int64_t first, count;
};

/* What is done in double precision, whichever the plan has. */
struct nufft_place_kernels {
    /* Reads one axis of a strip's points. */
    void (*load)(const rafter_array *coordinates, int64_t first, int64_t count, double *x);
    /* Widens the range to hold them. It gives false if one is not finite. */
    bool (*widen)(const double *x, int64_t count, double *low, double *high);
    void (*fold)(double *x, int64_t count, double greatest);
    /* From x, these set tile; tile, tag and offset; and weight. */
    void (*find_tiles)(const struct tiling *, const struct nufft_mapping *, struct strip *);
    void (*locate)(const struct tiling *, const struct nufft_mapping *, struct strip *);
    void (*weigh)(const struct nufft_grid *, const struct nufft_mapping *, struct strip *);
    /* Multiplies up to a strip of gains, each by the correction at its frequency. */
    void (*correct)(const struct nufft_kernel *, const double *frequencies, int64_t count,
                    double *gains);
};

/* The points of a pass, and the caller's values at them. */
struct visit {
    const struct tiling *tiling;
    const void *horner; /* The kernel's, in the plan's precision. */
    void *values;
    int64_t value_stride, record_bytes;
    int weight_sign; /* -1 conjugates the weights, and 0 means that there are none. */
};

/* Complex numbers in a line, with a stride. */
struct line {
    void *data;
    int64_t stride;
};

struct nufft_width_kernels {
    /* Counts down room[block] for each point, and stops after one that leaves none. It gives the
     * number of points done. */
    int64_t (*spread)(const struct visit *, const char *records, int64_t count, void *patch,
                      uint16_t *room);
    void (*interpolate)(const struct visit *, const char *records, int64_t count,
                        const void *patch);
};

struct nufft_cpu_kernels {
    struct nufft_width_kernels widths[NUFFT_MAX_WIDTH + 1];
    /* Writes each point's record to the next place of its tile. */
    void (*file)(const struct strip *, int dim, bool weighted, int64_t *next, char *records);
    void (*read_patch)(const struct tiling *, const struct box *, const void *cells, void *patch);
    /* Adds the patch to the grid, and leaves zeros in it. */
    void (*add_patch)(const struct tiling *, const struct box *, void *patch, void *cells);
    /* Moves a box of the patch to totals. A patch of doubles keeps what the totals round off. */
    void (*bank)(const struct tiling *, const struct box *, void *patch, double *totals);
    void (*add_totals)(const double *totals, int64_t cells, void *patch);
    /* to[i] = from[i] * factors[i] * gain, which may be in place. */
    void (*scale)(struct line from, const void *factors, double gain, int64_t count,
                  struct line to);
};

extern const struct nufft_place_kernels CPU_TABLES(nufft_place_kernels);
extern const struct nufft_cpu_kernels CPU_TABLES(nufft_single_kernels);
extern const struct nufft_cpu_kernels CPU_TABLES(nufft_double_kernels);

#endif
