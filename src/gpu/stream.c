/* Memory, copies and events on a stream. */
#include "gpu/gpu.h"

#include "core/error.h"
#include "gpu/driver.h"
#include "gpu/pool.h"

static rafter_status allocate(const struct gpu_stream *stream, enum gpu_memory kind, size_t bytes,
                              void **data)
{
    if (kind == GPU_POOL_MEMORY)
        return DRIVER(cuMemAllocAsync, data, bytes, stream->handle);
    if (kind == GPU_KEPT_MEMORY)
        return pool_alloc(stream, bytes, data);
    if (kind == GPU_PINNED_MEMORY)
        return DRIVER(cuMemHostAlloc, data, bytes, CU_HOST_ALLOC_DEVICE_MAP);
    return DRIVER(cuMemAlloc, data, bytes);
}

rafter_status gpu_alloc(const struct gpu_stream *stream, enum gpu_memory kind, size_t bytes,
                        void **data)
{
    const rafter_status status = IN_CONTEXT(&stream->gpu, allocate(stream, kind, bytes, data));
    if (status != RAFTER_OK)
        *data = NULL;
    if (status == RAFTER_ERROR_MEMORY)
        return FAIL(status, "out of %s for cuda:%d: %zu bytes are needed",
                    kind == GPU_PINNED_MEMORY ? "page-locked host memory" : "memory",
                    stream->gpu.ordinal, bytes);
    return status;
}

void gpu_free(const struct gpu_stream *stream, enum gpu_memory kind, void *data)
{
    int saved = 0;
    if (!data || gpu_enter(&stream->gpu, &saved) != RAFTER_OK)
        return;
    if (kind == GPU_POOL_MEMORY || kind == GPU_KEPT_MEMORY) {
        driver.cuMemFreeAsync(data, stream->handle);
    } else {
        driver.cuStreamSynchronize(stream->handle);
        (kind == GPU_PINNED_MEMORY ? driver.cuMemFreeHost : driver.cuMemFree)(data);
    }
    gpu_leave(saved);
}

bool gpu_is_pinned(const struct gpu *gpu, const void *data, size_t bytes)
{
    static const int attributes[] = {CU_POINTER_MEMORY_TYPE, CU_POINTER_RANGE_START,
                                     CU_POINTER_RANGE_BYTES};
    unsigned type = 0;
    uintptr_t start = 0;
    size_t size = 0;
    void *values[] = {&type, &start, &size};
    return IN_CONTEXT(gpu, DRIVER(cuPointerGetAttributes, 3, attributes, values, data)) ==
               RAFTER_OK &&
           type == CU_MEMORY_TYPE_HOST && start <= (uintptr_t)data &&
           (uintptr_t)data + bytes <= start + size;
}

rafter_status gpu_copy(const struct gpu_stream *stream, void *to, const void *from, size_t bytes)
{
    return IN_CONTEXT(&stream->gpu, DRIVER(cuMemcpyAsync, to, from, bytes, stream->handle));
}

rafter_status gpu_fill(const struct gpu_stream *stream, void *to, unsigned char value, size_t bytes)
{
    return IN_CONTEXT(&stream->gpu, DRIVER(cuMemsetD8Async, to, value, bytes, stream->handle));
}

rafter_status gpu_wait(const struct gpu_stream *stream)
{
    return IN_CONTEXT(&stream->gpu, DRIVER(cuStreamSynchronize, stream->handle));
}

void gpu_wait_for_all(const struct gpu *gpu)
{
    int saved = 0;
    if (gpu_enter(gpu, &saved) != RAFTER_OK)
        return;
    driver.cuCtxSynchronize();
    gpu_leave(saved);
}

rafter_status gpu_stream_create(const struct gpu *gpu, struct gpu_stream *stream)
{
    void *handle = NULL;
    TRY(IN_CONTEXT(gpu, DRIVER(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING)));
    *stream = (struct gpu_stream){*gpu, handle};
    return RAFTER_OK;
}

void gpu_stream_destroy(const struct gpu_stream *stream)
{
    int saved = 0;
    if (!stream->handle || gpu_enter(&stream->gpu, &saved) != RAFTER_OK)
        return;
    driver.cuStreamDestroy(stream->handle);
    gpu_leave(saved);
}

static rafter_status create_and_record(void *stream, void **event)
{
    TRY(DRIVER(cuEventCreate, event, 0));
    return DRIVER(cuEventRecord, *event, stream);
}

rafter_status gpu_event_record(const struct gpu_stream *stream, void **event)
{
    return IN_CONTEXT(&stream->gpu, create_and_record(stream->handle, event));
}

rafter_status gpu_event_seconds(const struct gpu *gpu, void *start, void *stop, double *seconds)
{
    float milliseconds = 0;
    TRY(IN_CONTEXT(gpu, DRIVER(cuEventElapsedTime, &milliseconds, start, stop)));
    *seconds = milliseconds * 1e-3;
    return RAFTER_OK;
}

void gpu_event_destroy(void *event)
{
    if (event)
        driver.cuEventDestroy(event);
}
