/* Bad arguments to nufft. A refused call writes nothing, and leaves the plan as it was. */
#include "support/transforms.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Good arguments for every call, of which a test spoils one. */
struct calls {
    struct transform t;
    struct coordinates coordinates;
    struct trial trial;
    struct execution execution;
    rafter_array x, y, s, in, out;
    rafter_nufft_create_args create;
    rafter_nufft_set_points_args set;
    rafter_nufft_execute_args execute;
    rafter_nufft *made;
};

/* 40 points, and 17 x 12 modes or 130 targets, in a batch of 2. */
static void prepare(struct calls *c, int type)
{
    struct nufft_case spec = small_case(type, 2, true);
    spec.points.count = spec.samples = 40;
    spec.batch = 2;
    spec.own_scratch = true;
    *c = (struct calls){.t = transform_make(spec), .create = create_args_of(&spec)};
    c->coordinates = coordinates_make(&c->t);
    c->trial = trial_make(&c->t, false);
    c->execution = execution_make(&c->t, &c->trial);
    c->x = c->coordinates.points[0].view;
    c->y = c->coordinates.points[1].view;
    c->s = c->coordinates.targets[1].view;
    c->in = c->execution.in.view;
    c->out = c->execution.out.view;
    c->set = set_points_args_of(&c->coordinates);
    c->set.points[0] = &c->x;
    c->set.points[1] = &c->y;
    c->set.targets[1] = type == 3 ? &c->s : NULL;
    c->execute = execute_args_of(&c->execution);
    c->execute.in = &c->in;
    c->execute.out = &c->out;
}

static void finish_untouched(struct calls *c)
{
    assert_null(c->made);
    char *found = array_download(&c->execution.out);
    assert_memory_equal(found, c->execution.out.host, c->execution.out.bytes);
    free(found);
    free(execution_take(&c->execution));
    check_trial(&c->t, &c->trial);
    trial_free(&c->trial);
    coordinates_free(&c->coordinates);
    transform_free(&c->t);
}

#define FAILS(type, change, call, status, text)                                                    \
    do {                                                                                           \
        struct calls c;                                                                            \
        prepare(&c, type);                                                                         \
        change;                                                                                    \
        assert_fails(call, status, text);                                                          \
        finish_untouched(&c);                                                                      \
    } while (0)

#define CREATE rafter_nufft_create(test_queue, &c.create, &c.made)
#define SET_POINTS rafter_nufft_set_points(test_queue, c.t.plan, &c.set)
#define EXECUTE rafter_nufft_execute(test_queue, c.t.plan, &c.execute)
#define REFUSED(call, type, change, text) FAILS(type, change, call, RAFTER_ERROR_ARGUMENT, text)

SWEEP(create_names_a_bad_argument)
{
    REFUSED(CREATE, 1, c.create.type = 0, "type is 0, but it must be 1, 2 or 3");
    REFUSED(CREATE, 1, c.create.type = 4, "type is 4");
    REFUSED(CREATE, 1, c.create.dim = 0, "dim is 0, but it must be 1, 2 or 3");
    REFUSED(CREATE, 3, c.create.dim = 4, "dim is 4");
    REFUSED(CREATE, 2, c.create.modes[1] = -1, "modes[1] is -1");
    REFUSED(CREATE, 1, c.create.dtype = RAFTER_FLOAT32,
            "dtype is float32, but it must be complex64");
    REFUSED(CREATE, 1, c.create.dtype = (rafter_dtype)0, "dtype is not a rafter_dtype");
    REFUSED(CREATE, 1, c.create.tolerance = -1e-3, "tolerance is -0.001");
    REFUSED(CREATE, 1, c.create.tolerance = NAN, "tolerance is nan");
    REFUSED(CREATE, 1, c.create.tolerance = INFINITY, "tolerance is inf");
    REFUSED(CREATE, 1, c.create.sign = 2, "sign is 2, but it must be 1 or -1");
    REFUSED(CREATE, 1, c.create.struct_size = 0, "struct_size");
}

SWEEP(create_names_a_bad_way_to_spread_alone)
{
    REFUSED(CREATE, 3, c.create.spread_only = 1, "only types 1 and 2");
    REFUSED(CREATE, 1, c.create.upsampling = 2, "only spread_only takes one");
    REFUSED(CREATE, 1, (c.create.spread_only = 1, c.create.upsampling = 1), "must be above 1");
    REFUSED(CREATE, 2, (c.create.spread_only = 1, c.create.upsampling = NAN), "upsampling is nan");
    REFUSED(CREATE, 1, (c.create.spread_only = 1, c.create.modes[1] = 5), "modes[1] is 5");
    REFUSED(CREATE, 2, (c.create.spread_only = 1, c.create.modes[0] = 0), "modes[0] is 0");
}

SWEEP(set_points_names_a_bad_argument)
{
    REFUSED(SET_POINTS, 1, c.set.points[0] = NULL, "points[0] is NULL");
    REFUSED(SET_POINTS, 1, c.set.points[1] = NULL, "points[1] is NULL, but the plan has 2");
    REFUSED(SET_POINTS, 2, c.set.points[2] = &c.x, "points[2] is given, but the plan has 2");
    REFUSED(SET_POINTS, 1, c.set.targets[0] = &c.x, "only type 3 has them");
    REFUSED(SET_POINTS, 3, c.set.targets[0] = NULL, "targets[0] is NULL");
    REFUSED(SET_POINTS, 1, c.y.shape[0] = 39, "points[1] has 39 values, but points[0] has 40");
    REFUSED(SET_POINTS, 3, c.s.shape[0] = 0, "targets[1] has 0 values, but targets[0] has 130");
    REFUSED(SET_POINTS, 1, c.x.dtype = RAFTER_INT32, "points[0] is int32, but coordinates must be");
    REFUSED(SET_POINTS, 1, c.y.dtype = RAFTER_FLOAT64, "points[1] is float64, but points[0] is");
    REFUSED(SET_POINTS, 3, c.s.dtype = RAFTER_FLOAT64, "targets[1] is float64, but points[0] is");
    REFUSED(SET_POINTS, 1, c.x.rank = 0, "must have one axis");
    REFUSED(SET_POINTS, 1, c.x.shape[0] = -1, "negative length");
    REFUSED(SET_POINTS, 1, c.y.data = NULL, "data is NULL");
    REFUSED(SET_POINTS, 1, c.y.data = (char *)c.y.data + 2, "multiple of 4 bytes");
    REFUSED(SET_POINTS, 1, c.y.device = 7, "points[1] is on cuda:7");
    REFUSED(SET_POINTS, 1, c.set.struct_size = 8, "struct_size");
}

SWEEP(execute_names_a_bad_argument)
{
    REFUSED(EXECUTE, 1, c.execute.in = NULL, "in is NULL");
    REFUSED(EXECUTE, 1, c.execute.out = NULL, "out is NULL");
    REFUSED(EXECUTE, 2, c.in.dtype = RAFTER_FLOAT32,
            "in is float32, but the plan is for complex64");
    REFUSED(EXECUTE, 1, c.out.dtype = RAFTER_COMPLEX128, "out is complex128");
    REFUSED(EXECUTE, 1, c.in.shape[1] = 39,
            "in has shape [2, 39], but values at the plan's points");
    REFUSED(EXECUTE, 1, (c.out.shape[1] = 12, c.out.shape[2] = 17), "modes have shape [17, 12]");
    REFUSED(EXECUTE, 3, c.out.shape[1] = 40, "targets have shape [130]");
    REFUSED(EXECUTE, 1, c.execute.adjoint = 1, "in has shape [2, 40]");
    REFUSED(EXECUTE, 2, c.out.rank = 0, "out has shape []");
    REFUSED(EXECUTE, 1, c.out.shape[0] = 1, "a batch of 2, but out has shape [1, 17, 12]");
    REFUSED(EXECUTE, 1, c.in.data = NULL, "data is NULL");
    REFUSED(EXECUTE, 1, c.out.device = 7, "out is on cuda:7");
    REFUSED(EXECUTE, 1, c.out.data = (char *)c.out.data + 1, "must start on a multiple of");
    REFUSED(EXECUTE, 1, c.in.data = c.out.data, "shares memory");
    REFUSED(EXECUTE, 1, (c.execute.scratch = c.in.data, c.execute.scratch_bytes = 1),
            "scratch shares memory with in");
    REFUSED(EXECUTE, 2, c.out.strides[0] = 0, "several elements in one place");
    REFUSED(EXECUTE, 1, c.execute.scratch_bytes--, "but this call needs");
    REFUSED(EXECUTE, 1, c.execute.struct_size = 8, "struct_size");
}

SWEEP(a_missing_argument_or_missing_points_are_refused)
{
    struct calls c;
    prepare(&c, 1);
    size_t bytes = 0;
    rafter_nufft_info info = {.struct_size = sizeof info};
    assert_refused(rafter_nufft_create(NULL, &c.create, &c.made), "queue");
    assert_refused(rafter_nufft_create(test_queue, NULL, &c.made), "args");
    assert_refused(rafter_nufft_create(test_queue, &c.create, NULL), "plan");
    assert_refused(rafter_nufft_set_points(NULL, c.t.plan, &c.set), "queue");
    assert_refused(rafter_nufft_set_points(test_queue, NULL, &c.set), "plan");
    assert_refused(rafter_nufft_set_points(test_queue, c.t.plan, NULL), "args");
    assert_refused(rafter_nufft_execute(NULL, c.t.plan, &c.execute), "queue");
    assert_refused(rafter_nufft_execute(test_queue, NULL, &c.execute), "plan");
    assert_refused(rafter_nufft_execute(test_queue, c.t.plan, NULL), "args");
    assert_refused(rafter_nufft_execute_scratch(NULL, c.t.plan, &c.execute, &bytes), "queue");
    assert_refused(rafter_nufft_execute_scratch(test_queue, NULL, &c.execute, &bytes), "plan");
    assert_refused(rafter_nufft_execute_scratch(test_queue, c.t.plan, NULL, &bytes), "args");
    assert_refused(rafter_nufft_execute_scratch(test_queue, c.t.plan, &c.execute, NULL), "bytes");
    assert_refused(rafter_nufft_describe(NULL, &info), "plan");
    assert_refused(rafter_nufft_describe(c.t.plan, NULL), "info");
    assert_refused(rafter_nufft_describe(c.t.plan, &(rafter_nufft_info){0}), "struct_size");
    rafter_nufft_destroy(NULL);

    rafter_nufft *bare = NULL;
    assert_ok(rafter_nufft_create(test_queue, &c.create, &bare));
    assert_refused(rafter_nufft_execute(test_queue, bare, &c.execute), "no points yet");
    assert_refused(rafter_nufft_execute_scratch(test_queue, bare, &c.execute, &bytes),
                   "no points yet");
    rafter_nufft_destroy(bare);
    finish_untouched(&c);
}

SWEEP(the_scratch_query_needs_no_addresses)
{
    struct calls c;
    prepare(&c, 2);
    size_t bytes = 0;
    c.in.data = c.out.data = NULL;
    assert_ok(rafter_nufft_execute_scratch(test_queue, c.t.plan, &c.execute, &bytes));
    assert_int_equal(bytes, c.execute.scratch_bytes);
    finish_untouched(&c);
}

/* The last place is spoilt too, since the first must be named. */
static void check_not_finite(struct transform *t, bool target, int64_t place, double bad)
{
    const struct sites *sites = target ? &t->other : &t->points;
    double *first = &sites->coordinates[random_below(sites->dim)][place];
    double *last = &sites->coordinates[random_below(sites->dim)][sites->count - 1];
    const double before[] = {*first, *last};
    *first = *last = bad;
    char text[64];
    snprintf(text, sizeof text, "%s %" PRId64 " is not finite", target ? "target" : "point", place);
    assert_fails(transform_set_points(t), RAFTER_ERROR_VALUE, text);
    *first = before[0];
    *last = before[1];
}

SWEEP(a_coordinate_that_is_not_finite_is_named_and_the_old_points_stay)
{
    seed_random(1);
    for (int kind = 0; kind < KINDS; kind++) {
        struct nufft_case spec = case_of_kind(kind);
        spec.points.count = kind < 2 ? 150001 : 203;
        spec.layout = kind % 4 < 2 ? CONTIGUOUS : PADDED | REVERSED;
        spec.samples = 64;
        struct transform t = transform_make(spec);
        for (int target = 0; target <= (spec.type == 3); target++) {
            const int64_t count = target ? spec.targets.count : spec.points.count;
            check_not_finite(&t, target, 0, INFINITY);
            check_not_finite(&t, target, count / 2 + random_below(count / 3), NAN);
            check_not_finite(&t, target, count - 1, -INFINITY);
        }
        check_sparse_inputs(&t);
        transform_free(&t);
    }
}

SWEEP(a_grid_too_large_for_memory_says_how_much_it_needs)
{
    static const int64_t shapes[][3] = {
        {(int64_t)1 << 42, 1, 1},    {1 << 22, 1 << 22, 1}, {20000, 20000, 20000},
        {1 << 22, 1 << 21, 1 << 21}, {INT64_MAX, 1, 1},     {INT64_MAX, INT64_MAX, INT64_MAX},
    };
    for (int i = 0; i < 2 * COUNT_OF(shapes); i++) {
        const int64_t *shape = shapes[i / 2];
        const rafter_nufft_create_args args = create_args_of(&(struct nufft_case){
            1 + i % 2, 3, {shape[0], shape[1], shape[2]}, .single = i % 2, .spread_only = i == 4});
        rafter_nufft *plan = NULL;
        assert_fails(rafter_nufft_create(test_queue, &args, &plan), RAFTER_ERROR_MEMORY,
                     " bytes, but the device has ");
        assert_null(plan);
    }
}

SWEEP(so_does_type_3_with_ranges_too_wide_and_the_old_points_stay)
{
    static const double reaches[] = {1e7, 1e30, 1e300};
    seed_random(2);
    for (int dim = 1; dim <= 3; dim++) {
        struct transform t = transform_make(small_case(3, dim, false));
        for (int i = 0; i < COUNT_OF(reaches); i++) {
            struct nufft_case spec = t.spec;
            spec.points.reach = spec.targets.reach = reaches[i];
            struct transform wide = transform_draw(spec);
            wide.plan = t.plan;
            assert_fails(transform_set_points(&wide), RAFTER_ERROR_MEMORY,
                         "the range of the points");
            wide.plan = NULL;
            transform_free(&wide);
        }
        check_both_ways(&t);
        transform_free(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(create_names_a_bad_argument),
        cmocka_unit_test(create_names_a_bad_way_to_spread_alone),
        cmocka_unit_test(set_points_names_a_bad_argument),
        cmocka_unit_test(execute_names_a_bad_argument),
        cmocka_unit_test(a_missing_argument_or_missing_points_are_refused),
        cmocka_unit_test(the_scratch_query_needs_no_addresses),
        cmocka_unit_test(a_coordinate_that_is_not_finite_is_named_and_the_old_points_stay),
        cmocka_unit_test(a_grid_too_large_for_memory_says_how_much_it_needs),
        cmocka_unit_test(so_does_type_3_with_ranges_too_wide_and_the_old_points_stay),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
