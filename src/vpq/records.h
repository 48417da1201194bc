/* The parameters of the kernels that encode, decode and train. Shared with device code. */
#ifndef RAFTER_VPQ_RECORDS_H
#define RAFTER_VPQ_RECORDS_H

#include "core/fault.h"
#include "gpu/product.h"

/* Of every kernel that has no number of its own. */
enum { VPQ_THREADS = 256, VPQ_WARPS = VPQ_THREADS / 32 };

/* A caller's matrix. The steps are in bytes. */
struct any_rows {
    const char *data;
    int64_t row_step, step;
    uint32_t dim;
    rafter_dtype dtype;
};

/* Vectors as the kernels take them: on 16 bytes, with zeros up to a width that 4 divides. */
struct float_rows {
    float *values;
    uint32_t pitch, count, width;
};

/* Where to note a bad row, unless kind is FAULT_NONE. The kernel's row 0 is the caller's first. */
struct fault_site {
    struct fault_record *record;
    enum fault_kind kind;
    int64_t first;
};

/* The device's copy of a vpq_model. */
struct device_model {
    const float *centers, *mean, *books;
    uint32_t dim, width; /* The centres are width apart. */
    uint32_t n_centers, pq_dim, len, bits, book_stride;
    float scale; /* Of a search. */
    bool l2;
};

struct widen_params {
    struct any_rows from;
    const int64_t *picks; /* NULL, or the row to read for each one written. */
    struct float_rows to;
    bool normalise;
    struct fault_site site;
};

struct decode_params {
    struct device_model model;
    struct any_rows codes;
    float *out;
    uint32_t rows;
    struct fault_site site;
};

/* Assignment
 *
 * Rows and centres are moved by the centres' mean, scaled, and rounded to float16. A centre's score
 * is row . centre + term, which is greatest for the nearest. Four threads share a row, and each
 * takes a group of 8 from every 32 centres. For each part of the centres, a thread leaves a lead on
 * those that may be the nearest. */
enum {
    ROW_THREADS = 4,
    GROUP_CENTERS = 8,
    BAND_CENTERS = ROW_THREADS * GROUP_CENTERS,
    BAND_BITS = 7,
    LONGEST_PART = BAND_CENTERS << BAND_BITS,

    DEPTH_STEP = BOX_LINE_BYTES / 2,

    SWEEP_MAX_WIDTH = 128,
    SWEEP_WIDTH_STEP = 32,
    SWEEP_CENTERS = 128,
    SWEEP_ROWS = 192,
    SWEEP_THREADS = 512,
    TERM_FACTOR = 16, /* Divides the first part of a term into float16's range. */

    PRODUCT_CENTERS = 256,
    PRODUCT_ROWS = 128,

    HARD_BLOCKS_AT_ONCE = 4,
};

struct lead {
    int32_t best; /* The bits of the best score, with its band in the lowest. */
    /* Bit i: in some band, the group's centre i is in the running. Then come a second band, the
     * flags, and a bit for each centre of the group that may have the best score. */
    uint32_t rivals;
} __attribute__((aligned(8)));

enum {
    LEAD_SECOND = 1 << (GROUP_CENTERS + BAND_BITS), /* The second band is in the running. */
    LEAD_CROWDED = LEAD_SECOND << 1,                /* So are others. */
    LEAD_LEADERS_SHIFT = 24,
};

/* Of every 16 values in a row of halves, place 8h + 2q + e has value 4q + 2h + e: a thread's share
 * for the tensor cores is then 4 values in a run. Likewise, of every 32 rows, 8j + 2q + e has
 * centre 8q + 2j + e. There are centres up to a multiple of PRODUCT_CENTERS; the extra ones, and
 * any that are left out, score -1.
 *
 * Short centres lie in tiles of SWEEP_CENTERS, each as [8 values][row], after a run that has each
 * row's term in three parts. Long ones lie in whole rows. The steps between tiles, rows and runs
 * count halves. */
struct center_table {
    const float *centers; /* As given, width apart. */
    const float *mean;    /* [depth] */
    const float *terms, *lengths;
    const float *fine_terms; /* Minus half the squared lengths, and no more. */
    const uint16_t *halves;
    size_t lows; /* From each of those to what its rounding lost. */
    uint32_t tile_step, row_step, run_step;
    uint32_t count, width, depth;
    float scale;
    float longest, typical; /* Of the scaled centres; the latter is a root mean square. */
    /* Rounding moves a product by at most slope times the two lengths. For a row up to the covered
     * length, the terms have been raised by that much, so no score is too low. */
    float slope, covered;
    float lift;        /* In every term. */
    float longest_row; /* The scores say nothing of a longer one. */
};

/* A row with more centres in the running than its leads can name, or with no leads to trust. */
struct hard_row {
    uint32_t row;
    int32_t threshold; /* Of its leads, or 0. */
    float shift;       /* What makes its best fine score small and positive. */
};

/* Fewer hard rows are settled sooner than a warp can score them again. */
enum { LEAST_RESCORED = 2048 };

struct assign_params {
    struct float_rows x;
    struct center_table table;
    uint32_t part_centers, parts;
    uint32_t warp_rows;    /* Of settle.cu. */
    uint16_t *halves;      /* [x.count, depth]. The sweep has no need of them. */
    float *lengths;        /* [x.count], of the scaled rows */
    struct lead *leads;    /* [parts, x.count, ROW_THREADS] */
    struct hard_row *hard; /* In no order. */
    uint32_t *hard_count;
    uint32_t *labels;
    struct fault_site site;
};

struct product_params {
    struct hopper_product product;
    struct assign_params assign;
};

/* Coding
 *
 * A book is a header, then its scaled codewords as [piece][codeword][4], or [codeword][len] where
 * cells are used, and then any halves for the tensor cores. A short one is repeated to have
 * LEAST_CODEWORDS. The books are followed by any grids of cells. */
/* Those before the plain one pad a piece to 2^coder values. The wide one is the plain one in double
 * precision, for books whose squares span more than float32 does. */
enum coder {
    CODER_CELLS_1,
    CODER_CELLS_2,
    CODER_TENSOR_4,
    CODER_TENSOR_8,
    CODER_TENSOR_16,
    CODER_PLAIN,
    CODER_WIDE,
    CODERS
};

enum {
    LEAST_CODEWORDS = 32,
    MOST_CODEWORDS = 256,
    STAGE_VALUES = 16,
    STAGE_BYTES = VPQ_THREADS * STAGE_VALUES * 4,
    OUTBOX_WORDS = 8,
    OUTBOX_PITCH = 36, /* Spreads 4 rows by 8 words over the banks. */
    OUTBOX_BYTES = VPQ_WARPS * OUTBOX_WORDS * OUTBOX_PITCH * 4,
    SPAN_STEP = 32, /* So many codes fill whole words, whatever their bits. */

    BOOK_EXPONENT = 8, /* A scaled codeword's values are under 2 to this power. */
    NORM_FACTOR = 256, /* Divides a squared codeword into float16's range. */
    SHIFT_FACTOR = 512,

    GRID_REACH = 4096,
    CELL_CODES = 4,
    CELL_OVERFLOW = 1, /* Any other cell's codes do not fall. */
    MOST_CELLS = 4096,
};

/* Along an axis, value v lies in the cell at u = t / sqrt(t^2 + 1) of those that divide -1 to 1
 * evenly, where t = (v - middle) * sharpness. The grid ends where |t| is GRID_REACH. */
struct book_header {
    float middle[2], sharpness[2], scale;
    char padding[108]; /* The tensor cores read 128 bytes at once. */
} __attribute__((aligned(16)));

struct book_table {
    const char *books;
    enum coder coder;
    uint32_t count, book_bytes, codewords, len;
    uint32_t side, cells; /* Of a grid. */
};

struct coder_params {
    struct float_rows x;
    const float *centers; /* With labels, or NULL if x is the residuals. */
    const uint32_t *labels;
    struct book_table table;
    uint32_t pq_dim, bits, row_words;
    uint32_t span, spans; /* A block codes span subspaces. */
    uint32_t *out;
};

/* k-means */

/* reach is the high half of the greatest squared distance, as a double, above the complement of
 * that point's number. The error and the sums are in fixed point, so their order does not matter.
 */
struct tally {
    unsigned long long reach, count, error;
};

/* With an exponent e above a cluster's squared distances, the error has 2^(TALLY_BITS - e) for 1,
 * and the sums have 2^(TALLY_BITS - e / 2). Neither overflows with under 2^32 points. */
enum { TALLY_BITS = 30 };
#define TALLY_EXPONENT(reach) (((int)((reach) >> 52) - 1021) / 2 * 2 + 2)

struct kmeans_params {
    struct float_rows x;
    uint32_t pieces, len, means, lanes; /* A point has so many lanes. */
    bool shared;
    const uint32_t *nearest; /* Labels, or if row_words is not 0, rows with 8-bit codes. */
    uint32_t row_words;
    float *values; /* The means, or what is fetched. */
    uint32_t pitch;
    struct tally *tallies;
    unsigned long long *sums;
    const int64_t *points; /* To fetch. */
    uint32_t count;        /* Of points. */
};

#endif
