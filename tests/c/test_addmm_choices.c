/* Every way that a GPU can do a product is right, whether or not the selector favours it. */
#include "support/products.h"

#include "addmm/gpu.h"
#include "queue/queue.h"

#include <stdlib.h>

/* With so few, each block has many tiles even in a small product. */
enum { FEW_MULTIPROCESSORS = 2 };

/* A sanitizer is hundreds of times slower, so it may ask for every so many choices. */
static bool is_skipped(void)
{
    static long seen;
    const char *stride = getenv("RAFTER_TEST_STRIDE");
    return stride && seen++ % strtol(stride, NULL, 10) != 0;
}

/* Returns whether the choice applies. */
static bool check_choice(const struct product_call *call, struct choice choice)
{
    const rafter_addmm_args args = product_args(call);
    struct gpu_stream stream = test_queue->stream;
    struct addmm_problem problem;
    assert_ok(addmm_describe(ADDMM_RUN, test_device, &args, &problem));
    if (!addmm_choice_fits(&stream.gpu, &problem, choice))
        return false;
    if (is_skipped())
        return true;
    if (random_below(4) > 0)
        stream.gpu.multiprocessors = FEW_MULTIPROCESSORS;
    const struct plan plan = addmm_plan(&problem, choice);
    void *scratch = NULL;
    product_upload(call);
    assert_ok(rafter_alloc(test_queue, (size_t)plan.scratch_bytes, &scratch));
    assert_ok(addmm_run_plan(&stream, &problem, plan, scratch));
    assert_ok(rafter_queue_wait(test_queue));
    rafter_free(test_queue, scratch);
    product_check(call);
    return true;
}

static void check_every_choice(struct product product)
{
    int checked = 0;
    struct product_call call = product_make(product);
    for (enum tile_id tile = 0; tile < TILE_COUNT; tile++)
        for (enum pairing pairing = UNPAIRED; pairing <= SHARING_W; pairing++)
            checked += check_choice(&call, (struct choice){tile, pairing, random_below(4) ? 1 : 3});
    assert_true(checked > 0);
    product_free(&call);
}

TEST(every_choice_is_right_for_each_type_and_order_of_operands)
{
    seed_random(1);
    for (int i = 0; i < 16; i++)
        check_every_choice((struct product){
            530, 333, 200, product_types[min64(i / 4, 2)],
            .x_layout = ALIGNED_LINES | (i & 1 ? COLUMN_MAJOR : 0),
            .w_layout = ALIGNED_LINES | (i & 2 ? COLUMN_MAJOR : 0), .bias_layout = ALIGNED_LINES,
            .out_layout = ALIGNED_LINES, .bias = i % 3 ? FULL_BIAS : ROW_BIAS, .tf32 = i < 12});
}

TEST(the_choice_for_a_short_sum_is_right_for_operands_at_any_alignment)
{
    const int64_t ms[] = {1, 17, 128, 270, 271};
    const int64_t ns[] = {8, 200, 256, 312};
    const int64_t ks[] = {1, 2, 15, 17, 32, 50, SHALLOW_K - 1, SHALLOW_K};
    const int layouts[] = {ROW_MAJOR, COLUMN_MAJOR, ALIGNED_LINES, ALIGNED_LINES | COLUMN_MAJOR};
    const enum bias_kind biases[] = {NO_BIAS, ROW_BIAS, FULL_BIAS, BIAS_IS_OUT};
    seed_random(2);
    for (int i = 0; i < 128; i++) {
        struct product_call call = product_make((struct product){
            ms[i % COUNT_OF(ms)], ns[random_below(COUNT_OF(ns))], ks[i / 16],
            product_types[random_below(2)], .x_layout = layouts[i % 4],
            .w_layout = layouts[i / 4 % 4], .bias = biases[random_below(COUNT_OF(biases))],
            .activation = i % 3 ? RAFTER_ACTIVATION_RELU : RAFTER_ACTIVATION_NONE,
            ACTIVATION_COLS(5), .preact = i % 3 == 1});
        array_shift(&call.x, 2 * (int)random_below(8));
        array_shift(&call.w, 4 * (int)random_below(4));
        assert_true(check_choice(&call, (struct choice){TILE_SHALLOW, UNPAIRED, 1}));
        product_free(&call);
    }
}

TEST(every_choice_is_right_for_random_products)
{
    for (uint64_t seed = 0; seed < 24; seed++) {
        seed_random(seed);
        check_every_choice(random_product());
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_choice_is_right_for_each_type_and_order_of_operands),
        cmocka_unit_test(the_choice_for_a_short_sum_is_right_for_operands_at_any_alignment),
        cmocka_unit_test(every_choice_is_right_for_random_products),
    };
    return run_on_backends(ON_GPU, tests, COUNT_OF(tests));
}
