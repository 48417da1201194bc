/* Arrays of more than 2^31 elements and 2^32 bytes, and sums of more than 2^24 terms. */
#include "support/groups.h"
#include "support/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { WIDTH = 1024, ROW_BYTES = WIDTH * 2, ROWS = (1 << 21) + 9, SMALL_ROWS = 7 };

static rafter_array allocate(rafter_dtype dtype, int64_t rows, int64_t width)
{
    void *data = NULL;
    const size_t bytes = (size_t)(rows * width) * rafter_dtype_size(dtype);
    rafter_device_info info = {.struct_size = sizeof info};
    assert_ok(rafter_device_describe(test_device, &info));
    if ((size_t)info.memory_bytes < bytes + bytes / 2 ||
        rafter_alloc(test_queue, bytes, &data) == RAFTER_ERROR_MEMORY)
        skip();
    return rafter_array_view(data, test_device, dtype, 2, (int64_t[]){rows, width});
}

/* A NULL row stands for zeros. */
static void assert_row(const rafter_array *array, int64_t row, const char *expected)
{
    char found[ROW_BYTES];
    static const char zeros[ROW_BYTES];
    assert_ok(rafter_copy(test_queue, found, (char *)array->data + row * ROW_BYTES, ROW_BYTES));
    assert_memory_equal(found, expected ? expected : zeros, ROW_BYTES);
}

TEST(a_huge_array_is_right_at_the_far_end_in_every_role)
{
    const rafter_array huge = allocate(RAFTER_BFLOAT16, ROWS, WIDTH);
    struct call add = call_make(
        ADD, 1, &(struct group_spec){MATRIX(SMALL_ROWS, SMALL_ROWS, WIDTH), RAFTER_BFLOAT16});
    struct call select = call_make(SELECT, 1, &(struct group_spec){SMALL_ROWS, .count = ROWS});
    const struct array *small = &add.groups[0].from;
    const rafter_array result = add.to[0];
    const int64_t *spread = select.groups[0].index_values;

    select.from[0] = small->view;
    select.to[0] = huge;
    array_upload(small);
    assert_ok(call_run(&select));
    for (int64_t row = ROWS - 1; row >= 0; row -= row > ROWS - 20 ? 1 : 9973)
        assert_row(&huge, row, array_at(small, spread[row] * WIDTH));

    for (int64_t i = 0; i < SMALL_ROWS; i++)
        set_index(&add, 0, i, ROWS - 1 - 2 * i);
    array_upload(&add.groups[0].indices);
    const rafter_group_index_select_args read = {sizeof read, 1, &huge, add.indices, &result};
    assert_ok(rafter_group_index_select(test_queue, &read));
    for (int64_t i = 0; i < SMALL_ROWS; i++)
        assert_row(&result, i, array_at(small, spread[ROWS - 1 - 2 * i] * WIDTH));

    /* As a gradient: all rows but the last six go to row 0, and those to a row each. */
    int64_t last_rows[SMALL_ROWS];
    memcpy(last_rows, spread + ROWS - SMALL_ROWS, sizeof last_rows);
    for (int64_t i = 0; i < ROWS; i++)
        set_index(&select, 0, i, max64(0, i - (ROWS - SMALL_ROWS)));
    array_upload(&select.groups[0].indices);
    const rafter_group_index_add_args sum = {sizeof sum, 1, &huge, select.indices, .out = &result};
    assert_ok(rafter_group_index_add(test_queue, &sum));
    for (int64_t i = 1; i < SMALL_ROWS; i++)
        assert_row(&result, i, array_at(small, last_rows[i] * WIDTH));

    add.to[0] = huge;
    assert_ok(call_run(&add));
    for (int64_t i = 0; i < SMALL_ROWS; i++) {
        assert_row(&huge, ROWS - 1 - 2 * i, array_at(small, i * WIDTH));
        assert_row(&huge, ROWS - 2 - 2 * i, NULL);
    }
    assert_row(&huge, 0, NULL);
    call_free(&add);
    call_free(&select);
    rafter_free(test_queue, huge.data);
}

/* Rows that need all four digits of the sort. */
TEST(a_table_of_2_to_the_28_rows_is_right)
{
    enum { COUNT = 70000, STEP = 3833 };
    const rafter_array table = allocate(RAFTER_FLOAT16, (int64_t)1 << 28, 1);
    for (int64_t count = COUNT; count > 1000; count /= 10) {
        struct call call =
            call_make(ADD, 1, &(struct group_spec){MATRIX(count, count, 1), RAFTER_FLOAT16});
        for (int64_t i = 0; i < count; i++)
            set_index(&call, 0, i, i * 7919 % COUNT * STEP);
        const rafter_array result = call.to[0];
        call.to[0] = table;
        assert_ok(call_run(&call));
        const rafter_group_index_select_args read = {sizeof read, 1, &table, call.indices, &result};
        assert_ok(rafter_group_index_select(test_queue, &read));
        char *found = zeroed((size_t)count, 2);
        assert_ok(rafter_copy(test_queue, found, result.data, (size_t)count * 2));
        assert_memory_equal(found, array_at(&call.groups[0].from, 0), (size_t)count * 2);
        free(found);
        call_free(&call);
    }
    rafter_free(test_queue, table.data);
}

/* A plain float32 sum of ones stops growing at 2^24. */
TEST(twenty_million_ones_are_counted)
{
    struct call call = call_make(ADD, 1, &(struct group_spec){.rows = 1, .count = 1});
    struct group *group = &call.groups[0];
    number_store(RAFTER_FLOAT32, array_at(&group->from, 0), 1);
    call.from[0].shape[0] = call.indices[0].shape[0] = 20000000;
    call.from[0].strides[0] = call.indices[0].strides[0] = 0;
    assert_ok(call_run(&call));
    float sum = 0;
    assert_ok(rafter_copy(test_queue, &sum, call.to[0].data, sizeof sum));
    assert_true(sum == 20000000);
    call_free(&call);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_huge_array_is_right_at_the_far_end_in_every_role),
        cmocka_unit_test(a_table_of_2_to_the_28_rows_is_right),
        cmocka_unit_test(twenty_million_ones_are_counted),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
