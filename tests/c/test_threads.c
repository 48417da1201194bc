#include "support/harness.h"

#include "core/threads.h"

#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, TASKS = 1000, LARGE_BYTES = 1 << 30, SECONDS_UNTIL_HUNG = 120 };

static void count_task(void *counts, int64_t i)
{
    atomic_fetch_add(&((atomic_int *)counts)[i], 1);
}

static void *run_loops(void *all_ran_once)
{
    for (int loop = 0; loop < 200; loop++) {
        atomic_int counts[TASKS] = {0};
        parallel_for(TASKS, LARGE_BYTES, count_task, counts);
        for (int i = 0; i < TASKS; i++)
            *(bool *)all_ran_once &= counts[i] == 1;
    }
    return NULL;
}

TEST(each_task_runs_once_with_several_callers)
{
    pthread_t callers[THREADS];
    bool all_ran_once[THREADS];
    for (int i = 0; i < THREADS; i++) {
        all_ran_once[i] = true;
        assert_int_equal(pthread_create(&callers[i], NULL, run_loops, &all_ran_once[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(callers[i], NULL);
        assert_true(all_ran_once[i]);
    }
}

static void meet(void *barrier, int64_t i)
{
    (void)i;
    pthread_barrier_wait(barrier);
}

/* Returns only if all the tasks run at once. */
static void meet_on_all_threads(void)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    alarm(SECONDS_UNTIL_HUNG);
    parallel_for(THREADS, LARGE_BYTES, meet, &barrier);
    alarm(0);
    pthread_barrier_destroy(&barrier);
}

static void *meet_in_a_child(void *status)
{
    const pid_t child = fork();
    if (child == 0) {
        meet_on_all_threads();
        _exit(0);
    }
    if (child > 0)
        waitpid(child, status, 0);
    return NULL;
}

/* The newest thread forks. Under qemu 7.2, the child of any other aborts as it starts a thread. */
TEST(a_forked_child_gets_threads_of_its_own)
{
    meet_on_all_threads();
    int status = -1;
    pthread_t newest;
    assert_int_equal(pthread_create(&newest, NULL, meet_in_a_child, &status), 0);
    pthread_join(newest, NULL);
    assert_int_equal(status, 0);
}

/* What each thread of one loop finds. */
struct survey {
    pthread_barrier_t barrier;
    sigset_t blocked[THREADS];
    cpu_set_t processors[THREADS];
    int rounding[THREADS];
    int64_t worker[THREADS];
};

static void note_state(void *context, int64_t worker, int64_t i)
{
    struct survey *survey = context;
    pthread_sigmask(SIG_BLOCK, NULL, &survey->blocked[i]);
    sched_getaffinity(0, sizeof(cpu_set_t), &survey->processors[i]);
    survey->rounding[i] = fegetround();
    survey->worker[i] = worker;
    pthread_barrier_wait(&survey->barrier);
}

static void survey_threads(struct survey *survey, int workers)
{
    pthread_barrier_init(&survey->barrier, NULL, (unsigned)workers);
    parallel_for_workers(workers, workers, LARGE_BYTES, note_state, survey);
    pthread_barrier_destroy(&survey->barrier);
}

TEST(tasks_that_run_at_once_have_different_workers)
{
    for (int workers = THREADS; workers > 0; workers--) {
        struct survey survey;
        survey_threads(&survey, workers);
        int seen = 0;
        for (int i = 0; i < workers; i++)
            seen |= 1 << survey.worker[i];
        assert_int_equal(seen, (1 << workers) - 1);
    }
}

TEST(workers_round_as_each_caller_does)
{
    static const int modes[] = {FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (int mode = 0; mode < COUNT_OF(modes); mode++) {
        struct survey survey;
        assert_int_equal(fesetround(modes[mode]), 0);
        survey_threads(&survey, THREADS);
        for (int i = 0; i < THREADS; i++)
            assert_int_equal(survey.rounding[i], modes[mode]);
    }
}

TEST(workers_run_where_each_caller_may)
{
    cpu_set_t masks[2];
    CPU_ZERO(&masks[0]);
    CPU_SET((size_t)sched_getcpu(), &masks[0]);
    assert_int_equal(sched_getaffinity(0, sizeof masks[1], &masks[1]), 0);
    for (int mask = 0; mask < COUNT_OF(masks); mask++) {
        struct survey survey;
        assert_int_equal(sched_setaffinity(0, sizeof masks[mask], &masks[mask]), 0);
        survey_threads(&survey, THREADS);
        for (int i = 0; i < THREADS; i++)
            assert_true(CPU_EQUAL(&survey.processors[i], &masks[mask]));
    }
}

TEST(workers_take_no_signal_but_that_of_their_own_fault)
{
    struct survey survey;
    survey_threads(&survey, THREADS);
    int workers = 0;
    for (int i = 0; i < THREADS; i++) {
        workers += sigismember(&survey.blocked[i], SIGINT);
        assert_false(sigismember(&survey.blocked[i], SIGSEGV));
        assert_false(sigismember(&survey.blocked[i], SIGBUS));
    }
    assert_int_equal(workers, THREADS - 1);
}

static void note_thread(void *threads, int64_t i)
{
    ((pthread_t *)threads)[i] = pthread_self();
    sched_yield();
}

static void assert_loop_stays_on_its_thread(int64_t bytes)
{
    pthread_t threads[TASKS];
    parallel_for(TASKS, bytes, note_thread, threads);
    for (int i = 0; i < TASKS; i++)
        assert_true(pthread_equal(threads[i], pthread_self()));
}

TEST(a_small_loop_stays_on_its_thread)
{
    assert_loop_stays_on_its_thread(4096);
}

static bool refusing_handlers;
static int refused_handlers;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap gives these names. */
int __real_pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void));
int __wrap_pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void));

int __wrap_pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    if (!refusing_handlers)
        return __real_pthread_atfork(prepare, parent, child);
    refused_handlers++;
    return ENOMEM;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* It must be the first test, since the pool registers its handler only until that succeeds. */
TEST(no_worker_starts_until_forks_can_be_watched)
{
    refusing_handlers = true;
    assert_loop_stays_on_its_thread(LARGE_BYTES);
    assert_loop_stays_on_its_thread(LARGE_BYTES);
    refusing_handlers = false;
    assert_int_equal(refused_handlers, 2);
    meet_on_all_threads();
}

TEST(the_count_follows_the_settings_and_then_the_affinity_mask)
{
    setenv("OMP_NUM_THREADS", "7,2", 1);
    assert_int_equal(thread_count(), THREADS);
    unsetenv("RAFTER_NUM_THREADS");
    assert_int_equal(thread_count(), 7);
    unsetenv("OMP_NUM_THREADS");
    cpu_set_t all;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    assert_int_equal(thread_count(), CPU_COUNT(&all));
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(thread_count(), 1);
    sched_setaffinity(0, sizeof all, &all);
}

static int ask_for_four_threads(void **state)
{
    (void)state;
    return setenv("RAFTER_NUM_THREADS", "4", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(no_worker_starts_until_forks_can_be_watched, ask_for_four_threads),
        cmocka_unit_test_setup(each_task_runs_once_with_several_callers, ask_for_four_threads),
        cmocka_unit_test_setup(a_forked_child_gets_threads_of_its_own, ask_for_four_threads),
        cmocka_unit_test_setup(tasks_that_run_at_once_have_different_workers, ask_for_four_threads),
        cmocka_unit_test_setup(workers_round_as_each_caller_does, ask_for_four_threads),
        cmocka_unit_test_setup(workers_run_where_each_caller_may, ask_for_four_threads),
        cmocka_unit_test_setup(workers_take_no_signal_but_that_of_their_own_fault,
                               ask_for_four_threads),
        cmocka_unit_test_setup(a_small_loop_stays_on_its_thread, ask_for_four_threads),
        cmocka_unit_test_setup(the_count_follows_the_settings_and_then_the_affinity_mask,
                               ask_for_four_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
