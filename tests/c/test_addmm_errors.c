/* Bad input to addmm, and input that only looks bad. */
#include "support/products.h"

#include <float.h>

static struct product_call full_call(int64_t m, int64_t n, int64_t k)
{
    return product_make((struct product){m, n, k, .bias = FULL_BIAS, FACTORS(1, 1),
                                         .activation = RAFTER_ACTIVATION_RELU, ACTIVATION_COLS(n),
                                         .preact = true});
}

/* The query looks at neither devices nor addresses, so it passes what is wrong only in those. */
static void check_refused(const struct product_call *call, const char *text, bool by_query)
{
    assert_refused(product_run(call), text);
    product_check_untouched(call);
    const rafter_addmm_args args = product_args(call);
    size_t bytes = 0;
    if (by_query)
        assert_refused(rafter_addmm_scratch(test_queue, &args, &bytes), text);
    else
        assert_ok(rafter_addmm_scratch(test_queue, &args, &bytes));
}

/* These change a copy of the call named good, and leave its buffers alone. */
#define CHANGED(change, text, by_query)                                                            \
    do {                                                                                           \
        struct product_call call = good;                                                           \
        change;                                                                                    \
        check_refused(&call, text, by_query);                                                      \
    } while (0)
#define REFUSED(change, text) CHANGED(change, text, true)
#define REFUSED_TO_RUN(change, text) CHANGED(change, text, false)

/* Refusals must leave the queue usable. */
static void finish(struct product_call *call)
{
    assert_ok(product_run(call));
    product_check(call);
    product_free(call);
}

TEST(a_bad_shape_is_named_and_nothing_is_written)
{
    struct product_call good = full_call(6, 4, 5);
    REFUSED(call.w.view.shape[0] = 4,
            "x has shape [6, 5] and w has shape [4, 4], but w needs a row");
    REFUSED(call.x.view.rank = 1, "x has shape [6], but it must have two axes");
    REFUSED(call.w.view.rank = 3, "w has shape [5, 4, 0], but it must have two axes");
    REFUSED(call.w.view.rank = 0, "w has shape [], but it must have two axes");
    REFUSED(call.out.view.shape[0] = 5,
            "out has shape [5, 4], but the product of x and w has [6, 4]");
    REFUSED(call.out.view.shape[1] = 1, "out has shape [6, 1], but the product");
    REFUSED(call.out.view.rank = 1, "out has shape [6], but the product");
    REFUSED(call.preact.view.shape[1] = 3, "preact_out has shape [6, 3], but the product");
    REFUSED(call.bias.view.shape[0] = 3,
            "bias has shape [3, 4], which does not broadcast to the product's [6, 4]");
    REFUSED(call.bias.view.shape[1] = 0, "bias has shape [6, 0], which does not broadcast");
    REFUSED(call.bias.view.rank = 1, "bias has shape [6], which does not broadcast");
    REFUSED(call.bias.view.rank = 3, "bias has shape [6, 4, 0], which does not broadcast");
    REFUSED(call.x.view.shape[0] = (int64_t)1 << 31, "x has shape [2147483648, 5], but each axis");
    REFUSED(call.w.view.shape[1] = (int64_t)1 << 31, "w has shape [5, 2147483648], but each axis");
    REFUSED(call.x.view.shape[1] = -5, "x has shape [6, -5], with a negative length");
    REFUSED(call.bias.view.rank = 9, "bias has 9 axes");
    REFUSED(call.w.view.strides[0] = INT64_MIN, "w has shape [5, 4], and with its strides spans");
    finish(&good);
}

TEST(a_bad_type_is_named_and_nothing_is_written)
{
    struct product_call good = full_call(6, 4, 5);
    REFUSED(call.w.view.dtype = RAFTER_FLOAT16, "w is float16, but x is bfloat16");
    REFUSED(call.bias.view.dtype = RAFTER_FLOAT32, "bias is float32, but x is bfloat16");
    REFUSED(call.out.view.dtype = RAFTER_INT16, "out is int16, but x is bfloat16");
    REFUSED(call.preact.view.dtype = RAFTER_FLOAT16, "preact_out is float16, but x is bfloat16");
    REFUSED(call.x.view.dtype = RAFTER_FLOAT64,
            "x is float64, but it must be bfloat16, float16 or float32");
    REFUSED(call.x.view.dtype = RAFTER_INT16, "x is int16, but it must be");
    REFUSED(call.x.view.dtype = 99, "x has dtype 99");
    REFUSED(call.out.view.dtype = 0, "out has dtype 0");
    finish(&good);
}

TEST(an_array_that_is_elsewhere_is_named_and_nothing_is_written)
{
    struct product_call good = full_call(6, 4, 5);
    const bool on_cpu = test_device == RAFTER_CPU;
    REFUSED_TO_RUN(call.x.view.device = on_cpu ? 0 : RAFTER_CPU,
                   on_cpu ? "x is on cuda:0, but the call runs on cpu"
                          : "x is on cpu, but the call runs on cuda:0");
    REFUSED_TO_RUN(call.w.view.device = 5, "w is on cuda:5, but the call runs on");
    REFUSED_TO_RUN(call.bias.view.device = 5, "bias is on cuda:5");
    REFUSED_TO_RUN(call.out.view.device = 5, "out is on cuda:5");
    REFUSED_TO_RUN(call.preact.view.device = 5, "preact_out is on cuda:5");
    REFUSED_TO_RUN(call.x.view.data = NULL, "x has shape [6, 5], but its data is NULL");
    REFUSED_TO_RUN(call.bias.view.data = NULL, "bias has shape [6, 4], but its data is NULL");
    REFUSED_TO_RUN(call.out.view.data = NULL, "out has shape [6, 4], but its data is NULL");
    finish(&good);
}

TEST(a_bad_option_is_named_and_nothing_is_written)
{
    struct product_call good = full_call(6, 4, 5);
    REFUSED(call.product.activation = 4, "activation is 4, which is not a rafter_activation");
    REFUSED(call.product.activation = (rafter_activation)-1, "activation is -1");
    REFUSED(call.product.activation_cols = 5,
            "activation_cols is 5, but it must be from 0 to w's 4 columns");
    REFUSED(call.product.activation_cols = -1, "activation_cols is -1");
    REFUSED(call.product.alpha = 1e39, "alpha is 1e+39, which is too large for float32");
    REFUSED(call.product.beta = -DBL_MAX, "beta is -1.79769e+308, which is too large");
    finish(&good);
}

TEST(a_call_with_nothing_to_compute_is_checked_all_the_same)
{
    struct product_call good = full_call(0, 4, 5);
    REFUSED(call.w.view.shape[0] = 4, "w needs a row for each column of x");
    finish(&good);
    good = product_make((struct product){6, 4, 5, .bias = ROW_BIAS, FACTORS(0, 0)});
    REFUSED(call.w.view.shape[0] = 4, "w needs a row for each column of x");
    REFUSED(call.bias.view.shape[0] = 3, "bias has shape [3], which does not broadcast");
    finish(&good);
}

static rafter_array transpose(rafter_array view)
{
    const int64_t row_stride = view.strides[0];
    view.strides[0] = view.strides[1];
    view.strides[1] = row_stride;
    return view;
}

TEST(an_output_that_shares_memory_is_refused)
{
    struct product_call good = full_call(6, 6, 6);
    const rafter_array out = good.out.view;
    const rafter_array preact = good.preact.view;
    char *const last = good.out.device + array_offset(&good.out, 35);
    REFUSED_TO_RUN(call.x.view = out, "out shares memory with x");
    REFUSED_TO_RUN(call.w.view = transpose(out), "out shares memory with w");
    REFUSED_TO_RUN(call.x.view.data = last + 1, "out shares memory with x");
    REFUSED_TO_RUN(call.x.view = preact, "preact_out shares memory with x");
    REFUSED_TO_RUN(call.w.view = preact, "preact_out shares memory with w");
    REFUSED_TO_RUN(call.bias.view = preact, "preact_out shares memory with bias");
    REFUSED_TO_RUN(call.preact.view = out, "out shares memory with ");
    REFUSED_TO_RUN(call.preact.view.data = last, "out shares memory with preact_out");
    REFUSED_TO_RUN(call.out.view.strides[0] = 0, "out has strides that put several elements");
    REFUSED_TO_RUN(call.out.view.strides[0] = 5, "out has strides that put several elements");
    REFUSED_TO_RUN(call.preact.view.strides[1] = 0, "preact_out has strides that put several");
    finish(&good);
}

TEST(a_bias_may_be_all_of_out_but_no_other_view_of_it)
{
    struct product_call good =
        product_make((struct product){6, 6, 6, .bias = BIAS_IS_OUT, .preact = true});
    const rafter_array out = good.out.view;
    const char *const text = "out shares memory with bias";
    REFUSED_TO_RUN(call.bias.view = transpose(out), text);
    REFUSED_TO_RUN(call.bias.view.data = (char *)out.data + 2, text);
    REFUSED_TO_RUN(call.bias.view.shape[0] = 1, text);
    REFUSED_TO_RUN(call.bias.view.shape[1] = 1, text);
    REFUSED_TO_RUN(call.bias.view.strides[0] = 0, text);
    REFUSED_TO_RUN(call.bias.view.rank = 0, text);
    REFUSED_TO_RUN(call.x.view = out, "out shares memory with x");
    REFUSED_TO_RUN(call.preact.view = out, "out shares memory with ");
    finish(&good);
}

TEST(scratch_that_shares_memory_is_refused)
{
    struct product_call call = full_call(6, 6, 6);
    product_upload(&call);
    rafter_addmm_args args = product_args(&call);
    args.scratch = call.bias.view.data;
    args.scratch_bytes = 1;
    assert_refused(rafter_addmm(test_queue, &args), "scratch shares memory with bias");
    args.scratch = call.out.device;
    args.scratch_bytes = SIZE_MAX;
    assert_refused(rafter_addmm(test_queue, &args), " shares memory with ");
    product_check_untouched(&call);
    finish(&call);
}

TEST(inputs_may_share_memory)
{
    struct product_call good = full_call(40, 40, 40);
    struct product_call call = good;
    call.w = call.bias = good.x;
    call.w.view = transpose(good.x.view);
    assert_ok(product_run(&call));
    product_check(&call);
    product_free(&good);
}

TEST(missing_pointers_are_refused)
{
    struct product_call call = full_call(6, 4, 5);
    const rafter_addmm_args good = product_args(&call);
    rafter_addmm_args args[] = {good, good, good, good};
    args[0].x = args[1].w = args[2].out = NULL;
    args[3].struct_size = 0;
    const char *const texts[] = {"x is NULL", "w is NULL", "out is NULL", "struct_size"};
    size_t bytes = 0;
    product_upload(&call);
    for (int i = 0; i < COUNT_OF(args); i++) {
        assert_refused(rafter_addmm(test_queue, &args[i]), texts[i]);
        assert_refused(rafter_addmm_scratch(test_queue, &args[i], &bytes), texts[i]);
    }
    assert_refused(rafter_addmm(NULL, &good), "queue is NULL");
    assert_refused(rafter_addmm(test_queue, NULL), "args is NULL");
    assert_refused(rafter_addmm_scratch(NULL, &good, &bytes), "queue is NULL");
    assert_refused(rafter_addmm_scratch(test_queue, NULL, &bytes), "args is NULL");
    assert_refused(rafter_addmm_scratch(test_queue, &good, NULL), "bytes is NULL");
    product_check_untouched(&call);
    finish(&call);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_shape_is_named_and_nothing_is_written),
        cmocka_unit_test(a_bad_type_is_named_and_nothing_is_written),
        cmocka_unit_test(an_array_that_is_elsewhere_is_named_and_nothing_is_written),
        cmocka_unit_test(a_bad_option_is_named_and_nothing_is_written),
        cmocka_unit_test(a_call_with_nothing_to_compute_is_checked_all_the_same),
        cmocka_unit_test(an_output_that_shares_memory_is_refused),
        cmocka_unit_test(a_bias_may_be_all_of_out_but_no_other_view_of_it),
        cmocka_unit_test(scratch_that_shares_memory_is_refused),
        cmocka_unit_test(inputs_may_share_memory),
        cmocka_unit_test(missing_pointers_are_refused),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
