/* What the CPU and the GPU each provide. */
#ifndef RAFTER_BANDWIDTH_BACKENDS_H
#define RAFTER_BANDWIDTH_BACKENDS_H

#include "bandwidth/jobs.h"
#include "queue/queue.h"

struct bandwidth_backend {
    /* The ways to stream. The best differs between machines, so a ceiling tries each. */
    int stream_shapes;
    rafter_status (*stream)(const rafter_queue *queue, enum stream_kind kind,
                            const struct stream_job *job, int shape);
    rafter_status (*reduce)(const rafter_queue *queue, const struct reduce_job *job);
    /* A size that stays in L2 while all processors read it. */
    int64_t (*cached_bytes)(const rafter_queue *queue);
};

extern const struct bandwidth_backend bandwidth_cpu, bandwidth_gpu;

static inline const struct bandwidth_backend *bandwidth_backend_of(const rafter_queue *queue)
{
    return queue_is_gpu(queue) ? &bandwidth_gpu : &bandwidth_cpu;
}

#endif
