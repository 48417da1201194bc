/* A tiled product x w, as its kernels take it. Shared with device code. */
#ifndef RAFTER_GPU_PRODUCT_H
#define RAFTER_GPU_PRODUCT_H

#include "gpu/tensor_map.h"

#include <stdbool.h>

/* x or w. Its lines run along k, as the rows of x do, or across it. */
struct operand {
    struct lines lines;
    bool along_k;
};

/* A number, with what it takes to divide by it in three instructions. */
struct divisor {
    uint32_t value, multiplier, shift;
};

/* The order of the jobs. A job is one unit of the output, over one split of k. The units are taken
 * row by row within bands of columns, so that jobs which run together share operands in L2. */
struct schedule {
    uint32_t jobs;
    uint32_t steps; /* Of each job. Those past the end of k add zeros. */
    uint32_t rows, last_band;
    struct divisor split_units, band_units, width, last_width, wave;
};

/* The output has rows by cols units, and wave jobs run at once. There must be fewer than 2^31 jobs.
 */
struct schedule schedule_make(int64_t rows, int64_t cols, int64_t band_width, int64_t splits,
                              int64_t steps, int64_t wave);

/* On Hopper a unit is one tile, or a tile for each block of a pair. The two tiles have one operand
 * in common, and each block loads half of that for both. */
enum pairing { UNPAIRED, SHARING_X, SHARING_W };

enum {
    HOPPER_PRODUCT_THREADS = 384,
    HOPPER_SHARED_BYTES = 227 * 1024,
    /* An operand whose lines run across k comes in boxes this wide, so its tile must be a multiple.
     */
    CROSSING_BOX_ITEMS = BOX_LINE_BYTES / 2,
};

/* The engine is slow to fill in what lies outside a matrix. So boxes past the operand's extent are
 * not loaded, and if its lines run along k, its last tile has a box that fits. The sums of the rows
 * and columns that do not exist are therefore garbage. */
struct operand_boxes {
    uint32_t extent;
    uint16_t lines, edge_lines; /* Half of those of a tile, if the operand is shared. */
    bool along_k, shared;
};

struct operand_maps {
    struct tensor_map whole, edge;
};

struct hopper_product {
    struct schedule schedule;
    enum pairing pairing;
    struct operand_boxes x, w;
    struct operand_maps x_maps, w_maps;
};

/* Fills in the operands, given the pairing. Needs a current context. */
rafter_status hopper_product_map(struct hopper_product *product, const struct operand *x,
                                 const struct operand *w, int element_bytes, int tile_rows,
                                 int tile_cols);

#endif
