/* Products of modest size, in every type and layout and with every option. */
#include "support/numbers.h"
#include "support/products.h"
#include "support/property.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TYPES = COUNT_OF(product_types), ACTIVATIONS = RAFTER_ACTIVATION_GELU + 1 };

/* Back ends have one route for arrays that are aligned to 16 bytes, and others for the rest. */
static const int routes[] = {ALIGNED_LINES, ODD_LINES};

static struct product laid_out(int layout, struct product product)
{
    product.x_layout ^= layout;
    product.w_layout ^= layout;
    product.bias_layout ^= layout;
    product.out_layout ^= layout;
    product.preact_layout ^= layout;
    return product;
}

static void check_routes(struct product product)
{
    for (int i = 0; i < COUNT_OF(routes); i++)
        check_product(laid_out(routes[i], product));
}

static void check_types_and_routes(struct product product)
{
    for (int type = 0; type < TYPES; type++) {
        product.dtype = product_types[type];
        check_routes(product);
    }
}

static void finish(struct product_call *call)
{
    assert_ok(product_run(call));
    product_check(call);
    product_free(call);
}

PROPERTY(random_cases_are_right, 160)
{
    check_product(random_product());
}

TEST(either_operand_and_the_output_may_be_transposed)
{
    for (int order = 0; order < 8; order++)
        for (int type = 0; type <= TYPES; type++)
            check_product(laid_out(
                ALIGNED_LINES, (struct product){131, 77, 139, product_types[min64(type, TYPES - 1)],
                                                .x_layout = order & 1, .w_layout = order >> 1 & 1,
                                                .out_layout = order >> 2, .tf32 = type == TYPES}));
}

TEST(one_odd_array_among_aligned_ones_is_right)
{
    for (int flag = COLUMN_MAJOR, turn = 0; flag <= COLS_BROADCAST; flag *= 2) {
        const int roles = flag < ROWS_BROADCAST ? 5 : 3;
        for (int role = 0; role < roles; role++) {
            struct product product = {72,
                                      40,
                                      48,
                                      product_types[turn++ % TYPES],
                                      .bias = FULL_BIAS,
                                      .activation = RAFTER_ACTIVATION_RELU,
                                      .preact = true};
            int *const layouts[] = {&product.x_layout, &product.w_layout, &product.bias_layout,
                                    &product.out_layout, &product.preact_layout};
            *layouts[role] = flag;
            check_product(product);
        }
    }
}

TEST(sizes_that_are_odd_or_1_are_right_with_column_major_w)
{
    const int64_t shapes[][3] = {{512, 34, 33}, {512, 33, 34}, {33, 512, 35}, {1, 1, 1},
                                 {1, 300, 65},  {300, 1, 65},  {65, 130, 1},  {1, 1, 3000}};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        for (int type = 0; type < TYPES; type++)
            check_product((struct product){shapes[i][0], shapes[i][1], shapes[i][2],
                                           product_types[type], .w_layout = COLUMN_MAJOR,
                                           .bias = ROW_BIAS});
}

/* With a square output, a row taken for a column would not be out of range. */
TEST(every_kind_of_bias_is_right_for_either_order_of_out)
{
    for (enum bias_kind bias = NO_BIAS; bias < BIAS_KINDS; bias++)
        for (int order = ROW_MAJOR; order <= COLUMN_MAJOR; order++)
            check_routes(laid_out(order, (struct product){137, 137, 24, product_types[bias % TYPES],
                                                          .bias = bias, FACTORS(0.5, -2)}));
}

TEST(a_bias_may_start_one_element_in)
{
    for (enum bias_kind bias = ROW_BIAS; bias <= FULL_BIAS; bias++)
        for (int type = 0; type < TYPES; type++)
            check_product((struct product){64, 128, 32, product_types[type],
                                           .bias_layout = ONE_ELEMENT_IN, .bias = bias});
}

TEST(with_beta_0_a_bias_of_nan_is_not_read)
{
    for (enum bias_kind bias = ROW_BIAS; bias < BIAS_KINDS; bias++)
        check_routes((struct product){70, 40, 50, product_types[bias % TYPES], .bias = bias,
                                      FACTORS(1, bias % 2 ? 0.0 : -0.0)});
    check_routes((struct product){9, 20, 4000, .bias = BIAS_IS_OUT, FACTORS(1, 0)});
}

TEST(with_alpha_0_operands_of_nan_are_not_read)
{
    check_types_and_routes((struct product){70, 40, 50, .bias = FULL_BIAS, FACTORS(0, 2),
                                            .activation = RAFTER_ACTIVATION_SILU, .preact = true});
    check_routes((struct product){70, 40, 50, .bias = BIAS_IS_OUT, FACTORS(0, 0)});
}

TEST(with_k_0_the_result_is_beta_times_the_bias)
{
    struct product_call call =
        product_make((struct product){3, 5, 0, .bias = SCALAR_BIAS, FACTORS(1, 2)});
    product_set(&call.bias, 0, 0, 1);
    assert_ok(product_run(&call));
    product_check(&call);
    char *found = array_download(&call.out);
    assert_true(number_load(RAFTER_BFLOAT16, found + array_offset(&call.out, 14)) == 2);
    free(found);
    product_free(&call);
    /* An empty sum is 0 whatever alpha is. */
    for (enum bias_kind bias = NO_BIAS; bias < BIAS_KINDS; bias++)
        check_routes((struct product){130, 70, 0, product_types[bias % TYPES], .bias = bias,
                                      FACTORS(bias % 2 ? INFINITY : 1, 2),
                                      .activation = (rafter_activation)(bias % ACTIVATIONS),
                                      .preact = true});
}

TEST(empty_arrays_need_no_data)
{
    for (int empty = 1; empty < 8; empty++) {
        struct product_call call = product_make((struct product){
            empty & 1 ? 0 : 5, empty & 2 ? 0 : 6, empty & 4 ? 0 : 7, .bias = FULL_BIAS});
        assert_ok(product_run(&call));
        product_check(&call);
        rafter_array views[] = {call.x.view, call.w.view, call.bias.view, call.out.view};
        for (int i = 0; i < COUNT_OF(views); i++)
            if (views[i].shape[0] * views[i].shape[1] == 0)
                views[i].data = NULL;
        const rafter_addmm_args args = {sizeof args, .x = &views[0], .w = &views[1],
                                        .bias = &views[2], .out = &views[3]};
        product_upload(&call);
        assert_ok(rafter_addmm(test_queue, &args));
        product_check(&call);
        product_free(&call);
    }
}

TEST(only_the_leading_columns_are_activated)
{
    const int64_t counts[] = {0, 1, 64, 131, 150};
    for (int activation = RAFTER_ACTIVATION_RELU; activation < ACTIVATIONS; activation++)
        for (int i = 0; i < 2 * COUNT_OF(counts); i++)
            check_product(laid_out(
                ALIGNED_LINES | (i % 2 ? COLUMN_MAJOR : ROW_MAJOR),
                (struct product){70, 150, 20, product_types[(activation + i) % TYPES],
                                 .bias = ROW_BIAS, .activation = (rafter_activation)activation,
                                 ACTIVATION_COLS(counts[i / 2]), .preact = i % 3 == 0,
                                 .fractions = true}));
}

/* The bias holds every value of a 16-bit type, with the subnormals, infinities and NaNs. In float32
 * these are the upper halves. */
TEST(activations_are_right_over_the_whole_range_of_each_type)
{
    for (int type = 0; type < TYPES; type++) {
        struct product_call call = product_make(
            (struct product){256, 256, 8, product_types[type], .bias = FULL_BIAS, .preact = true});
        const size_t size = rafter_dtype_size(product_types[type]);
        memset(call.x.host, 0, call.x.bytes);
        for (uint32_t i = 0; i < 1 << 16; i++) {
            const uint32_t lower = i % 2 ? (uint16_t)random_bits() : 0;
            memcpy(array_at(&call.bias, i), &(uint32_t){size == 2 ? i : i << 16 | lower}, size);
        }
        for (int activation = 0; activation < ACTIVATIONS; activation++) {
            call.product.activation = (rafter_activation)activation;
            assert_ok(product_run(&call));
            product_check(&call);
        }
        product_free(&call);
    }
}

/* The last terms lie beside whatever pads a tile, and 0 times infinity is NaN. */
TEST(infinity_and_nan_stay_in_their_own_rows_and_columns)
{
    for (int i = 0; i < TYPES * ACTIVATIONS; i++) {
        const int64_t k = i < 8 ? 37 : 2501;
        struct product_call call = product_make(
            laid_out(routes[i / 3 % 2],
                     (struct product){35, 21, k, product_types[i % TYPES], .bias = ROW_BIAS,
                                      .activation = (rafter_activation)(i % ACTIVATIONS),
                                      .preact = true, .tf32 = i % 2}));
        product_set(&call.x, 1, 0, INFINITY);
        product_set(&call.x, 17, k / 2, NAN);
        product_set(&call.x, 34, k - 1, -INFINITY);
        product_set(&call.w, 0, 3, NAN);
        product_set(&call.w, k - 1, 20, INFINITY);
        finish(&call);
    }
}

TEST(a_long_sum_is_rounded_once)
{
    check_types_and_routes((struct product){24, 40, 14336, .bias = FULL_BIAS});
    check_routes(laid_out(COLUMN_MAJOR,
                          (struct product){65, 33, 5001, .bias = BIAS_IS_OUT, FACTORS(0x1p-10, 0.5),
                                           .activation = RAFTER_ACTIVATION_GELU,
                                           ACTIVATION_COLS(17), .preact = true}));
}

TEST(float16_overflows_and_underflows_only_in_the_result)
{
    check_routes((struct product){70, 40, 100, RAFTER_FLOAT16, FACTORS(64, 1)});
    check_routes((struct product){70, 40, 100, RAFTER_FLOAT16, FACTORS(0x1p-28, 1)});
    const double scales[][2] = {{0x1p12, 0x1p-12}, {0x1p-24, 0x1p24}};
    for (int i = 0; i < 2 * COUNT_OF(scales); i++) {
        struct product_call call =
            product_make(laid_out(routes[i % 2], (struct product){9, 40, 2100, RAFTER_FLOAT16,
                                                                  FACTORS(scales[i / 2][1], 1)}));
        for (int64_t place = 0; place < call.product.m * call.product.k; place++)
            number_store(RAFTER_FLOAT16, array_at(&call.x, place),
                         (double)(random_below(31) - 15) * scales[i / 2][0]);
        finish(&call);
    }
}

/* One operand has 24 significant bits, and the other picks one of its elements for each output. */
TEST(float32_keeps_every_bit_of_its_operands_unless_tf32_is_allowed)
{
    enum { SIZE = 72 };
    for (int i = 0; i < 8; i++) {
        struct product_call call =
            product_make(laid_out(routes[i % 2], (struct product){SIZE, SIZE, SIZE, RAFTER_FLOAT32,
                                                                  .w_layout = i / 2 % 2}));
        for (int64_t row = 0; row < SIZE; row++)
            for (int64_t col = 0; col < SIZE; col++) {
                product_set(i < 4 ? &call.x : &call.w, row, col,
                            (double)(random_below(1 << 24) | 0x800001));
                product_set(i < 4 ? &call.w : &call.x, row, col, row == col * 5 % SIZE);
            }
        finish(&call);
    }
}

/* Over a short sum, operands that were truncated would be out of bounds. */
TEST(tf32_rounds_its_operands_to_nearest)
{
    for (int order = 0; order < 4; order++)
        check_routes((struct product){130, 140, 2, RAFTER_FLOAT32, .x_layout = order & 1,
                                      .w_layout = order >> 1, .tf32 = true, .fractions = true});
}

static size_t scratch_of(const rafter_addmm_args *args)
{
    size_t bytes = SIZE_MAX;
    assert_ok(rafter_addmm_scratch(test_queue, args, &bytes));
    return bytes;
}

/* No scratch, split sums, and copies of odd operands. */
static const struct product scratch_products[] = {
    {136, 72, 64, .bias = ROW_BIAS},
    {24, 40, 8192, .bias = FULL_BIAS},
    {17, 9, 5001, RAFTER_FLOAT32, .bias = BIAS_IS_OUT},
    {130, 70, 90, RAFTER_FLOAT16, .x_layout = ODD_LINES, .w_layout = SPACED, .preact = true},
    {130, 70, 96, RAFTER_FLOAT32, .x_layout = COLUMN_MAJOR, .tf32 = true},
};

TEST(the_callers_scratch_suffices_at_any_alignment_and_content)
{
    for (int i = 0; i < COUNT_OF(scratch_products); i++) {
        struct product product = scratch_products[i];
        product.own_scratch = true;
        struct product_call call = product_make(product);
        for (int run = 0; run < 2; run++) {
            assert_ok(product_run(&call));
            product_check(&call);
        }
        if (call.scratch_bytes-- > 0) {
            assert_refused(product_run(&call), "but this call needs");
            product_check_untouched(&call);
        }
        product_free(&call);
    }
}

TEST(scratch_can_be_sized_before_the_arrays_have_data)
{
    for (int i = 0; i < COUNT_OF(scratch_products); i++) {
        struct product_call call = product_make(scratch_products[i]);
        const rafter_addmm_args args = product_args(&call);
        const size_t bytes = scratch_of(&args);
        call.x.view.data = call.w.view.data = call.bias.view.data = NULL;
        call.out.view.data = call.preact.view.data = NULL;
        assert_int_equal(scratch_of(&args), bytes);
        product_free(&call);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(random_cases_are_right),
        cmocka_unit_test(either_operand_and_the_output_may_be_transposed),
        cmocka_unit_test(one_odd_array_among_aligned_ones_is_right),
        cmocka_unit_test(sizes_that_are_odd_or_1_are_right_with_column_major_w),
        cmocka_unit_test(every_kind_of_bias_is_right_for_either_order_of_out),
        cmocka_unit_test(a_bias_may_start_one_element_in),
        cmocka_unit_test(with_beta_0_a_bias_of_nan_is_not_read),
        cmocka_unit_test(with_alpha_0_operands_of_nan_are_not_read),
        cmocka_unit_test(with_k_0_the_result_is_beta_times_the_bias),
        cmocka_unit_test(empty_arrays_need_no_data),
        cmocka_unit_test(only_the_leading_columns_are_activated),
        cmocka_unit_test(activations_are_right_over_the_whole_range_of_each_type),
        cmocka_unit_test(infinity_and_nan_stay_in_their_own_rows_and_columns),
        cmocka_unit_test(a_long_sum_is_rounded_once),
        cmocka_unit_test(float16_overflows_and_underflows_only_in_the_result),
        cmocka_unit_test(float32_keeps_every_bit_of_its_operands_unless_tf32_is_allowed),
        cmocka_unit_test(tf32_rounds_its_operands_to_nearest),
        cmocka_unit_test(the_callers_scratch_suffices_at_any_alignment_and_content),
        cmocka_unit_test(scratch_can_be_sized_before_the_arrays_have_data),
    };
    return run_on_backends(ON_ALL | ON_BFLOAT16_PATHS, tests, COUNT_OF(tests));
}
