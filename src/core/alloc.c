#include "core/alloc.h"

#include "core/cpu.h"
#include "core/error.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20,
};

static bool fits(size_t count, size_t item_bytes, size_t *bytes)
{
    return !__builtin_mul_overflow(count, item_bytes, bytes) && *bytes <= PTRDIFF_MAX;
}

static void *out_of_memory(size_t count, size_t item_bytes)
{
    error_set("out of host memory: %.0f bytes are needed", (double)count * (double)item_bytes);
    return NULL;
}

void *host_alloc(size_t count, size_t item_bytes)
{
    size_t bytes = 0;
    void *data = NULL;
    if (!fits(count, item_bytes, &bytes))
        return out_of_memory(count, item_bytes);
    /* Huge pages spare most of the TLB misses that random rows would take. */
    const bool huge = bytes >= 2 * (size_t)HUGE_PAGE_BYTES;
    if (posix_memalign(&data, huge ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES, bytes ? bytes : 1) != 0)
        return out_of_memory(count, item_bytes);
    if (huge)
        madvise(data, bytes, MADV_HUGEPAGE);
    return data;
}

/* It asks for no huge pages: advice splits a block's mapping, which mremap then cannot move. */
void *host_resize(void *data, size_t count, size_t item_bytes)
{
    size_t bytes = 0;
    void *moved = fits(count, item_bytes, &bytes) ? realloc(data, bytes ? bytes : 1) : NULL;
    return moved ? moved : out_of_memory(count, item_bytes);
}
