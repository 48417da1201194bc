/* Times the reduction in each launch shape, and checks every element that each one writes. */
#include "bandwidth/measure.h"

#include "bandwidth/workload.h"
#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A shape is repeated for about this long, so that a sweep of a hundred takes seconds. */
#define SECONDS_PER_SHAPE 0.012
#define MAX_REPEATS 25

struct sweep {
    const rafter_queue *queue;
    struct reduce_job job;
    int64_t a_bytes, b_bytes;
    void *a, *b;
    char *expected, *found;
};

static const char *why_impossible(const struct reduce_job *job)
{
    if (job->tx > REDUCE_MAX_THREADS)
        return "a block has at most 1024 threads";
    if (job->vec > REDUCE_MAX_VEC || (job->vec & (job->vec - 1)) != 0)
        return "a vector has 1, 2, 4, 8 or 16 elements";
    if (job->vec * (int64_t)rafter_dtype_size(job->dtype) > REDUCE_MAX_VEC_BYTES)
        return "a vector has at most 32 bytes";
    if (job->xi % job->vec != 0)
        return "vec does not divide xi";
    if (job->tx * job->vec > job->xi)
        return "tx * vec is more than xi";
    if (job->bx > job->xo)
        return "bx is more than xo";
    if (job->bx * ceil_div(job->xi, job->tx * job->vec) > INT32_MAX)
        return "a grid has fewer than 2^31 blocks";
    return NULL;
}

/* A is its first period over and over, so the device fills it from itself. */
static rafter_status fill_a(const struct sweep *sweep, const char *period)
{
    char *a = sweep->a;
    int64_t filled =
        min64(WORKLOAD_PERIOD * (int64_t)rafter_dtype_size(sweep->job.dtype), sweep->a_bytes);
    TRY(rafter_copy(sweep->queue, a, period, (size_t)filled));
    for (; filled < sweep->a_bytes; filled *= 2)
        TRY(rafter_copy(sweep->queue, a + filled, a,
                        (size_t)min64(filled, sweep->a_bytes - filled)));
    return RAFTER_OK;
}

static rafter_status prepare(struct sweep *sweep)
{
    TRY(rafter_alloc(sweep->queue, (size_t)sweep->a_bytes, &sweep->a));
    /* A stream's write is what spoils B between shapes, and that writes whole grains. */
    TRY(rafter_alloc(sweep->queue, (size_t)round_up(sweep->b_bytes, STREAM_GRAIN_BYTES),
                     &sweep->b));
    sweep->job.a = sweep->a;
    sweep->job.b = sweep->b;
    sweep->expected = host_alloc((size_t)sweep->b_bytes, 1);
    sweep->found = host_alloc((size_t)sweep->b_bytes, 1);
    struct workload *workload = host_alloc(1, sizeof *workload);
    rafter_status status = RAFTER_ERROR_MEMORY;
    if (sweep->expected && sweep->found && workload) {
        workload_make(&sweep->job, workload, sweep->expected);
        status = fill_a(sweep, workload->period);
    }
    free(workload);
    return status;
}

static rafter_status run_reduce(const rafter_queue *queue, void *job)
{
    return bandwidth_backend_of(queue)->reduce(queue, job);
}

static rafter_status measure_shape(struct sweep *sweep, rafter_measurement *rate)
{
    const rafter_queue *queue = sweep->queue;
    const struct stream_job spoil = {.to = sweep->b,
                                     .bytes = round_up(sweep->b_bytes, STREAM_GRAIN_BYTES)};
    TRY(bandwidth_backend_of(queue)->stream(queue, STREAM_WRITE, &spoil, 0));
    rafter_time_args timing = {.work = run_reduce, .context = &sweep->job, .repeats = 1};
    rafter_measurement seconds;
    TRY(bandwidth_time(queue, &timing, &seconds));
    /* On a GPU the first run may have loaded the kernel, so it never counts. */
    timing.repeats =
        (int64_t)(SECONDS_PER_SHAPE / (seconds.median + SECONDS_PER_SHAPE / MAX_REPEATS));
    if (queue_is_gpu(queue))
        timing.repeats = max64(timing.repeats, 3);
    if (timing.repeats > 0)
        TRY(bandwidth_time(queue, &timing, &seconds));
    TRY(rafter_copy(queue, sweep->found, sweep->b, (size_t)sweep->b_bytes));
    if (memcmp(sweep->found, sweep->expected, (size_t)sweep->b_bytes) != 0)
        return FAIL(RAFTER_ERROR_DEVICE,
                    "the sums are wrong with bx = %" PRId64 ", tx = %" PRId64 " and vec = %" PRId64
                    ": the device may be faulty",
                    sweep->job.bx, sweep->job.tx, sweep->job.vec);
    *rate = rate_of((double)(sweep->a_bytes + sweep->b_bytes), seconds);
    return RAFTER_OK;
}

/* A CPU has no threads within a block, so shapes with the same blocks are the same work. */
static const rafter_bandwidth_shape *find_twin(const rafter_bandwidth_shape *shapes, int64_t i)
{
    for (const rafter_bandwidth_shape *other = shapes; other < shapes + i; other++)
        if (!other->skipped && other->bx == shapes[i].bx &&
            other->tx * other->vec == shapes[i].tx * shapes[i].vec)
            return other;
    return NULL;
}

static rafter_status run(struct sweep *sweep, rafter_bandwidth_shape *shapes, int64_t count)
{
    struct reduce_job *job = &sweep->job;
    for (int64_t i = 0; i < count; i++) {
        rafter_bandwidth_shape *shape = &shapes[i];
        job->bx = shape->bx;
        job->tx = shape->tx;
        job->vec = shape->vec;
        *shape =
            (rafter_bandwidth_shape){job->bx, job->tx, job->vec, .skipped = why_impossible(job)};
        if (shape->skipped)
            continue;
        job->part_rows = ceil_div(job->xo, job->bx);
        job->column_blocks = ceil_div(job->xi, job->tx * job->vec);
        shape->blocks = job->bx * job->column_blocks;
        const rafter_bandwidth_shape *twin =
            queue_is_gpu(sweep->queue) ? NULL : find_twin(shapes, i);
        if (twin) {
            shape->rate = twin->rate;
            continue;
        }
        if (!sweep->a)
            TRY(prepare(sweep));
        TRY(measure_shape(sweep, &shape->rate));
    }
    return RAFTER_OK;
}

rafter_status bandwidth_sweep(const rafter_queue *queue, const rafter_bandwidth_sweep_args *args)
{
    const int64_t b_bytes = args->xo * args->xi * (int64_t)rafter_dtype_size(args->dtype);
    struct sweep sweep = {
        .queue = queue,
        .job = {.xo = args->xo, .k = args->k, .xi = args->xi, .dtype = args->dtype},
        .a_bytes = b_bytes * args->k,
        .b_bytes = b_bytes,
    };
    const rafter_status status = run(&sweep, args->shapes, args->count);
    rafter_free(queue, sweep.a);
    rafter_free(queue, sweep.b);
    free(sweep.expected);
    free(sweep.found);
    return status;
}
