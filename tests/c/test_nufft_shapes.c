/* nufft's shapes, orders, batches and layouts, and a plan's life. */
#include "support/property.h"
#include "support/transforms.h"

#include <stdlib.h>
#include <string.h>

/* Pins the header's conventions with numbers that the direct sums have no part in. */
SWEEP(the_first_axis_is_the_slowest_and_modes_rise_or_start_at_zero)
{
    static const double modes[2][2][4] = {{{-1, 0, 1}, {-2, -1, 0, 1}},
                                          {{0, 1, -1}, {0, 1, -2, -1}}};
    for (int order = 0; order < 2; order++) {
        struct transform t = transform_draw((struct nufft_case){
            1, 2, {3, 4}, .points = {.count = 1}, .tolerance = 1e-9, .fft_order = order});
        t.points.coordinates[0][0] = 0.25;
        t.points.coordinates[1][0] = -1.5;
        transform_plan(&t);
        struct trial trial = trial_blank(&t, false);
        trial.values[0] = 2;
        for (int i = 0; i < 12; i++)
            trial.sums[i] =
                2 * cexp(I * (0.25 * modes[order][0][i / 4] - 1.5 * modes[order][1][i % 4]));
        check_trial(&t, &trial);
        trial_free(&trial);
        transform_free(&t);
    }
}

SWEEP(odd_even_and_tiny_mode_counts_work_with_either_sign_and_order)
{
    static const int64_t shapes[][3] = {
        {1},       {2},       {3},        {4},        {7},        {32},      {33},      {1, 1},
        {1, 2},    {3, 1},    {2, 2},     {1, 37},    {40, 1},    {7, 8},    {8, 7},    {1, 1, 1},
        {2, 2, 2}, {3, 3, 3}, {34, 1, 1}, {1, 33, 1}, {1, 1, 35}, {4, 3, 5}, {3, 6, 2},
    };
    seed_random(1);
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        const int64_t *shape = shapes[i];
        const int dim = shape[2] ? 3 : shape[1] ? 2 : 1;
        for (int options = 0; options < 8; options++) {
            struct nufft_case spec = small_case(1 + options % 2, dim, random_below(2));
            memcpy(spec.modes, shape, sizeof spec.modes);
            spec.sign = options & 2 ? 1 : -1;
            spec.fft_order = options & 4;
            spec.points.count = 40;
            spec.batch = ceil_div(16, shape[0] * max64(shape[1], 1) * max64(shape[2], 1));
            check_transform(spec);
        }
    }
}

SWEEP(a_few_points_or_targets_work_with_either_sign)
{
    seed_random(2);
    for (int kind = 0; kind < KINDS; kind++)
        for (int count = 1; count <= 3; count++) {
            struct nufft_case spec = case_of_kind(kind);
            spec.sign = count % 2 ? 1 : -1;
            spec.batch = 12;
            spec.points.count = count;
            check_transform(spec);
            if (spec.type != 3)
                continue;
            spec.targets.count = count;
            check_transform(spec);
            spec.points.count = 50;
            check_transform(spec);
        }
}

SWEEP(a_batch_shares_its_points)
{
    static const int64_t batches[] = {1, 2, 5, 17};
    seed_random(3);
    for (int kind = 0; kind < KINDS; kind++) {
        struct transform t = transform_make(case_of_kind(kind));
        t.spec.samples = 64;
        for (int i = 0; i < COUNT_OF(batches); i++) {
            t.spec.batch = batches[i];
            t.spec.own_scratch = i % 2;
            name_nufft_case(&t.spec);
            check_both_ways(&t);
        }
        transform_free(&t);
    }
}

PROPERTY(random_cases_are_right, gpu_or_cpu(600, 60))
{
    check_transform(random_nufft_case());
}

SWEEP(an_input_may_be_broadcast)
{
    seed_random(5);
    for (int kind = 0; kind < KINDS; kind++) {
        struct nufft_case spec = case_of_kind(kind);
        spec.batch = 2;
        spec.samples = 64;
        struct transform t = transform_make(spec);
        struct trial trial = trial_blank(&t, false);
        const int64_t run = spec.type == 2 ? spec.modes[spec.dim - 1] : spec.points.count;
        for (int64_t i = 0; i < 2 * trial.from->count; i++)
            trial.values[i] = I + (double)(i % trial.from->count - i % run);
        trial_solve(&t, &trial);
        struct execution execution = execution_make(&t, &trial);
        execution.in.view.strides[0] = execution.in.view.strides[execution.in.view.rank - 1] = 0;
        const rafter_nufft_execute_args args = execute_args_of(&execution);
        assert_done(rafter_nufft_execute(test_queue, t.plan, &args));
        check_output(&t, &trial, execution_take(&execution));
        trial_free(&trial);
        transform_free(&t);
    }
}

/* The counts differ enough to change the kernel and the grid. */
SWEEP(a_plan_takes_new_points)
{
    static const int64_t counts[] = {200, 3000, 0, 40, 40};
    seed_random(6);
    for (int kind = 0; kind < KINDS; kind++) {
        struct transform t = transform_make(case_of_kind(kind));
        for (int i = 0; i < COUNT_OF(counts); i++) {
            struct nufft_case spec = case_of_kind(kind);
            spec.points.count = counts[i];
            spec.mixed = i % 2;
            spec.samples = 50;
            spec.targets.count += spec.type == 3 ? i : 0;
            spec.targets.reach *= i % 2 ? 2 : 1;
            struct transform next = transform_draw(spec);
            next.plan = t.plan;
            t.plan = NULL;
            transform_free(&t);
            t = next;
            assert_done(transform_set_points(&t));
            assert_int_equal(info_of(t.plan).n_points, counts[i]);
            check_both_ways(&t);
        }
        transform_free(&t);
    }
}

SWEEP(a_sum_of_no_terms_is_zero)
{
    seed_random(7);
    for (int kind = 0; kind < KINDS; kind++)
        for (int empty = 1; empty < 4; empty++) {
            struct nufft_case spec = case_of_kind(kind);
            spec.points.count = empty & 1 ? 0 : spec.points.count;
            if (empty & 2)
                spec.targets.count = spec.modes[random_below(spec.dim)] = 0;
            check_transform(spec);
            spec.batch = 3;
            spec.layout = PADDED | TRANSPOSED | REVERSED;
            spec.own_scratch = true;
            check_transform(spec);
        }
}

SWEEP(an_empty_batch_writes_nothing)
{
    for (int kind = 0; kind < KINDS; kind++) {
        struct nufft_case spec = case_of_kind(kind);
        spec.batch = 1;
        struct transform t = transform_make(spec);
        struct trial trial = trial_blank(&t, false);
        struct execution execution = execution_make(&t, &trial);
        execution.in.view.shape[0] = execution.out.view.shape[0] = 0;
        const rafter_nufft_execute_args args = execute_args_of(&execution);
        assert_done(rafter_nufft_execute(test_queue, t.plan, &args));
        free(execution_take(&execution));
        trial_free(&trial);
        transform_free(&t);
    }
}

SWEEP(a_plan_describes_itself)
{
    for (int kind = 0; kind < KINDS; kind++) {
        struct transform t = transform_draw(case_of_kind(kind));
        const rafter_nufft_create_args args = create_args_of(&t.spec);
        assert_done(rafter_nufft_create(test_queue, &args, &t.plan));
        assert_int_equal(info_of(t.plan).n_points, -1);
        assert_done(transform_set_points(&t));
        const rafter_nufft_info info = info_of(t.plan);
        assert_int_equal(info.n_points, t.spec.points.count);
        assert_int_equal(info.n_targets, t.spec.targets.count);
        assert_int_equal(info.device, test_device);
        assert_in_range(info.kernel_width, 2, 16);
        assert_true(info.upsampling > 1 && info.fft[0] != 0);
        for (int axis = 0; axis < 3; axis++)
            assert_true(axis < t.spec.dim ? (double)info.grid[axis] >=
                                                info.upsampling * (double)t.spec.modes[axis]
                                          : info.grid[axis] == 1);
        const int64_t real_bytes = t.spec.single ? 4 : 8;
        /* A coordinate is packed to what the tolerance needs, but never below a float. */
        assert_true(info.plan_bytes >= info.n_points * t.spec.dim * (int64_t)sizeof(float));
        assert_true(info.scratch_bytes >=
                    info.grid[0] * info.grid[1] * info.grid[2] * 2 * real_bytes);
        transform_free(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_axis_is_the_slowest_and_modes_rise_or_start_at_zero),
        cmocka_unit_test(odd_even_and_tiny_mode_counts_work_with_either_sign_and_order),
        cmocka_unit_test(a_few_points_or_targets_work_with_either_sign),
        cmocka_unit_test(a_batch_shares_its_points),
        property_test(random_cases_are_right),
        cmocka_unit_test(an_input_may_be_broadcast),
        cmocka_unit_test(a_plan_takes_new_points),
        cmocka_unit_test(a_sum_of_no_terms_is_zero),
        cmocka_unit_test(an_empty_batch_writes_nothing),
        cmocka_unit_test(a_plan_describes_itself),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
