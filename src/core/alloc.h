/* The library's one source of host memory. Release it with free(). */
#ifndef RAFTER_CORE_ALLOC_H
#define RAFTER_CORE_ALLOC_H

#include <rafter/core.h>

/* Uninitialised memory for count items, on a cache line. Sets the error message and gives NULL
 * if, and only if, there is not enough. */
void *host_alloc(size_t count, size_t item_bytes) __attribute__((malloc));

#endif
