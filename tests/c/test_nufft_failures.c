/* Fails each step of nufft's calls in turn. */
#include "support/failures.h"
#include "support/transforms.h"

#include <stdlib.h>
#include <string.h>

static void check_plan(const struct transform *t, const struct trial *trial, double complex *found)
{
    if (kernels_run() && !t->spec.spread_only)
        check_output(t, trial, found);
    else
        free(found);
}

/* Until new points are set, the plan must keep its own, if it has any. */
static bool fails_to_set(rafter_nufft *plan, const struct coordinates *coordinates)
{
    const rafter_nufft_info before = info_of(plan);
    const rafter_nufft_set_points_args args = set_points_args_of(coordinates);
    if (!FAILS(rafter_nufft_set_points(test_queue, plan, &args)))
        return false;
    assert_int_equal(info_of(plan).n_points, before.n_points);
    assert_int_equal(info_of(plan).plan_bytes, before.plan_bytes);
    return true;
}

static void check_life(struct transform *first, struct transform *second)
{
    const rafter_nufft_create_args args = create_args_of(&first->spec);
    struct coordinates few = coordinates_make(first);
    struct coordinates many = coordinates_make(second);
    const rafter_nufft_set_points_args again = set_points_args_of(&few);
    struct trial trial = trial_make(first, false);
    for (begin_failures(); next_failure();) {
        if (FAILS(rafter_nufft_create(test_queue, &args, &first->plan))) {
            assert_null(first->plan);
            continue;
        }
        bool failed = fails_to_set(first->plan, &few);
        if (failed)
            assert_done(rafter_nufft_set_points(test_queue, first->plan, &again));
        failed = failed || fails_to_set(first->plan, &many);
        if (failed)
            check_plan(first, &trial, trial_run(first, &trial));
        RELEASE(rafter_nufft_destroy(first->plan));
        first->plan = NULL;
    }
    trial_free(&trial);
    coordinates_free(&few);
    coordinates_free(&many);
}

/* Returns the number of failures for want of memory. */
static int64_t check_execute(const struct transform *t, const struct trial *trial)
{
    int64_t shortages = 0;
    for (begin_failures(); next_failure();) {
        struct execution execution = execution_make(t, trial);
        const rafter_nufft_execute_args args = execute_args_of(&execution);
        size_t bytes = 0;
        SURVIVE(rafter_nufft_execute_scratch(test_queue, t->plan, &args, &bytes));
        if (FAILS(rafter_nufft_execute(test_queue, t->plan, &args))) {
            shortages += strstr(rafter_last_error(), "memory") != NULL;
            assert_done(rafter_nufft_execute(test_queue, t->plan, &args));
        }
        check_plan(t, trial, execution_take(&execution));
    }
    return shortages;
}

static void check_case(struct nufft_case spec)
{
    spec.samples = 40;
    struct transform first = transform_draw(spec);
    /* So many more that they need another grid. */
    spec.points.count *= 10;
    spec.targets.reach *= 2;
    struct transform second = transform_draw(spec);
    check_life(&first, &second);
    transform_plan(&first);
    for (int adjoint = 0; adjoint < 2; adjoint++) {
        struct trial trial = trial_make(&first, adjoint);
        first.spec.own_scratch = false;
        const int64_t shortages = check_execute(&first, &trial);
        first.spec.own_scratch = true;
        if (check_execute(&first, &trial) >= shortages)
            complain("it allocates no less when it is given scratch");
        trial_free(&trial);
    }
    transform_free(&first);
    transform_free(&second);
}

/* The precision changes no step. */
SWEEP(a_plan_survives_each_failure)
{
    skip_twin_paths();
    seed_random(1);
    for (int type = 1; type <= 3; type++)
        for (int dim = 1; dim <= 3; dim++)
            if (kernels_run() || dim == 4 - type)
                check_case(small_case(type, dim, (type + dim / 2) % 2));
}

/* A batch, a grid that takes lines and then planes, and one whose lines are too long for that. */
SWEEP(so_does_each_way_to_use_cufft)
{
    static const struct nufft_case specs[] = {{1, 1, {20}, .batch = 9},
                                              {1, 3, {40, 40, 40}, .forced = {.upsampling = 2}},
                                              {2, 3, {160, 20, 20}, .forced = {.upsampling = 2}}};
    skip_twin_paths();
    if (test_device == RAFTER_CPU)
        skip();
    for (int i = 0; i < COUNT_OF(specs); i++) {
        struct nufft_case spec = specs[i];
        spec.points.count = 9;
        struct transform t = transform_make(spec);
        struct coordinates coordinates = coordinates_make(&t);
        struct trial trial = trial_blank(&t, false);
        struct execution execution = execution_make(&t, &trial);
        const rafter_nufft_create_args create = create_args_of(&spec);
        const rafter_nufft_set_points_args points = set_points_args_of(&coordinates);
        const rafter_nufft_execute_args args = execute_args_of(&execution);
        for (begin_failures(); next_failure();)
            SURVIVE(rafter_nufft_execute(test_queue, t.plan, &args));
        transform_free(&t);
        for (begin_failures(); next_failure();) {
            assert_done(nufft_create_forced(test_queue, &create, spec.forced, &t.plan));
            SURVIVE(rafter_nufft_set_points(test_queue, t.plan, &points));
            rafter_nufft_destroy(t.plan);
        }
        free(execution_take(&execution));
        trial_free(&trial);
        coordinates_free(&coordinates);
    }
}

SWEEP(so_does_one_that_only_spreads)
{
    skip_twin_paths();
    seed_random(2);
    check_case((struct nufft_case){1, 2, {20, 21}, .points = {.count = 50}, .spread_only = true});
}

SWEEP(so_does_one_on_the_builtin_fft)
{
    if (test_device != RAFTER_CPU)
        skip();
    skip_twin_paths();
    seed_random(3);
    setenv("RAFTER_CPU_FFT", "builtin", 1);
    check_case(small_case(1, 3, true));
    check_case(small_case(3, 2, false));
    check_case((struct nufft_case){2, 1, {20000}, .points = {.count = 50}});
    unsetenv("RAFTER_CPU_FFT");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_survives_each_failure),
        cmocka_unit_test(so_does_each_way_to_use_cufft),
        cmocka_unit_test(so_does_one_that_only_spreads),
        cmocka_unit_test(so_does_one_on_the_builtin_fft),
    };
    return run_with_failures(tests, COUNT_OF(tests));
}
