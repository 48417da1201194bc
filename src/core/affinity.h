/* The processors that a call's threads may run on. */
#ifndef RAFTER_CORE_AFFINITY_H
#define RAFTER_CORE_AFFINITY_H

#include <sched.h>

/* The calling thread's mask. A thread that OpenMP has bound to its first place gets all the places.
 * It is empty if Linux has more processors than the set holds. */
cpu_set_t affinity_of_caller(void);

#endif
