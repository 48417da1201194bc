/* Puts the stand-ins of tests/stand_in in the place of NVIDIA's libraries, for this process. */
#ifndef RAFTER_TESTS_STAND_IN_H
#define RAFTER_TESTS_STAND_IN_H

#include "../../stand_in/stand_in.h"
#include "harness.h"

/* NULL until it is loaded. */
extern struct stand_in *stand_in;

/* Says why, and gives false, if this build has none. */
bool has_stand_in(void);

/* Call these before the library looks for each, and it finds them by their names. */
void load_stand_in_driver(void);
void load_stand_in_cufft(void);

/* Does on the host the work of the few kernels whose results the library's host code must have:
 * the extent of nufft's points, all that bandwidth checks, and for vpq codes that are valid though
 * not right. The driver starts with this. */
void run_needed_kernel(const char *name, const void *parameter);

/* Whether the back end under test gives right results. */
static inline bool kernels_run(void)
{
    return test_device == RAFTER_CPU || !stand_in;
}

#endif
