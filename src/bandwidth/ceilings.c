/* Measures the rates of reading, writing and copying.
 *
 * Each buffer holds a pattern whose sum is known, and a new one for each measurement. So a read
 * checks whatever wrote the buffer, and is itself checked. */
#include "bandwidth/measure.h"

#include "core/arith.h"
#include "core/error.h"

enum {
    GPU_REPEATS = 11,
    CPU_REPEATS = 5,
    /* A copy over the bus of this size lasts milliseconds, far longer than its start. */
    HOST_BYTES = 256 << 20,
};

/* A launch takes microseconds to fill and drain a GPU, which this size makes a few thousandths. */
#define GPU_BYTES ((int64_t)4 << 30)
#define CPU_BYTES ((int64_t)512 << 20)

struct buffers {
    const rafter_queue *queue;
    int64_t bytes;
    void *first, *second, *checksums, *host;
    uint64_t first_word; /* Of the latest pattern. */
};

struct trial {
    enum stream_kind kind;
    struct stream_job job;
    int shape;
};

static rafter_status run_trial(const rafter_queue *queue, void *context)
{
    const struct trial *trial = context;
    return bandwidth_backend_of(queue)->stream(queue, trial->kind, &trial->job, trial->shape);
}

static rafter_status run_transfer(const rafter_queue *queue, void *context)
{
    const struct stream_job *job = context;
    return gpu_copy(&queue->stream, job->to, job->from, (size_t)job->bytes);
}

static int64_t repeats_on(const rafter_queue *queue)
{
    return queue_is_gpu(queue) ? GPU_REPEATS : CPU_REPEATS;
}

static rafter_status time_rate(const rafter_queue *queue,
                               rafter_status (*work)(const rafter_queue *, void *), void *context,
                               int64_t bytes, rafter_measurement *best)
{
    rafter_measurement seconds;
    TRY(bandwidth_time(
        queue, &(rafter_time_args){.work = work, .context = context, .repeats = repeats_on(queue)},
        &seconds));
    const rafter_measurement rate = rate_of((double)bytes, seconds);
    if (rate.median > best->median)
        *best = rate;
    return RAFTER_OK;
}

static struct trial new_pattern(struct buffers *buffers, void *to, int64_t bytes, int shape)
{
    buffers->first_word += 0x2545f4914f6cdd1dULL;
    return (struct trial){
        STREAM_WRITE, {.to = to, .bytes = bytes, .first_word = buffers->first_word}, shape};
}

static rafter_status write_pattern(struct buffers *buffers, void *to, int64_t bytes)
{
    struct trial write = new_pattern(buffers, to, bytes, 0);
    return run_trial(buffers->queue, &write);
}

/* Reads a buffer that should hold the latest pattern. Given a rate, it times the reads. */
static rafter_status read_pattern(const struct buffers *buffers, struct trial read,
                                  const char *what, rafter_measurement *rate)
{
    const rafter_queue *queue = buffers->queue;
    uint64_t sums[CHECKSUMS] = {0};
    read.job.to = buffers->checksums;
    TRY(rafter_copy(queue, buffers->checksums, sums, sizeof sums));
    TRY(run_trial(queue, &read));
    if (rate)
        TRY(time_rate(queue, run_trial, &read, read.job.bytes * read.job.passes, rate));
    TRY(rafter_copy(queue, sums, buffers->checksums, sizeof sums));

    const uint64_t words = (uint64_t)read.job.bytes / sizeof(uint64_t);
    const uint64_t reads = (uint64_t)(read.job.passes * (rate ? 1 + repeats_on(queue) : 1));
    uint64_t missing =
        reads * (words * buffers->first_word + words / 2 * (words - 1) * STREAM_STEP);
    for (int i = 0; i < CHECKSUMS; i++)
        missing -= sums[i];
    if (missing != 0)
        return FAIL(RAFTER_ERROR_DEVICE, "the %s gave wrong data: the device may be faulty", what);
    return RAFTER_OK;
}

static rafter_status check_pattern(const struct buffers *buffers, const void *from, int64_t bytes,
                                   const char *what)
{
    const struct trial read = {STREAM_READ, {.from = from, .bytes = bytes, .passes = 1}, 0};
    return read_pattern(buffers, read, what, NULL);
}

static rafter_status measure_shape(struct buffers *buffers, int shape,
                                   rafter_bandwidth_rates *rates)
{
    const rafter_queue *queue = buffers->queue;
    const int64_t bytes = buffers->bytes;
    struct trial write = new_pattern(buffers, buffers->first, bytes, shape);
    TRY(run_trial(queue, &write));
    TRY(time_rate(queue, run_trial, &write, bytes, &rates->write));

    struct trial read = {STREAM_READ, {.from = buffers->first, .bytes = bytes, .passes = 1}, shape};
    TRY(read_pattern(buffers, read, "write or the read", &rates->read));

    struct trial copy = {
        STREAM_COPY, {.from = buffers->first, .to = buffers->second, .bytes = bytes}, shape};
    TRY(run_trial(queue, &copy));
    TRY(time_rate(queue, run_trial, &copy, 2 * bytes, &rates->copy));
    TRY(check_pattern(buffers, buffers->second, bytes, "copy"));

    /* A prefix of a pattern is a pattern. */
    read.job.bytes = min64(bandwidth_backend_of(queue)->cached_bytes(queue), bytes);
    read.job.passes = 2 * bytes / read.job.bytes;
    return read_pattern(buffers, read, "read from cache", &rates->l2_read);
}

static rafter_status measure_bus(struct buffers *buffers, rafter_bandwidth_rates *rates)
{
    const rafter_queue *queue = buffers->queue;
    const int64_t bytes = min64(buffers->bytes, HOST_BYTES);
    TRY(gpu_alloc(&queue->stream, GPU_PINNED_MEMORY, (size_t)bytes, &buffers->host));
    TRY(write_pattern(buffers, buffers->first, bytes));
    struct stream_job down = {.from = buffers->first, .to = buffers->host, .bytes = bytes};
    struct stream_job up = {.from = buffers->host, .to = buffers->second, .bytes = bytes};
    TRY(time_rate(queue, run_transfer, &down, bytes, &rates->device_to_host));
    TRY(time_rate(queue, run_transfer, &up, bytes, &rates->host_to_device));
    return check_pattern(buffers, buffers->second, bytes, "copy to the host and back");
}

static rafter_status alloc_pair(struct buffers *buffers)
{
    TRY(rafter_alloc(buffers->queue, (size_t)buffers->bytes, &buffers->first));
    return rafter_alloc(buffers->queue, (size_t)buffers->bytes, &buffers->second);
}

static void free_pair(struct buffers *buffers)
{
    rafter_free(buffers->queue, buffers->first);
    rafter_free(buffers->queue, buffers->second);
    buffers->first = buffers->second = NULL;
}

/* On a device that is nearly full the size shrinks, for as long as it stays well above the cache.
 */
static rafter_status alloc_default_pair(struct buffers *buffers)
{
    rafter_device_info info = {.struct_size = sizeof info};
    TRY(rafter_device_describe(buffers->queue->device, &info));
    const int64_t least = max64(4 * info.cache_bytes, STREAM_GRAIN_BYTES);
    int64_t bytes = queue_is_gpu(buffers->queue) ? GPU_BYTES : max64(CPU_BYTES, least);
    for (bytes = min64(bytes, info.memory_bytes / 16);; bytes /= 2) {
        buffers->bytes = round_up(bytes, STREAM_GRAIN_BYTES);
        const rafter_status status = alloc_pair(buffers);
        if (status != RAFTER_ERROR_MEMORY || bytes / 2 < least)
            return status;
        free_pair(buffers);
    }
}

static rafter_status measure(struct buffers *buffers, rafter_bandwidth_rates *rates)
{
    const rafter_queue *queue = buffers->queue;
    TRY(buffers->bytes ? alloc_pair(buffers) : alloc_default_pair(buffers));
    TRY(rafter_alloc(queue, CHECKSUMS * sizeof(uint64_t), &buffers->checksums));
    rates->bytes = buffers->bytes;
    for (int shape = 0; shape < bandwidth_backend_of(queue)->stream_shapes; shape++)
        TRY(measure_shape(buffers, shape, rates));
    return queue_is_gpu(queue) ? measure_bus(buffers, rates) : RAFTER_OK;
}

rafter_status bandwidth_ceilings(const rafter_queue *queue, int64_t bytes,
                                 rafter_bandwidth_rates *rates)
{
    struct buffers buffers = {.queue = queue, .bytes = round_up(bytes, STREAM_GRAIN_BYTES)};
    const rafter_status status = measure(&buffers, rates);
    free_pair(&buffers);
    rafter_free(queue, buffers.checksums);
    gpu_free(&queue->stream, GPU_PINNED_MEMORY, buffers.host);
    return status;
}
