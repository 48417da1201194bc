/* A checked call of select or add, in bytes, as both back ends take it. */
#ifndef RAFTER_INDEX_PROBLEM_H
#define RAFTER_INDEX_PROBLEM_H

#include "index/records.h"

#include <stdbool.h>

/* Rows move from "from" to "to": table to output in a select, gradient to table in an add.
 *
 * A row is runs of run_bytes that are contiguous on both sides, placed by the axes, innermost
 * first. A contiguous row is one run and has no axes. */
struct index_group {
    struct index_vector indices;
    const char *from;
    char *to;
    int64_t from_stride, to_stride;
    int64_t row_bytes, run_bytes;
    rafter_dtype dtype;
    int axis_count;
    struct row_axis axes[RAFTER_MAX_RANK - 1];
};

/* Groups with nothing to write are left out. */
struct index_problem {
    struct index_group *groups;
    int64_t count;
    bool accumulate;
};

enum index_purpose { INDEX_SELECT, INDEX_ADD, INDEX_ADD_SCRATCH };

struct index_call {
    enum index_purpose purpose;
    int device;
    int64_t count;
    const rafter_array *from, *indices, *to;
    bool accumulate;
    rafter_array scratch;
};

/* On success the caller frees problem->groups. */
rafter_status index_describe(const struct index_call *call, struct index_problem *problem);

#endif
