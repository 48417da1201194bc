/* Encoding data on which short floats and expanded squares go wrong. */
#include "support/codes.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Each way to find labels, and each way to find codes. */
static const struct vpq_case shapes[] = {
    {SHAPE(0, 128, 32, 300)},          {SHAPE(0, 96, 48, 140), .shared = true},
    {SHAPE(0, 20, 20, 300)},           {SHAPE(0, 200, 25, 140), .bits = 7, .shared = true},
    {SHAPE(0, 64, 32, 40), .bits = 4}, {SHAPE(0, 45, 3, 40), .bits = 5},
    {SHAPE(0, 60, 2, 40), .bits = 6},
};

static void check_cloud(struct vpq_case data)
{
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        struct vpq_case spec = shapes[i];
        spec.rows = gpu_or_cpu(1000, 60);
        spec.cloud = data.cloud;
        spec.contrast = data.contrast;
        spec.scale = data.scale;
        spec.offset = data.offset;
        spec.dtype = data.dtype;
        check_encode(spec);
    }
}

SWEEP(tiny_and_huge_values_lose_nothing)
{
    check_cloud((struct vpq_case){.scale = 1e-6});
    check_cloud((struct vpq_case){.scale = 1e6});
    check_cloud((struct vpq_case){.scale = 1e-6, .dtype = RAFTER_FLOAT16});
    check_cloud((struct vpq_case){.scale = 8000, .dtype = RAFTER_FLOAT16});
}

SWEEP(values_whose_squares_leave_float32_lose_nothing)
{
    check_cloud((struct vpq_case){.scale = 1e-25});
    check_cloud((struct vpq_case){.scale = 1e25});
}

SWEEP(a_large_mean_loses_nothing)
{
    check_cloud((struct vpq_case){.offset = 1000});
    check_cloud((struct vpq_case){.offset = -1e6, .scale = 10});
}

SWEEP(tight_clusters_lose_nothing)
{
    check_cloud((struct vpq_case){.cloud = TIGHT, .contrast = 100});
    check_cloud((struct vpq_case){.cloud = TIGHT, .contrast = 1e5});
}

SWEEP(close_centres_in_distant_groups_are_told_apart)
{
    check_cloud((struct vpq_case){.cloud = NESTED, .contrast = 30});
    check_cloud((struct vpq_case){.cloud = NESTED, .contrast = 1e4});
}

/* Thousands of such rows take other kernels than a few do. */
SWEEP(many_rows_among_close_centres_get_the_labels_that_a_few_do)
{
    const struct vpq_case kinds[] = {
        {SHAPE(0, 128, 32, 300)}, {SHAPE(0, 21, 3, 4200)}, {SHAPE(0, 200, 25, 600)}};
    const double contrasts[] = {15, 200, 1e5};
    for (int i = 0; i < COUNT_OF(kinds) * COUNT_OF(contrasts); i++) {
        struct vpq_case spec = kinds[i % COUNT_OF(kinds)];
        spec.rows = gpu_or_cpu(6000, 30);
        spec.bits = 4;
        spec.cloud = NESTED;
        spec.contrast = contrasts[i / COUNT_OF(kinds)];
        struct quantiser q = quantiser_make(spec);
        float *values = draw_rows(&q, spec.rows);
        uint8_t *codes = encode_rows(&q, values, spec.rows);
        uint8_t *few = encode_rows(&q, values, spec.rows / 3);
        check_codes(&q, values, codes, spec.rows);
        check_same_rows("a third of the rows", few, codes, spec.rows / 3, q.row_bytes);
        free(few);
        free(codes);
        free(values);
        quantiser_free(&q);
    }
}

SWEEP(far_rows_are_encoded_and_spoil_no_others)
{
    check_cloud((struct vpq_case){.cloud = FAR_ROWS, .contrast = 100});
    check_cloud((struct vpq_case){.cloud = FAR_ROWS, .contrast = 1e8});
}

SWEEP(rows_too_far_to_square_are_encoded)
{
    check_cloud((struct vpq_case){.cloud = FAR_ROWS, .contrast = FLT_MAX / 8});
}

SWEEP(a_far_centre_and_codeword_spoil_no_others)
{
    check_cloud((struct vpq_case){.cloud = FAR_MEANS, .contrast = 100});
    check_cloud((struct vpq_case){.cloud = FAR_MEANS, .contrast = 1e6});
    check_cloud((struct vpq_case){.cloud = FAR_MEANS, .contrast = 1e13});
    check_cloud((struct vpq_case){.cloud = FAR_MEANS, .contrast = 1e30});
}

SWEEP(rows_between_the_rest_and_a_far_centre_go_to_the_nearer)
{
    enum { ROWS = 400, DIM = 2 };
    for (int64_t centers = 2; centers < 300; centers *= 5) {
        struct quantiser q = quantiser_make(
            (struct vpq_case){SHAPE(ROWS, DIM, 1, centers), .cloud = FAR_MEANS, .contrast = 1000});
        float *values = draw_rows(&q, ROWS);
        for (int64_t row = 0; row < ROWS; row++)
            for (int64_t i = 0; i < DIM; i++)
                values[row * DIM + i] = q.centers[centers / 2 * DIM + i] * (float)row / (float)ROWS;
        uint8_t *codes = encode_rows(&q, values, ROWS);
        check_codes(&q, values, codes, ROWS);
        free(codes);
        free(values);
        quantiser_free(&q);
    }
}

SWEEP(zero_and_one_are_told_apart_beside_a_fill_value)
{
    const float center = 0;
    const float words[16] = {0, 1e30F, 1};
    const float values[] = {1, 0, 1e30F, 0.6F, 0.4F};
    const rafter_array centers = host_matrix(&center, RAFTER_FLOAT32, 1, 1);
    const rafter_array codebooks = host_matrix(words, RAFTER_FLOAT32, COUNT_OF(words), 1);
    const rafter_vpq_create_args args = {sizeof args, &centers, .codebooks = &codebooks};
    rafter_vpq *vpq = NULL;
    assert_ok(rafter_vpq_create(test_queue, &args, &vpq));
    struct quantiser q = quantiser_adopt(vpq);
    uint8_t *codes = encode_rows(&q, values, COUNT_OF(values));
    check_codes(&q, values, codes, COUNT_OF(values));
    free(codes);
    quantiser_free(&q);
}

SWEEP(exact_ties_go_to_one_of_the_nearest)
{
    check_cloud((struct vpq_case){.cloud = LATTICE});
}

SWEEP(near_ties_go_to_the_nearer)
{
    check_cloud((struct vpq_case){.cloud = BOUNDARIES});
    check_cloud((struct vpq_case){.cloud = TWINS, .contrast = 1000});
}

SWEEP(duplicate_centres_and_codewords_work)
{
    check_cloud((struct vpq_case){.cloud = TWINS, .contrast = INFINITY});
    check_cloud((struct vpq_case){.cloud = SINGLE_POINT});
    check_cloud((struct vpq_case){.cloud = SINGLE_POINT, .offset = 3});
}

SWEEP(codewords_on_one_line_work)
{
    check_cloud((struct vpq_case){.cloud = FLAT});
}

SWEEP(cosine_takes_rows_of_any_length_or_none)
{
    const float lengths[] = {1, 0, 1e-30F, 1e30F, 1e-20F, 1e20F};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        struct vpq_case spec = shapes[i];
        spec.rows = gpu_or_cpu(300, 30);
        spec.metric = RAFTER_METRIC_COSINE;
        struct quantiser q = quantiser_make(spec);
        float *values = draw_rows(&q, spec.rows);
        for (int64_t place = 0; place < spec.rows * spec.dim; place++)
            values[place] *= lengths[place / spec.dim % COUNT_OF(lengths)];
        uint8_t *codes = encode_rows(&q, values, spec.rows);
        check_codes(&q, values, codes, spec.rows);
        free(codes);
        free(values);
        quantiser_free(&q);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiny_and_huge_values_lose_nothing),
        cmocka_unit_test(values_whose_squares_leave_float32_lose_nothing),
        cmocka_unit_test(a_large_mean_loses_nothing),
        cmocka_unit_test(tight_clusters_lose_nothing),
        cmocka_unit_test(close_centres_in_distant_groups_are_told_apart),
        cmocka_unit_test(many_rows_among_close_centres_get_the_labels_that_a_few_do),
        cmocka_unit_test(far_rows_are_encoded_and_spoil_no_others),
        cmocka_unit_test(rows_too_far_to_square_are_encoded),
        cmocka_unit_test(a_far_centre_and_codeword_spoil_no_others),
        cmocka_unit_test(rows_between_the_rest_and_a_far_centre_go_to_the_nearer),
        cmocka_unit_test(zero_and_one_are_told_apart_beside_a_fill_value),
        cmocka_unit_test(exact_ties_go_to_one_of_the_nearest),
        cmocka_unit_test(near_ties_go_to_the_nearer),
        cmocka_unit_test(duplicate_centres_and_codewords_work),
        cmocka_unit_test(codewords_on_one_line_work),
        cmocka_unit_test(cosine_takes_rows_of_any_length_or_none),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
