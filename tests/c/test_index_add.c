#include "support/groups.h"
#include "support/numbers.h"
#include "support/property.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const rafter_dtype float_types[] = {RAFTER_FLOAT64, RAFTER_FLOAT32, RAFTER_FLOAT16,
                                           RAFTER_BFLOAT16};

static void check_both_modes(int64_t count, const struct group_spec *specs)
{
    check_groups(ADD, count, specs);
    check_groups(ACCUMULATE, count, specs);
}

PROPERTY(random_cases_are_right, 40)
{
    check_random_groups(random_below(3) ? ADD : ACCUMULATE);
}

TEST(a_thousand_bfloat16_ones_sum_to_a_thousand)
{
    struct call call =
        call_make(ADD, 1, &(struct group_spec){MATRIX(4, 1000, 8), .dtype = RAFTER_BFLOAT16});
    for (int64_t i = 0; i < (int64_t)1000 * 8; i++) {
        set_index(&call, 0, i / 8, 0);
        number_store(RAFTER_BFLOAT16, array_at(&call.groups[0].from, i), 1);
    }
    assert_ok(call_run(&call));
    call_check(&call);
    assert_true(number_load(RAFTER_BFLOAT16, array_at(&call.groups[0].to, 0)) == 1000);
    call_free(&call);
}

TEST(many_equal_indices_are_right)
{
    const struct group_spec specs[] = {
        {MATRIX(1000, 114688, 1), .pattern = EQUAL},
        {MATRIX(1000, 114688, 16), .pattern = EQUAL, .dtype = RAFTER_BFLOAT16},
        {MATRIX(1, 5000, 200), .dtype = RAFTER_FLOAT64},
    };
    check_both_modes(COUNT_OF(specs), specs);
}

TEST(far_more_indices_than_rows_are_right)
{
    check_groups(ADD, 1, &(struct group_spec){MATRIX(10, 100003, 64)});
}

TEST(every_pattern_is_right_for_narrow_and_wide_rows)
{
    for (enum pattern pattern = UNIFORM; pattern < PATTERNS; pattern++) {
        const struct group_spec specs[] = {
            {MATRIX(3000, 20000, 4), .pattern = pattern},
            {MATRIX(700, 5000, 24), .pattern = pattern, .dtype = RAFTER_FLOAT16},
            {MATRIX(900, 1500, 136), .pattern = pattern},
        };
        check_both_modes(COUNT_OF(specs), specs);
    }
}

/* Runs of every length up to 64 meet the tiles' edges at every offset. */
TEST(runs_of_every_length_are_right)
{
    struct call call = call_make(ADD, 1, &(struct group_spec){MATRIX(3000, 25000, 64)});
    for (int64_t i = 0, row = 0; i < 25000; row += 1 + random_below(5))
        for (int64_t left = 1 + random_below(64); left > 0 && i < 25000; left--)
            set_index(&call, 0, i++ * 7919 % 25000, row);
    assert_ok(call_run(&call));
    call_check(&call);
    call_free(&call);
}

/* These stand on each side of the limits of a block, a cluster and a digit. */
TEST(every_way_of_sorting_is_right)
{
    const int64_t counts[] = {1, 511, 513, 4096, 4097, 8192, 8193, 30000, 65536, 65537, 200000};
    const int64_t rows[] = {1, 511, 512, 262143, 262144};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        struct group_spec specs[COUNT_OF(rows) + 1];
        for (int j = 0; j < COUNT_OF(rows); j++)
            specs[j] = (struct group_spec){.rows = rows[j], .count = counts[i]};
        specs[COUNT_OF(rows)] = (struct group_spec){999, counts[i], .pattern = SORTED};
        check_groups(ADD, COUNT_OF(specs), specs);
    }
}

TEST(one_index_out_of_order_is_noticed_anywhere)
{
    const int64_t places[] = {1, 31, 32, 33, 128, 2047, 2048, 2049, 8192, 16383};
    struct group_spec specs[COUNT_OF(places)];
    for (int g = 0; g < COUNT_OF(specs); g++)
        specs[g] = (struct group_spec){16384, 16384, .pattern = SORTED};
    struct call call = call_make(ADD, COUNT_OF(specs), specs);
    for (int g = 0; g < COUNT_OF(specs); g++)
        for (int64_t i = 0; i < 16384; i++)
            set_index(&call, g, i, (i + 16384 - places[g]) % 16384);
    assert_ok(call_run(&call));
    call_check(&call);
    call_free(&call);
}

TEST(tables_with_few_named_rows_are_right)
{
    const struct group_spec specs[] = {
        {MATRIX(100000, 3, 8)},
        {MATRIX(8000, 1000, 8), .pattern = EQUAL},
        {MATRIX(8001, 1000, 8), .pattern = SKEWED},
        {MATRIX(5000, 0, 70)},
    };
    check_both_modes(COUNT_OF(specs), specs);
}

TEST(every_layout_is_right_in_every_type)
{
    for (int layout = 0; layout < ALL_LAYOUTS; layout++) {
        const rafter_dtype dtype = float_types[(layout + layout / 4 + layout / 16) % 4];
        const struct group_spec specs[] = {
            {MATRIX(90, 300, 24), dtype, .from_layout = layout, .pattern = SKEWED},
            {MATRIX(90, 300, 24), dtype, .to_layout = layout},
            {MATRIX(90, 300, 2), dtype, RAFTER_INT64, .index_layout = layout},
            {9, 200, 3, {3, 5, 40}, dtype, .from_layout = layout, .to_layout = layout},
        };
        check_groups(layout % 3 ? ADD : ACCUMULATE, COUNT_OF(specs), specs);
    }
}

TEST(every_width_is_right_in_every_type)
{
    const int64_t widths[] = {1, 2, 3, 4, 6, 8, 12, 33, 50, 68, 129, 520};
    struct group_spec specs[COUNT_OF(widths) * COUNT_OF(float_types)];
    for (int i = 0; i < COUNT_OF(specs); i++)
        specs[i] = (struct group_spec){MATRIX(40, 200 + 8000 / widths[i / 4], widths[i / 4]),
                                       float_types[i % 4], .pattern = SKEWED};
    check_both_modes(COUNT_OF(specs), specs);
}

TEST(a_thousand_tables_are_right)
{
    struct group_spec *specs = zeroed(1024, sizeof *specs);
    for (int64_t g = 0; g < 1024; g++)
        specs[g] = (struct group_spec){MATRIX(1 + g % 19, g % 47, 4 + g % 3 * 4)};
    check_groups(ADD, 1024, specs);
    free(specs);
}

TEST(a_broadcast_gradient_is_read)
{
    struct call call = call_make(ADD, 1, &(struct group_spec){MATRIX(20, 500, 8)});
    memset(call.from[0].strides, 0, sizeof call.from[0].strides);
    call.groups[0].from.view = call.from[0];
    assert_ok(call_run(&call));
    call_check(&call);
    call_free(&call);
}

TEST(infinity_and_nan_stay_in_their_own_elements)
{
    const double terms[][3] = {
        {INFINITY, 1, INFINITY}, {INFINITY, -INFINITY, NAN}, {NAN, 1, NAN}, {2, 3, 5}};
    for (int type = 0; type < COUNT_OF(float_types); type++) {
        const rafter_dtype dtype = float_types[type];
        struct call call = call_make(ADD, 1, &(struct group_spec){MATRIX(1, 2, 4), dtype});
        struct group *group = &call.groups[0];
        for (int i = 0; i < 8; i++)
            number_store(dtype, array_at(&group->from, i), terms[i % 4][i / 4]);
        assert_ok(call_run(&call));
        assert_ok(rafter_copy(test_queue, group->to.host, group->to.device, group->to.bytes));
        for (int i = 0; i < 4; i++) {
            const double sum = number_load(dtype, array_at(&group->to, i));
            assert_true(isnan(terms[i][2]) ? isnan(sum) : sum == terms[i][2]);
        }
        call_free(&call);
    }
}

/* Runs the same values in other layouts, on other numbers of threads and beside other groups. */
static void check_same_bits(struct group_spec spec)
{
    struct call first = call_make(ADD, 1, &spec);
    const struct group *original = &first.groups[0];
    assert_ok(call_run(&first));
    call_check(&first);
    const int layouts[] = {CONTIGUOUS,           SHIFTED,    MISALIGNED,
                           TRANSPOSED,           TRANSPOSED, TRANSPOSED | PADDED,
                           TRANSPOSED | REVERSED};
    const char *const threads[] = {"1", "2", "3", "7", "16"};
    for (int run = 0; run < COUNT_OF(layouts); run++) {
        struct group_spec specs[] = {spec, random_spec(ADD)};
        specs[0].from_layout = specs[0].to_layout = layouts[run];
        struct call again = call_make(ADD, 1 + run % 2, specs);
        for (int64_t i = 0; i < spec.count * original->width; i++) {
            set_index(&again, 0, i / original->width, original->index_values[i / original->width]);
            memcpy(array_at(&again.groups[0].from, i), array_at(&original->from, i), 4);
        }
        setenv("RAFTER_NUM_THREADS", threads[run % COUNT_OF(threads)], 1);
        assert_ok(call_run(&again));
        unsetenv("RAFTER_NUM_THREADS");
        call_check(&again);
        for (int64_t i = 0; i < spec.rows * original->width; i++)
            assert_memory_equal(array_at(&again.groups[0].to, i), array_at(&original->to, i), 4);
        call_free(&again);
    }
    call_free(&first);
}

TEST(the_same_input_gives_the_same_bits)
{
    check_same_bits(
        (struct group_spec){MATRIX(500, 20000, 20), .pattern = SKEWED, .fractions = true});
    /* The strides decide which elements share the last, shorter chunk. */
    check_same_bits((struct group_spec){1, 2100, 3, {3, 5, 10}, .fractions = true});
}

TEST(the_callers_scratch_suffices_at_any_alignment_and_content)
{
    const struct group_spec specs[] = {{MATRIX(600, 70000, 4), .pattern = SKEWED},
                                       {MATRIX(50, 3000, 72), RAFTER_BFLOAT16}};
    struct call call = call_make(ADD, 2, specs);
    call_make_scratch(&call);
    for (int run = 0; run < 2; run++) {
        assert_ok(call_run(&call));
        call_check(&call);
    }
    call.scratch_bytes--;
    assert_refused(call_run(&call), "but this call needs");
    call_free(&call);
}

/* The CPU writes a large output past its caches, in those groups whose layout allows it. */
TEST(every_type_and_layout_of_a_large_output_is_right)
{
    static const rafter_dtype types[] = {RAFTER_FLOAT16, RAFTER_BFLOAT16, RAFTER_FLOAT32,
                                         RAFTER_FLOAT64};
    struct group_spec specs[ALL_LAYOUTS + 8] = {{MATRIX(4100, 700, 516)},
                                                {MATRIX(50, 333, 7)},
                                                {MATRIX(50, 0, 8)},
                                                {MATRIX(50, 2000, 8), .pattern = EQUAL}};
    for (int i = 0; i < COUNT_OF(types); i++)
        specs[4 + i] = (struct group_spec){MATRIX(90, 70, 520), .dtype = types[i]};
    for (int layout = 0; layout < ALL_LAYOUTS; layout++)
        specs[8 + layout] = (struct group_spec){MATRIX(90, 200, 24), .to_layout = layout};
    check_groups(ADD, COUNT_OF(specs), specs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_layout_of_a_large_output_is_right),
        property_test(random_cases_are_right),
        cmocka_unit_test(a_thousand_bfloat16_ones_sum_to_a_thousand),
        cmocka_unit_test(many_equal_indices_are_right),
        cmocka_unit_test(far_more_indices_than_rows_are_right),
        cmocka_unit_test(every_pattern_is_right_for_narrow_and_wide_rows),
        cmocka_unit_test(runs_of_every_length_are_right),
        cmocka_unit_test(every_way_of_sorting_is_right),
        cmocka_unit_test(one_index_out_of_order_is_noticed_anywhere),
        cmocka_unit_test(tables_with_few_named_rows_are_right),
        cmocka_unit_test(every_layout_is_right_in_every_type),
        cmocka_unit_test(every_width_is_right_in_every_type),
        cmocka_unit_test(a_thousand_tables_are_right),
        cmocka_unit_test(a_broadcast_gradient_is_read),
        cmocka_unit_test(infinity_and_nan_stay_in_their_own_elements),
        cmocka_unit_test(the_same_input_gives_the_same_bits),
        cmocka_unit_test(the_callers_scratch_suffices_at_any_alignment_and_content),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
