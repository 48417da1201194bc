/* What the host tells the index kernels, and the sizes that both sides must agree on.
 *
 * A launch's parameter is a list: a head, then each table's first block, then a record for each
 * table, then the axes of any strided rows. So a launch needs no copy to the device. */
#ifndef RAFTER_INDEX_RECORDS_H
#define RAFTER_INDEX_RECORDS_H

#include "core/fault.h"

enum {
    /* A launch takes longer the larger its parameter is declared, so select has three sizes. */
    SMALL_LIST_BYTES = 4096,
    MEDIUM_LIST_BYTES = 8192,
    LARGE_LIST_BYTES = 32760, /* The driver's limit. */
    LIST_MAX_TABLES = 256,

    SECTOR_BYTES = 32,

    SELECT_THREADS = 256,
    SELECT_ROWS = 4, /* In flight, for each thread; limited by registers. */

    SORT_DIGIT_BITS = 9,
    SORT_DIGITS = 1 << SORT_DIGIT_BITS,
    SORT_THREADS = SORT_DIGITS, /* One for each digit. */
    /* Limited by registers at two blocks an SM, and by a small card's shared memory. */
    SORT_HOPPER_TILE_ENTRIES = 8192,
    SORT_PORTABLE_TILE_ENTRIES = 4096,
    /* A short tile skips whole batches; a test for each item would cost more than it saves. */
    SORT_BATCH_ENTRIES = 4 * SORT_THREADS,
    SORT_ENTRY_BYTES = 8,
    SORT_MAX_CLUSTER = 8, /* The largest that every Hopper card must allow. */
    SORT_SCAN_BLOCKS = SORT_DIGITS / 32,

    SUM_THREADS = 256,
    SUM_STAGE_BYTES = 32 << 10, /* Of gradient, in a block's shared memory. */
    SUM_MAX_ENTRIES = 1024,     /* One warp scans their run heads, 32 for each lane. */
    SUM_OVERHANG = 16,          /* A run that ends this soon after a tile stays whole. */
    SUM_ROW_SHIFT = 2,          /* Zeroing four rows weighs as much as one entry. */
};

struct list_head {
    struct fault_record *faults;
    uint16_t count;
    uint16_t records_at, axes_at; /* In bytes from the head. */
    uint16_t pass;                /* Of a sort that takes several launches. */
};

struct row_axis {
    int64_t length, from_stride, to_stride;
};

struct index_vector {
    const char *data;
    int64_t stride, count;
    int64_t rows; /* Of the table. */
    int32_t group;
    int32_t bytes; /* Of one index. */
};

/* A row is cut into pieces, the widest that alignment allows, and the pieces into chunks.
 * A block works on one chunk, with one lane for each piece. */
struct row_map {
    const char *from;
    char *to;
    int64_t from_stride, to_stride;
    int64_t run_pieces;
    uint32_t chunks;
    uint16_t lanes;
    uint16_t first_axis;
    uint8_t axis_count;
    uint8_t piece_bytes;
};

struct select_record {
    struct row_map map;
    struct index_vector indices;
};

/* A table's entries are its (key, position) pairs: the row, and the place in the indices. They
 * stand in four arrays of count: sorted keys, sorted positions, and a spare of each. An index that
 * is out of range gets the row count as its key, and that run's sum is dropped. */
struct sort_record {
    struct index_vector indices;
    uint32_t *entries;
    uint32_t *digit_counts; /* [tiles + 1][SORT_DIGITS], for a sort in several launches. */
    uint32_t *arrivals;     /* The sum's counters, which the sort clears. */
    int64_t arrival_count;
    uint32_t tile_entries; /* Whole batches: padding is counted, so only the end may have it. */
    uint32_t passes;
};

struct sum_record {
    struct row_map map;
    const uint32_t *entries;
    uint32_t *arrivals; /* [tiles][chunks] */
    void *partials;     /* [tiles][2][chunks][lanes] */
    uint32_t count, rows, tiles;
    uint16_t tile_weight;
    uint8_t zero_rest;  /* Rows with no entry are set to zero. */
    uint8_t accumulate; /* Sums are added to what the rows hold. */
    uint8_t misaligned; /* Pieces are elements that must be moved a byte at a time. */
};

#endif
