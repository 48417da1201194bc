/* The same call gives the same bits. A race in a pipeline may show in one run of hundreds. */
#include "support/products.h"

#include <stdlib.h>
#include <string.h>

enum { GPU_RUNS = 1000, PERIOD = 61 };

/* Fractions make the order of a sum show. A CPU's runs differ in the number of threads. */
static void check_repeats(struct product product)
{
    const char *const threads[] = {"1", "3", "16"};
    const bool on_cpu = test_device == RAFTER_CPU;
    product.fractions = true;
    product.period = PERIOD;
    struct product_call call = product_make(product);
    assert_ok(product_run(&call));
    product_check(&call);
    const struct array *out = &call.out;
    char *first = array_download(out);
    char *found = zeroed(out->bytes, 1);
    void *blank = NULL;
    assert_ok(rafter_alloc(test_queue, out->bytes, &blank));
    assert_ok(rafter_copy(test_queue, blank, out->host, out->bytes));
    const rafter_addmm_args args = product_args(&call);
    for (int run = 0; run < (on_cpu ? COUNT_OF(threads) : GPU_RUNS); run++) {
        /* Otherwise a tile that was never stored would keep the right answer. */
        assert_ok(rafter_copy(test_queue, out->device, blank, out->bytes));
        setenv("RAFTER_NUM_THREADS", threads[run % COUNT_OF(threads)], 1);
        assert_ok(rafter_addmm(test_queue, &args));
        unsetenv("RAFTER_NUM_THREADS");
        assert_ok(rafter_copy(test_queue, found, out->device, out->bytes));
        if (memcmp(found, first, out->bytes) != 0) {
            print_error("repeat %d differs from the first run\n", run);
            product_check(&call); /* Names an element, if one is wrong as well as different. */
            fail();
        }
    }
    rafter_free(test_queue, blank);
    free(found);
    free(first);
    product_free(&call);
}

/* Enough for several tiles on each processor. */
static int64_t many_rows(void)
{
    return test_device == RAFTER_CPU ? 1000 : 20000;
}

TEST(many_tiles_with_a_bias_each_give_the_same_bits)
{
    check_repeats((struct product){many_rows(), 512, 256, .bias = FULL_BIAS});
}

/* With so short a sum, each tile's loads and stores run into those of the next. */
TEST(many_short_tiles_added_in_place_give_the_same_bits)
{
    check_repeats((struct product){many_rows() + 1, 264, 40, RAFTER_FLOAT16, .bias = BIAS_IS_OUT,
                                   .activation = RAFTER_ACTIVATION_SILU, ACTIVATION_COLS(100),
                                   .preact = true});
}

TEST(split_sums_give_the_same_bits)
{
    check_repeats((struct product){64, 256, 14336, .x_layout = COLUMN_MAJOR, .bias = ROW_BIAS});
    check_repeats((struct product){33, 50, 20001, .dtype = RAFTER_FLOAT32});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_tiles_with_a_bias_each_give_the_same_bits),
        cmocka_unit_test(many_short_tiles_added_in_place_give_the_same_bits),
        cmocka_unit_test(split_sums_give_the_same_bits),
    };
    return run_on_backends(ON_ALL | ON_BFLOAT16_PATHS, tests, COUNT_OF(tests));
}
