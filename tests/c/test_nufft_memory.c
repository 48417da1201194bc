/* Fails each allocation of a call in turn. AddressSanitizer finds what a failure leaks. */
#include "support/allocations.h"
#include "support/transforms.h"

#include <stdlib.h>

/* Checks the status of a call that was made while an allocation was to fail. */
static bool ran_out(rafter_status status)
{
    if (!stop_failing_allocations()) {
        assert_done(status);
        return false;
    }
    assert_fails(status, RAFTER_ERROR_MEMORY, "memory");
    assert_done(rafter_queue_wait(test_queue));
    return true;
}

static void check_create(struct transform *t)
{
    const rafter_nufft_create_args args = create_args_of(&t->spec);
    int64_t successes = 0;
    for (;; successes++) {
        fail_allocation_after(successes);
        if (!ran_out(rafter_nufft_create(test_queue, &args, &t->plan)))
            break;
        assert_null(t->plan);
    }
    assert_true(successes > 0);
}

/* Gives t's plan the points of next. Until that works it must keep its own, if it has any. */
static void check_set_points(const struct transform *t, struct transform *next)
{
    const rafter_nufft_info before = info_of(t->plan);
    struct coordinates coordinates = coordinates_make(next);
    const rafter_nufft_set_points_args args = set_points_args_of(&coordinates);
    struct trial trial = trial_make(t, false);
    int64_t successes = 0;
    for (;; successes++) {
        fail_allocation_after(successes);
        if (!ran_out(rafter_nufft_set_points(test_queue, t->plan, &args)))
            break;
        assert_int_equal(info_of(t->plan).n_points, before.n_points);
        assert_int_equal(info_of(t->plan).plan_bytes, before.plan_bytes);
        if (before.n_points >= 0 && !t->spec.spread_only)
            check_trial(t, &trial);
    }
    assert_true(successes > 0);
    trial_free(&trial);
    coordinates_free(&coordinates);
}

/* Returns the number of allocations. */
static int64_t check_execute(const struct transform *t, bool adjoint)
{
    struct trial trial = trial_make(t, adjoint);
    struct execution execution = execution_make(t, &trial);
    const rafter_nufft_execute_args args = execute_args_of(&execution);
    int64_t successes = 0;
    do
        fail_allocation_after(successes++);
    while (ran_out(rafter_nufft_execute(test_queue, t->plan, &args)));
    double complex *found = execution_take(&execution);
    if (t->spec.spread_only)
        free(found);
    else
        check_output(t, &trial, found);
    trial_free(&trial);
    return successes - 1;
}

static void check_life(struct nufft_case spec)
{
    spec.samples = 40;
    struct transform first = transform_draw(spec);
    check_create(&first);
    check_set_points(&first, &first);
    /* So many more that they need another grid. */
    spec.points.count *= 10;
    spec.targets.reach *= 2;
    struct transform second = transform_draw(spec);
    check_set_points(&first, &second);
    second.plan = first.plan;
    first.plan = NULL;
    for (int adjoint = 0; adjoint < 2; adjoint++) {
        second.spec.own_scratch = false;
        const int64_t allocations = check_execute(&second, adjoint);
        second.spec.own_scratch = true;
        if (check_execute(&second, adjoint) >= allocations)
            complain("it allocates no less when it is given scratch");
    }
    transform_free(&first);
    transform_free(&second);
}

SWEEP(a_plan_survives_each_failed_allocation)
{
    seed_random(1);
    for (int kind = 0; kind < KINDS; kind++)
        check_life(case_of_kind(kind));
}

SWEEP(so_does_one_that_only_spreads)
{
    seed_random(2);
    check_life((struct nufft_case){1, 2, {20, 21}, .points = {.count = 50}, .spread_only = true});
}

SWEEP(so_does_one_on_the_builtin_fft)
{
    seed_random(3);
    setenv("RAFTER_CPU_FFT", "builtin", 1);
    check_life(small_case(1, 3, true));
    check_life(small_case(3, 2, false));
    check_life((struct nufft_case){2, 1, {20000}, .points = {.count = 50}});
    unsetenv("RAFTER_CPU_FFT");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_survives_each_failed_allocation),
        cmocka_unit_test(so_does_one_that_only_spreads),
        cmocka_unit_test(so_does_one_on_the_builtin_fft),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
