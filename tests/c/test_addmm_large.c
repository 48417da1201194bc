/* Products with many tiles or long sums, and arrays of more than 2^31 and 2^32 elements. */
#include "support/products.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PERIOD = 61 };

static char *allocate(int64_t bytes)
{
    void *data = NULL;
    rafter_device_info info = {.struct_size = sizeof info};
    assert_ok(rafter_device_describe(test_device, &info));
    if (info.memory_bytes < bytes + bytes / 2 ||
        rafter_alloc(test_queue, (size_t)bytes, &data) == RAFTER_ERROR_MEMORY)
        skip();
    return data;
}

TEST(a_very_tall_or_wide_product_is_right_at_the_far_end)
{
    for (int type = 0; type < COUNT_OF(product_types); type++)
        check_product((struct product){655360, 10, 10, product_types[type],
                                       .bias = type ? ROW_BIAS : FULL_BIAS, .period = PERIOD});
    check_product((struct product){10, 655360, 10, .bias = ROW_BIAS, .period = PERIOD});
}

/* The second and third axes of a GPU's grid hold 65535 blocks. A single column is computed as a
 * row, so these two are long in different directions. */
TEST(more_than_2_to_the_16_tiles_along_one_axis_are_right)
{
    if (test_device == RAFTER_CPU)
        skip();
    for (int64_t n = 1; n <= 2; n++)
        check_product((struct product){(1 << 24) + 8, n, 1, .bias = SCALAR_BIAS, .period = PERIOD});
}

TEST(split_sums_of_a_wide_layer_are_rounded_once)
{
    skip_slower_cpu_paths();
    check_product((struct product){64, 4096, 14336, .w_layout = COLUMN_MAJOR, .bias = ROW_BIAS,
                                   .period = PERIOD});
}

TEST(a_weights_gradient_over_very_many_rows_is_exact)
{
    for (int type = 0; type < COUNT_OF(product_types); type++)
        check_product((struct product){24, 40, 100003, product_types[type],
                                       .x_layout = COLUMN_MAJOR, .bias = BIAS_IS_OUT,
                                       FACTORS(0.5, 1)});
}

TEST(many_tiles_each_get_their_own_bias)
{
    const int64_t m = test_device == RAFTER_CPU ? 1001 : 20001;
    const struct product products[] = {
        {m, 512, 256, .bias = FULL_BIAS},
        {m, 520, 72, RAFTER_FLOAT16, .w_layout = COLUMN_MAJOR, .bias = ROW_BIAS,
         .activation = RAFTER_ACTIVATION_SILU, ACTIVATION_COLS(260), .preact = true,
         .fractions = true},
        {m, 264, 40, RAFTER_FLOAT32, .bias = BIAS_IS_OUT, .tf32 = true},
        {m, 264, 40, RAFTER_FLOAT32, .out_layout = COLUMN_MAJOR | ALIGNED_LINES, .bias = ROW_BIAS},
        {m, 301, 67, .bias = FULL_BIAS, .activation = RAFTER_ACTIVATION_RELU},
        {m / 8, 4104, 136, .x_layout = COLUMN_MAJOR | ALIGNED_LINES, .bias = COLUMN_BIAS},
    };
    for (int i = 0; i < COUNT_OF(products); i++) {
        struct product product = products[i];
        product.period = PERIOD;
        check_product(product);
    }
}

/* Makes a contiguous matrix taller, in other memory. */
static rafter_array taller(rafter_array view, void *data, int64_t rows)
{
    view.data = data;
    view.shape[0] = rows;
    return view;
}

/* Checks the product against the reference, then one whose x is its x over and over, for m rows.
 * The sums are exact, so the second's out must be the first's over and over. */
static void check_repeated_rows(struct product product, int64_t m)
{
    const int64_t size = (int64_t)rafter_dtype_size(product.dtype);
    const int64_t x_bytes = m * product.k * size;
    const int64_t out_start = round_up(x_bytes, 256);
    const int64_t row_bytes = product.n * size;
    char *memory = allocate(out_start + m * row_bytes);
    struct product_call call = product_make(product);
    assert_ok(product_run(&call));
    product_check(&call);

    int64_t filled = product.m * product.k * size;
    assert_ok(rafter_copy(test_queue, memory, call.x.view.data, (size_t)filled));
    for (; filled < x_bytes; filled *= 2)
        assert_ok(rafter_copy(test_queue, memory + filled, memory,
                              (size_t)min64(filled, x_bytes - filled)));
    const rafter_array x = taller(call.x.view, memory, m);
    const rafter_array out = taller(call.out.view, memory + out_start, m);
    rafter_addmm_args args = product_args(&call);
    args.x = &x;
    args.out = &out;
    assert_ok(rafter_addmm(test_queue, &args));

    char *expected = array_download(&call.out);
    char *found = zeroed((size_t)product.m, (size_t)row_bytes);
    for (int64_t row = 0; row < m; row += product.m) {
        const size_t bytes = (size_t)(min64(product.m, m - row) * row_bytes);
        assert_ok(rafter_copy(test_queue, found, (char *)out.data + row * row_bytes, bytes));
        if (memcmp(found, expected + array_offset(&call.out, 0), bytes) != 0)
            fail_msg("the %" PRId64 " rows from %" PRId64 " on are not all right", product.m, row);
    }
    free(found);
    free(expected);
    product_free(&call);
    rafter_free(test_queue, memory);
}

TEST(an_output_of_more_than_2_to_the_32_elements_is_right)
{
    skip_slower_cpu_paths();
    check_repeated_rows((struct product){PERIOD, 1 << 16, 8, RAFTER_BFLOAT16, .bias = ROW_BIAS},
                        (1 << 16) + 9);
}

TEST(an_x_of_more_than_2_to_the_31_elements_is_right)
{
    skip_slower_cpu_paths();
    check_repeated_rows((struct product){1021, 8, 1024, RAFTER_BFLOAT16, .bias = ROW_BIAS},
                        (1 << 21) + 9);
}

/* From line 128 on, an offset is past 2^32 elements of 16 bits. Little of the memory is touched. */
enum { LINES = 136, FAR_PITCH = 1 << 26, SLICE_BYTES = 1024 };

enum direction { TO_FAR, FROM_FAR };

/* Copies a square matrix to or from a slice of a very wide one, and returns the slice. */
static rafter_array copy_lines(enum direction direction, const rafter_array *near, char *slice,
                               int64_t pitch)
{
    const int64_t size = (int64_t)rafter_dtype_size(near->dtype);
    for (int64_t line = 0; line < LINES; line++) {
        char *const places[] = {slice + line * pitch * size,
                                (char *)near->data + line * LINES * size};
        assert_ok(
            rafter_copy(test_queue, places[direction], places[!direction], (size_t)(LINES * size)));
    }
    rafter_array far = *near;
    far.data = slice;
    far.strides[near->strides[0] == 1] = pitch;
    return far;
}

static void check_far_lines(struct product product, char *memory, int64_t pitch)
{
    enum { X, W, BIAS, OUT, PREACT, ARRAYS };
    struct product_call call = product_make(product);
    const struct array *near[ARRAYS] = {&call.x, &call.w, &call.bias, &call.out, &call.preact};
    rafter_array far[ARRAYS];
    product_upload(&call);
    for (int64_t i = 0; i < ARRAYS; i++)
        far[i] = copy_lines(TO_FAR, &near[i]->view, memory + i * SLICE_BYTES, pitch);
    const rafter_addmm_args args = {sizeof args,
                                    &far[BIAS],
                                    &far[X],
                                    &far[W],
                                    &far[OUT],
                                    &far[PREACT],
                                    .activation = product.activation};
    assert_ok(rafter_addmm(test_queue, &args));
    for (int i = OUT; i < ARRAYS; i++)
        copy_lines(FROM_FAR, &near[i]->view, far[i].data, pitch);
    product_check(&call);
    product_free(&call);
}

TEST(slices_of_a_huge_matrix_are_right_in_every_role)
{
    char *memory = allocate((int64_t)LINES * FAR_PITCH);
    for (int i = 0; i < 12; i++) {
        const rafter_dtype dtype = product_types[i % 3];
        const int order = i & 1 ? COLUMN_MAJOR : ROW_MAJOR;
        const int odd = i / 2 % 2;
        check_far_lines((struct product){LINES, LINES, LINES, dtype, order, order,
                                         .out_layout = i < 8 ? ROW_MAJOR : COLUMN_MAJOR,
                                         .bias = FULL_BIAS, .activation = RAFTER_ACTIVATION_RELU,
                                         .preact = true},
                        memory, FAR_PITCH / (int64_t)rafter_dtype_size(dtype) + odd);
    }
    rafter_free(test_queue, memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_very_tall_or_wide_product_is_right_at_the_far_end),
        cmocka_unit_test(more_than_2_to_the_16_tiles_along_one_axis_are_right),
        cmocka_unit_test(split_sums_of_a_wide_layer_are_rounded_once),
        cmocka_unit_test(a_weights_gradient_over_very_many_rows_is_exact),
        cmocka_unit_test(many_tiles_each_get_their_own_bias),
        cmocka_unit_test(an_output_of_more_than_2_to_the_32_elements_is_right),
        cmocka_unit_test(an_x_of_more_than_2_to_the_31_elements_is_right),
        cmocka_unit_test(slices_of_a_huge_matrix_are_right_in_every_role),
    };
    return run_on_backends(ON_ALL | ON_BFLOAT16_PATHS, tests, COUNT_OF(tests));
}
