#include "core/alloc.h"

#include "core/cpu.h"
#include "core/error.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20,
};

void *host_alloc(size_t count, size_t item_bytes)
{
    size_t bytes = 0;
    void *data = NULL;
    const int overflows = __builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX;
    /* Huge pages spare most of the TLB misses that random rows would take. */
    const int huge = bytes >= 2 * (size_t)HUGE_PAGE_BYTES;
    if (overflows ||
        posix_memalign(&data, huge ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES, bytes ? bytes : 1) != 0) {
        error_set("out of host memory: %.0f bytes are needed", (double)count * (double)item_bytes);
        return NULL;
    }
    if (huge)
        madvise(data, bytes, MADV_HUGEPAGE);
    return data;
}
