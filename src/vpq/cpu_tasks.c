#include "vpq/cpu_tasks.h"

#include "core/alloc.h"
#include "core/threads.h"

#include <stdatomic.h>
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
    _Atomic int64_t next;
};

static void work(void *context, int64_t thread)
{
    struct crew *crew = context;
    const struct vpq_tasks *tasks = crew->tasks;
    char *memory = crew->memory + thread * crew->bytes_each;
    for (int64_t task = 0; (task = atomic_fetch_add(&crew->next, 1)) < tasks->count;)
        tasks->run(tasks->context, &(struct arena){memory, 0}, task);
}

rafter_status vpq_run_tasks(const struct vpq_tasks *tasks)
{
    struct arena arena = {0};
    tasks->measure(tasks->context, &arena);
    int64_t threads =
        max64(1, min64(tasks->count, (int64_t)(tasks->work / (double)WORK_PER_THREAD)));
    if (threads > 1)
        threads = min64(threads, thread_count());
    struct crew crew = {tasks, host_alloc((size_t)threads, (size_t)arena.used), arena.used, 0};
    if (!crew.memory)
        return RAFTER_ERROR_MEMORY;
    parallel_for(threads, INT64_MAX, work, &crew);
    free(crew.memory);
    return RAFTER_OK;
}
