/* Refusing outputs that share memory with another argument. */
#ifndef RAFTER_CORE_OVERLAP_H
#define RAFTER_CORE_OVERLAP_H

#include <rafter/core.h>

#include <stdbool.h>

/* The count of an argument that is an array, not a list of them. */
enum { ONE_ARRAY = -1 };

/* An argument that holds count arrays, each with a checked layout. */
struct array_list {
    const char *argument;
    const rafter_array *arrays;
    int64_t count;
    bool written;
};

/* The caller's scratch as an array of bytes, which is empty if data is NULL. */
rafter_array scratch_view(void *data, size_t bytes);

/* How often one call's searches may go back and try another slice of an axis. Whether strided
 * arrays meet is NP-complete, so there must be a limit; this one is tens of milliseconds. */
enum { OVERLAP_RETRIES = 1 << 20 };

/* Fails if a written array overlaps itself or any other.
 *
 * It never refuses disjoint arrays, however they interleave, and finds every overlap unless the
 * retries run out. Arrays whose spans are apart, and rectangles of one matrix, take none. Slices
 * with steps take a number that grows with the steps, and not with the lengths. */
rafter_status check_overlap(const struct array_list *lists, int list_count);

#endif
