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

/* Fails if a written array is found to overlap itself or any other.
 *
 * It never refuses disjoint arrays, however they interleave. It finds every overlap among
 * contiguous arrays and rectangles of one matrix; past that it is a guard, not a proof. */
rafter_status check_overlap(const struct array_list *lists, int list_count);

#endif
