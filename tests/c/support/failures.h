/* Fails the first step of some calls, then the second, and so on.
 *
 *     for (begin_failures(); next_failure();) {
 *         SURVIVE(rafter_alloc(test_queue, 100, &data));
 *         RELEASE(rafter_free(test_queue, data));
 *     }
 *
 * A step is a host allocation, the start of a thread, the opening of a system file, or a call of
 * the stand-in driver or cuFFT; on a real GPU, of the driver's allocators alone. The first turn
 * fails nothing, and fills the library's caches. Then each step fails alone, and then each with
 * all that follow it in its call. A turn must give back all that it takes.
 *
 * The build sends libc's functions through here in each test whose name ends in _failures. */
#ifndef RAFTER_TESTS_FAILURES_H
#define RAFTER_TESTS_FAILURES_H

#include "stand_in.h"
#include "sweep.h"

/* Runs on the CPU and the stand-in; or with RAFTER_TEST_GPU set, on a real GPU. */
int run_with_failures(const struct CMUnitTest *tests, int count);

/* Keeps a test that is the same on every path to the CPU's fastest, and the GPU's portable. */
void skip_twin_paths(void);

void begin_failures(void);
bool next_failure(void);

/* For a call whose loops take thousands of steps. Of those with one call stack, the first fails. */
void begin_failures_without_repeats(void);

/* Whether the call failed. It must, with the status and a message that suit the step, unless the
 * step is one that it can do without. It must leave the thread's context as it was. */
#define FAILS(call) (start_failing(), stop_failing(call, __FILE__, __LINE__))

/* If the call fails, it must work when it is tried again. */
#define SURVIVE(call)                                                                              \
    do {                                                                                           \
        if (FAILS(call))                                                                           \
            assert_done(call);                                                                     \
    } while (0)

/* For a call that has no status. */
#define RELEASE(call) (void)FAILS(((call), RAFTER_OK))

/* The name of the step that failed first in this turn, or "". */
const char *failed_step(void);

void start_failing(void);
bool stop_failing(rafter_status status, const char *file, int line);

#endif
