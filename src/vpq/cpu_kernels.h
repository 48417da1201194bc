/* The estimates that rule out most centres, codewords and rows, built for each instruction set.
 * Their data has one layout on every path. */
#ifndef RAFTER_VPQ_CPU_KERNELS_H
#define RAFTER_VPQ_CPU_KERNELS_H

#include "core/cpu.h"
#include "vpq/lists.h"

enum {
    /* A vector is scaled to this length and rounded, so values fit int16 and products int32. */
    ROUNDED_LENGTH = 32000,
    /* Centres whose pairs of values lie side by side: a cache line. */
    PANEL_CENTERS = 16,
    /* The widest tile of centres, and the height of every tile. */
    CENTER_MULTIPLE = 32,
    TILE_ROWS = 6,
    /* Codeword c is in row c / GRID_COLS and column c % GRID_COLS of its book's grid. */
    GRID_COLS = 16,
    /* Points whose codewords are found at once. */
    BATCH_POINTS = 32,
    /* A box around longer points rules out too few codewords. */
    MAX_BOX_LEN = 4,
    MAX_CODEWORDS = 1 << VPQ_MAX_BITS,
};

/* Centres less an origin, scaled, and rounded to int16. Each is about its integers times its step.
 */
struct rounded_centers {
    int64_t count;   /* A multiple of CENTER_MULTIPLE. The padding has infinite norms. */
    int64_t pairs;   /* Of values, in a centre. */
    int16_t *panels; /* [count / PANEL_CENTERS, pairs, PANEL_CENTERS, 2] */
    float *steps;
    float *norms; /* Half the squared length, or a little less. */
    float slack;  /* The most that a product of two rounded vectors is off by, in steps. */
};

struct rounded_rows {
    int64_t count;
    int16_t *values; /* [count, pairs, 2] */
    float *steps;
    float *lows; /* [count, centres] */
};

/* Codewords less an origin, and scaled. */
struct scaled_book {
    int64_t count, len;
    /* [count, 1 + len]: half the squared length, less book_error's share, then the values negated.
     * A repeat of an earlier codeword has an infinite length. */
    const float *entries;
    const float *columns; /* The entries transposed, if len is up to MAX_BOX_LEN. */
    const float *origin;
    float scale;
};

/* Bounds the rounding error of a codeword's score, as a share of |point|^2 + |codeword|^2. */
static inline float book_error(int64_t len)
{
    return (float)(len + 4) * 0x1p-24F;
}

struct group {
    float terms[GROUP_ROWS]; /* The part of a row's score that no query changes. */
    uint32_t positions[GROUP_ROWS];
    uint8_t codes[][GROUP_ROWS]; /* [pq_dim] */
};

/* What each codeword adds to a row's score. */
struct score_table {
    int64_t pq_dim, codewords;
    float *scores; /* [pq_dim, codewords] */
};

extern const struct vpq_cpu_kernels {
    /* Rounds (x - origin) * scale and returns its step, or gives zeros and 0 if it is too long for
     * an estimate. */
    float (*round_row)(const float *x, const float *origin, float scale, int64_t dim,
                       int16_t *rounded);
    /* Stores lower bounds of |centre|^2 / 2 - row . centre, where norms stands for the first term.
     */
    void (*bound_centers)(const struct rounded_centers *centers, const float *norms,
                          const struct rounded_rows *rows);
    /* count is a multiple of CENTER_MULTIPLE in these two. */
    float (*least)(const float *values, int64_t count);
    int64_t (*list_up_to)(const float *values, int64_t count, float limit, int32_t *places);

    /* Turns the first width values of BATCH_POINTS rows into columns, [width, BATCH_POINTS]. */
    void (*transpose_batch)(const float *rows, int64_t pitch, int64_t width, float *columns);
    /* For each point of a batch, marks the columns (from bit 0) and the rows (from bit GRID_COLS)
     * of the grid in which its nearest codewords may lie. buffer has room for the batch. */
    void (*mark_codewords)(const struct scaled_book *book, const float *columns, float *buffer,
                           uint32_t *marks);
    /* Lists in order the codewords that may be nearest to some point of a box, and counts them.
     * Their entries go to kept, with infinite ones up to a whole row of a grid. */
    int64_t (*narrow_book)(const struct scaled_book *book, const float *box, uint8_t *codes,
                           float *kept);

    /* columns is [pq_dim, len, codewords], but for the stride between books. */
    void (*fill_table)(const float *query, const float *columns, int64_t book_stride, int64_t len,
                       const struct score_table *table);
    /* Scores at least a group's first rows, and marks those of them whose scores are up to limit.
     */
    uint32_t (*scan_group)(const struct score_table *table, const struct group *group, int64_t rows,
                           float limit, float *scores);
} CPU_TABLES(vpq_cpu_kernels);

#endif
