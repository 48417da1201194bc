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

TEST(every_choice_is_right_for_a_short_sum_of_operands_at_any_alignment)
{
    const int layouts[] = {ALIGNED_LINES, ROW_MAJOR, ALIGNED_LINES, ODD_LINES | ONE_ELEMENT_IN};
    seed_random(2);
    for (int i = 0; i < 16; i++)
        check_every_choice((struct product){
            270 + i / 8, 200 + i % 3 * 56, SHALLOW_K - i * 2 - i / 8, product_types[i % 3 % 2],
            .x_layout = layouts[i / 4] | (i & 1 ? COLUMN_MAJOR : 0),
            .w_layout = layouts[i / 4] | (i & 2 ? COLUMN_MAJOR : 0),
            .bias = (enum bias_kind[]){ROW_BIAS, FULL_BIAS, NO_BIAS, BIAS_IS_OUT}[i % 5 % 4],
            .activation = i % 3 ? RAFTER_ACTIVATION_RELU : RAFTER_ACTIVATION_NONE,
            ACTIVATION_COLS(75), .preact = i % 3 == 1});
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
        cmocka_unit_test(every_choice_is_right_for_a_short_sum_of_operands_at_any_alignment),
        cmocka_unit_test(every_choice_is_right_for_random_products),
    };
    return run_on_backends(ON_GPU, tests, COUNT_OF(tests));
}
