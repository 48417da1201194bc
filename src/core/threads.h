/* The one thread pool. It starts at the first loop that needs it, and again after a fork. */
#ifndef RAFTER_CORE_THREADS_H
#define RAFTER_CORE_THREADS_H

#include <rafter/core.h>

/* RAFTER_NUM_THREADS, else OMP_NUM_THREADS, else the processors of affinity_of_caller. */
int thread_count(void);

/* Fails if RAFTER_NUM_THREADS is set to something other than a thread count. */
rafter_status threads_check_setting(void);

/* Calls task(context, i) for each i below count, and returns when all have returned.
 *
 * bytes is roughly the memory that the whole loop moves. A small loop stays on the calling thread,
 * as does any loop when no thread can be started. Several threads may call this at once. Tasks
 * start in order, on the caller's processors and with its rounding and flushing of floats. */
void parallel_for(int64_t count, int64_t bytes, void (*task)(void *context, int64_t i),
                  void *context);

/* The same on at most workers threads, for tasks that need memory of their own: worker is below
 * workers, and no two tasks have the same one at once. */
void parallel_for_workers(int64_t workers, int64_t count, int64_t bytes,
                          void (*task)(void *context, int64_t worker, int64_t i), void *context);

#endif
