/* A GPU, and work on one of its streams.
 *
 * Each function makes the GPU's primary context current for as long as it needs it, and leaves
 * the calling thread as it was. */
#ifndef RAFTER_GPU_GPU_H
#define RAFTER_GPU_GPU_H

#include <rafter/core.h>

#include <stdbool.h>

enum { MAX_GPUS = 64 };

/* How a message ends when a GPU is full. */
#define GPU_FULL_ADVICE                                                                            \
    "free some of the GPU's memory (nvidia-smi shows what holds it), or give it less at a time"

enum gpu_path { GPU_PORTABLE, GPU_HOPPER, GPU_PATHS };

struct gpu {
    int ordinal;
    enum gpu_path path;
    int capability; /* 90 for 9.0 */
    int multiprocessors;
    int64_t l2_bytes;
    bool has_pools; /* A virtual GPU may have none. Pool memory is then plain device memory. */
    void *context;
};

struct gpu_stream {
    struct gpu gpu;
    void *handle;
};

rafter_status gpu_count(int *count);
rafter_status gpu_describe(int ordinal, rafter_device_info *info);

/* Retains the primary context for the life of the process, since loaded kernels live in it. */
rafter_status gpu_open(int ordinal, struct gpu *gpu);

/* Fails on a card without cp.async and the tensor cores that came with it. */
rafter_status gpu_require_ampere(const struct gpu *gpu, const char *operation);

/* Between these the context is current, and set-up calls do not disturb a graph capture. */
rafter_status gpu_enter(const struct gpu *gpu, int *saved);
void gpu_leave(int saved);

/* One driver call, between gpu_enter and gpu_leave. Needs gpu/driver.h. */
#define IN_CONTEXT(gpu, call)                                                                      \
    __extension__({                                                                                \
        int saved_ = 0;                                                                            \
        rafter_status result_ = gpu_enter(gpu, &saved_);                                           \
        if (result_ == RAFTER_OK) {                                                                \
            result_ = (call);                                                                      \
            gpu_leave(saved_);                                                                     \
        }                                                                                          \
        result_;                                                                                   \
    })

/* The same for a release, whose failure nobody could mend. It may run on the way out of another, so
 * it keeps the thread's message while the context lives. */
#define TIDY_UP(gpu, call) (void)IN_CONTEXT(gpu, ((call), RAFTER_OK))

enum gpu_memory {
    GPU_DEVICE_MEMORY,
    GPU_POOL_MEMORY,  /* Allocated and freed in stream order, without waiting. */
    GPU_KEPT_MEMORY,  /* The same, from the pool of gpu/pool.h. */
    GPU_PINNED_MEMORY /* On the host, page-locked, at the same address on the GPU. */
};

rafter_status gpu_alloc(const struct gpu_stream *stream, enum gpu_memory kind, size_t bytes,
                        void **data);

/* Keeps the thread's error message, since it runs on the way out of a failure. NULL is ignored. */
void gpu_free(const struct gpu_stream *stream, enum gpu_memory kind, void *data);

/* Whether these bytes are all in one block of page-locked host memory. */
bool gpu_is_pinned(const struct gpu *gpu, const void *data, size_t bytes);

/* Enqueues a copy between places that are on a device or page-locked. */
rafter_status gpu_copy(const struct gpu_stream *stream, void *to, const void *from, size_t bytes);

/* Copies between any two places, and waits for the stream. The driver need not be done with
 * ordinary host memory when it has enqueued a copy. */
rafter_status gpu_copy_and_wait(const struct gpu_stream *stream, void *to, const void *from,
                                size_t bytes);

rafter_status gpu_fill(const struct gpu_stream *stream, void *to, unsigned char value,
                       size_t bytes);

rafter_status gpu_wait(const struct gpu_stream *stream);

/* These wait too, but keep the thread's message: for a stream on the way out of a failure, and for
 * every stream. The second gives false if it could not, because a graph is being captured. */
void gpu_drain(const struct gpu_stream *stream);
bool gpu_wait_for_all(const struct gpu *gpu);

/* A stream that is ordered with no other. Destroying one that was not created does nothing. */
rafter_status gpu_stream_create(const struct gpu *gpu, struct gpu_stream *stream);
void gpu_stream_destroy(const struct gpu_stream *stream);

/* Enqueues a new event, which the caller destroys even if this fails. */
rafter_status gpu_event_record(const struct gpu_stream *stream, void **event);
rafter_status gpu_event_seconds(const struct gpu *gpu, void *start, void *stop, double *seconds);
void gpu_event_destroy(const struct gpu *gpu, void *event);

#endif
