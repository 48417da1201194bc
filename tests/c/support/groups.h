/* Calls of select and add, and the plain references that they are held to. */
#ifndef RAFTER_TESTS_GROUPS_H
#define RAFTER_TESTS_GROUPS_H

#include "arrays.h"

enum operation { SELECT, ADD, ACCUMULATE };

enum pattern {
    UNIFORM,
    SORTED,
    EQUAL,
    SKEWED, /* The first rows are hot. */
    RUNS,   /* In order, in runs of up to 300, with gaps. */
    DESCENDING,
    PATTERNS,
};

/* Members left at zero mean float32, int32, contiguous and uniform. */
struct group_spec {
    int64_t rows, count;
    int64_t row_rank, row_shape[RAFTER_MAX_RANK - 1];
    rafter_dtype dtype, index_dtype;
    int from_layout, index_layout, to_layout;
    enum pattern pattern;
    /* Gradients are small integers unless this is set. Their sums are exact, so the result must
     * be the nearest value of its type. */
    bool fractions;
};

#define MATRIX(rows_, count_, width)                                                               \
    .rows = (rows_), .count = (count_), .row_rank = 1, .row_shape = {width}

struct group {
    struct group_spec spec;
    struct array from, indices, to;
    int64_t *index_values;
    int64_t width;
};

struct call {
    enum operation operation;
    int64_t count;
    struct group *groups;
    rafter_array *from, *indices, *to; /* The views that call_run passes. */
    void *scratch;
    size_t scratch_bytes;
    struct array own_scratch;
};

struct call call_make(enum operation operation, int64_t count, const struct group_spec *specs);
void call_free(struct call *call);

void set_index(struct call *call, int64_t group, int64_t position, int64_t value);

/* Gives an add the scratch that it asks for. */
void call_make_scratch(struct call *call);

void call_upload(const struct call *call);
rafter_status call_enqueue(const struct call *call, const rafter_queue *queue);

/* Uploads, runs and waits. */
rafter_status call_run(const struct call *call);

/* Compares every output element with the reference, and every other byte with what it was.
 * Afterwards the twins hold the results. */
void call_check(struct call *call);

/* Makes, runs, checks and frees. */
void check_groups(enum operation operation, int64_t count, const struct group_spec *specs);

/* Any rank, layout and pattern, of modest size. */
struct group_spec random_spec(enum operation operation);

/* Checks a call of a few such groups, which may have scratch, or an index out of range. */
void check_random_groups(enum operation operation);

#endif
