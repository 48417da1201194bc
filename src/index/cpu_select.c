/* Gathers rows on the CPU. A task copies a stretch of one group's output rows.
 * Bound by memory latency for narrow rows, and by bandwidth for wide ones. */
#include "core/alloc.h"
#include "core/arith.h"
#include "index/cpu.h"
#include "index/cpu_lookahead.h"

#include <stdatomic.h>
#include <stdlib.h>

/* In a large table most rows need a walk of the page tables. Asking for the first lines of this
 * many rows at once overlaps their walks. */
enum { ROWS_PER_BURST = 32 };

struct select {
    const struct index_problem *problem;
    bool large;
    atomic_bool saw_bad_index;
};

/* Constant sizes become single moves, where a call to memcpy would cost more than the copy. */
static inline void copy_run(char *to, const char *from, int64_t bytes)
{
    switch (bytes) {
    case 2:
        memcpy(to, from, 2);
        break;
    case 4:
        memcpy(to, from, 4);
        break;
    case 8:
        memcpy(to, from, 8);
        break;
    case 16:
        memcpy(to, from, 16);
        break;
    case 32:
        memcpy(to, from, 32);
        break;
    default:
        memcpy(to, from, (size_t)bytes);
    }
}

INLINE void prefetch_row(const struct index_group *group, int64_t i, int64_t bytes)
{
    const int64_t index = index_at(&group->indices, i);
    if (in_table(&group->indices, index))
        prefetch_to_l2(group->from + index * group->from_stride, bytes);
}

static int64_t count_parts(const struct index_group *group)
{
    return min64(group->indices.count,
                 ceil_div(group->indices.count * group->row_bytes, TASK_BYTES));
}

static void select_part(void *context, int64_t g, int64_t part, int64_t parts)
{
    struct select *select = context;
    const struct index_group group = select->problem->groups[g];
    const int64_t rows = ceil_div(group.indices.count, parts);
    const int64_t end = min64((part + 1) * rows, group.indices.count);
    const bool bypass = select->large && suits_bypass(&group);
    const struct lookahead look = lookahead_for(group.run_bytes);
    struct row_cursor cursor = {0};
    int64_t asked = part * rows;
    for (int64_t i = part * rows; i < end; i++) {
        const int64_t ahead = min64(i + look.rows, end - 1);
        if (asked <= ahead)
            while (asked < min64(ahead + ROWS_PER_BURST, end))
                prefetch_row(&group, asked++, 1);
        prefetch_row(&group, ahead, look.bytes);
        const int64_t index = index_at(&group.indices, i);
        char *to = group.to + i * group.to_stride;
        if (in_table(&group.indices, index) && bypass) {
            bypass_copy(to, group.from + index * group.from_stride, group.row_bytes);
        } else if (in_table(&group.indices, index)) {
            const char *from = group.from + index * group.from_stride;
            do
                copy_run(to + cursor.to, from + cursor.from, group.run_bytes);
            while (next_run(&group, &cursor));
        } else {
            atomic_store(&select->saw_bad_index, true);
            do
                memset(to + cursor.to, 0, (size_t)group.run_bytes);
            while (next_run(&group, &cursor));
        }
    }
    if (bypass)
        bypass_finish();
}

rafter_status index_select_cpu(const rafter_queue *queue, const struct index_problem *problem)
{
    (void)queue;
    int64_t *first_tasks = host_alloc((size_t)problem->count, sizeof *first_tasks);
    if (!first_tasks)
        return RAFTER_ERROR_MEMORY;
    struct select select = {.problem = problem, .large = output_is_large(problem, false)};
    for_each_part(problem, first_tasks, (struct group_loop){count_parts, select_part, &select});
    free(first_tasks);
    return select.saw_bad_index ? report_bad_index(problem, FAULT_SELECT_INDEX) : RAFTER_OK;
}
