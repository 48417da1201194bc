/* What index asks of a GPU, seen through a driver table that only counts. No GPU is needed. */
#include "support/harness.h"

#include "gpu/driver.h"
#include "index/gpu_plan.h"

#include <stdlib.h>

enum { MOST_TABLES = 1024 };

static int launches;

static int count_launch(const struct cu_launch_config *config, void *function, void **parameters,
                        void **extra)
{
    (void)function, (void)parameters, (void)extra;
    launches++;
    return config->grid[0] == 0;
}

static int push_context(void *context)
{
    (void)context;
    return 0;
}

static int pop_context(void **context)
{
    *context = NULL;
    return 0;
}

static int exchange_mode(int *mode)
{
    *mode = 0;
    return 0;
}

static int load_module(void **module, const void *image)
{
    (void)image;
    *module = &launches;
    return 0;
}

static int get_function(void **function, void *module, const char *name)
{
    (void)name;
    *function = module;
    return 0;
}

static const rafter_queue hopper = {.stream.gpu = {.path = GPU_HOPPER, .multiprocessors = 132}};
static const rafter_queue portable = {.stream.gpu = {.path = GPU_PORTABLE, .multiprocessors = 40}};

/* At an address of its own, which nothing reads. */
static rafter_array imagined(rafter_dtype dtype, int64_t rank, const int64_t *shape)
{
    static uintptr_t address;
    address += (uintptr_t)1 << 32;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return rafter_array_view((void *)address, 0, dtype, rank, shape);
}

enum variety { ALIKE, UNLIKE, UNLIKE_AND_STRIDED, ALIKE_AND_PERMUTED };

static int count_select_launches(int64_t count, enum variety variety)
{
    static rafter_array tables[MOST_TABLES];
    static rafter_array indices[MOST_TABLES];
    static rafter_array out[MOST_TABLES];
    for (int64_t g = 0; g < count; g++) {
        const int64_t own = variety == UNLIKE || variety == UNLIKE_AND_STRIDED ? g : 0;
        const rafter_dtype dtype = (rafter_dtype)(1 + own % RAFTER_COMPLEX128);
        const int64_t shape[] = {100 + own, 2 + own, 3, 5};
        tables[g] = imagined(dtype, 4, shape);
        out[g] = imagined(dtype, 4, shape);
        indices[g] = imagined(g % 2 ? RAFTER_INT32 : RAFTER_INT64, 1, shape);
        if (variety == UNLIKE_AND_STRIDED)
            tables[g].strides[1] += 1 + g;
        for (int axis = 1; variety == ALIKE_AND_PERMUTED && axis < 4; axis++)
            tables[g].strides[axis] = axis == 1 ? 1 : tables[g].strides[axis - 1] * shape[axis - 1];
    }
    launches = 0;
    const rafter_group_index_select_args args = {sizeof args, count, tables, indices, out};
    assert_ok(rafter_group_index_select(&hopper, &args));
    return launches;
}

TEST(a_select_of_up_to_256_tables_is_one_launch)
{
    for (enum variety variety = ALIKE; variety <= ALIKE_AND_PERMUTED; variety++) {
        for (int64_t count = 1; count <= 256; count += 17)
            assert_int_equal(count_select_launches(count, variety), 1);
        assert_int_equal(count_select_launches(MOST_TABLES, variety), 4);
    }
}

static int64_t random_size(int most_bits)
{
    return 1 + random_below(((int64_t)1 << (1 + random_below(most_bits))) - 1);
}

TEST(scratch_is_32_bytes_an_index_plus_partial_sums_whatever_the_rows)
{
    for (int trial = 0; trial < 100000; trial++) {
        const rafter_dtype dtype = (rafter_dtype)(RAFTER_FLOAT16 + random_below(4));
        const int64_t width = random_size(13);
        const struct index_group group = {
            .indices = {.count = random_size(31), .rows = random_size(31)},
            .row_bytes = width * (int64_t)rafter_dtype_size(dtype),
            .dtype = dtype};
        const struct add_plan plan = plan_add(&group, random_below(2));
        assert_true(plan.arrivals_at <= 32 * group.indices.count);
        const int64_t padded_sums = round_up(width, 16) * sum_bytes(dtype);
        assert_true(plan.scratch_bytes - plan.arrivals_at <=
                    (4 + group.indices.count / 10) * padded_sums + 64);
    }
}

TEST(clusters_hold_their_tables_and_are_for_hopper_alone)
{
    for (int trial = 0; trial < 10000; trial++) {
        const int64_t entries = random_size(18);
        const int64_t tables = random_size(10);
        assert_int_not_equal(choose_sort(&portable.stream.gpu, entries), SORT_IN_CLUSTER);
        assert_int_equal(choose_cluster(&portable.stream.gpu, tables, entries), 1);
        const int cluster = choose_cluster(&hopper.stream.gpu, tables, entries);
        assert_in_range(cluster, 1, SORT_MAX_CLUSTER);
        if (choose_sort(&hopper.stream.gpu, entries) != SORT_IN_LAUNCHES)
            assert_true(entries <= (int64_t)cluster * SORT_HOPPER_TILE_ENTRIES);
    }
}

int main(void)
{
    driver = (struct driver){.cuLaunchKernelEx = count_launch,
                             .cuCtxPushCurrent = push_context,
                             .cuCtxPopCurrent = pop_context,
                             .cuThreadExchangeStreamCaptureMode = exchange_mode,
                             .cuModuleLoadData = load_module,
                             .cuModuleGetFunction = get_function};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_select_of_up_to_256_tables_is_one_launch),
        cmocka_unit_test(scratch_is_32_bytes_an_index_plus_partial_sums_whatever_the_rows),
        cmocka_unit_test(clusters_hold_their_tables_and_are_for_hopper_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
