/* Rafter's own pool of a GPU's memory, for what a program replaces again and again.
 *
 * A stream's pool gives freed memory back to the driver at each wait, and to map it again takes
 * longer than to fill it. This one keeps some, for as long as it has a user. */
#ifndef RAFTER_GPU_POOL_H
#define RAFTER_GPU_POOL_H

#include "gpu/gpu.h"

void pool_add_user(const struct gpu *gpu);

/* The last user waits for the device, and gives all that is free back to the driver. */
void pool_remove_user(const struct gpu *gpu);

/* Waits for the device, and frees what any stream may have been using. If a graph capture forbids
 * the wait, the next call that can wait frees it. */
void pool_free_when_idle(const struct gpu *gpu, void *data);

/* For gpu_alloc, which has made the context current. */
rafter_status pool_alloc(const struct gpu_stream *stream, size_t bytes, void **data);

#endif
