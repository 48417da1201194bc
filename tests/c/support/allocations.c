#include "allocations.h"

#include "harness.h"

#include "gpu/driver.h"

#include <stdatomic.h>

/* How many allocations succeed before one fails. It is negative while none is to fail. */
static _Atomic int64_t countdown = -1;

static bool is_to_fail(void)
{
    return atomic_fetch_sub(&countdown, 1) == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names for wrapped functions. */
void *__real_host_alloc(size_t count, size_t item_bytes);
void *__real_host_resize(void *data, size_t count, size_t item_bytes);
void *__wrap_host_alloc(size_t count, size_t item_bytes);
void *__wrap_host_resize(void *data, size_t count, size_t item_bytes);

void *__wrap_host_alloc(size_t count, size_t item_bytes)
{
    return __real_host_alloc(is_to_fail() ? SIZE_MAX : count, item_bytes ? item_bytes : 1);
}

void *__wrap_host_resize(void *data, size_t count, size_t item_bytes)
{
    return __real_host_resize(data, is_to_fail() ? SIZE_MAX : count, item_bytes);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static struct driver real_driver;

static int device_alloc(void **data, size_t bytes)
{
    return is_to_fail() ? CU_ERROR_OUT_OF_MEMORY : real_driver.cuMemAlloc(data, bytes);
}

static int stream_alloc(void **data, size_t bytes, void *stream)
{
    return is_to_fail() ? CU_ERROR_OUT_OF_MEMORY : real_driver.cuMemAllocAsync(data, bytes, stream);
}

static int kept_alloc(void **data, size_t bytes, void *pool, void *stream)
{
    return is_to_fail() ? CU_ERROR_OUT_OF_MEMORY
                        : real_driver.cuMemAllocFromPoolAsync(data, bytes, pool, stream);
}

static int pinned_alloc(void **data, size_t bytes, unsigned flags)
{
    return is_to_fail() ? CU_ERROR_OUT_OF_MEMORY : real_driver.cuMemHostAlloc(data, bytes, flags);
}

void fail_allocation_after(int64_t successes)
{
    if (test_device != RAFTER_CPU && driver.cuMemAlloc != device_alloc) {
        real_driver = driver;
        driver.cuMemAlloc = device_alloc;
        driver.cuMemAllocAsync = stream_alloc;
        driver.cuMemAllocFromPoolAsync = kept_alloc;
        driver.cuMemHostAlloc = pinned_alloc;
    }
    countdown = successes;
}

bool stop_failing_allocations(void)
{
    return atomic_exchange(&countdown, -1) < 0;
}
