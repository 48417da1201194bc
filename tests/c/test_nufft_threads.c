/* nufft from several threads and queues. Only the main thread may fail a test, so the others keep
 * their results for it. */
#include "support/transforms.h"

#include "gpu/driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { CALLERS = 4, ROUNDS = 6 };

/* More than a small machine has, and a number that divides nothing evenly. */
#define THREADS "5"

struct caller {
    pthread_t thread;
    struct transform *t;
    struct coordinates coordinates;
    struct trial trial;
    struct execution execution;
    bool makes_plans, sets_points;
    rafter_status status;
};

static rafter_status call_once(struct caller *caller)
{
    const rafter_nufft_create_args create = create_args_of(&caller->t->spec);
    const rafter_nufft_set_points_args points = set_points_args_of(&caller->coordinates);
    const rafter_nufft_execute_args execute = execute_args_of(&caller->execution);
    rafter_status status = RAFTER_OK;
    if (caller->makes_plans) {
        rafter_nufft_destroy(caller->t->plan);
        caller->t->plan = NULL;
        status = rafter_nufft_create(test_queue, &create, &caller->t->plan);
    }
    if (status == RAFTER_OK && caller->sets_points)
        status = rafter_nufft_set_points(test_queue, caller->t->plan, &points);
    return status ? status : rafter_nufft_execute(test_queue, caller->t->plan, &execute);
}

static void *call_repeatedly(void *context)
{
    struct caller *caller = context;
    for (int round = 0; round < ROUNDS && caller->status == RAFTER_OK; round++)
        caller->status = call_once(caller);
    return NULL;
}

static void check_callers(struct caller *callers)
{
    for (int i = 0; i < CALLERS; i++) {
        callers[i].coordinates = coordinates_make(callers[i].t);
        callers[i].trial = trial_make(callers[i].t, i % 2);
        callers[i].execution = execution_make(callers[i].t, &callers[i].trial);
    }
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]), 0);
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_join(callers[i].thread, NULL), 0);
    for (int i = 0; i < CALLERS; i++) {
        struct caller *caller = &callers[i];
        name_nufft_case(&caller->t->spec);
        assert_int_equal(caller->status, RAFTER_OK);
        check_output(caller->t, &caller->trial, execution_take(&caller->execution));
        coordinates_free(&caller->coordinates);
        trial_free(&caller->trial);
    }
}

/* This comes first, so that the threads also race to open the FFT's library. */
SWEEP(threads_may_make_plans_at_once)
{
    seed_random(1);
    for (int round = 0; round < 4; round++) {
        struct transform transforms[CALLERS];
        struct caller callers[CALLERS];
        for (int i = 0; i < CALLERS; i++) {
            struct nufft_case spec = random_nufft_case();
            spec.own_scratch = false;
            transforms[i] = transform_draw(spec);
            callers[i] =
                (struct caller){.t = &transforms[i], .makes_plans = true, .sets_points = true};
        }
        check_callers(callers);
        for (int i = 0; i < CALLERS; i++)
            transform_free(&transforms[i]);
    }
}

SWEEP(threads_may_execute_one_plan_while_another_sets_its_points)
{
    seed_random(2);
    for (int type = 1; type <= 3; type++) {
        struct nufft_case spec = small_case(type, 4 - type, type != 2);
        spec.points.count = 5000;
        spec.samples = 40;
        struct transform t = transform_make(spec);
        struct caller callers[CALLERS];
        for (int i = 0; i < CALLERS; i++)
            callers[i] = (struct caller){.t = &t, .sets_points = i == 0};
        check_callers(callers);
        transform_free(&t);
    }
}

static double complex *run_on_threads(struct transform *t, const struct trial *trial,
                                      const char *threads)
{
    setenv("RAFTER_NUM_THREADS", threads, 1);
    transform_plan(t);
    double complex *found = trial_run(t, trial);
    setenv("RAFTER_NUM_THREADS", THREADS, 1);
    return found;
}

/* The order of every sum is fixed, so this sees a race that loses too little to break a tolerance.
 */
SWEEP(the_cpu_gives_the_same_bits_on_any_number_of_threads)
{
    static const int64_t modes[3][3] = {{9000}, {130, 97}, {33, 26, 40}};
    skip_slower_cpu_paths();
    seed_random(4);
    for (int kind = 0; kind < KINDS; kind++) {
        struct nufft_case spec = case_of_kind(kind);
        if (spec.type != 3)
            memcpy(spec.modes, modes[spec.dim - 1], sizeof spec.modes);
        spec.points = (struct cloud_spec){.count = 40000, .scatter = (enum scatter)(kind % 4)};
        spec.batch = kind % 5 ? 0 : 7;
        struct transform t = transform_draw(spec);
        struct trial trial = trial_blank(&t, false);
        trial_draw(&trial);
        double complex *alone = run_on_threads(&t, &trial, "1");
        double complex *together = run_on_threads(&t, &trial, THREADS);
        int64_t different = 0;
        for (int64_t i = 0; i < trial.batch * trial.to->count; i++)
            different += alone[i] != together[i];
        if (different)
            complain("%" PRId64 " outputs differ", different);
        free(alone);
        free(together);
        trial_free(&trial);
        transform_free(&t);
    }
}

/* Each thread has its own part of the scratch, in the FFT and in the pass over the points. */
SWEEP(new_points_take_up_a_new_number_of_threads)
{
    struct nufft_case spec = small_case(1, 2, true);
    spec.modes[0] = spec.modes[1] = 300;
    seed_random(5);
    struct transform fresh = transform_make(spec);
    setenv("RAFTER_NUM_THREADS", "1", 1);
    seed_random(5);
    struct transform old = transform_make(spec);
    setenv("RAFTER_NUM_THREADS", THREADS, 1);
    assert_true(info_of(old.plan).scratch_bytes < info_of(fresh.plan).scratch_bytes);
    assert_ok(transform_set_points(&old));
    assert_int_equal(info_of(old.plan).scratch_bytes, info_of(fresh.plan).scratch_bytes);
    transform_free(&fresh);
    transform_free(&old);
}

/* On a GPU, one that waits for no other. */
static void *make_stream(void)
{
    void *stream = NULL;
    if (test_device == RAFTER_CPU)
        return NULL;
    void *context = NULL;
    assert_int_equal(driver.cuDevicePrimaryCtxRetain(&context, test_device), 0);
    assert_int_equal(driver.cuCtxPushCurrent(context), 0);
    assert_int_equal(driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), 0);
    return stream;
}

static void destroy_stream(void *stream)
{
    if (!stream)
        return;
    driver.cuStreamDestroy(stream);
    driver.cuCtxPopCurrent(&(void *){NULL});
}

SWEEP(a_plan_runs_on_another_queue_and_outlives_its_own)
{
    seed_random(3);
    for (int kind = 0; kind < KINDS; kind++) {
        struct transform t = transform_draw(case_of_kind(kind));
        void *stream = make_stream();
        rafter_queue *other = NULL;
        assert_done(rafter_queue_create(test_device, stream, &other));
        const rafter_nufft_create_args create = create_args_of(&t.spec);
        assert_done(rafter_nufft_create(other, &create, &t.plan));
        assert_done(transform_set_points(&t));
        struct trial trial = trial_make(&t, false);
        check_trial(&t, &trial);

        struct execution execution = execution_make(&t, &trial);
        const rafter_nufft_execute_args args = execute_args_of(&execution);
        assert_done(rafter_nufft_execute(other, t.plan, &args));
        assert_done(rafter_queue_wait(other));
        check_output(&t, &trial, execution_take(&execution));

        rafter_queue_destroy(other);
        destroy_stream(stream);
        check_trial(&t, &trial);
        trial_free(&trial);
        transform_free(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_may_make_plans_at_once),
        cmocka_unit_test(threads_may_execute_one_plan_while_another_sets_its_points),
        cmocka_unit_test(a_plan_runs_on_another_queue_and_outlives_its_own),
    };
    const struct CMUnitTest on_cpu[] = {
        cmocka_unit_test(the_cpu_gives_the_same_bits_on_any_number_of_threads),
        cmocka_unit_test(new_points_take_up_a_new_number_of_threads),
    };
    setenv("RAFTER_NUM_THREADS", THREADS, 1);
    const int failures = run_on_backends(ON_ALL, tests, COUNT_OF(tests));
    return failures + run_on_backends(ON_CPU, on_cpu, COUNT_OF(on_cpu));
}
