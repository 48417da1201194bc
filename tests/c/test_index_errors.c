/* Bad and empty input to select and add. */
#include "support/groups.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const enum operation operations[] = {SELECT, ADD, ACCUMULATE};

static void check_bad_index(enum operation operation, struct group_spec spec, int64_t position,
                            int64_t value)
{
    const struct group_spec specs[] = {{MATRIX(5, 0, 4)}, {MATRIX(30, 40, 4)}, spec};
    struct call call = call_make(operation, COUNT_OF(specs), specs);
    set_index(&call, 2, position, value);
    char message[200];
    snprintf(message, sizeof message,
             "group_index_%s: index %" PRId64 " at position %" PRId64
             " of group 2 is out of range: its table has %" PRId64 " rows",
             operation == SELECT ? "select" : "add", value, position, spec.rows);
    assert_fails(call_run(&call), RAFTER_ERROR_INDEX, message);
    call_check(&call);
    set_index(&call, 2, position, 0);
    assert_ok(call_run(&call));
    call_check(&call);
    call_free(&call);
}

TEST(a_bad_index_is_named_and_the_rest_is_done)
{
    const int64_t wide_values[] = {((int64_t)1 << 32) + 1, INT64_MAX, INT64_MIN};
    for (int i = 0; i < COUNT_OF(operations); i++) {
        check_bad_index(operations[i], (struct group_spec){MATRIX(4096, 100, 8)}, 17, 4096);
        check_bad_index(operations[i], (struct group_spec){MATRIX(7, 9, 700)}, 8, 7);
        check_bad_index(operations[i], (struct group_spec){50, 9000, .pattern = SORTED}, 0, -1);
        check_bad_index(operations[i], (struct group_spec){.rows = 9000, 70000}, 69999, INT32_MIN);
        check_bad_index(operations[i],
                        (struct group_spec){MATRIX(9, 99, 2), .index_dtype = RAFTER_INT64}, 50,
                        wide_values[i]);
    }
}

TEST(indices_that_are_all_bad_give_one_error)
{
    for (int i = 0; i < COUNT_OF(operations); i++) {
        struct call call = call_make(operations[i], 1, &(struct group_spec){MATRIX(9, 5000, 4)});
        for (int64_t position = 0; position < 5000; position++)
            set_index(&call, 0, position, 9);
        assert_fails(call_run(&call), RAFTER_ERROR_INDEX, "index 9 at position");
        assert_ok(rafter_queue_wait(test_queue));
        call_check(&call);
        call_free(&call);
    }
}

TEST(a_bad_index_leaves_every_row_alone_to_the_bit)
{
    struct call call = call_make(ACCUMULATE, 1, &(struct group_spec){.rows = 3, .count = 1});
    for (int64_t row = 0; row < 3; row++)
        memcpy(array_at(&call.groups[0].to, row), &(float){-0.0F}, sizeof(float));
    set_index(&call, 0, 0, 3);
    assert_fails(call_run(&call), RAFTER_ERROR_INDEX, "index 3");
    call_check(&call);
    call_free(&call);
}

TEST(empty_groups_give_empty_results_and_zero_gradients)
{
    const struct group_spec specs[] = {
        {MATRIX(10, 0, 4)}, {MATRIX(0, 0, 4)}, {MATRIX(10, 5, 0)}, {MATRIX(10, 5, 3)}};
    for (int i = 0; i < COUNT_OF(operations); i++) {
        assert_ok(call_enqueue(&(struct call){.operation = operations[i]}, test_queue));
        for (int64_t count = 1; count <= COUNT_OF(specs); count++) {
            struct call call = call_make(operations[i], count, specs);
            call.indices[0].data = NULL;
            (operations[i] == SELECT ? call.to : call.from)[0].data = NULL;
            assert_ok(call_run(&call));
            call_check(&call);
            call_free(&call);
        }
    }
}

TEST(indices_into_a_table_with_no_rows_are_an_error)
{
    for (int i = 0; i < COUNT_OF(operations); i++) {
        struct call call = call_make(operations[i], 1, &(struct group_spec){MATRIX(0, 3, 4)});
        assert_fails(call_run(&call), RAFTER_ERROR_INDEX,
                     "group 0 has 3 indices, but its table has no rows");
        call_free(&call);
    }
}

static struct call two_groups(enum operation operation)
{
    const struct group_spec specs[] = {{MATRIX(6, 6, 4)}, {MATRIX(6, 6, 4)}};
    return call_make(operation, 2, specs);
}

static void check_refused(struct call *call, const char *text)
{
    assert_refused(call_run(call), text);
    char *found = array_download(&call->groups[0].to);
    assert_memory_equal(found, call->groups[0].to.host, call->groups[0].to.bytes);
    free(found);
    call_free(call);
}

#define REFUSED(operation, change, text)                                                           \
    do {                                                                                           \
        struct call call = two_groups(operation);                                                  \
        change;                                                                                    \
        check_refused(&call, text);                                                                \
    } while (0)

TEST(a_bad_argument_is_named_and_nothing_is_written)
{
    REFUSED(SELECT, call.to[1].shape[1] = 3, "out[1] has shape [6, 3], but it must have [6, 4]");
    REFUSED(SELECT, call.to[1].shape[0] = 5, "out[1] has shape [5, 4], but it must have [6, 4]");
    REFUSED(ADD, call.to[1].rank = 1, "out[1] has shape [6], but it must have [6, 4]");
    REFUSED(ADD, call.from[1].shape[0] = 5, "grads[1] has 5 rows, but indices[1] has 6 indices");
    REFUSED(SELECT, call.to[1].dtype = RAFTER_INT32, "out[1] is int32, but tables[1] is float32");
    REFUSED(ADD, call.from[1].dtype = RAFTER_INT32, "grads[1] is int32, but it must be float64");
    REFUSED(SELECT, call.indices[1].dtype = RAFTER_FLOAT32, "indices[1] is float32, but it must");
    REFUSED(SELECT, call.indices[1].rank = 2, "indices[1] has shape [6, 0], but it must have one");
    REFUSED(SELECT, call.from[1].dtype = 99, "tables[1] has dtype 99");
    REFUSED(SELECT, call.from[1].rank = 0, "tables[1] has no axes");
    REFUSED(SELECT, call.from[1].rank = 9, "tables[1] has 9 axes");
    REFUSED(SELECT, call.from[1].shape[0] = -1, "with a negative length");
    REFUSED(SELECT, call.from[1].shape[0] = INT64_MAX, "spans more than 2^48 bytes");
    REFUSED(SELECT, call.from[1].strides[0] = INT64_MIN, "spans more than 2^48 bytes");
    REFUSED(ADD, call.to[1].shape[0] = (int64_t)1 << 31, "fewer than 2^31");
    REFUSED(SELECT, call.from[1].data = NULL, "tables[1] has shape [6, 4], but its data is NULL");
    REFUSED(ADD, call.indices[1].device = 5, "indices[1] is on cuda:5, but the call runs on");
}

TEST(an_output_that_shares_memory_is_refused)
{
    REFUSED(ACCUMULATE, call.to[1] = call.to[0], "shares memory with out[");
    REFUSED(SELECT, call.from[1] = call.to[0], "out[0] shares memory with tables[1]");
    REFUSED(ADD, call.indices[0].data = call.to[1].data, "out[1] shares memory with indices[0]");
    REFUSED(SELECT, call.to[1].strides[0] = 0, "out[1] has strides that put several elements");
}

TEST(scratch_that_shares_memory_is_refused)
{
    struct call call = call_make(ADD, 1, &(struct group_spec){MATRIX(9, 5, 4)});
    const rafter_group_index_add_args args = {.struct_size = sizeof args,
                                              .count = 1,
                                              .grads = call.from,
                                              .indices = call.indices,
                                              .out = call.to,
                                              .scratch = call.indices[0].data,
                                              .scratch_bytes = 1};
    assert_refused(rafter_group_index_add(test_queue, &args),
                   "scratch shares memory with indices[0]");
    call_free(&call);
}

TEST(missing_pointers_are_refused)
{
    size_t bytes = 0;
    rafter_group_index_select_args select = {.struct_size = sizeof select, .count = 1};
    assert_refused(rafter_group_index_select(NULL, &select), "queue is NULL");
    assert_refused(rafter_group_index_select(test_queue, NULL), "args is NULL");
    assert_refused(rafter_group_index_select(test_queue, &select), "tables is NULL");
    select.count = -1;
    assert_refused(rafter_group_index_select(test_queue, &select), "count is -1");
    assert_refused(rafter_group_index_add(test_queue, NULL), "args is NULL");
    assert_refused(rafter_group_index_add_scratch(NULL, NULL, &bytes), "queue is NULL");
    assert_refused(rafter_group_index_add_scratch(test_queue, NULL, NULL), "bytes is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_index_is_named_and_the_rest_is_done),
        cmocka_unit_test(indices_that_are_all_bad_give_one_error),
        cmocka_unit_test(a_bad_index_leaves_every_row_alone_to_the_bit),
        cmocka_unit_test(empty_groups_give_empty_results_and_zero_gradients),
        cmocka_unit_test(indices_into_a_table_with_no_rows_are_an_error),
        cmocka_unit_test(a_bad_argument_is_named_and_nothing_is_written),
        cmocka_unit_test(an_output_that_shares_memory_is_refused),
        cmocka_unit_test(scratch_that_shares_memory_is_refused),
        cmocka_unit_test(missing_pointers_are_refused),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
