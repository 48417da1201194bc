/* Each of vpq's kernels once, on so little data that the slowest sanitizer gets through it. */
#include "support/neighbours.h"

#include <stdlib.h>

SWEEP(each_kind_of_encode_is_right)
{
    const struct vpq_case specs[] = {
        {SHAPE(270, 128, 32, 700), .bits = 6},
        {SHAPE(70, 96, 48, 130), .shared = true},
        {SHAPE(70, 64, 32, 9), .bits = 4, .dtype = RAFTER_FLOAT16},
        {SHAPE(70, 21, 21, 9), .bits = 5, .cloud = FAR_ROWS, .contrast = 100},
        {SHAPE(70, 32, 11, 260), .cloud = TWINS, .contrast = 1e4},
        {SHAPE(2500, 8, 2, 400), .bits = 4, .cloud = NESTED, .contrast = 1000},
        {SHAPE(70, 8, 4, 9), .bits = 4, .cloud = FAR_MEANS, .contrast = 1e30},
        {SHAPE(140, 392, 49, 260), .bits = 5, .shared = true, .dtype = RAFTER_UINT8},
        {SHAPE(70, 45, 3, 9), .bits = 7, .metric = RAFTER_METRIC_COSINE, .layout = COLUMN_MAJOR},
        {SHAPE(70, 131, 3, 9), .bits = 4, .input_on_host = true, .output_on_host = true},
    };
    for (int i = 0; i < COUNT_OF(specs); i++)
        check_encode(specs[i]);
}

SWEEP(each_kind_of_decode_is_right)
{
    check_decode((struct vpq_case){SHAPE(70, 128, 32, 9)});
    check_decode((struct vpq_case){SHAPE(70, 45, 23, 9), .bits = 5, .layout = ONE_BYTE_IN});
}

SWEEP(each_kind_of_search_is_right)
{
    const struct vpq_case specs[] = {
        {SHAPE(1500, 16, 8, 12)},
        {SHAPE(300, 21, 7, 140), .bits = 5, .metric = RAFTER_METRIC_COSINE},
        {SHAPE(70, 9, 9, 2), .bits = 4},
        {SHAPE(70, 9, 9, 2), .bits = 6},
        {SHAPE(70, 9, 9, 2), .bits = 7},
        {SHAPE(40, 300, 300, 2), .shared = true, .metric = RAFTER_METRIC_INNER_PRODUCT},
    };
    for (int i = 0; i < COUNT_OF(specs); i++) {
        struct corpus corpus = corpus_make(specs[i]);
        corpus_add(&corpus, specs[i].rows / 2, AS_CODES);
        check_search_of(&corpus, (struct search){ASK(3, 5, 4), REFINE_ON_DEVICE});
        corpus_add(&corpus, specs[i].rows / 2, WITH_IDS);
        check_search_of(&corpus, (struct search){ASK(1, i ? 10 : 300, 12)});
        corpus_free(&corpus);
    }
}

SWEEP(each_kind_of_training_gives_a_quantiser_that_works)
{
    const struct vpq_case specs[] = {
        {SHAPE(150, 16, 4, 5), .bits = 4},
        {SHAPE(70, 7, 4, 3), .bits = 5, .shared = true, .metric = RAFTER_METRIC_COSINE},
        {SHAPE(70, 135, 5, 3), .bits = 4},
    };
    for (int i = 0; i < COUNT_OF(specs); i++) {
        const struct vpq_case *spec = &specs[i];
        struct quantiser random = quantiser_make(*spec);
        float *values = draw_rows(&random, spec->rows);
        struct array x = vectors_make(&random.spec, values, spec->rows);
        const rafter_vpq_train_args args = {sizeof args,
                                            &x.view,
                                            .pq_dim = spec->pq_dim,
                                            .pq_bits = spec->bits,
                                            .n_centers = spec->centers,
                                            .iterations = 2,
                                            .metric = spec->metric,
                                            .shared_codebook = spec->shared};
        rafter_vpq *vpq = NULL;
        assert_done(rafter_vpq_train(test_queue, &args, &vpq));
        struct quantiser trained = quantiser_adopt(vpq);
        double errors[2];
        for (int j = 0; j < 2; j++) {
            const struct quantiser *q = j ? &trained : &random;
            uint8_t *codes = encode_view(q, &x.view);
            errors[j] = check_codes(q, values, codes, spec->rows);
            free(codes);
        }
        if (!(errors[1] < errors[0]))
            complain("the error is %g, but random codewords give %g", errors[1], errors[0]);
        quantiser_free(&trained);
        quantiser_free(&random);
        array_free(&x);
        free(values);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_encode_is_right),
        cmocka_unit_test(each_kind_of_decode_is_right),
        cmocka_unit_test(each_kind_of_search_is_right),
        cmocka_unit_test(each_kind_of_training_gives_a_quantiser_that_works),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
