/* Runs one list of tests on every back end, and checks statuses. */
#ifndef RAFTER_TESTS_HARNESS_H
#define RAFTER_TESTS_HARNESS_H

#include <rafter/rafter.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

#include "core/arith.h"

/* The back end under test. */
extern rafter_queue *test_queue;
extern int test_device;

/* Only addmm has code of its own on the bfloat16 paths. */
enum backends { ON_CPU = 1, ON_GPU = 2, ON_ALL = ON_CPU | ON_GPU, ON_BFLOAT16_PATHS = 4 };

/* Says which back ends it skips, and returns the number of failures. With RAFTER_TEST_GPU set it
 * runs on the GPU alone, and having none is a failure. */
int run_on_backends(enum backends which, const struct CMUnitTest *tests, int count);

/* Skips the test on all CPU paths but the one that runs when none is forced. */
void skip_slower_cpu_paths(void);

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_ok(call) check_status(call, RAFTER_OK, "", __FILE__, __LINE__)
/* The message must contain this text. */
#define assert_fails(call, status, text) check_status(call, status, text, __FILE__, __LINE__)
#define assert_refused(call, text) assert_fails(call, RAFTER_ERROR_ARGUMENT, text)

void check_status(rafter_status found, rafter_status expected, const char *text, const char *file,
                  int line);

/* Zeroed memory. The test fails if there is none. */
void *zeroed(size_t count, size_t item_bytes) __attribute__((returns_nonnull));

/* The variable's value, which must be a whole number, or usual if it is not set. */
int64_t number_from_environment(const char *variable, int64_t usual);

void seed_random(uint64_t seed);
uint64_t random_bits(void);
int64_t random_below(int64_t limit);

#endif
