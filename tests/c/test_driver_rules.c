/* The stand-in driver refuses what it says it does. Each refusal prints a line. */
#include "support/stand_in.h"

#include "gpu/driver.h"
#include "gpu/launch.h"
#include "gpu/tensor_map.h"
#include "index/records.h"

#include <stdlib.h>

extern struct gpu_family index_select_kernels, addmm_hopper_kernels, addmm_portable_kernels;

#define assert_misuse(call)                                                                        \
    do {                                                                                           \
        const int64_t before = stand_in->misuses;                                                  \
        assert_int_not_equal(call, 0);                                                             \
        assert_int_equal(stand_in->misuses, before + 1);                                           \
    } while (0)

static struct gpu_stream stream_on(enum stand_in_card card)
{
    struct gpu_stream stream = {0};
    assert_ok(gpu_open((int)card, &stream.gpu));
    return stream;
}

TEST(memory_needs_its_context_its_bounds_and_one_release)
{
    const struct gpu_stream stream = stream_on(A100);
    const struct gpu_stream other = stream_on(T4);
    char host[101] = {0};
    void *data = NULL;
    assert_misuse(driver.cuMemAlloc(&data, 100));
    assert_ok(gpu_alloc(&stream, GPU_DEVICE_MEMORY, 100, &data));
    assert_int_equal(stand_in->count_held(), 1);
    assert_ok(gpu_copy_and_wait(&stream, data, host, 100));
    assert_misuse(gpu_copy_and_wait(&stream, data, host, 101));
    assert_misuse(gpu_copy_and_wait(&stream, host, (char *)data + 100, 1));
    assert_misuse(gpu_fill(&stream, (char *)data + 1, 0, 100));
    assert_misuse(IN_CONTEXT(&other.gpu, DRIVER(cuMemFree, data)));
    assert_misuse(IN_CONTEXT(&stream.gpu, DRIVER(cuMemFreeHost, data)));
    assert_ok(IN_CONTEXT(&stream.gpu, DRIVER(cuMemFree, data)));
    assert_misuse(IN_CONTEXT(&stream.gpu, DRIVER(cuMemFree, data)));
    assert_misuse(gpu_copy_and_wait(&stream, data, host, 1));
    assert_int_equal(stand_in->count_held(), 0);
}

TEST(a_copy_of_ordinary_host_memory_must_be_waited_for)
{
    const struct gpu_stream stream = stream_on(A100);
    char host[100] = {0};
    void *data = NULL;
    assert_ok(gpu_alloc(&stream, GPU_DEVICE_MEMORY, 100, &data));
    const int64_t before = stand_in->misuses;
    assert_ok(gpu_copy(&stream, data, host, 100));
    assert_ok(gpu_copy(&stream, host, data, 100));
    assert_int_equal(stand_in->misuses, before + 2);
    gpu_free(&stream, GPU_DEVICE_MEMORY, data);
}

static const char parameter[LARGE_LIST_BYTES];

static rafter_status launch(enum stand_in_card card, struct gpu_family *family, const char *name,
                            struct gpu_grid grid)
{
    const struct gpu_stream stream = stream_on(card);
    return gpu_launch(&stream, &(struct gpu_kernel)GPU_KERNEL(*family, name), grid, parameter);
}

#define SELECT(card, ...)                                                                          \
    launch(card, &index_select_kernels, "index_select_small", (struct gpu_grid){__VA_ARGS__})

TEST(a_launch_must_fit_its_kernel_and_its_card)
{
    assert_ok(SELECT(T4, .blocks = 1, .threads = SELECT_THREADS, .shared_bytes = 64 << 10));
    assert_misuse(SELECT(T4, .blocks = 1, .threads = 1, .shared_bytes = (64 << 10) + 1));
    assert_ok(SELECT(H100, .blocks = 1, .threads = 1, .shared_bytes = 227 << 10));
    assert_misuse(SELECT(L4, .blocks = 1, .threads = 1, .shared_bytes = 100 << 10));
    assert_misuse(SELECT(T4, .blocks = 0, .threads = 1));
    assert_misuse(SELECT(T4, .blocks = 1, .threads = SELECT_THREADS + 1));
    assert_ok(SELECT(H100, .blocks = 8, .threads = 1, .cluster = 8));
    assert_misuse(SELECT(H100, .blocks = 9, .threads = 1, .cluster = 9));
    assert_misuse(SELECT(H100, .blocks = 3, .threads = 1, .cluster = 2));
    assert_misuse(SELECT(SLICE, .blocks = 8, .threads = 1, .cluster = 8));
    assert_misuse(SELECT(A100, .blocks = 2, .threads = 1, .cluster = 2));
}

TEST(shared_memory_past_48_kib_must_be_opted_into)
{
    const struct gpu_stream stream = stream_on(A100);
    struct gpu_kernel kernel = GPU_KERNEL(index_select_kernels, "index_select_small");
    struct gpu_grid grid = {.blocks = 1, .threads = 1};
    assert_ok(gpu_launch(&stream, &kernel, grid, parameter));
    grid.shared_bytes = (48 << 10) + 1;
    assert_misuse(gpu_launch(&stream, &kernel, grid, parameter));
}

TEST(a_kernel_must_exist_and_have_code_for_the_card)
{
    const struct gpu_grid grid = {.blocks = 1, .threads = 1};
    assert_ok(launch(RTX5090, &addmm_portable_kernels, "addmm_portable_tf32", grid));
    assert_misuse(launch(RTX5090, &addmm_portable_kernels, "addmm_portable", grid));
    assert_misuse(launch(T4, &addmm_portable_kernels, "addmm_portable_tf32", grid));
    struct gpu_family hopper = {.images = {addmm_hopper_kernels.images[GPU_HOPPER]}};
    assert_misuse(launch(RTX5090, &hopper, "addmm_tf32_32x64", grid));
}

static rafter_status map(const struct gpu_stream *stream, struct lines lines, int box_lines)
{
    struct tensor_map made;
    return IN_CONTEXT(&stream->gpu, tensor_map_make(&made, &lines, 2, box_lines));
}

TEST(a_tensor_map_must_be_aligned_and_in_range)
{
    const struct gpu_stream stream = stream_on(H100);
    char *data = NULL;
    assert_ok(gpu_alloc(&stream, GPU_DEVICE_MEMORY, 1024, (void **)&data));
    assert_ok(map(&stream, (struct lines){data, 32, 32, 16}, 256));
    assert_misuse(map(&stream, (struct lines){data, 32, 32, 16}, 257));
    assert_misuse(map(&stream, (struct lines){data, 32, 33, 16}, 8));
    assert_misuse(map(&stream, (struct lines){data, 32, 0, 16}, 8));
    assert_misuse(map(&stream, (struct lines){data, 40, 2, 16}, 8));
    assert_misuse(map(&stream, (struct lines){data + 8, 32, 2, 16}, 8));
    gpu_free(&stream, GPU_DEVICE_MEMORY, data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_needs_its_context_its_bounds_and_one_release),
        cmocka_unit_test(a_copy_of_ordinary_host_memory_must_be_waited_for),
        cmocka_unit_test(a_launch_must_fit_its_kernel_and_its_card),
        cmocka_unit_test(shared_memory_past_48_kib_must_be_opted_into),
        cmocka_unit_test(a_kernel_must_exist_and_have_code_for_the_card),
        cmocka_unit_test(a_tensor_map_must_be_aligned_and_in_range),
    };
    if (!has_stand_in())
        return 0;
    unsetenv("RAFTER_GPU_PATH");
    load_stand_in_driver();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
