/* Makes one of the library's allocations fail, on the host or on a GPU. The build sends them
 * through here in each test whose name ends in _memory. */
#ifndef RAFTER_TESTS_ALLOCATIONS_H
#define RAFTER_TESTS_ALLOCATIONS_H

#include <stdbool.h>
#include <stdint.h>

void fail_allocation_after(int64_t successes);

/* Says whether one did fail. */
bool stop_failing_allocations(void);

#endif
