/* Fails each step of addmm's calls in turn. */
#include "support/failures.h"
#include "support/products.h"

static void check_call(struct product product)
{
    struct product_call call = product_make(product);
    const rafter_addmm_args args = product_args(&call);
    for (begin_failures(); next_failure();) {
        size_t bytes = 0;
        SURVIVE(rafter_addmm_scratch(test_queue, &args, &bytes));
        product_upload(&call);
        /* Only the last step writes, so even a bias that is out is still there to try again. */
        if (FAILS(rafter_addmm(test_queue, &args))) {
            product_check_untouched(&call);
            assert_done(rafter_addmm(test_queue, &args));
        }
        if (kernels_run())
            product_check(&call);
    }
    product_free(&call);
}

SWEEP(a_product_survives_each_failure)
{
    check_call((struct product){40, 48, 32, .bias = FULL_BIAS, .preact = true});
    check_call((struct product){1, 20, 9, .dtype = RAFTER_FLOAT32, .bias = ROW_BIAS});
    check_call((struct product){5, 7, 0, .bias = ROW_BIAS});
}

SWEEP(so_does_one_that_is_repacked_and_split)
{
    check_call((struct product){9, 11, gpu_or_cpu(4001, 301), .x_layout = ODD_LINES,
                                .w_layout = SPACED, .bias = BIAS_IS_OUT});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_product_survives_each_failure),
        cmocka_unit_test(so_does_one_that_is_repacked_and_split),
    };
    return run_with_failures(tests, COUNT_OF(tests));
}
