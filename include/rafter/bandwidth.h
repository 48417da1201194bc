/* What a device's memory really delivers, and the timer that measures it.
 *
 * These calls allocate their own memory and wait for the device. They check every result, and a
 * wrong one is RAFTER_ERROR_DEVICE. Rates are in bytes a second. */
#ifndef RAFTER_BANDWIDTH_H
#define RAFTER_BANDWIDTH_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A quantity that was measured several times. All zeros if it was not measured. */
typedef struct rafter_measurement {
    double median, min, max;
} rafter_measurement;

typedef struct rafter_bandwidth_rates {
    size_t struct_size;
    int64_t bytes; /* The size of the buffer that was read, written and copied. */
    rafter_measurement read;
    rafter_measurement write;
    rafter_measurement copy; /* Each byte counts twice: as read, and as written. */
    rafter_measurement l2_read;
    /* GPUs only. The host's memory is page-locked, and each byte counts once. */
    rafter_measurement host_to_device, device_to_host;
} rafter_bandwidth_rates;

/* Measures the device's ceilings on two buffers of about this many bytes.
 * With 0 it chooses a size far larger than the cache. */
RAFTER_API rafter_status rafter_bandwidth(const rafter_queue *queue, int64_t bytes,
                                          rafter_bandwidth_rates *rates);

/* One launch shape for the sweep, and its result. It is an item of an array, so it cannot grow. */
typedef struct rafter_bandwidth_shape {
    int64_t bx;              /* Into how many parts the xo axis is cut. */
    int64_t tx;              /* Threads in a block. */
    int64_t vec;             /* Elements in a thread's load. */
    int64_t blocks;          /* Result: the grid's size, bx * ceil(xi / (tx * vec)). */
    const char *skipped;     /* Result: why the shape cannot run, or NULL. A constant string. */
    rafter_measurement rate; /* Result: the bytes of A and B over the time. */
} rafter_bandwidth_shape;

typedef struct rafter_bandwidth_sweep_args {
    size_t struct_size;
    rafter_dtype dtype; /* A float or integer type. */
    int64_t xo, k, xi;
    int64_t count;
    rafter_bandwidth_shape *shapes; /* count of them, whose results the call fills in */
} rafter_bandwidth_sweep_args;

/* Times B[i, j] = the sum over k of A[i, k, j], with A of [xo, k, xi], in each launch shape. */
RAFTER_API rafter_status rafter_bandwidth_sweep(const rafter_queue *queue,
                                                const rafter_bandwidth_sweep_args *args);

typedef struct rafter_time_args {
    size_t struct_size;
    rafter_status (*work)(const rafter_queue *queue, void *context);
    void *context;
    int64_t repeats;    /* From 1 to 1,000,000. */
    int64_t cold_cache; /* Nonzero empties the cache before each repeat, by reading 256 MiB. */
} rafter_time_args;

/* Runs work once to warm up, then times each repeat: by CUDA events on a GPU, where work must
 * use the queue's stream, and by the clock on the CPU. A failure of work is passed on. */
RAFTER_API rafter_status rafter_time(const rafter_queue *queue, const rafter_time_args *args,
                                     rafter_measurement *seconds);

#ifdef __cplusplus
}
#endif

#endif
