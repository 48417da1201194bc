/* Runs a call in batches of rows, and moves the arrays that are on the host.
 *
 * Batches take turns on two lanes, each with a stream and page-locked buffers of its own. So the
 * host's packing, the copies each way and the kernels overlap. The buffers are kept for the next
 * call, since page-locking is slow. */
#ifndef RAFTER_VPQ_GPU_PIPELINE_H
#define RAFTER_VPQ_GPU_PIPELINE_H

#include "queue/queue.h"

#include <pthread.h>

struct buffer {
    char *data;
    int64_t bytes;
};

/* Makes room for bytes, and keeps the first kept. If it fails, those are as they were. */
rafter_status buffer_reserve(const struct gpu_stream *stream, enum gpu_memory kind,
                             struct buffer *buffer, int64_t bytes, int64_t kept);

enum { LANES = 2, JOB_OUTPUTS = 2 };

struct lane {
    struct gpu_stream stream;
    struct buffer host, device;
};

struct pipeline {
    pthread_mutex_t lock;
    struct lane lanes[LANES];
    /* Its own, since another thread could take a fault from the queue's. */
    struct fault_record *faults;
};

/* Some rows of a job, all on the device. */
struct batch {
    const struct gpu_stream *stream;
    struct fault_record *faults;
    int64_t first;
    rafter_array in;
    void *outs[JOB_OUTPUTS];
    char *scratch;
};

struct batch_job {
    const rafter_array *in;
    const rafter_array *outs[JOB_OUTPUTS]; /* Contiguous, with as many rows; or NULL. */
    int64_t scratch_row_bytes;
    rafter_status (*run)(const void *context, const struct batch *batch);
    const void *context;
};

/* The most rows of a batch, for so many bytes of scratch each. */
int64_t pipeline_batch_rows(int64_t rows, int64_t scratch_row_bytes);

/* Close it even if this fails. */
rafter_status pipeline_open(struct pipeline *pipeline, const struct gpu *gpu);
void pipeline_close(struct pipeline *pipeline);

/* Runs after the queue's work, waits, and reports any fault. It allocates before the first batch.
 */
rafter_status pipeline_run(struct pipeline *pipeline, const rafter_queue *queue,
                           const struct batch_job *job);

#endif
