/* Fails each step of index's calls in turn. */
#include "support/failures.h"
#include "support/groups.h"

static void check_call(enum operation operation, int64_t count, const struct group_spec *specs)
{
    struct call call = call_make(operation, count, specs);
    const rafter_group_index_add_args add = {sizeof add, count, call.from, call.indices,
                                             .out = call.to};
    for (begin_failures(); next_failure();) {
        size_t bytes = 0;
        if (operation != SELECT)
            SURVIVE(rafter_group_index_add_scratch(test_queue, &add, &bytes));
        if (!kernels_run()) {
            SURVIVE(call_enqueue(&call, test_queue));
            continue;
        }
        call_upload(&call);
        /* A failure may leave some of the sums added, so the next try starts from the twins. */
        if (FAILS(call_enqueue(&call, test_queue)))
            assert_done(call_run(&call));
        call_check(&call);
    }
    call_free(&call);
}

static const struct group_spec specs[] = {{MATRIX(30, 200, 16), .pattern = SKEWED},
                                          {MATRIX(3000, 20, 3), .dtype = RAFTER_FLOAT64}};

SWEEP(a_select_survives_each_failure)
{
    check_call(SELECT, COUNT_OF(specs), specs);
}

SWEEP(so_does_an_add)
{
    check_call(ADD, COUNT_OF(specs), specs);
    check_call(ACCUMULATE, COUNT_OF(specs), specs);
}

SWEEP(so_do_more_tables_than_one_launch_takes)
{
    skip_twin_paths();
    struct group_spec many[300];
    for (int i = 0; i < COUNT_OF(many); i++)
        many[i] = (struct group_spec){MATRIX(3, 2, 1)};
    check_call(SELECT, COUNT_OF(many), many);
    check_call(ADD, COUNT_OF(many), many);
}

SWEEP(so_does_an_add_that_a_gpu_sorts_in_several_launches)
{
    check_call(ADD, 1, &(struct group_spec){MATRIX(700, gpu_or_cpu(150000, 5000), 1)});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_select_survives_each_failure),
        cmocka_unit_test(so_does_an_add),
        cmocka_unit_test(so_do_more_tables_than_one_launch_takes),
        cmocka_unit_test(so_does_an_add_that_a_gpu_sorts_in_several_launches),
    };
    return run_with_failures(tests, COUNT_OF(tests));
}
