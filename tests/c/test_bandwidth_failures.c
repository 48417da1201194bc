/* Fails each step of bandwidth's calls in turn. The calls check their own results. */
#include "support/failures.h"

#include <string.h>

SWEEP(the_ceilings_survive_each_failure)
{
    skip_twin_paths();
    for (begin_failures_without_repeats(); next_failure();) {
        rafter_bandwidth_rates rates = {.struct_size = sizeof rates};
        const bool failed = FAILS(rafter_bandwidth(test_queue, 1, &rates));
        assert_int_equal(rates.read.median > 0, !failed);
    }
}

static int refuse_launches(const char *call)
{
    return strcmp(call, "cuLaunchKernelEx") == 0;
}

/* To measure would take long, so a failed launch shows that the buffers were found. */
SWEEP(the_default_size_shrinks_on_a_gpu_that_is_nearly_full)
{
    if (kernels_run())
        skip();
    rafter_device_info info = {.struct_size = sizeof info};
    assert_done(rafter_device_describe(test_device, &info));
    int (*const result_of)(const char *) = stand_in->result_of;
    const int64_t held = stand_in->count_held();
    rafter_bandwidth_rates rates = {.struct_size = sizeof rates};
    stand_in->result_of = refuse_launches;
    stand_in->taken_bytes = info.memory_bytes - 12 * info.cache_bytes;
    assert_fails(rafter_bandwidth(test_queue, 0, &rates), RAFTER_ERROR_DEVICE, "bandwidth_write");
    stand_in->taken_bytes = info.memory_bytes - 4 * info.cache_bytes;
    assert_fails(rafter_bandwidth(test_queue, 0, &rates), RAFTER_ERROR_MEMORY, "free some");
    stand_in->taken_bytes = 0;
    stand_in->result_of = result_of;
    assert_int_equal(stand_in->count_held(), held);
}

SWEEP(a_sweep_survives_each_failure)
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
        rafter_measurement seconds = {.min = -1};
        SURVIVE(rafter_time(test_queue, &args, &seconds));
        assert_true(seconds.min >= 0 && seconds.min <= seconds.max);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ceilings_survive_each_failure),
        cmocka_unit_test(the_default_size_shrinks_on_a_gpu_that_is_nearly_full),
        cmocka_unit_test(a_sweep_survives_each_failure),
        cmocka_unit_test(so_does_the_timer),
    };
    return run_with_failures(tests, COUNT_OF(tests));
}
