/* The public calls: they check, then hand over. */
#include "bandwidth/measure.h"

#include "core/array.h"
#include "core/error.h"
#include "core/version.h"

#include <inttypes.h>

enum { MAX_REPEATS = 1000000 };

/* Linux grants each buffer that fits by itself, and kills the program when they are filled. */
static rafter_status check_fit(const rafter_queue *queue, int64_t bytes)
{
    rafter_device_info info = {.struct_size = sizeof info};
    TRY(rafter_device_describe(queue->device, &info));
    if (bytes > info.memory_bytes)
        return FAIL(RAFTER_ERROR_MEMORY,
                    "the buffers need %" PRId64 " bytes, but the device has %" PRId64, bytes,
                    info.memory_bytes);
    return RAFTER_OK;
}

rafter_status rafter_bandwidth(const rafter_queue *queue, int64_t bytes,
                               rafter_bandwidth_rates *rates)
{
    REQUIRE(rates);
    TRY(rafter_queue_check(queue));
    if (bytes < 0 || bytes > ARRAY_MAX_BYTES)
        return REFUSE("bytes is %" PRId64 ", but it must be from 0 to 2^48", bytes);
    const size_t first_size = SIZE_THROUGH(rafter_bandwidth_rates, device_to_host);
    rafter_bandwidth_rates own = {0};
    /* Refuses a bad struct_size before the long measurement. */
    TRY(struct_write(rates, first_size, &own, sizeof own));
    TRY(check_fit(queue, 2 * bytes));
    TRY(bandwidth_ceilings(queue, bytes, &own));
    return struct_write(rates, first_size, &own, sizeof own);
}

static rafter_status check_sweep(const rafter_bandwidth_sweep_args *args)
{
    const rafter_array a = rafter_array_view(NULL, RAFTER_CPU, args->dtype, 3,
                                             (const int64_t[]){args->xo, args->k, args->xi});
    if (args->xo < 1 || args->k < 1 || args->xi < 1)
        return REFUSE("xo, k and xi are %s, but each must be at least 1", shape_text(&a).chars);
    TRY(array_check_layout(&a, (struct array_name){"A", -1}));
    if (args->dtype < RAFTER_INT8 || args->dtype > RAFTER_FLOAT64)
        return REFUSE("dtype is %s, but it must be a float or integer type",
                      rafter_dtype_name(args->dtype));
    if (args->count < 0 || (args->count > 0 && !args->shapes))
        return REFUSE("count is %" PRId64 ", but shapes does not hold that many", args->count);
    for (int64_t i = 0; i < args->count; i++) {
        const rafter_bandwidth_shape *shape = &args->shapes[i];
        if (shape->bx < 1 || shape->tx < 1 || shape->vec < 1)
            return REFUSE("shapes[%" PRId64 "] has bx = %" PRId64 ", tx = %" PRId64
                          " and vec = %" PRId64 ", but each must be at least 1",
                          i, shape->bx, shape->tx, shape->vec);
    }
    return RAFTER_OK;
}

rafter_status rafter_bandwidth_sweep(const rafter_queue *queue,
                                     const rafter_bandwidth_sweep_args *args)
{
    rafter_bandwidth_sweep_args own;
    TRY(rafter_queue_check(queue));
    TRY(READ_ARGS(&own, args, shapes));
    TRY(check_sweep(&own));
    /* Beside A and B, the host holds what B should be, and what it was. */
    const int64_t b_bytes = own.xo * own.xi * (int64_t)rafter_dtype_size(own.dtype);
    TRY(check_fit(queue, b_bytes * (own.k + (queue_is_gpu(queue) ? 1 : 3))));
    return bandwidth_sweep(queue, &own);
}

rafter_status rafter_time(const rafter_queue *queue, const rafter_time_args *args,
                          rafter_measurement *seconds)
{
    REQUIRE(seconds);
    rafter_time_args own;
    TRY(rafter_queue_check(queue));
    TRY(READ_ARGS(&own, args, cold_cache));
    if (!own.work)
        return REFUSE("work is NULL");
    if (own.repeats < 1 || own.repeats > MAX_REPEATS)
        return REFUSE("repeats is %" PRId64 ", but it must be from 1 to %d", own.repeats,
                      MAX_REPEATS);
    TRY(own.work(queue, own.context));
    return bandwidth_time(queue, &own, seconds);
}
