/* What a user is told when the driver, a card or cuFFT will not do. The library opens the driver
 * once, so each test has a process of its own. */
#include "support/codes.h"
#include "support/groups.h"
#include "support/products.h"
#include "support/scratch.h"
#include "support/stand_in.h"
#include "support/transforms.h"

#include "gpu/driver.h"
#include "nufft/cufft.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The machine may have the real libraries. A file with this in its name is not found. */
static const char *hidden;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names for wrapped functions. */
void *__real_dlopen(const char *file, int mode);
void *__wrap_dlopen(const char *file, int mode);

void *__wrap_dlopen(const char *file, int mode)
{
    return __real_dlopen(hidden && strstr(file, hidden) ? "libabsent.so" : file, mode);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char *failing_call;
static int failing_result;

static int result_of(const char *call)
{
    return failing_call && strcmp(call, failing_call) == 0 ? failing_result : 0;
}

static void fail_call(const char *call, int result)
{
    failing_call = call;
    failing_result = result;
}

static void install(const char *cards)
{
    setenv("STAND_IN_CARDS", cards, 1);
    load_stand_in_driver();
    stand_in->result_of = result_of;
}

static void open_card(const char *card)
{
    install(card);
    assert_ok(rafter_queue_create(0, NULL, &test_queue));
}

/* Every way to a GPU gives the reason, each time, and the default is then the CPU. */
static void expect_no_gpu(const char *text)
{
    int number = 0;
    rafter_device_info info = {.struct_size = sizeof info};
    assert_fails(rafter_queue_create(0, NULL, &test_queue), RAFTER_ERROR_UNAVAILABLE, text);
    assert_fails(rafter_device_find("cuda", &number), RAFTER_ERROR_UNAVAILABLE, text);
    assert_fails(rafter_device_describe(0, &info), RAFTER_ERROR_UNAVAILABLE, text);
    assert_ok(rafter_device_find(NULL, &number));
    assert_int_equal(number, RAFTER_CPU);
}

TEST(a_missing_driver_is_to_be_installed)
{
    hidden = "libcuda";
    expect_no_gpu("no NVIDIA driver was found");
    expect_no_gpu("install driver 580 or later");
}

TEST(an_old_driver_is_to_be_replaced)
{
    setenv("STAND_IN_VERSION", "12090", 1);
    install("H100");
    expect_no_gpu("supports CUDA 12.9, but Rafter needs 13.0: install driver 580 or later");
}

TEST(a_newer_driver_will_do)
{
    setenv("STAND_IN_VERSION", "14000", 1);
    open_card("H100");
}

TEST(a_driver_with_no_version_is_not_called_old)
{
    install("H100");
    fail_call("cuDriverGetVersion", 34);
    expect_no_gpu("does not give its version (CUDA error 34)");
}

TEST(a_driver_without_a_gpu_says_where_to_look)
{
    install("");
    expect_no_gpu("sees no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES");
}

TEST(so_does_one_that_cannot_start)
{
    install("H100");
    fail_call("cuInit", 803);
    expect_no_gpu("(CUDA error 803): check nvidia-smi");
}

TEST(a_card_too_old_for_all_is_named)
{
    install("V100");
    expect_no_gpu("cuda:0 (Stand-in V100) has compute capability 7.0, but Rafter needs 7.5 or "
                  "later: use a newer GPU, or the CPU");
}

TEST(the_default_passes_over_such_a_card)
{
    install("V100 A100");
    int device = 0;
    assert_ok(rafter_device_find(NULL, &device));
    assert_int_equal(device, 1);
    assert_fails(rafter_device_find("cuda:2", &device), RAFTER_ERROR_UNAVAILABLE,
                 "there is no cuda:2: the last GPU is cuda:1");
}

#define assert_too_old(call, operation)                                                            \
    assert_fails(call, RAFTER_ERROR_UNAVAILABLE,                                                   \
                 "7.5, but " operation " needs 8.0 or later: use a newer GPU, or the CPU")

TEST(a_card_too_old_for_an_operation_is_named)
{
    test_device = RAFTER_CPU;
    assert_ok(rafter_queue_create(test_device, NULL, &test_queue));
    struct quantiser q = quantiser_make((struct vpq_case){SHAPE(9, 4, 1, 20), .bits = 4});
    assert_ok(rafter_vpq_save(q.vpq, "a.vpq"));
    rafter_queue_destroy(test_queue);
    test_device = 0;
    open_card("T4");

    struct product_call call = product_make((struct product){.m = 8, .n = 8, .k = 8});
    assert_too_old(product_run(&call), "addmm");
    const rafter_array centers = host_matrix(q.centers, RAFTER_FLOAT32, 20, 4);
    const rafter_array book = host_matrix(q.codebooks, RAFTER_FLOAT32, 16, 4);
    const rafter_vpq_create_args create = {sizeof create, &centers, .codebooks = &book};
    const rafter_vpq_train_args on_host = {sizeof on_host, .x = &centers};
    const rafter_vpq_train_args on_device = {sizeof on_device, .x = &call.x.view};
    rafter_vpq *vpq = NULL;
    assert_too_old(rafter_vpq_create(test_queue, &create, &vpq), "vpq");
    assert_too_old(rafter_vpq_train(test_queue, &on_host, &vpq), "vpq");
    assert_too_old(rafter_vpq_train(test_queue, &on_device, &vpq), "vpq");
    assert_too_old(rafter_vpq_load(test_queue, "a.vpq", &vpq), "vpq");
    product_free(&call);
    quantiser_free(&q);
}

static struct transform without_points(void)
{
    struct transform t = transform_draw(small_case(1, 2, true));
    const rafter_nufft_create_args args = create_args_of(&t.spec);
    assert_ok(rafter_nufft_create(test_queue, &args, &t.plan));
    return t;
}

TEST(a_missing_cufft_is_to_be_installed_and_is_then_found)
{
    open_card("H100");
    hidden = "libcufft";
    struct transform t = without_points();
    assert_fails(transform_set_points(&t), RAFTER_ERROR_UNAVAILABLE,
                 "pip install nvidia-cufft, or set CUDA_HOME");
    hidden = NULL;
    load_stand_in_cufft();
    assert_ok(transform_set_points(&t));
    transform_free(&t);
}

#define assert_full(call) assert_fails(call, RAFTER_ERROR_MEMORY, "free some of the GPU's memory")

static const int64_t A10_BYTES = (int64_t)24 << 30;

TEST(a_full_gpu_is_to_be_freed_and_then_works)
{
    install("A10");
    load_stand_in_cufft();
    stand_in->taken_bytes = A10_BYTES;
    assert_full(rafter_queue_create(0, NULL, &test_queue));
    stand_in->taken_bytes = 0;
    assert_ok(rafter_queue_create(0, NULL, &test_queue));
    struct call select = call_make(SELECT, 1, &(struct group_spec){MATRIX(9, 9, 9)});
    struct call add = call_make(ADD, 1, &(struct group_spec){MATRIX(9, 9, 9)});
    struct transform t = without_points();
    struct coordinates coordinates = coordinates_make(&t);
    const rafter_nufft_set_points_args points = set_points_args_of(&coordinates);

    stand_in->taken_bytes = A10_BYTES;
    void *data = NULL;
    assert_fails(rafter_alloc(test_queue, 1000, &data), RAFTER_ERROR_MEMORY,
                 "out of memory for cuda:0: 1000 bytes are needed: free some of the GPU's memory");
    assert_full(call_run(&select));
    assert_full(call_run(&add));
    assert_full(rafter_nufft_set_points(test_queue, t.plan, &points));
    stand_in->taken_bytes = 0;
    fail_call("cufftMakePlanMany64", CU_ERROR_OUT_OF_MEMORY);
    assert_full(rafter_nufft_set_points(test_queue, t.plan, &points));

    fail_call(NULL, 0);
    assert_ok(call_run(&select));
    assert_ok(call_run(&add));
    assert_ok(rafter_nufft_set_points(test_queue, t.plan, &points));
    coordinates_free(&coordinates);
    transform_free(&t);
    call_free(&select);
    call_free(&add);
}

TEST(kernels_that_the_driver_cannot_compile_say_why)
{
    open_card("T4");
    struct call call = call_make(SELECT, 1, &(struct group_spec){MATRIX(9, 9, 9)});
    fail_call("cuModuleLoadData", CU_ERROR_UNSUPPORTED_PTX_VERSION);
    assert_fails(call_run(&call), RAFTER_ERROR_UNAVAILABLE, "or build Rafter with nvcc 13.0");
    fail_call("cuModuleLoadData", CU_ERROR_JIT_COMPILER_NOT_FOUND);
    assert_fails(call_run(&call), RAFTER_ERROR_UNAVAILABLE, "libnvidia-ptxjitcompiler");
    fail_call("cuModuleLoadData", CU_ERROR_JIT_COMPILATION_DISABLED);
    assert_fails(call_run(&call), RAFTER_ERROR_UNAVAILABLE, "unset CUDA_DISABLE_PTX_JIT");
    call_free(&call);
}

TEST(a_fork_and_a_dead_stream_are_named_as_causes)
{
    open_card("T4");
    fail_call("cuCtxPushCurrent", CU_ERROR_NOT_INITIALIZED);
    assert_fails(rafter_queue_wait(test_queue), RAFTER_ERROR_UNAVAILABLE, "spawn it instead");
    fail_call("cuStreamSynchronize", CU_ERROR_INVALID_HANDLE);
    assert_fails(rafter_queue_wait(test_queue), RAFTER_ERROR_DEVICE, "stream still exists");
    fail_call(NULL, 0);
}

TEST(a_cufft_without_its_compilers_is_to_be_completed)
{
    static const int results[] = {CUFFT_MISSING_DEPENDENCY, CUFFT_NVRTC_FAILURE,
                                  CUFFT_NVJITLINK_FAILURE};
    open_card("H100");
    load_stand_in_cufft();
    struct transform t = without_points();
    for (int i = 0; i < COUNT_OF(results); i++) {
        fail_call("cufftMakePlanMany64", results[i]);
        assert_fails(transform_set_points(&t), RAFTER_ERROR_UNAVAILABLE, "nvidia-nvjitlink");
    }
    transform_free(&t);
}

TEST(a_small_share_of_a_hopper_card_takes_the_portable_path)
{
    install("SLICE");
    rafter_device_info info = {.struct_size = sizeof info};
    assert_ok(rafter_device_describe(0, &info));
    assert_string_equal(info.path, "portable");
    setenv("RAFTER_GPU_PATH", "hopper", 1);
    assert_fails(rafter_device_describe(0, &info), RAFTER_ERROR_UNAVAILABLE,
                 "is not a Hopper card with 8 multiprocessors or more");
}

static int frees;

static int capturing(const char *call)
{
    frees += strcmp(call, "cuMemFreeAsync") == 0;
    return strcmp(call, "cuCtxSynchronize") == 0 ? CU_ERROR_STREAM_CAPTURE_UNSUPPORTED : 0;
}

/* The check after each test finds that all was given back in the end. */
TEST(a_plan_freed_in_a_capture_keeps_its_memory_until_the_next_wait)
{
    open_card("H100");
    load_stand_in_cufft();
    struct transform first = transform_make(small_case(1, 2, true));
    struct transform second = transform_make(small_case(2, 1, true));
    stand_in->result_of = capturing;
    transform_free(&first);
    assert_int_equal(frees, 0);
    stand_in->result_of = NULL;
    transform_free(&second);
}

/* The other tests of failures start with the library's caches full. */
TEST(what_is_done_only_once_is_tried_again_after_a_failure)
{
    static const char *const loading[] = {"cuModuleLoadData", "cuModuleGetFunction",
                                          "cuFuncSetAttribute"};
    static const char *const pooling[] = {"cuMemPoolCreate", "cuDeviceGet", "cuDeviceTotalMem",
                                          "cuMemPoolSetAttribute"};
    install("H100");
    load_stand_in_cufft();
    fail_call("cuDevicePrimaryCtxRetain", 999);
    assert_fails(rafter_queue_create(0, NULL, &test_queue), RAFTER_ERROR_DEVICE, failing_call);
    fail_call(NULL, 0);
    assert_ok(rafter_queue_create(0, NULL, &test_queue));
    struct product_call call = product_make((struct product){.m = 64, .n = 64, .k = 64});
    struct transform t = without_points();
    for (int i = 0; i < COUNT_OF(loading); i++) {
        fail_call(loading[i], 999);
        assert_fails(product_run(&call), RAFTER_ERROR_DEVICE, failing_call);
    }
    for (int i = 0; i < COUNT_OF(pooling); i++) {
        fail_call(pooling[i], 999);
        assert_fails(transform_set_points(&t), RAFTER_ERROR_DEVICE, failing_call);
    }
    fail_call(NULL, 0);
    assert_ok(product_run(&call));
    assert_ok(transform_set_points(&t));
    transform_free(&t);
    product_free(&call);
}

static int expect_all_given_back(void **state __attribute__((unused)))
{
    rafter_queue_destroy(test_queue);
    return stand_in &&
           (stand_in->misuses || stand_in->count_held() || !stand_in->thread_is_clean());
}

static bool fails_in_a_child(struct CMUnitTest test)
{
    fflush(stdout);
    const pid_t child = fork();
    test.teardown_func = expect_all_given_back;
    if (child == 0)
        exit(_cmocka_run_group_tests(test.name, &test, 1, NULL, NULL));
    int status = 0;
    return waitpid(child, &status, 0) != child || status != 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_driver_is_to_be_installed),
        cmocka_unit_test(an_old_driver_is_to_be_replaced),
        cmocka_unit_test(a_newer_driver_will_do),
        cmocka_unit_test(a_driver_with_no_version_is_not_called_old),
        cmocka_unit_test(a_driver_without_a_gpu_says_where_to_look),
        cmocka_unit_test(so_does_one_that_cannot_start),
        cmocka_unit_test(a_card_too_old_for_all_is_named),
        cmocka_unit_test(the_default_passes_over_such_a_card),
        cmocka_unit_test(a_card_too_old_for_an_operation_is_named),
        cmocka_unit_test(a_missing_cufft_is_to_be_installed_and_is_then_found),
        cmocka_unit_test(a_full_gpu_is_to_be_freed_and_then_works),
        cmocka_unit_test(kernels_that_the_driver_cannot_compile_say_why),
        cmocka_unit_test(a_fork_and_a_dead_stream_are_named_as_causes),
        cmocka_unit_test(a_cufft_without_its_compilers_is_to_be_completed),
        cmocka_unit_test(a_small_share_of_a_hopper_card_takes_the_portable_path),
        cmocka_unit_test(a_plan_freed_in_a_capture_keeps_its_memory_until_the_next_wait),
        cmocka_unit_test(what_is_done_only_once_is_tried_again_after_a_failure),
    };
    if (!has_stand_in())
        return 0;
    unsetenv("RAFTER_GPU_PATH");
    if (enter_scratch(NULL) != 0)
        return 1;
    int failures = 0;
    for (int i = 0; i < COUNT_OF(tests); i++)
        failures += fails_in_a_child(tests[i]);
    return leave_scratch(NULL) != 0 || failures;
}
