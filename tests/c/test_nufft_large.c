/* nufft where rounding adds up: long axes, and many points. Large outputs are sampled. */
#include "support/transforms.h"

#include <math.h>
#include <string.h>

/* ASan makes spreading many times slower, and more points would take it through no other code. */
#ifdef __SANITIZE_ADDRESS__
enum { CROWD = 500000 };
#else
enum { CROWD = 10000000 };
#endif

SWEEP(a_single_precision_grid_may_be_longer_than_a_float_can_count)
{
    skip_slower_cpu_paths();
    seed_random(1);
    struct transform t = transform_make((struct nufft_case){1,
                                                            1,
                                                            {13500001},
                                                            .points = {.count = 100},
                                                            .single = true,
                                                            .tolerance = 1e-4,
                                                            .samples = 2000});
    assert_true(info_of(t.plan).grid[0] > 1 << 24);
    check_sparse_inputs(&t);
    transform_free(&t);
}

SWEEP(large_grids_are_within_tolerance)
{
    static const struct nufft_case cases[] = {
        {1, 1, {1000000}, .single = true, .tolerance = 1e-5},
        {2, 1, {450001}, .tolerance = 1e-12, .fft_order = true, .batch = 2},
        {2, 2, {640, 375}, .single = true, .tolerance = 1e-5},
        {1, 2, {3, 50000}, .single = true, .tolerance = 1e-5},
        {1, 2, {20001, 4}, .tolerance = 1e-9},
        {1, 3, {64, 45, 70}, .single = true, .tolerance = 1e-5},
        {2, 3, {33, 40, 36}, .tolerance = 1e-12},
        {3, 1, .targets = {2000, .reach = 1e5}, .single = true, .tolerance = 1e-5},
        {3, 2, .targets = {2000, .reach = 150}, .single = true, .tolerance = 1e-5},
        {3, 3, .targets = {2000, .reach = 16}, .tolerance = 1e-9},
    };
    skip_slower_cpu_paths();
    seed_random(2);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        struct nufft_case spec = cases[i];
        spec.points.count = 3000;
        spec.samples = 1000;
        struct transform t = transform_make(spec);
        check_sparse_inputs(&t);
        transform_free(&t);
    }
}

/* Enough that the points are split between threads, and a crowded part of the grid split again. */
SWEEP(many_points_are_within_tolerance_however_they_crowd)
{
    static const int64_t modes[3][3] = {{5000}, {90, 70}, {24, 20, 28}};
    seed_random(3);
    for (int i = 0; i < 3 * SCATTERS; i++) {
        struct nufft_case spec = small_case(1, 1 + i % 3, random_below(2));
        for (int axis = 0; axis < spec.dim; axis++)
            spec.modes[axis] = modes[spec.dim - 1][axis];
        spec.points.count = gpu_or_cpu(300000, 20000);
        spec.points.scatter = (enum scatter)(i / 3);
        spec.batch = i < 6 ? 1 : 4;
        spec.samples = 32;
        check_transform(spec);
    }
}

/* A GPU sorts them in rounds. Some cases' tiles need side grids in every round. */
SWEEP(more_points_than_fit_in_cache_are_within_tolerance)
{
    static const int64_t modes[3][3] = {{50000}, {200, 150}, {24, 20, 28}};
    skip_slower_cpu_paths();
    seed_random(5);
    for (int kind = 0; kind < 6; kind++) {
        struct nufft_case spec = case_of_kind(kind);
        memcpy(spec.modes, modes[spec.dim - 1], sizeof spec.modes);
        spec.points.count = gpu_or_cpu(spec.single ? 4500001 : 2300001, 50001);
        spec.points.scatter = kind % 3 ? EVEN : CROWDED;
        spec.tolerance = spec.single ? 1e-4 : 1e-9;
        spec.samples = 12;
        check_transform(spec);
    }
}

/* Side grids take most room where a tile has a few more points than may go straight to the grid. */
SWEEP(many_points_on_a_small_grid_take_little_scratch)
{
    skip_slower_cpu_paths();
    seed_random(6);
    struct nufft_case spec = {1, 3, {16, 16, 16}, .single = true, .tolerance = 1e-5, .samples = 12};
    spec.points.count = gpu_or_cpu(9000000, 300000);
    struct transform t = transform_make(spec);
    const int64_t bytes = info_of(t.plan).scratch_bytes;
    if (bytes > 24 * spec.points.count + (64 << 20))
        complain("scratch is %" PRId64 " bytes", bytes);
    check_both_ways(&t);
    transform_free(&t);
}

SWEEP(mode_zero_of_a_parabola_is_its_mean)
{
    enum { POINTS = 1 << 17, MODES = 1 << 14 };
    const double count = POINTS;
    for (int single = 0; single < 2; single++) {
        struct transform t = transform_draw((struct nufft_case){1,
                                                                1,
                                                                {MODES},
                                                                .points = {.count = POINTS},
                                                                .single = single,
                                                                .tolerance = 1e-5,
                                                                .samples = 1});
        struct trial trial = trial_blank(&t, false);
        for (int j = 0; j < POINTS; j++) {
            const double x = M_PI * j / count;
            t.points.coordinates[0][j] = x;
            trial.values[j] = (float)(x * x);
        }
        transform_plan(&t);
        trial.places[0] = MODES / 2;
        trial.sums[0] = M_PI * M_PI / 3 * (count - 1.5 + 0.5 / count);
        check_trial(&t, &trial);
        trial_free(&trial);
        transform_free(&t);
    }
}

static void repeat_array(struct array *array, int64_t count)
{
    const int64_t period = array->view.shape[0];
    if (period == 1) {
        array->view.shape[0] = count;
        array->view.strides[0] = 0;
        return;
    }
    const struct array longer = array_make(array->view.dtype, 1, &count, CONTIGUOUS);
    for (int64_t j = 0; j < count; j += period)
        memcpy(array_at(&longer, j), array_at(array, 0),
               (size_t)period * rafter_dtype_size(array->view.dtype));
    array_upload(&longer);
    array_free(array);
    *array = longer;
}

/* The points repeat a few, so the right sums are a multiple of those few's. */
static void check_equal_strengths(struct nufft_case spec, int64_t distinct)
{
    const float strength = 0.1F;
    spec.points = (struct cloud_spec){distinct, ONE_CELL, .center = 0.7};
    struct transform t = transform_make(spec);
    extend_case_name(", repeated to %d", CROWD);
    struct trial trial = trial_blank(&t, false);
    for (int64_t j = 0; j < distinct; j++)
        trial.values[j] = strength;
    trial_solve(&t, &trial);
    for (int64_t i = 0; i < trial.place_count; i++)
        trial.sums[i] *= (double)CROWD / (double)distinct;
    struct execution execution = execution_make(&t, &trial);
    execution.in.view.shape[0] = CROWD;
    execution.in.view.strides[0] = 0;

    struct coordinates coordinates = coordinates_make(&t);
    for (int axis = 0; axis < spec.dim; axis++)
        repeat_array(&coordinates.points[axis], CROWD);
    const rafter_nufft_set_points_args points = set_points_args_of(&coordinates);
    assert_done(rafter_nufft_set_points(test_queue, t.plan, &points));
    coordinates_free(&coordinates);

    const rafter_nufft_execute_args args = execute_args_of(&execution);
    assert_done(rafter_nufft_execute(test_queue, t.plan, &args));
    check_output(&t, &trial, execution_take(&execution));
    trial_free(&trial);
    transform_free(&t);
}

SWEEP(ten_million_equal_strengths_in_one_cell_are_within_tolerance)
{
    static const struct {
        int type, dim;
        bool single;
        int64_t distinct;
    } cases[] = {
        {1, 1, true, 1000}, {1, 1, false, 1}, {1, 2, true, 1}, {1, 3, true, 1}, {3, 1, true, 1}};
    skip_slower_cpu_paths();
    seed_random(4);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        struct nufft_case spec = small_case(cases[i].type, cases[i].dim, cases[i].single);
        spec.tolerance = spec.single ? 1e-5 : 1e-12;
        check_equal_strengths(spec, cases[i].distinct);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_single_precision_grid_may_be_longer_than_a_float_can_count),
        cmocka_unit_test(large_grids_are_within_tolerance),
        cmocka_unit_test(many_points_are_within_tolerance_however_they_crowd),
        cmocka_unit_test(more_points_than_fit_in_cache_are_within_tolerance),
        cmocka_unit_test(many_points_on_a_small_grid_take_little_scratch),
        cmocka_unit_test(mode_zero_of_a_parabola_is_its_mean),
        cmocka_unit_test(ten_million_equal_strengths_in_one_cell_are_within_tolerance),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
