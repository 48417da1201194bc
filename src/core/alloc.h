/* The library's one source of host memory. Release it with free(). */
#ifndef RAFTER_CORE_ALLOC_H
#define RAFTER_CORE_ALLOC_H

#include <rafter/core.h>

/* Uninitialised memory for count items, on a cache line. Sets the error message and gives NULL
 * if, and only if, there is not enough. */
void *host_alloc(size_t count, size_t item_bytes) __attribute__((malloc));

/* Like realloc, with its alignment, for memory that grows. A large block that began here, as NULL,
 * is remapped and not copied. It fails as host_alloc does, and then leaves data as it was. */
void *host_resize(void *data, size_t count, size_t item_bytes);

#endif
