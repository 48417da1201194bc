/* Tests of many cases, in which a wrong result is described and the next case still runs. */
#ifndef RAFTER_TESTS_SWEEP_H
#define RAFTER_TESTS_SWEEP_H

#include "harness.h"

/* A test that fails at its end if any of its cases drew a complaint. */
#define SWEEP(name)                                                                                \
    static void name##_cases(void);                                                                \
    TEST(name)                                                                                     \
    {                                                                                              \
        run_sweep(name##_cases);                                                                   \
    }                                                                                              \
    static void name##_cases(void)

void run_sweep(void (*cases)(void));

/* Starts a case. Its name is printed before its first complaint. */
void name_case(const char *format, ...) __attribute__((format(printf, 1, 2)));
void extend_case_name(const char *format, ...) __attribute__((format(printf, 1, 2)));

void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* assert_ok, which also names the case. */
#define assert_done(call) check_done(call, __FILE__, __LINE__)
void check_done(rafter_status status, const char *file, int line);

/* A count that fills a GPU, or one that a CPU gets through quickly. */
static inline int64_t gpu_or_cpu(int64_t on_gpu, int64_t on_cpu)
{
    return test_device == RAFTER_CPU ? on_cpu : on_gpu;
}

#endif
