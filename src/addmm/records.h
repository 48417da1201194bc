/* The kernels' parameters and tile shapes. Shared with device code. */
#ifndef RAFTER_ADDMM_RECORDS_H
#define RAFTER_ADDMM_RECORDS_H

#include "addmm/epilogue.h"
#include "gpu/product.h"

/* float32 sums that wait for finish.cu: a matrix for each split. Rows are padded to LONGEST_RUN. */
struct partials {
    float *data;
    int64_t row_length, split_length;
};

enum {
    RUN_BYTES = 16, /* A run is what a thread of run.cuh finishes at once. */
    LONGEST_RUN = RUN_BYTES / sizeof(uint16_t),
};

/* Where a kernel's sums go: to the partials if those have data, else through the epilogue. */
struct destination {
    struct epilogue epilogue;
    struct partials partials;
    uint32_t m, n;
};

/* hopper.cu */

/* X(rows, cols, whether the warpgroups take turns) */
/* clang-format off */
#define HOPPER_TILES(X) \
    X(256, 128, 0) \
    X(192, 128, 1) \
    X(160, 128, 1) \
    X(128, 128, 1) \
    X(64, 128, 1) \
    X(64, 64, 1) \
    X(32, 64, 1)
/* clang-format on */

/* A build may turn one technique off, to measure what it is worth: see RAFTER_ADDMM_WITHOUT. */
#define TECHNIQUE_subtiling 1
#define TECHNIQUE_clusters 2
#define TECHNIQUE_async_bias 3
#ifndef ADDMM_WITHOUT
#define ADDMM_WITHOUT 0
#endif
enum {
    USE_SUBTILING = ADDMM_WITHOUT != TECHNIQUE_subtiling,
    USE_CLUSTERS = ADDMM_WITHOUT != TECHNIQUE_clusters,
    USE_ASYNC_BIAS = ADDMM_WITHOUT != TECHNIQUE_async_bias,
};

enum {
    PATCH_ROWS = 32, /* Of the box in which an output leaves. */
    /* The copy engine moves a bias or an output only of this size, which stmatrix can transpose. */
    MAPPED_ELEMENT_BYTES = 2,
    /* A warpgroup with more sums than these has no registers to move two patches at a time by
     * hand, and none for a bias that goes by hand. */
    TWO_PATCH_AREA = 128 * 128,
    BY_HAND_BIAS_AREA = 160 * 128,
};

enum bias_route {
    BIAS_NONE,
    BIAS_ROW,    /* The same in every row, so a thread keeps its few values in registers. */
    BIAS_RING,   /* The producer copies its tile while the product runs. */
    BIAS_BY_HAND /* Any strides. */
};

struct hopper_params {
    struct destination to;
    enum bias_route bias_route;
    /* The copy engine stores the parts that end within these columns. The rest go by hand. */
    uint32_t preact_mapped_cols, out_mapped_cols;
    struct hopper_product product;
    struct tensor_map bias, preact, out;
};

/* portable.cu, float32.cu and shallow.cu. A block has one square tile. The first two copy
 * STEP_BYTES of k at a time. */

enum {
    STAGED_TILE = 128,
    STEP_BYTES = 64,
    /* On a multiprocessor that has the shared memory, so that one hides the other's epilogue. */
    STAGED_BLOCKS_AT_ONCE = 2,

    PORTABLE_THREADS = 128,
    PORTABLE_STAGES = 5, /* Two blocks then fit on an A100, and one within other cards' 99 KiB. */
    PORTABLE_SHARED_BYTES = PORTABLE_STAGES * 2 * STAGED_TILE * STEP_BYTES,

    FLOAT32_THREADS = 256,
    FLOAT32_STAGES = 3,
    FLOAT32_PITCH = STAGED_TILE + 4,
    FLOAT32_SHARED_BYTES = FLOAT32_STAGES * 2 * FLOAT32_PITCH * STEP_BYTES,

    SHALLOW_THREADS = 256,
    SHALLOW_K = 64,
    SHALLOW_ALIGNMENT = 4,
};

struct staged_params {
    struct operand x, w;
    struct schedule schedule;
    struct destination to;
};

/* finish.cu */

enum { FINISH_THREADS = 128 };

struct finish_params {
    struct destination to;
    uint32_t splits;
};

/* repack.cu */

enum { REPACK_THREADS = 256, REPACK_QUAD = 4 };

/* Row r of from becomes line r of to. */
struct repack_job {
    struct matrix from;
    struct lines to;
    const char *low, *high; /* The bytes that from spans. */
    uint32_t quads;         /* The runs of REPACK_QUAD 16-byte pieces in a line. */
    uint32_t group_bits;    /* Neighbouring threads take a quad from each of 2^this lines. */
    uint32_t blocks;
};

struct repack_params {
    struct repack_job jobs[2];
};

#endif
