/* What the CPU select and add share: reading indices, walking rows, and dealing out tasks. */
#ifndef RAFTER_INDEX_CPU_H
#define RAFTER_INDEX_CPU_H

#include "index/backends.h"

#include <string.h>

/* Enough work to hide the cost of taking a task, and little enough to balance the threads. */
enum { TASK_BYTES = 128 << 10 };

static inline int64_t index_at(const struct index_vector *indices, int64_t position)
{
    const char *at = indices->data + position * indices->stride;
    if (indices->bytes == sizeof(int32_t)) {
        int32_t narrow = 0;
        memcpy(&narrow, at, sizeof narrow);
        return narrow;
    }
    int64_t wide = 0;
    memcpy(&wide, at, sizeof wide);
    return wide;
}

static inline bool in_table(const struct index_vector *indices, int64_t index)
{
    return (uint64_t)index < (uint64_t)indices->rows;
}

/* A place in a row, on both sides. Start it at zero. */
struct row_cursor {
    int64_t from, to;
    int64_t steps[RAFTER_MAX_RANK - 1];
};

/* Moves to the row's next run. After the last it returns false, and is back at the first. */
static inline bool next_run(const struct index_group *group, struct row_cursor *cursor)
{
    for (int i = 0; i < group->axis_count; i++) {
        const struct row_axis *axis = &group->axes[i];
        const int64_t move = cursor->steps[i] + 1 < axis->length ? 1 : -cursor->steps[i];
        cursor->steps[i] += move;
        cursor->from += move * axis->from_stride;
        cursor->to += move * axis->to_stride;
        if (move == 1)
            return true;
    }
    return false;
}

/* Whether a call writes more than the caches would keep. */
bool output_is_large(const struct index_problem *problem, bool adding);

/* Whether a group's output is one run of memory that core/cache.h can write. */
bool suits_bypass(const struct index_group *group);

/* Work on each group, cut into parts that run in parallel. */
struct group_loop {
    int64_t (*parts)(const struct index_group *group);
    void (*run)(void *context, int64_t group, int64_t part, int64_t parts);
    void *context;
};

/* first_tasks is room for a number for each group. */
void for_each_part(const struct index_problem *problem, int64_t *first_tasks,
                   struct group_loop loop);

/* Reports the first index that is out of range. */
rafter_status report_bad_index(const struct index_problem *problem, enum fault_kind kind);

#endif
