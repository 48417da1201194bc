/* Memory of each kind, pools, and copies. */
#include "inside.h"

#include <string.h>

_Thread_local bool copy_is_pending;

static int allocate(enum kind kind, struct holding *pool, size_t bytes, void **data)
{
    struct card *card = current_card();
    EXPECT(kind != POOL_MEMORY || !card->is_virtual, NOT_SUPPORTED);
    struct holding *made =
        kind == PINNED_MEMORY || has_room(card, bytes) ? hold(kind, card, bytes) : NULL;
    if (!made)
        return CU_ERROR_OUT_OF_MEMORY;
    card->used_bytes += kind == PINNED_MEMORY ? 0 : (int64_t)bytes;
    made->pool = pool;
    *data = made->address;
    return 0;
}

static int release(int kinds, void *data, const char *call)
{
    struct holding *block = own(kinds, data);
    if (!block)
        return misuse(INVALID_VALUE, call, "a live block of its kind, in the current context");
    block->card->used_bytes -= block->kind == PINNED_MEMORY ? 0 : (int64_t)block->bytes;
    struct pool *pool = block->pool ? block->pool->contents : NULL;
    if (pool)
        pool->kept_bytes =
            min64(pool->kept_bytes + (int64_t)block->bytes, (int64_t)pool->threshold);
    let_go(block);
    return planned_result(call);
}

int cuMemAlloc(void **data, size_t bytes)
{
    *data = GARBAGE;
    BEGIN();
    EXPECT(bytes > 0, INVALID_VALUE);
    return allocate(DEVICE_MEMORY, NULL, bytes, data);
}

int cuMemFree(void *data)
{
    return release(ON_DEVICE, data, __func__);
}

int cuMemAllocAsync(void **data, size_t bytes, void *stream)
{
    *data = GARBAGE;
    BEGIN();
    EXPECT(bytes > 0 && is_stream(stream), INVALID_VALUE);
    return allocate(POOL_MEMORY, NULL, bytes, data);
}

int cuMemFreeAsync(void *data, void *stream)
{
    EXPECT(is_stream(stream), INVALID_HANDLE);
    return release(POOL_MEMORY, data, __func__);
}

int cuMemPoolCreate(void **pool, const struct cu_pool_properties *properties)
{
    *pool = GARBAGE;
    BEGIN();
    EXPECT(!current_card()->is_virtual, NOT_SUPPORTED);
    EXPECT(properties->allocation == CU_ALLOCATION_PINNED, INVALID_VALUE);
    EXPECT(properties->location == CU_LOCATION_DEVICE, INVALID_VALUE);
    EXPECT(card_at(properties->ordinal) == current_card(), INVALID_DEVICE);
    return hand_out(POOL, sizeof(struct pool), pool);
}

int cuMemPoolSetAttribute(void *pool, int attribute, void *value)
{
    BEGIN();
    const struct holding *found = own(POOL, pool);
    EXPECT(found && attribute == CU_POOL_RELEASE_THRESHOLD, INVALID_VALUE);
    ((struct pool *)found->contents)->threshold = *(uint64_t *)value;
    return 0;
}

int cuMemPoolTrimTo(void *pool, size_t kept_bytes)
{
    const struct holding *found = own(POOL, pool);
    EXPECT(found, INVALID_VALUE);
    struct pool *state = found->contents;
    state->kept_bytes = min64(state->kept_bytes, (int64_t)kept_bytes);
    return planned_result(__func__);
}

int cuMemAllocFromPoolAsync(void **data, size_t bytes, void *pool, void *stream)
{
    *data = GARBAGE;
    BEGIN();
    struct holding *found = own(POOL, pool);
    EXPECT(found && bytes > 0 && is_stream(stream), INVALID_VALUE);
    return allocate(POOL_MEMORY, found, bytes, data);
}

int cuMemHostAlloc(void **data, size_t bytes, unsigned flags)
{
    *data = GARBAGE;
    BEGIN();
    EXPECT(bytes > 0 && flags < 8, INVALID_VALUE);
    return allocate(PINNED_MEMORY, NULL, bytes, data);
}

int cuMemFreeHost(void *data)
{
    return release(PINNED_MEMORY, data, __func__);
}

/* Memory that the driver does not know has zeros for all. */
int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, const void *data)
{
    enum { MEMORY_TYPE_DEVICE = 2 };
    BEGIN();
    const struct holding *found = holding_around(ANY_MEMORY, data, 0);
    const struct holding block = found ? *found : (struct holding){0};
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CU_POINTER_RANGE_START) {
            *(uintptr_t *)values[i] = (uintptr_t)block.address;
        } else if (attributes[i] == CU_POINTER_RANGE_BYTES) {
            *(size_t *)values[i] = block.bytes;
        } else {
            EXPECT(attributes[i] == CU_POINTER_MEMORY_TYPE, NOT_SUPPORTED);
            const unsigned type = block.kind & ON_DEVICE ? MEMORY_TYPE_DEVICE : CU_MEMORY_TYPE_HOST;
            *(unsigned *)values[i] = found ? type : 0;
        }
    }
    return 0;
}

/* NULL if these bytes start in the driver's memory, but are not all in one live block of it. */
static void *reach(const void *address, size_t bytes)
{
    if (holding_around(ANY_MEMORY, address, bytes))
        return stand_in_controls.contents(address);
    return is_device_address(address) || holding_around(PINNED_MEMORY, address, 0)
               ? NULL
               : (void *)address;
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream)
{
    BEGIN();
    EXPECT(is_stream(stream), INVALID_HANDLE);
    if (bytes == 0)
        return 0;
    void *target_in_bounds = reach(to, bytes);
    const void *source_in_bounds = reach(from, bytes);
    EXPECT(target_in_bounds && source_in_bounds, INVALID_VALUE);
    memcpy(target_in_bounds, source_in_bounds, bytes);
    copy_is_pending |= !holding_around(ANY_MEMORY, to, 0) || !holding_around(ANY_MEMORY, from, 0);
    return 0;
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *stream)
{
    BEGIN();
    EXPECT(is_stream(stream), INVALID_HANDLE);
    if (bytes == 0)
        return 0;
    EXPECT(holding_around(ANY_MEMORY, to, bytes), INVALID_VALUE);
    memset(stand_in_controls.contents(to), value, bytes);
    return 0;
}
