/* Memory on a queue's device: the caller's, and an operation's scratch. */
#include "queue/queue.h"

#include "core/alloc.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

static rafter_status allocate(const rafter_queue *queue, enum gpu_memory kind, size_t bytes,
                              void **data)
{
    *data = NULL;
    if (bytes == 0)
        return RAFTER_OK;
    if (queue_is_gpu(queue))
        return gpu_alloc(&queue->stream, kind, bytes, data);
    *data = host_alloc(bytes, 1);
    return *data ? RAFTER_OK : RAFTER_ERROR_MEMORY;
}

static void release(const rafter_queue *queue, enum gpu_memory kind, void *data)
{
    if (queue_is_gpu(queue))
        gpu_free(&queue->stream, kind, data);
    else
        free(data);
}

rafter_status rafter_alloc(const rafter_queue *queue, size_t bytes, void **data)
{
    REQUIRE(queue);
    REQUIRE(data);
    return allocate(queue, GPU_DEVICE_MEMORY, bytes, data);
}

void rafter_free(const rafter_queue *queue, void *data)
{
    if (queue)
        release(queue, GPU_DEVICE_MEMORY, data);
}

rafter_status rafter_copy(const rafter_queue *queue, void *to, const void *from, size_t bytes)
{
    REQUIRE(queue);
    if (bytes > 0) {
        REQUIRE(to);
        REQUIRE(from);
        if (queue_is_gpu(queue))
            TRY(gpu_copy_and_wait(&queue->stream, to, from, bytes));
        else
            memcpy(to, from, bytes);
    }
    return rafter_queue_wait(queue);
}

size_t scratch_request(size_t needed)
{
    return needed ? needed + SCRATCH_ALIGNMENT - 1 : 0;
}

rafter_status scratch_acquire(const rafter_queue *queue, void *given, size_t given_bytes,
                              size_t needed, struct scratch *scratch)
{
    *scratch = (struct scratch){0};
    if (!given) {
        TRY(allocate(queue, GPU_POOL_MEMORY, needed, &scratch->owned));
        scratch->data = scratch->owned;
    } else if (given_bytes < scratch_request(needed)) {
        return REFUSE("scratch_bytes is %zu, but this call needs %zu", given_bytes,
                      scratch_request(needed));
    } else if (needed > 0) {
        scratch->data = (char *)given + -(uintptr_t)given % SCRATCH_ALIGNMENT;
    }
    return RAFTER_OK;
}

void scratch_release(const rafter_queue *queue, struct scratch *scratch)
{
    release(queue, GPU_POOL_MEMORY, scratch->owned);
    *scratch = (struct scratch){0};
}
