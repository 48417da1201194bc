#include "queue/queue.h"

#include "core/alloc.h"
#include "core/array.h"
#include "core/error.h"
#include "core/threads.h"

#include <stdlib.h>

static rafter_status open_cpu(rafter_queue *queue)
{
    if (queue->stream.handle)
        return REFUSE("a CPU queue has no stream: pass NULL");
    TRY(threads_check_setting());
    return cpu_path_choose(&queue->cpu_path);
}

static rafter_status open_gpu(rafter_queue *queue)
{
    void *record = NULL;
    TRY(gpu_open(queue->device, &queue->stream.gpu));
    TRY(gpu_alloc(&queue->stream, GPU_PINNED_MEMORY, sizeof *queue->faults, &record));
    queue->faults = record;
    *queue->faults = (struct fault_record){0};
    return RAFTER_OK;
}

rafter_status rafter_queue_create(int device, void *stream, rafter_queue **queue)
{
    REQUIRE(queue);
    *queue = NULL;
    if (device < RAFTER_CPU)
        return REFUSE("device is %d, but it must be RAFTER_CPU or a GPU's ordinal", device);
    rafter_queue *made = host_alloc(1, sizeof *made);
    if (!made)
        return RAFTER_ERROR_MEMORY;
    *made = (rafter_queue){.device = device, .stream.handle = stream};
    const rafter_status status = queue_is_gpu(made) ? open_gpu(made) : open_cpu(made);
    if (status == RAFTER_OK)
        *queue = made;
    else
        free(made);
    return status;
}

void rafter_queue_destroy(rafter_queue *queue)
{
    if (queue)
        gpu_free(&queue->stream, GPU_PINNED_MEMORY, queue->faults);
    free(queue);
}

rafter_status queue_check_device(const rafter_queue *queue, int device, const char *noun)
{
    REQUIRE(queue);
    if (queue->device != device)
        return REFUSE("the queue is of %s, but the %s is on %s: use a queue of that device",
                      device_text(queue->device).chars, noun, device_text(device).chars);
    return RAFTER_OK;
}

rafter_status rafter_queue_wait(const rafter_queue *queue)
{
    REQUIRE(queue);
    if (queue_is_gpu(queue))
        TRY(gpu_wait(&queue->stream));
    return rafter_queue_check(queue);
}

rafter_status rafter_queue_check(const rafter_queue *queue)
{
    REQUIRE(queue);
    struct fault_record *record = queue->faults;
    if (!record)
        return RAFTER_OK;
    uint32_t reported = __atomic_load_n(&record->reported, __ATOMIC_ACQUIRE);
    if (__atomic_load_n(&record->ready, __ATOMIC_ACQUIRE) == reported)
        return RAFTER_OK;
    const struct fault fault = record->fault;
    /* Of several threads that check at once, one reports the fault. */
    return __atomic_compare_exchange_n(&record->reported, &reported, reported + 1, false,
                                       __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)
               ? fault_report(&fault)
               : RAFTER_OK;
}
