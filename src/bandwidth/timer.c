/* Times work on a queue. On a GPU all repeats are enqueued before any is waited for, so the host's
 * time between launches hides behind the device's. */
#include "bandwidth/measure.h"

#include "core/alloc.h"
#include "core/error.h"

#include <stdlib.h>
#include <time.h>

enum { FLUSH_BYTES = 256 << 20, FLUSH_WORDS = FLUSH_BYTES / 8 };

/* A moment: an event on a GPU, and a reading of the clock on the CPU. */
struct mark {
    void *event;
    struct timespec time;
};

struct lap {
    struct mark start, stop;
    double seconds;
};

static rafter_status set_mark(const rafter_queue *queue, struct mark *mark)
{
    if (queue_is_gpu(queue))
        return gpu_event_record(&queue->stream, &mark->event);
    clock_gettime(CLOCK_MONOTONIC, &mark->time);
    return RAFTER_OK;
}

static rafter_status read_lap(const rafter_queue *queue, struct lap *lap)
{
    if (queue_is_gpu(queue))
        return gpu_event_seconds(&queue->stream.gpu, lap->start.event, lap->stop.event,
                                 &lap->seconds);
    lap->seconds = (double)(lap->stop.time.tv_sec - lap->start.time.tv_sec) +
                   (double)(lap->stop.time.tv_nsec - lap->start.time.tv_nsec) * 1e-9;
    return RAFTER_OK;
}

/* flush is a buffer to read before each lap, followed by room for the read's sums; or NULL. */
static rafter_status run_laps(const rafter_queue *queue, const rafter_time_args *args,
                              uint64_t *flush, struct lap *laps)
{
    const struct bandwidth_backend *backend = bandwidth_backend_of(queue);
    /* Pages that were never written may all be the same page of zeros. */
    if (flush)
        TRY(backend->stream(
            queue, STREAM_WRITE,
            &(struct stream_job){.to = flush, .bytes = FLUSH_BYTES + STREAM_GRAIN_BYTES}, 0));
    for (int64_t i = 0; i < args->repeats; i++) {
        if (flush)
            TRY(backend->stream(
                queue, STREAM_READ,
                &(struct stream_job){
                    .from = flush, .to = flush + FLUSH_WORDS, .bytes = FLUSH_BYTES, .passes = 1},
                0));
        TRY(set_mark(queue, &laps[i].start));
        TRY(args->work(queue, args->context));
        TRY(set_mark(queue, &laps[i].stop));
    }
    TRY(rafter_queue_wait(queue));
    for (int64_t i = 0; i < args->repeats; i++)
        TRY(read_lap(queue, &laps[i]));
    return RAFTER_OK;
}

static int by_seconds(const void *a, const void *b)
{
    const double left = ((const struct lap *)a)->seconds;
    const double right = ((const struct lap *)b)->seconds;
    return (left > right) - (left < right);
}

rafter_status bandwidth_time(const rafter_queue *queue, const rafter_time_args *args,
                             rafter_measurement *seconds)
{
    const int64_t count = args->repeats;
    struct lap *laps = host_alloc((size_t)count, sizeof *laps);
    if (!laps)
        return RAFTER_ERROR_MEMORY;
    for (int64_t i = 0; i < count; i++)
        laps[i] = (struct lap){0};
    void *flush = NULL;
    rafter_status status =
        rafter_alloc(queue, args->cold_cache ? FLUSH_BYTES + STREAM_GRAIN_BYTES : 0, &flush);
    if (status == RAFTER_OK)
        status = run_laps(queue, args, flush, laps);
    if (status == RAFTER_OK) {
        qsort(laps, (size_t)count, sizeof *laps, by_seconds);
        *seconds =
            (rafter_measurement){(laps[(count - 1) / 2].seconds + laps[count / 2].seconds) / 2,
                                 laps[0].seconds, laps[count - 1].seconds};
    }
    for (int64_t i = 0; i < count; i++) {
        gpu_event_destroy(&queue->stream.gpu, laps[i].start.event);
        gpu_event_destroy(&queue->stream.gpu, laps[i].stop.event);
    }
    rafter_free(queue, flush);
    free(laps);
    return status;
}
