/* A queue, as the operations see it. */
#ifndef RAFTER_QUEUE_QUEUE_H
#define RAFTER_QUEUE_QUEUE_H

#include "core/cpu.h"
#include "core/fault.h"
#include "gpu/gpu.h"

struct rafter_queue {
    int device;
    enum cpu_path cpu_path;      /* The CPU only. */
    struct gpu_stream stream;    /* GPUs only. */
    struct fault_record *faults; /* GPUs only. */
};

static inline bool queue_is_gpu(const rafter_queue *queue)
{
    return queue->device != RAFTER_CPU;
}

/* Refuses a queue of another device than that of an object, which the message calls by this noun.
 */
rafter_status queue_check_device(const rafter_queue *queue, int device, const char *noun);

/* Every part of a scratch buffer starts on a multiple of this: a sector of GPU memory. */
enum { SCRATCH_ALIGNMENT = 32 };

/* Temporary memory on the queue's device, for the work of one call. */
struct scratch {
    char *data;
    void *owned;
};

/* What to ask a caller for, so that needed bytes fit at any alignment. */
size_t scratch_request(size_t needed);

/* Uses the caller's memory, or if that is NULL takes some without waiting. */
rafter_status scratch_acquire(const rafter_queue *queue, void *given, size_t given_bytes,
                              size_t needed, struct scratch *scratch);

/* May be called as soon as the work is enqueued. */
void scratch_release(const rafter_queue *queue, struct scratch *scratch);

#endif
