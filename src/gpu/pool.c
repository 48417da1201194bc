#include "gpu/pool.h"

#include "core/alloc.h"
#include "core/error.h"
#include "gpu/driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Free memory is kept while the pool is smaller than the GPU's memory over this. */
enum { KEPT_SHARE = 64 };

struct postponed {
    void *data;
    struct postponed *next;
};

/* Like the context, a pool lasts as long as the process. */
static struct pool {
    void *_Atomic handle;
    bool ready;
    _Atomic int64_t users;
    struct postponed *_Atomic postponed;
} pools[MAX_GPUS];

static rafter_status prepare(int ordinal, struct pool *pool)
{
    if (!pool->handle) {
        const struct cu_pool_properties properties = {
            .allocation = CU_ALLOCATION_PINNED, .location = CU_LOCATION_DEVICE, .ordinal = ordinal};
        void *made = NULL;
        TRY(DRIVER(cuMemPoolCreate, &made, &properties));
        pool->handle = made;
    }
    int device = 0;
    size_t bytes = 0;
    TRY(DRIVER(cuDeviceGet, &device, ordinal));
    TRY(DRIVER(cuDeviceTotalMem, &bytes, device));
    uint64_t kept = bytes / KEPT_SHARE;
    TRY(DRIVER(cuMemPoolSetAttribute, pool->handle, CU_POOL_RELEASE_THRESHOLD, &kept));
    pool->ready = true;
    return RAFTER_OK;
}

rafter_status pool_alloc(const struct gpu_stream *stream, size_t bytes, void **data)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct pool *pool = &pools[stream->gpu.ordinal];
    pthread_mutex_lock(&lock);
    const rafter_status status = pool->ready ? RAFTER_OK : prepare(stream->gpu.ordinal, pool);
    pthread_mutex_unlock(&lock);
    TRY(status);
    return DRIVER(cuMemAllocFromPoolAsync, data, bytes, pool->handle, stream->handle);
}

/* With no room for the note, the block is lost, which is safe. */
static void postpone(struct pool *pool, void *data)
{
    struct postponed *note = host_alloc(1, sizeof *note);
    if (!note)
        return;
    *note = (struct postponed){data, pool->postponed};
    while (!atomic_compare_exchange_weak(&pool->postponed, &note->next, note)) {
    }
}

void pool_free_when_idle(const struct gpu *gpu, void *data)
{
    struct pool *pool = &pools[gpu->ordinal];
    /* The wait says nothing of what is postponed after it has begun. */
    struct postponed *earlier = atomic_exchange(&pool->postponed, NULL);
    const bool idle = gpu_wait_for_all(gpu);
    for (;;) {
        if (idle)
            gpu_free(&(struct gpu_stream){.gpu = *gpu}, GPU_KEPT_MEMORY, data);
        else if (data)
            postpone(pool, data);
        if (!earlier)
            return;
        struct postponed *note = earlier;
        data = note->data;
        earlier = note->next;
        free(note);
    }
}

void pool_add_user(const struct gpu *gpu)
{
    pools[gpu->ordinal].users++;
}

void pool_remove_user(const struct gpu *gpu)
{
    struct pool *pool = &pools[gpu->ordinal];
    if (--pool->users > 0 || !pool->handle)
        return;
    gpu_wait_for_all(gpu);
    TIDY_UP(gpu, driver.cuMemPoolTrimTo(pool->handle, 0));
}
