/* Tests of random cases, each drawn from a seed of its own.
 *
 * RAFTER_TEST_SEED is the first seed, in place of 0. RAFTER_TEST_ROUNDS is how many to try, in
 * place of the test's own count. A failure or a crash prints both, set so as to repeat it. */
#ifndef RAFTER_TESTS_PROPERTY_H
#define RAFTER_TESTS_PROPERTY_H

#include "sweep.h"

/* The body draws one case and checks it. The first that fails, or draws a complaint, ends the test.
 */
#define PROPERTY(name, rounds)                                                                     \
    static void name##_round(void);                                                                \
    TEST(name)                                                                                     \
    {                                                                                              \
        run_property(rounds, name##_round);                                                        \
    }                                                                                              \
    static void name##_round(void)

/* In place of cmocka_unit_test. */
#define property_test(name) cmocka_unit_test_teardown(name, report_unfinished_round)

void run_property(int64_t rounds, void (*round)(void));
int report_unfinished_round(void **state);

#endif
