#include "index/cpu.h"

#include "core/arith.h"
#include "core/cache.h"
#include "core/threads.h"

/* About the last cache of a laptop, or a few cores' share of a server's. */
enum { CACHED_OUTPUT_BYTES = 8 << 20 };

bool output_is_large(const struct index_problem *problem, bool adding)
{
    int64_t bytes = 0;
    for (int64_t g = 0; g < problem->count && bytes <= CACHED_OUTPUT_BYTES; g++) {
        const struct index_group *group = &problem->groups[g];
        bytes += (adding ? group->indices.rows : group->indices.count) * group->row_bytes;
    }
    return bytes > CACHED_OUTPUT_BYTES;
}

bool suits_bypass(const struct index_group *group)
{
    return group->axis_count == 0 && group->to_stride == group->row_bytes &&
           ((uintptr_t)group->to | (uintptr_t)group->row_bytes) % BYPASS_ALIGNMENT == 0;
}

struct tasks {
    struct group_loop loop;
    const int64_t *first_tasks;
    int64_t groups, count;
};

static void run_task(void *context, int64_t task)
{
    const struct tasks *tasks = context;
    int64_t low = 0;
    for (int64_t high = tasks->groups; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        if (tasks->first_tasks[middle] <= task)
            low = middle;
        else
            high = middle;
    }
    const int64_t first = tasks->first_tasks[low];
    const int64_t end = low + 1 < tasks->groups ? tasks->first_tasks[low + 1] : tasks->count;
    tasks->loop.run(tasks->loop.context, low, task - first, end - first);
}

void for_each_part(const struct index_problem *problem, int64_t *first_tasks,
                   struct group_loop loop)
{
    struct tasks tasks = {loop, first_tasks, problem->count, 0};
    int64_t bytes = 0;
    for (int64_t g = 0; g < problem->count; g++) {
        const struct index_group *group = &problem->groups[g];
        first_tasks[g] = tasks.count;
        tasks.count += loop.parts(group);
        /* However narrow a row is, reaching it costs a cache line. */
        bytes = min64(bytes + group->indices.count * max64(group->row_bytes, 64), INT32_MAX);
    }
    parallel_for(tasks.count, max64(bytes, (tasks.count - problem->count) * TASK_BYTES), run_task,
                 &tasks);
}

rafter_status report_bad_index(const struct index_problem *problem, enum fault_kind kind)
{
    for (int64_t g = 0; g < problem->count; g++) {
        const struct index_vector *indices = &problem->groups[g].indices;
        for (int64_t i = 0; i < indices->count; i++)
            if (!in_table(indices, index_at(indices, i)))
                return fault_report(
                    &(struct fault){kind, indices->group, i, index_at(indices, i), indices->rows});
    }
    return RAFTER_OK;
}
