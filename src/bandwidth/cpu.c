/* Deals bandwidth's work out to the threads. */
#include "bandwidth/backends.h"
#include "bandwidth/cpu_kernels.h"
#include "core/arith.h"
#include "core/threads.h"

enum {
    WORDS_PER_GRAIN = STREAM_GRAIN_BYTES / sizeof(uint64_t),
    /* Long enough for the prefetcher to settle, and short enough to balance the threads. */
    STREAM_TASK_BYTES = 4 << 20,
};

struct stream_tasks {
    const struct bandwidth_cpu_kernels *kernels;
    enum stream_kind kind;
    const struct stream_job *job;
    bool bypass;
    int64_t count;
};

static void stream_task(void *context, int64_t task)
{
    const struct stream_tasks *tasks = context;
    const struct stream_job *job = tasks->job;
    const int64_t grains = job->bytes / STREAM_GRAIN_BYTES;
    const int64_t first = grains * task / tasks->count * WORDS_PER_GRAIN;
    const int64_t words = grains * (task + 1) / tasks->count * WORDS_PER_GRAIN - first;
    if (tasks->kind == STREAM_WRITE)
        tasks->kernels->write(job->to + first, words,
                              job->first_word + (uint64_t)first * STREAM_STEP, tasks->bypass);
    else if (tasks->kind == STREAM_COPY)
        tasks->kernels->copy(job->to + first, job->from + first, words, tasks->bypass);
    else
        for (int64_t pass = 0; pass < job->passes; pass++)
            __atomic_fetch_add(&job->to[task * 8 % CHECKSUMS],
                               tasks->kernels->read(job->from + first, words), __ATOMIC_RELAXED);
}

static rafter_status stream(const rafter_queue *queue, enum stream_kind kind,
                            const struct stream_job *job, int shape)
{
    struct stream_tasks tasks = {CPU_TABLE_FOR(bandwidth_cpu_kernels, queue->cpu_path), kind, job,
                                 shape == 1, max64(thread_count(), job->bytes / STREAM_TASK_BYTES)};
    parallel_for(tasks.count, job->bytes * max64(job->passes, 1), stream_task, &tasks);
    return RAFTER_OK;
}

struct reduce_tasks {
    const struct bandwidth_cpu_kernels *kernels;
    const struct reduce_job *job;
};

static void reduce_block(void *context, int64_t block)
{
    const struct reduce_tasks *tasks = context;
    const struct reduce_job *job = tasks->job;
    const int64_t first_row = block / job->column_blocks * job->part_rows;
    const int64_t column = block % job->column_blocks * job->tx * job->vec;
    for (int64_t row = first_row; row < min64(first_row + job->part_rows, job->xo); row++)
        tasks->kernels->reduce(job, row, column, min64(job->tx * job->vec, job->xi - column));
}

static rafter_status reduce(const rafter_queue *queue, const struct reduce_job *job)
{
    struct reduce_tasks tasks = {CPU_TABLE_FOR(bandwidth_cpu_kernels, queue->cpu_path), job};
    parallel_for(job->bx * job->column_blocks,
                 job->xo * job->k * job->xi * (int64_t)rafter_dtype_size(job->dtype), reduce_block,
                 &tasks);
    return RAFTER_OK;
}

static int64_t cached_bytes(const rafter_queue *queue)
{
    (void)queue;
    /* A quarter of a core's L2 for each thread, since two threads may share the core. */
    return thread_count() * round_up(max64(cpu_l2_bytes() / 4, 1), STREAM_GRAIN_BYTES);
}

/* Shape 0 stores through the cache, and shape 1 past it. */
const struct bandwidth_backend bandwidth_cpu = {
    .stream_shapes = 2, .stream = stream, .reduce = reduce, .cached_bytes = cached_bytes};
