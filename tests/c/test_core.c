/* Errors, views, devices, queues and versioned structs. */
#include "support/harness.h"
#include "support/numbers.h"

#include "core/half.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

static void *fail_elsewhere(void *message_was_empty)
{
    *(bool *)message_was_empty = !*rafter_last_error();
    rafter_device_find("tpu", &(int){0});
    return NULL;
}

TEST(each_thread_has_its_own_message)
{
    bool was_empty = false;
    pthread_t thread;
    assert_refused(rafter_gpu_count(NULL), "count is NULL");
    assert_int_equal(pthread_create(&thread, NULL, fail_elsewhere, &was_empty), 0);
    pthread_join(thread, NULL);
    assert_true(was_empty);
    assert_string_equal(rafter_last_error(), "count is NULL");
}

TEST(a_view_is_row_major)
{
    const rafter_array view = rafter_array_view(NULL, 3, RAFTER_INT16, 3, (int64_t[]){2, 5, 7});
    assert_memory_equal(view.strides, ((int64_t[]){35, 7, 1}), 3 * sizeof(int64_t));
    assert_int_equal(view.device, 3);
    assert_int_equal(rafter_dtype_size(view.dtype), 2);
    assert_string_equal(rafter_dtype_name(view.dtype), "int16");
    assert_null(rafter_dtype_name((rafter_dtype)0));
    assert_null(rafter_dtype_name((rafter_dtype)(RAFTER_COMPLEX128 + 1)));
    assert_int_equal(rafter_dtype_size((rafter_dtype)-1), 0);
}

TEST(devices_are_found_by_name)
{
    int device = 0;
    assert_ok(rafter_device_find("cpu", &device));
    assert_int_equal(device, RAFTER_CPU);
    const char *const bad_names[] = {"", "gpu", "CUDA", "cuda:", "cuda:-1", "cuda:1x", "cpu:0"};
    for (int i = 0; i < COUNT_OF(bad_names); i++)
        assert_refused(rafter_device_find(bad_names[i], &device), "use cpu, cuda or cuda:N");
    assert_fails(rafter_device_find("cuda:999", &device), RAFTER_ERROR_UNAVAILABLE, "");
    int count = 0;
    const bool has_gpu = rafter_gpu_count(&count) == RAFTER_OK;
    assert_int_equal(has_gpu, count > 0);
    assert_ok(rafter_device_find(NULL, &device));
    assert_int_equal(device, has_gpu ? 0 : RAFTER_CPU);
}

TEST(a_bad_setting_is_named)
{
    rafter_queue *queue = NULL;
    setenv("RAFTER_CPU_PATH", "mmx", 1);
    assert_refused(rafter_queue_create(RAFTER_CPU, NULL, &queue), "RAFTER_CPU_PATH is \"mmx\"");
    unsetenv("RAFTER_CPU_PATH");
    setenv("RAFTER_NUM_THREADS", "0", 1);
    assert_refused(rafter_queue_create(RAFTER_CPU, NULL, &queue), "RAFTER_NUM_THREADS is \"0\"");
    unsetenv("RAFTER_NUM_THREADS");
    assert_refused(rafter_queue_create(RAFTER_CPU, &queue, &queue), "a CPU queue has no stream");
    assert_refused(rafter_queue_create(-2, NULL, &queue), "device is -2");
    assert_null(queue);
}

TEST(a_program_built_against_later_headers_works_until_it_uses_a_later_option)
{
    struct {
        rafter_group_index_select_args args;
        int64_t option;
    } later = {{.struct_size = sizeof later}, 0};
    rafter_queue *queue = NULL;
    assert_ok(rafter_queue_create(RAFTER_CPU, NULL, &queue));
    assert_ok(rafter_group_index_select(queue, &later.args));
    later.option = 1;
    assert_refused(rafter_group_index_select(queue, &later.args), "upgrade it");
    later.args.struct_size = 0;
    assert_refused(rafter_group_index_select(queue, &later.args), "struct_size is 0");
    rafter_queue_destroy(queue);

    struct {
        rafter_device_info info;
        int64_t result;
    } reply = {{.struct_size = sizeof reply}, 7};
    assert_ok(rafter_device_describe(RAFTER_CPU, &reply.info));
    assert_true(reply.info.processors > 0 && reply.result == 0);
    assert_int_equal(reply.info.struct_size, sizeof reply);
}

static void check_rounding(rafter_dtype dtype, float value)
{
    uint16_t expected = 0;
    number_store(dtype, (char *)&expected, value);
    const uint16_t found =
        dtype == RAFTER_FLOAT16 ? float_to_float16(value) : float_to_bfloat16(value);
    if (isnan(value))
        assert_true(isnan(number_load(dtype, (const char *)&found)));
    else
        assert_int_equal(found, expected);
}

TEST(every_half_converts_and_rounds_to_nearest_even)
{
    for (rafter_dtype dtype = RAFTER_FLOAT16; dtype <= RAFTER_BFLOAT16; dtype++)
        for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
            const uint16_t half = (uint16_t)bits;
            const double exact = number_load(dtype, (const char *)&half);
            const float value =
                dtype == RAFTER_FLOAT16 ? float16_to_float(half) : bfloat16_to_float(half);
            assert_true(isnan(exact) ? isnan(value) : value == exact);
            check_rounding(dtype, value);
            check_rounding(dtype, bits_float(bits << 16 | 1));
            if (!isfinite(exact))
                continue;
            const float tie = (float)(exact + copysign(number_spacing(dtype, exact) / 2, exact));
            check_rounding(dtype, tie);
            check_rounding(dtype, nextafterf(tie, 0));
            check_rounding(dtype, nextafterf(tie, 2 * tie));
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_thread_has_its_own_message),
        cmocka_unit_test(a_view_is_row_major),
        cmocka_unit_test(devices_are_found_by_name),
        cmocka_unit_test(a_bad_setting_is_named),
        cmocka_unit_test(a_program_built_against_later_headers_works_until_it_uses_a_later_option),
        cmocka_unit_test(every_half_converts_and_rounds_to_nearest_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
