/* The arithmetic of the CPU add, built for each instruction set. */
#ifndef RAFTER_INDEX_CPU_KERNELS_H
#define RAFTER_INDEX_CPU_KERNELS_H

#include "index/cpu_lookahead.h"

#include <stdbool.h>

enum {
    /* Elements of a row that are summed together; their sums stay in the L1 cache. */
    STRIP_ELEMENTS = 512,
    /* An aligned stretch of this many entries inside one run is summed beforehand, so that a hot
     * row spreads over the threads and its rounding errors do not pile up. */
    SEGMENT_ENTRIES = 512,
};

struct entry {
    uint32_t row, position;
};

/* Some columns of a table, with its sorted entries. */
struct strip {
    const struct entry *entries;
    int64_t entry_count;
    const char *from;
    char *to;
    int64_t from_stride, to_stride;
    int64_t width;
    /* Of each element, or NULL where the elements are contiguous. */
    const int64_t *from_offsets, *to_offsets;
    struct lookahead look;
    bool bypass; /* Whether to write past the caches. */
    char *segment_sums;
    int64_t segment_stride;
};

struct sum_functions {
    /* Sums a segment that lies inside one run. */
    void (*sum_segment)(const struct strip *strip, int64_t segment);
    /* Writes rows up to end_row, starting at the entry that is the first not before first_row. */
    void (*sum_rows)(const struct strip *strip, int64_t entry, int64_t first_row, int64_t end_row,
                     bool accumulate);
};

/* Indexed by dtype. */
extern const struct index_cpu_kernels {
    struct sum_functions of[RAFTER_FLOAT64 + 1];
} CPU_TABLES(index_cpu_kernels);

static inline bool segment_is_one_run(const struct entry *entries, int64_t count, int64_t segment)
{
    const int64_t first = segment * SEGMENT_ENTRIES;
    return first + SEGMENT_ENTRIES <= count &&
           entries[first].row == entries[first + SEGMENT_ENTRIES - 1].row;
}

#endif
