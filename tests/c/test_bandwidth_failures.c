/* Fails each step of bandwidth's calls in turn. The calls check their own results. */
#include "support/failures.h"

SWEEP(the_ceilings_survive_each_failure)
{
    skip_twin_paths();
    for (begin_failures_without_repeats(); next_failure();) {
        rafter_bandwidth_rates rates = {.struct_size = sizeof rates};
        const bool failed = FAILS(rafter_bandwidth(test_queue, 1, &rates));
        assert_int_equal(rates.read.median > 0, !failed);
    }
}

SWEEP(so_does_a_sweep)
{
    for (begin_failures(); next_failure();) {
        rafter_bandwidth_shape shape = {.bx = 2, .tx = 32, .vec = 2};
        const rafter_bandwidth_sweep_args args = {sizeof args, RAFTER_INT32, 2, 3, 64, 1, &shape};
        SURVIVE(rafter_bandwidth_sweep(test_queue, &args));
        assert_true(shape.rate.median > 0);
    }
}

static rafter_status wait_for_queue(const rafter_queue *queue, void *context)
{
    (void)context;
    return rafter_queue_wait(queue);
}

SWEEP(so_does_the_timer)
{
    const rafter_time_args args = {sizeof args, wait_for_queue, .repeats = 2};
    for (begin_failures(); next_failure();) {
        rafter_spread seconds = {.min = -1};
        SURVIVE(rafter_time(test_queue, &args, &seconds));
        assert_true(seconds.min >= 0 && seconds.min <= seconds.max);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ceilings_survive_each_failure),
        cmocka_unit_test(so_does_a_sweep),
        cmocka_unit_test(so_does_the_timer),
    };
    return run_with_failures(tests, COUNT_OF(tests));
}
