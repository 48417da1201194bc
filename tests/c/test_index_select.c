#include "support/groups.h"
#include "support/property.h"

#include <stdlib.h>
#include <string.h>

PROPERTY(random_cases_are_right, 40)
{
    check_random_groups(SELECT);
}

TEST(far_more_indices_than_rows_write_every_row)
{
    check_groups(SELECT, 1, &(struct group_spec){MATRIX(10, 100003, 64)});
}

TEST(every_type_in_one_group_is_right)
{
    struct group_spec specs[RAFTER_COMPLEX128];
    for (int i = 0; i < COUNT_OF(specs); i++)
        specs[i] = (struct group_spec){MATRIX(50, 333, 7), .dtype = (rafter_dtype)(i + 1)};
    check_groups(SELECT, COUNT_OF(specs), specs);
}

TEST(every_layout_of_table_indices_and_output_is_right)
{
    for (int layout = 0; layout < ALL_LAYOUTS; layout++) {
        const struct group_spec specs[] = {
            {MATRIX(90, 200, 24), .from_layout = layout},
            {MATRIX(90, 200, 24), .to_layout = layout},
            {MATRIX(90, 200, 24), .index_layout = layout, .index_dtype = RAFTER_INT64},
            {90, 200, 3, {3, 4, 8}, .from_layout = layout, .to_layout = layout},
        };
        check_groups(SELECT, COUNT_OF(specs), specs);
    }
}

/* The CPU writes a large output past its caches, in those groups whose layout allows it. */
TEST(every_layout_of_a_large_output_is_right)
{
    struct group_spec specs[ALL_LAYOUTS + 3] = {
        {MATRIX(50, 4100, 516)}, {MATRIX(50, 333, 4)}, {MATRIX(50, 333, 7)}};
    for (int layout = 0; layout < ALL_LAYOUTS; layout++)
        specs[3 + layout] = (struct group_spec){MATRIX(90, 200, 24), .to_layout = layout};
    check_groups(SELECT, COUNT_OF(specs), specs);
}

TEST(every_row_size_is_right)
{
    struct group_spec specs[140];
    for (int64_t i = 0; i < COUNT_OF(specs); i++)
        specs[i] = (struct group_spec){MATRIX(9, 37, i < 70 ? i : (i - 69) * 16 * 5),
                                       .dtype = RAFTER_UINT8};
    check_groups(SELECT, COUNT_OF(specs), specs);
}

TEST(any_number_of_tables_is_right)
{
    const int64_t counts[] = {40, 41, 81, 82, 256, 257, 1024};
    struct group_spec *specs = zeroed(1024, sizeof *specs);
    for (int64_t g = 0; g < 1024; g++)
        specs[g] = (struct group_spec){MATRIX(1 + g % 19, 1 + g % 23, 1 + g % 40)};
    for (int i = 0; i < COUNT_OF(counts); i++)
        check_groups(SELECT, counts[i], specs);
    for (int64_t g = 0; g < 300; g++)
        specs[g] = (struct group_spec){
            5, 9, 3, {2 + g % 3, 2 + g % 5, 2 + g % 7}, .from_layout = TRANSPOSED | PADDED};
    check_groups(SELECT, 300, specs);
    free(specs);
}

TEST(a_broadcast_table_and_broadcast_indices_are_read)
{
    const struct group_spec specs[] = {{MATRIX(20, 50, 8)}, {MATRIX(20, 50, 8)}};
    struct call call = call_make(SELECT, 2, specs);
    call.from[0].strides[1] = call.groups[0].from.view.strides[1] = 0;
    call.indices[1].strides[0] = 0;
    for (int64_t i = 0; i < 50; i++)
        call.groups[1].index_values[i] = call.groups[1].index_values[0];
    assert_ok(call_run(&call));
    call_check(&call);
    call_free(&call);
}

TEST(outputs_may_be_column_slices_of_one_matrix)
{
    enum { COUNT = 70, TOTAL = 8 + 3 + 21 };
    const struct group_spec specs[] = {
        {MATRIX(9, COUNT, 8)}, {MATRIX(40, COUNT, 3)}, {MATRIX(5, COUNT, 21)}};
    struct call call = call_make(SELECT, 3, specs);
    struct array matrix = array_make(RAFTER_FLOAT32, 2, (int64_t[]){COUNT, TOTAL}, CONTIGUOUS);
    array_upload(&matrix);
    for (int64_t g = 0, column = 0; g < 3; column += call.groups[g++].width) {
        const struct group *group = &call.groups[g];
        call.to[g].data = (float *)matrix.view.data + column;
        call.to[g].strides[0] = TOTAL;
        for (int64_t i = 0; i < COUNT; i++)
            memcpy(array_at(&matrix, i * TOTAL + column),
                   array_at(&group->from, group->index_values[i] * group->width),
                   (size_t)group->width * sizeof(float));
    }
    assert_ok(call_run(&call));
    char *found = array_download(&matrix);
    assert_memory_equal(found, matrix.host, matrix.bytes);
    free(found);
    array_free(&matrix);
    call_free(&call);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(random_cases_are_right),
        cmocka_unit_test(far_more_indices_than_rows_write_every_row),
        cmocka_unit_test(every_type_in_one_group_is_right),
        cmocka_unit_test(every_layout_of_table_indices_and_output_is_right),
        cmocka_unit_test(every_layout_of_a_large_output_is_right),
        cmocka_unit_test(every_row_size_is_right),
        cmocka_unit_test(any_number_of_tables_is_right),
        cmocka_unit_test(a_broadcast_table_and_broadcast_indices_are_read),
        cmocka_unit_test(outputs_may_be_column_slices_of_one_matrix),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
