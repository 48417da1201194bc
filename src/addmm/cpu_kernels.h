/* The arithmetic of the CPU product, built for each instruction set. */
#ifndef RAFTER_ADDMM_CPU_KERNELS_H
#define RAFTER_ADDMM_CPU_KERNELS_H

#include "addmm/problem.h"
#include "core/cpu.h"

enum {
    /* The part of k that is packed at once, in 32-bit words: a tile's rows of x stay in the L1
     * cache. */
    STEP_WORDS = 256,
    /* Rows of x that are packed at once: whole tiles, and whole cache lines of a column. */
    STRIP_ROWS = 96,
    /* Floats between packed rows of x. The extra line spreads them over the cache's sets. */
    STRIP_STRIDE = STEP_WORDS + CACHE_LINE_BYTES / sizeof(float),
    /* Rows of w that are read side by side: few enough for the processor to prefetch. */
    PACK_ROWS = 16,
    /* What a matrix-vector product keeps in the L1 cache: part of x, or a block's sums. */
    GEMV_FLOATS = 4096,
};

/* A rectangle of a matrix. */
struct region {
    int64_t row, col, rows, cols;
};

/* A row of tiles of the output, over one step of k. */
struct tile_row {
    struct region region;
    struct region ahead; /* Of x: what to prefetch meanwhile, for the next strip. */
    int64_t depth;
    const float *x, *w; /* Packed. */
    float *sums;        /* Tile after tile, each row-major. */
    bool resume;        /* The sums hold earlier steps. */
    bool finish;        /* The totals go through the epilogue, instead of to the sums. */
};

extern const struct addmm_cpu_kernels {
    int64_t tile_rows, tile_cols;
    /* The most that one task takes. A step of w for these columns stays in the L2 cache, and the
     * rows repay packing it. */
    int64_t block_rows, block_cols;
    int64_t step_depth; /* The terms in STEP_WORDS. */
    int64_t (*panel_floats)(int64_t depth);
    /* Row-major, with zeros up to a whole tile. */
    void (*pack_x)(const struct addmm_problem *problem, struct region region, float *to);
    /* Row-major panels of tile_cols columns, with zeros up to a whole one. */
    void (*pack_w)(const struct addmm_problem *problem, struct region region, float *to);
    void (*multiply)(const struct addmm_problem *problem, const struct tile_row *row);
    /* Stores the product of x's only row with a region of w, with zeros up to a whole tile. An axis
     * of w is contiguous. The region has at most GEMV_FLOATS columns, and buffer that much room. */
    void (*gemv)(const struct addmm_problem *problem, struct region region, float *buffer,
                 float *sums);
    /* Adds a tile's parts, which are stride floats apart, in order, and finishes it. */
    void (*join)(const struct addmm_problem *problem, struct region tile, const float *sums,
                 int64_t parts, int64_t stride);
} CPU_TABLES(addmm_cpu_kernels);

/* For bfloat16 alone, and for k above 0. */
extern const struct addmm_cpu_kernels addmm_cpu_kernels_avx512bf16, addmm_cpu_kernels_amx;

#endif
