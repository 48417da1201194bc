/* The largest sizes that the calls accept, and the next ones. Most arrays here are one element,
 * broadcast. UBSan shows any arithmetic that overflows on the way. */
#include "support/neighbours.h"
#include "support/products.h"
#include "support/transforms.h"

#include "addmm/gpu.h"
#include "index/gpu_plan.h"

#include <float.h>
#include <stdlib.h>

#define TWO_TO(power) ((int64_t)1 << (power))

static const int64_t lengths[] = {0, 1, 3, 257, 70001, TWO_TO(23), INT32_MAX};
enum { LENGTHS = COUNT_OF(lengths) };

/* A vector if cols is negative. */
static rafter_array broadcast(void *data, rafter_dtype dtype, int64_t rows, int64_t cols)
{
    return (rafter_array){data, test_device, dtype, cols < 0 ? 1 : 2, {rows, cols}, {0}};
}

TEST(a_table_may_have_2_to_the_48_bytes_and_no_more)
{
    const int64_t rows = TWO_TO(46);
    struct array value = input_make(RAFTER_FLOAT32, &(float){7}, 1, 1, ROW_MAJOR, false);
    struct array index = input_make(RAFTER_INT64, &(int64_t){rows - 1}, 1, 1, ROW_MAJOR, false);
    struct array out = output_make(&(struct vpq_case){0}, RAFTER_FLOAT32, 1, 1);
    rafter_array table = broadcast(value.view.data, RAFTER_FLOAT32, rows + 1, 1);
    index.view.rank = 1;
    const rafter_group_index_select_args args = {sizeof args, 1, &table, &index.view, &out.view};
    assert_refused(rafter_group_index_select(test_queue, &args), "more than 2^48 bytes");
    table.shape[0] = rows;
    assert_ok(rafter_group_index_select(test_queue, &args));
    float *found = output_take(&out);
    assert_true(*found == 7);
    free(found);
    array_free(&index);
    array_free(&value);
}

TEST(a_call_has_fewer_than_2_to_the_31_groups)
{
    const rafter_group_index_add_args args = {sizeof args, .count = TWO_TO(31)};
    assert_refused(rafter_group_index_add(test_queue, &args), "from 0 to 2^31 - 1");
}

static void check_add_scratch(int64_t count, int64_t rows, bool accumulate)
{
    const int64_t width = TWO_TO(47) / max64(count, rows);
    const rafter_array grads = broadcast(NULL, RAFTER_FLOAT16, count, width);
    const rafter_array indices = broadcast(NULL, RAFTER_INT64, count, -1);
    const rafter_array out = broadcast(NULL, RAFTER_FLOAT16, rows, width);
    const rafter_group_index_add_args args = {sizeof args, 1,    &grads,
                                              &indices,    &out, .accumulate = accumulate};
    size_t bytes = 0;
    assert_ok(rafter_group_index_add_scratch(test_queue, &args, &bytes));
    assert_in_range(bytes, 8 * count, TWO_TO(48));
    const struct index_group group = {
        .indices = {.count = count, .rows = rows}, .row_bytes = 2 * width, .dtype = RAFTER_FLOAT16};
    assert_in_range(plan_add(&group, accumulate).scratch_bytes, 8 * count, TWO_TO(48));
}

TEST(an_add_of_the_widest_rows_asks_for_less_scratch_than_an_array_may_hold)
{
    for (int i = 0; i < LENGTHS; i++)
        for (int j = 1; j < LENGTHS; j++)
            check_add_scratch(lengths[i], lengths[j], (i + j) % 2);
}

static rafter_array matrix_of(rafter_dtype dtype, int64_t rows, int64_t cols, int order)
{
    rafter_array matrix = broadcast(NULL, dtype, rows, cols);
    if (order < 2) {
        matrix.strides[order] = matrix.shape[1 - order];
        matrix.strides[1 - order] = 1;
    }
    return matrix;
}

/* A GPU's plan is checked on any back end. Its copy of an operand may pad each value to 16 bytes.
 */
static void check_product_scratch(int64_t m, int64_t n, int64_t k, int variant)
{
    const rafter_dtype dtype = product_types[variant / 3];
    const rafter_array x = matrix_of(dtype, m, k, variant % 3);
    const rafter_array w = matrix_of(dtype, k, n, variant % 3);
    const rafter_array out = matrix_of(dtype, m, n, variant % 2);
    const rafter_addmm_args args = {sizeof args, .x = &x, .w = &w, .out = &out};
    size_t bytes = 0;
    const rafter_status status = rafter_addmm_scratch(test_queue, &args, &bytes);
    if (max64(m * n, max64(m, n) * k) > TWO_TO(48) / (int64_t)rafter_dtype_size(dtype)) {
        assert_refused(status, "more than 2^48 bytes");
        return;
    }
    assert_ok(status);
    assert_in_range(bytes, 0, TWO_TO(52));
    struct addmm_problem problem;
    assert_ok(addmm_describe(ADDMM_SCRATCH, test_device, &args, &problem));
    for (enum gpu_path path = 0; path < GPU_PATHS && m * n > 0; path++) {
        const struct gpu gpu = {.path = path, .multiprocessors = 132, .l2_bytes = 50 << 20};
        assert_in_range(addmm_plan(&problem, addmm_choose(&gpu, &problem)).scratch_bytes, 0,
                        TWO_TO(52));
    }
}

TEST(a_product_of_any_shape_is_planned_or_refused)
{
    for (int i = 0; i < LENGTHS * LENGTHS * LENGTHS; i++)
        for (int variant = 0; variant < 9; variant++)
            check_product_scratch(lengths[i % LENGTHS], lengths[i / LENGTHS % LENGTHS],
                                  lengths[i / LENGTHS / LENGTHS], variant);
}

static int read_parity(void *highest, int64_t row, float *values)
{
    *(int64_t *)highest = max64(*(int64_t *)highest, row);
    values[0] = (float)(row % 2);
    return 0;
}

SWEEP(training_takes_any_number_of_rows_and_iterations)
{
    int64_t highest = 0;
    rafter_row_reader reader = {INT64_MAX, INT64_MAX, read_parity, &highest};
    const rafter_vpq_train_args args = {sizeof args, .reader = &reader, .pq_bits = 4,
                                        .n_centers = 2, .iterations = INT64_MAX};
    rafter_vpq *vpq = NULL;
    assert_refused(rafter_vpq_train(test_queue, &args, &vpq), "it must be from 1 to 8192");
    reader.dim = 1;
    assert_ok(rafter_vpq_train(test_queue, &args, &vpq));
    struct quantiser q = quantiser_adopt(vpq);
    assert_true(highest > TWO_TO(62));
    const float values[] = {0, 1};
    uint8_t *codes = encode_rows(&q, values, 2);
    assert_true(check_codes(&q, values, codes, 2) < 1e-12);
    free(codes);
    quantiser_free(&q);
}

SWEEP(encoding_the_most_rows_needs_bounded_scratch)
{
    struct quantiser q = quantiser_make((struct vpq_case){SHAPE(1, 8, 4, 3)});
    const rafter_array x = broadcast(NULL, RAFTER_INT8, TWO_TO(45), 8);
    const rafter_array codes = broadcast(NULL, RAFTER_UINT8, TWO_TO(45), q.row_bytes);
    const rafter_vpq_encode_args args = {sizeof args, &x, .codes = &codes};
    size_t bytes = SIZE_MAX;
    assert_ok(rafter_vpq_encode_scratch(test_queue, q.vpq, &args, &bytes));
    assert_in_range(bytes, 0, TWO_TO(28) - 1);
    quantiser_free(&q);
}

SWEEP(a_long_batch_needs_at_most_a_grid_for_each_possible_thread)
{
    for (int kind = 0; kind < KINDS; kind += 5) {
        struct nufft_case spec = case_of_kind(kind);
        spec.batch = 1;
        struct transform t = transform_make(spec);
        struct trial trial = trial_blank(&t, false);
        struct execution e = execution_make(&t, &trial);
        rafter_array in = e.in.view;
        rafter_array out = e.out.view;
        const rafter_nufft_execute_args args = {sizeof args, &in, .out = &out};
        size_t bytes = 0;
        in.shape[0] = out.shape[0] = TWO_TO(36);
        assert_ok(rafter_nufft_execute_scratch(test_queue, t.plan, &args, &bytes));
        assert_in_range(bytes, 1, 1024 * info_of(t.plan).scratch_bytes);
        free(execution_take(&e));
        trial_free(&trial);
        transform_free(&t);
    }
}

/* They point at one value, so a call that read them all would take many minutes. */
SWEEP(more_points_than_memory_holds_are_refused_before_they_are_read)
{
    struct transform t = transform_make(small_case(3, 1, true));
    struct coordinates coordinates = coordinates_make(&t);
    const rafter_array many =
        broadcast(coordinates.points[0].view.data, RAFTER_FLOAT32, TWO_TO(40), -1);
    for (int targets = 0; targets < 2; targets++) {
        rafter_nufft_set_points_args args = set_points_args_of(&coordinates);
        (targets ? args.targets : args.points)[0] = &many;
        assert_fails(rafter_nufft_set_points(test_queue, t.plan, &args), RAFTER_ERROR_MEMORY,
                     targets ? "1099511627776 targets need" : "1099511627776 points need");
    }
    check_both_ways(&t);
    coordinates_free(&coordinates);
    transform_free(&t);
}

SWEEP(any_tolerance_gives_a_plan_that_meets_what_it_reports)
{
    for (int kind = 0; kind < KINDS; kind += 5)
        for (int tight = 0; tight < 2; tight++) {
            struct nufft_case spec = case_of_kind(kind);
            spec.tolerance = tight ? DBL_TRUE_MIN : DBL_MAX;
            spec.samples = 40;
            check_transform(spec);
        }
}

TEST(an_empty_axis_does_not_hide_a_huge_one)
{
    for (int spread_only = 0; spread_only < 2; spread_only++) {
        const rafter_nufft_create_args args = create_args_of(
            &(struct nufft_case){1, 3, {INT64_MAX, 0, INT64_MAX}, .spread_only = spread_only});
        rafter_nufft *plan = NULL;
        assert_fails(rafter_nufft_create(test_queue, &args, &plan),
                     spread_only ? RAFTER_ERROR_ARGUMENT : RAFTER_ERROR_MEMORY,
                     spread_only ? "modes[1] is 0" : "but the device has");
    }
}

TEST(a_measurement_counts_all_its_buffers_before_it_allocates_one)
{
    rafter_bandwidth_rates rates = {.struct_size = sizeof rates};
    assert_refused(rafter_bandwidth(test_queue, TWO_TO(48) + 1, &rates), "from 0 to 2^48");
    assert_fails(rafter_bandwidth(test_queue, TWO_TO(48), &rates), RAFTER_ERROR_MEMORY,
                 "the buffers need 562949953421312 bytes, but the device has");
    rafter_bandwidth_shape shape = {.bx = 1, .tx = 1, .vec = 1};
    const rafter_bandwidth_sweep_args sweep = {sizeof sweep, RAFTER_INT8, 10000000000000, 5, 1, 1,
                                               &shape};
    assert_fails(rafter_bandwidth_sweep(test_queue, &sweep), RAFTER_ERROR_MEMORY,
                 test_device == RAFTER_CPU ? "need 80000000000000 " : "need 60000000000000 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_may_have_2_to_the_48_bytes_and_no_more),
        cmocka_unit_test(a_call_has_fewer_than_2_to_the_31_groups),
        cmocka_unit_test(an_add_of_the_widest_rows_asks_for_less_scratch_than_an_array_may_hold),
        cmocka_unit_test(a_product_of_any_shape_is_planned_or_refused),
        cmocka_unit_test(training_takes_any_number_of_rows_and_iterations),
        cmocka_unit_test(encoding_the_most_rows_needs_bounded_scratch),
        cmocka_unit_test(a_long_batch_needs_at_most_a_grid_for_each_possible_thread),
        cmocka_unit_test(more_points_than_memory_holds_are_refused_before_they_are_read),
        cmocka_unit_test(any_tolerance_gives_a_plan_that_meets_what_it_reports),
        cmocka_unit_test(an_empty_axis_does_not_hide_a_huge_one),
        cmocka_unit_test(a_measurement_counts_all_its_buffers_before_it_allocates_one),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
