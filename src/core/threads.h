/* The one thread pool. It starts at the first loop that needs it, and again after a fork. */
#ifndef RAFTER_CORE_THREADS_H
#define RAFTER_CORE_THREADS_H

#include <rafter/core.h>

/* RAFTER_NUM_THREADS, else OMP_NUM_THREADS, else the processors in the affinity mask. */
int thread_count(void);

/* Fails if RAFTER_NUM_THREADS is set to something other than a thread count. */
rafter_status threads_check_setting(void);

/* Calls task(context, i) for each i below count, and returns when all have returned.
 *
 * bytes is roughly the memory that the whole loop moves. A small loop stays on the calling thread,
 * as does any loop when no thread can be started. Several threads may call this at once. */
void parallel_for(int64_t count, int64_t bytes, void (*task)(void *context, int64_t i),
                  void *context);

#endif
