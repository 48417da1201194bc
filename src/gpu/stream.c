/* Memory, copies and events on a stream. */
#include "gpu/gpu.h"

#include "core/error.h"
#include "gpu/driver.h"
#include "gpu/pool.h"

static bool is_pooled(const struct gpu *gpu, enum gpu_memory kind)
{
    return gpu->has_pools && (kind == GPU_POOL_MEMORY || kind == GPU_KEPT_MEMORY);
}

static rafter_status allocate(const struct gpu_stream *stream, enum gpu_memory kind, size_t bytes,
                              void **data)
{
    if (is_pooled(&stream->gpu, kind))
        return kind == GPU_KEPT_MEMORY ? pool_alloc(stream, bytes, data)
                                       : DRIVER(cuMemAllocAsync, data, bytes, stream->handle);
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
    const bool pinned = kind == GPU_PINNED_MEMORY;
    if (status == RAFTER_ERROR_MEMORY)
        return FAIL(status, "out of %s for cuda:%d: %zu bytes are needed: %s",
                    pinned ? "page-locked host memory" : "memory", stream->gpu.ordinal, bytes,
                    pinned ? "free some of the host's memory" : GPU_FULL_ADVICE);
    return status;
}

static void release(const struct gpu_stream *stream, enum gpu_memory kind, void *data)
{
    if (is_pooled(&stream->gpu, kind)) {
        driver.cuMemFreeAsync(data, stream->handle);
    } else {
        driver.cuStreamSynchronize(stream->handle);
        (kind == GPU_PINNED_MEMORY ? driver.cuMemFreeHost : driver.cuMemFree)(data);
    }
}

void gpu_free(const struct gpu_stream *stream, enum gpu_memory kind, void *data)
{
    if (data)
        TIDY_UP(&stream->gpu, release(stream, kind, data));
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

static rafter_status copy_and_wait(void *stream, void *to, const void *from, size_t bytes)
{
    TRY(DRIVER(cuMemcpyAsync, to, from, bytes, stream));
    return DRIVER(cuStreamSynchronize, stream);
}

rafter_status gpu_copy_and_wait(const struct gpu_stream *stream, void *to, const void *from,
                                size_t bytes)
{
    return IN_CONTEXT(&stream->gpu, copy_and_wait(stream->handle, to, from, bytes));
}

rafter_status gpu_fill(const struct gpu_stream *stream, void *to, unsigned char value, size_t bytes)
{
    return IN_CONTEXT(&stream->gpu, DRIVER(cuMemsetD8Async, to, value, bytes, stream->handle));
}

rafter_status gpu_wait(const struct gpu_stream *stream)
{
    return IN_CONTEXT(&stream->gpu, DRIVER(cuStreamSynchronize, stream->handle));
}

void gpu_drain(const struct gpu_stream *stream)
{
    TIDY_UP(&stream->gpu, driver.cuStreamSynchronize(stream->handle));
}

bool gpu_wait_for_all(const struct gpu *gpu)
{
    int result = 0;
    TIDY_UP(gpu, result = driver.cuCtxSynchronize());
    return result != CU_ERROR_STREAM_CAPTURE_UNSUPPORTED;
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
    if (stream->handle)
        TIDY_UP(&stream->gpu, driver.cuStreamDestroy(stream->handle));
}

static rafter_status create_and_record(void *stream, void **event)
{
    void *made = NULL;
    TRY(DRIVER(cuEventCreate, &made, 0));
    *event = made;
    return DRIVER(cuEventRecord, made, stream);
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

void gpu_event_destroy(const struct gpu *gpu, void *event)
{
    if (event)
        TIDY_UP(gpu, driver.cuEventDestroy(event));
}
