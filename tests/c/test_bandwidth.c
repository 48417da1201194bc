/* The measurements check their own results, so success here means that the data was right. */
#include "support/harness.h"

#include <math.h>

static void assert_measured(rafter_measurement measured)
{
    assert_true(measured.min > 0 && measured.min <= measured.median &&
                measured.median <= measured.max && isfinite(measured.max));
}

static rafter_status sweep(rafter_dtype dtype, int64_t xo, int64_t k, int64_t xi, int64_t count,
                           rafter_bandwidth_shape *shapes)
{
    const rafter_bandwidth_sweep_args args = {sizeof args, dtype, xo, k, xi, count, shapes};
    return rafter_bandwidth_sweep(test_queue, &args);
}

TEST(every_ceiling_is_measured)
{
    const int64_t sizes[] = {1, 3000001};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        rafter_bandwidth_rates rates = {.struct_size = sizeof rates};
        assert_ok(rafter_bandwidth(test_queue, sizes[i], &rates));
        assert_in_range(rates.bytes, sizes[i], sizes[i] + 65535);
        assert_measured(rates.read);
        assert_measured(rates.write);
        assert_measured(rates.copy);
        assert_measured(rates.l2_read);
        if (test_device == RAFTER_CPU) {
            assert_true(rates.host_to_device.max == 0 && rates.device_to_host.max == 0);
        } else {
            assert_measured(rates.host_to_device);
            assert_measured(rates.device_to_host);
        }
    }
}

TEST(every_type_and_vector_is_right_on_ragged_shapes)
{
    for (rafter_dtype dtype = RAFTER_INT8; dtype <= RAFTER_FLOAT64; dtype++)
        for (int64_t vec = 1; vec <= 16 && (size_t)vec * rafter_dtype_size(dtype) <= 32; vec *= 2) {
            rafter_bandwidth_shape shape = {.bx = 4, .tx = 150, .vec = vec};
            assert_ok(sweep(dtype, 5, 19, 2512, 1, &shape));
            assert_null(shape.skipped);
            assert_int_equal(shape.blocks, 4 * ceil_div(2512, 150 * vec));
            assert_measured(shape.rate);
        }
}

TEST(more_than_65535_blocks_work)
{
    rafter_bandwidth_shape shape = {.bx = 600, .tx = 2, .vec = 1};
    assert_ok(sweep(RAFTER_FLOAT32, 600, 2, 256, 1, &shape));
    assert_int_equal(shape.blocks, 76800);
    assert_measured(shape.rate);
}

TEST(impossible_shapes_are_skipped_with_the_reason)
{
    rafter_bandwidth_shape shapes[] = {
        {.bx = 1, .tx = 2048, .vec = 1}, {.bx = 1, .tx = 1, .vec = 3},
        {.bx = 1, .tx = 1, .vec = 16},   {.bx = 1, .tx = 1, .vec = 8},
        {.bx = 1, .tx = 64, .vec = 2},   {.bx = INT64_MAX, .tx = 1, .vec = 1},
        {.bx = 1, .tx = 25, .vec = 4},
    };
    const char *const reasons[] = {
        "a block has at most 1024 threads", "a vector has 1, 2, 4, 8 or 16 elements",
        "a vector has at most 32 bytes",    "vec does not divide xi",
        "tx * vec is more than xi",         "bx is more than xo",
    };
    assert_ok(sweep(RAFTER_FLOAT32, 8, 2, 100, COUNT_OF(shapes), shapes));
    for (int i = 0; i < COUNT_OF(reasons); i++) {
        assert_string_equal(shapes[i].skipped, reasons[i]);
        assert_true(shapes[i].rate.max == 0);
    }
    assert_measured(shapes[COUNT_OF(reasons)].rate);
}

TEST(bad_arguments_are_named)
{
    rafter_bandwidth_shape shape = {.bx = 1, .tx = 1, .vec = 1};
    rafter_bandwidth_rates rates = {.struct_size = sizeof rates};
    assert_refused(sweep(RAFTER_COMPLEX64, 1, 1, 1, 1, &shape), "dtype is complex64");
    assert_refused(sweep(RAFTER_FLOAT32, 1, 0, 1, 1, &shape), "xo, k and xi are [1, 0, 1]");
    assert_refused(sweep(RAFTER_FLOAT32, INT64_MAX, 9, 9, 1, &shape), "more than 2^48 bytes");
    assert_refused(sweep(RAFTER_FLOAT32, 1, 1, 1, 1, NULL), "shapes does not hold");
    assert_refused(rafter_bandwidth(test_queue, -1, &rates), "bytes is -1");
    shape.tx = 0;
    assert_refused(sweep(RAFTER_FLOAT32, 1, 1, 1, 1, &shape), "tx = 0");
}

TEST(a_refused_call_writes_nothing)
{
    rafter_bandwidth_rates rates = {.struct_size = sizeof rates, .bytes = 7};
    assert_refused(rafter_bandwidth(test_queue, -1, &rates), "bytes is -1");
    assert_refused(rafter_bandwidth(NULL, 1, &rates), "queue is NULL");
    rates.struct_size = 0;
    assert_refused(rafter_bandwidth(test_queue, 1, &rates), "struct_size is 0");
    assert_int_equal(rates.bytes, 7);
}

static rafter_status count_down(const rafter_queue *queue, void *context)
{
    int *left = context;
    return --*left >= 0 ? RAFTER_OK : rafter_alloc(queue, 1, NULL);
}

TEST(the_timer_warms_up_repeats_and_passes_on_a_failure)
{
    int left = 4;
    rafter_measurement seconds = {0};
    rafter_time_args args = {sizeof args, count_down, &left, .repeats = 3, .cold_cache = 1};
    assert_ok(rafter_time(test_queue, &args, &seconds));
    assert_int_equal(left, 0);
    assert_true(seconds.min >= 0 && seconds.min <= seconds.median && seconds.median <= seconds.max);
    left = 2;
    assert_refused(rafter_time(test_queue, &args, &seconds), "data is NULL");
    args.repeats = 0;
    assert_refused(rafter_time(test_queue, &args, &seconds), "repeats is 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_ceiling_is_measured),
        cmocka_unit_test(every_type_and_vector_is_right_on_ragged_shapes),
        cmocka_unit_test(more_than_65535_blocks_work),
        cmocka_unit_test(impossible_shapes_are_skipped_with_the_reason),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(a_refused_call_writes_nothing),
        cmocka_unit_test(the_timer_warms_up_repeats_and_passes_on_a_failure),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
