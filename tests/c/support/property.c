#include "property.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Written before a round, since a signal's handler cannot format. It is empty between tests. */
static char advice[96];

static int print_advice(void)
{
    return write(STDERR_FILENO, advice, strlen(advice)) < 0;
}

/* The access is then tried again, and ends the program. cmocka's handler would jump out of a loop
 * that other threads are still in. */
static void on_crash(int number)
{
    print_advice();
    signal(number, SIG_DFL);
}

void run_property(int64_t rounds, void (*round)(void))
{
    const int64_t first = number_from_environment("RAFTER_TEST_SEED", 0);
    const int64_t count = number_from_environment("RAFTER_TEST_ROUNDS", rounds);
    fflush(stdout);
    signal(SIGSEGV, on_crash);
    for (int64_t seed = first; seed - first < count; seed++) {
        snprintf(advice, sizeof advice,
                 "To repeat this: RAFTER_TEST_SEED=%" PRId64 " RAFTER_TEST_ROUNDS=1\n", seed);
        seed_random((uint64_t)seed);
        run_sweep(round);
    }
    advice[0] = '\0';
}

int report_unfinished_round(void **state __attribute__((unused)))
{
    const int status = print_advice();
    advice[0] = '\0';
    return status;
}
