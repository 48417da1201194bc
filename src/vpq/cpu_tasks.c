#include "vpq/cpu_tasks.h"

#include "core/alloc.h"
#include "core/threads.h"

#include <stdlib.h>

/* One thread does this many multiply-adds in about the time that it takes to wake another. */
enum { WORK_PER_THREAD = 1 << 20 };

void *vpq_arena_take(struct arena *arena, int64_t count, size_t item_bytes)
{
    void *part = arena->memory ? arena->memory + arena->used : NULL;
    arena->used += round_up(count * (int64_t)item_bytes, CACHE_LINE_BYTES);
    return part;
}

struct crew {
    const struct vpq_tasks *tasks;
    char *memory;
    int64_t bytes_each;
};

static void run_task(void *context, int64_t worker, int64_t task)
{
    const struct crew *crew = context;
    struct arena arena = {crew->memory + worker * crew->bytes_each, 0};
    crew->tasks->run(crew->tasks->context, &arena, task);
}

rafter_status vpq_run_tasks(const struct vpq_tasks *tasks)
{
    struct arena arena = {0};
    tasks->measure(tasks->context, &arena);
    int64_t threads =
        max64(1, min64(tasks->count, (int64_t)(tasks->work / (double)WORK_PER_THREAD)));
    if (threads > 1)
        threads = min64(threads, thread_count());
    struct crew crew = {tasks, host_alloc((size_t)threads, (size_t)arena.used), arena.used};
    if (!crew.memory)
        return RAFTER_ERROR_MEMORY;
    parallel_for_workers(threads, tasks->count, INT64_MAX, run_task, &crew);
    free(crew.memory);
    return RAFTER_OK;
}
