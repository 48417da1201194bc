/* Training. */
#include "support/neighbours.h"
#include "support/property.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Rows around the case's centres, in the case's type. */
static float *draw_data(struct vpq_case *spec)
{
    struct quantiser q = quantiser_make(*spec);
    float *values = draw_rows(&q, spec->rows);
    *spec = q.spec;
    quantiser_free(&q);
    return values;
}

static rafter_vpq_train_args args_for(const struct vpq_case *spec)
{
    return (rafter_vpq_train_args){sizeof(rafter_vpq_train_args), .pq_dim = spec->pq_dim,
                                   .pq_bits = spec->bits,         .n_centers = spec->centers,
                                   .metric = spec->metric,        .shared_codebook = spec->shared};
}

static struct quantiser train_with(const rafter_vpq_train_args *args)
{
    rafter_vpq *vpq = NULL;
    assert_done(rafter_vpq_train(test_queue, args, &vpq));
    return quantiser_adopt(vpq);
}

static struct quantiser train(const struct vpq_case *spec, const float *values, uint64_t seed)
{
    struct array x = vectors_make(spec, values, spec->rows);
    rafter_vpq_train_args args = args_for(spec);
    args.x = &x.view;
    args.seed = seed;
    const struct quantiser q = train_with(&args);
    array_free(&x);
    return q;
}

/* The mean squared error of a row, with a quantiser that is trained on these rows. */
static double trained_error(const struct vpq_case *spec, const float *values)
{
    struct quantiser q = train(spec, values, 0);
    uint8_t *codes = encode_rows(&q, values, spec->rows);
    const double error = check_codes(&q, values, codes, spec->rows);
    free(codes);
    quantiser_free(&q);
    return error;
}

static void check_at_most(const char *what, double found, double limit)
{
    if (!(found <= limit))
        complain("%s is %.6g, which is above %.6g", what, found, limit);
}

SWEEP(two_distinct_rows_among_many_decode_to_themselves)
{
    for (int variant = 0; variant < 4; variant++) {
        struct vpq_case spec = {SHAPE(5000, 18, 5, 70), .shared = variant & 1};
        float *values = draw_data(&spec);
        /* The second row is every other one, or comes only once. */
        for (int64_t row = 2; row < spec.rows; row++)
            memcpy(values + row * spec.dim, values + (variant & 2 ? 0 : row % 2) * spec.dim,
                   (size_t)spec.dim * sizeof(float));
        check_at_most("the error", trained_error(&spec, values), 0);
        free(values);
    }
}

SWEEP(fewer_rows_than_codewords_are_each_kept)
{
    const int64_t shapes[][2] = {{111, 11}, {1, 1}, {2, 1}, {256, 3}, {5, 40}};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        for (int64_t pq_dim = 4; pq_dim <= 32; pq_dim *= 2) {
            struct vpq_case spec = {SHAPE(shapes[i][0], 32, pq_dim, shapes[i][1])};
            float *values = draw_data(&spec);
            struct quantiser q = train(&spec, values, 0);
            uint8_t *codes = encode_rows(&q, values, spec.rows);
            float *decoded = decode_rows(&q, codes, spec.rows);
            double error = 0;
            for (int64_t place = 0; place < spec.rows * spec.dim; place++)
                error += pow(decoded[place] - values[place], 2);
            /* What an encoder may lose to near ties, for values of about 1. */
            check_at_most("a value's squared error", error / (double)(spec.rows * spec.dim),
                          0x1p-18);
            free(decoded);
            free(codes);
            free(values);
            quantiser_free(&q);
        }
}

SWEEP(rows_of_zeros_train_with_every_metric)
{
    static const float zeros[300 * 8];
    for (rafter_metric metric = RAFTER_METRIC_L2; metric <= RAFTER_METRIC_COSINE; metric++) {
        const struct vpq_case spec = {SHAPE(300, 8, 2, 9), .metric = metric,
                                      .dtype = RAFTER_FLOAT32};
        name_vpq_case(&spec);
        check_at_most("the error", trained_error(&spec, zeros), 0);
    }
}

SWEEP(the_defaults_are_those_of_the_header)
{
    struct vpq_case spec = {SHAPE(900, 30, 8, 30)};
    float *values = draw_data(&spec);
    const rafter_array x = host_matrix(values, RAFTER_FLOAT32, spec.rows, spec.dim);
    rafter_vpq_train_args args = {sizeof args, .x = &x};
    struct quantiser q = train_with(&args);
    assert_int_equal(q.spec.pq_dim, 8);
    assert_int_equal(q.spec.bits, 8);
    assert_int_equal(q.spec.centers, 30);
    assert_int_equal(q.spec.rows, 0);
    assert_int_equal(q.spec.metric, RAFTER_METRIC_L2);
    assert_false(q.spec.shared);
    for (args.iterations = 1; args.iterations <= 25; args.iterations += 24) {
        struct quantiser other = train_with(&args);
        bool same = true;
        for (int64_t i = 0; i < spec.centers * spec.dim; i++)
            same &= other.centers[i] == q.centers[i];
        assert_int_equal(same, args.iterations == 25);
        quantiser_free(&other);
    }
    quantiser_free(&q);
    free(values);
}

SWEEP(the_same_seed_gives_the_same_bytes_and_another_does_not)
{
    const int64_t rows = gpu_or_cpu(20000, 700);
    struct vpq_case specs[] = {{SHAPE(rows, 64, 16, 140)},
                               {SHAPE(rows, 30, 15, 3), .bits = 4, .shared = true},
                               {SHAPE(rows, 150, 7, 20), .bits = 5}};
    for (int i = 0; i < COUNT_OF(specs); i++) {
        float *values = draw_data(&specs[i]);
        struct quantiser q = train(&specs[i], values, 7);
        check_same_quantiser("the second run", &q, train(&specs[i], values, 7));
        struct quantiser other = train(&specs[i], values, 7 + ((uint64_t)1 << 40));
        assert_memory_not_equal(other.codebooks, q.codebooks, 64);
        quantiser_free(&other);
        quantiser_free(&q);
        free(values);
    }
}

static void check_sources(struct vpq_case spec)
{
    float *values = draw_data(&spec);
    struct quantiser q = train(&spec, values, 0);
    spec.layout = COLUMN_MAJOR | ROWS_REVERSED | ONE_BYTE_IN;
    check_same_quantiser("strided", &q, train(&spec, values, 0));
    spec.input_on_host = true;
    check_same_quantiser("from the host", &q, train(&spec, values, 0));

    struct row_source source = {values, spec.rows, spec.dim, .bad_row = -1};
    const rafter_row_reader reader = reader_of(&source);
    rafter_vpq_train_args args = args_for(&spec);
    args.reader = &reader;
    check_same_quantiser("from a reader", &q, train_with(&args));
    check_at_most("the count of rows read", (double)source.reads, (double)spec.rows / 2);
    quantiser_free(&q);
    free(values);
}

SWEEP(a_reader_and_an_array_in_any_place_give_the_same_bytes)
{
    for (int type = 0; type < COUNT_OF(vector_types); type++)
        check_sources(
            (struct vpq_case){SHAPE(10000, 7, 3, 4), .bits = 4, .dtype = vector_types[type]});
}

SWEEP(every_source_of_rows_is_normalised_alike_for_cosine)
{
    for (int64_t dim = 7; dim < 100; dim += 33)
        check_sources(
            (struct vpq_case){SHAPE(10000, dim, 3, 4), .bits = 4, .metric = RAFTER_METRIC_COSINE});
}

/* Whatever its type, layout and place, an array must give what a plain reader of its values does.
 */
PROPERTY(random_cases_are_right, 20)
{
    struct vpq_case spec = random_vpq_case();
    float *values = draw_data(&spec);
    struct row_source source = {values, spec.rows, spec.dim, .bad_row = -1};
    const rafter_row_reader reader = reader_of(&source);
    rafter_vpq_train_args args = args_for(&spec);
    args.reader = &reader;
    args.seed = random_bits();
    struct quantiser q = train(&spec, values, args.seed);
    check_same_quantiser("from a reader", &q, train_with(&args));
    uint8_t *codes = encode_rows(&q, values, spec.rows);
    check_codes(&q, values, codes, spec.rows);
    free(codes);
    quantiser_free(&q);
    free(values);
}

/* Sums the points' offsets from their means, value by value. */
struct step {
    double *sums, *counts;
    double error;
    int64_t size;
};

static struct step step_make(int64_t size)
{
    return (struct step){zeroed((size_t)size, sizeof(double)), zeroed((size_t)size, sizeof(double)),
                         0, size};
}

static void step_add(struct step *step, int64_t place, double offset)
{
    step->sums[place] += offset;
    step->counts[place]++;
    step->error += offset * offset;
}

/* Moving each mean to the middle of its points must gain little, and few may have no points. */
static void step_check(struct step *step, const char *gain_name, const char *unused_name)
{
    double gain = 0;
    double unused = 0;
    for (int64_t i = 0; i < step->size; i++)
        if (step->counts[i] > 0)
            gain += step->sums[i] * step->sums[i] / step->counts[i];
        else
            unused++;
    check_at_most(gain_name, gain / step->error, 0.01);
    check_at_most(unused_name, unused / (double)step->size, 0.01);
    free(step->sums);
    free(step->counts);
}

/* The rows must be few enough that training samples them all. */
static void check_converged(struct vpq_case spec)
{
    float *values = draw_data(&spec);
    struct quantiser q = train(&spec, values, 0);
    uint8_t *codes = encode_rows(&q, values, spec.rows);
    struct step centers = step_make(spec.centers * spec.dim);
    struct step books = step_make((spec.shared ? q.pq_len : spec.dim) * q.codewords);
    double *x = zeroed((size_t)spec.dim, sizeof *x);
    for (int64_t row = 0; row < spec.rows; row++) {
        const uint8_t *encoded = codes + row * q.row_bytes;
        const int64_t first = label_of(encoded) % spec.centers * spec.dim;
        load_vector(&q, values + row * spec.dim, x);
        for (int64_t i = 0; i < spec.dim; i++) {
            const double residual = x[i] - q.centers[first + i];
            const int64_t code = code_of(&q, encoded, i / q.pq_len);
            step_add(&centers, first + i, residual);
            step_add(&books, (spec.shared ? i % q.pq_len : i) * q.codewords + code,
                     residual - codeword_of(&q, i / q.pq_len, code)[i % q.pq_len]);
        }
    }
    step_check(&centers, "the gain from moving the centres", "the share of unused centres");
    step_check(&books, "the gain from moving the codewords", "the share of unused codewords");
    free(x);
    free(codes);
    free(values);
    quantiser_free(&q);
}

SWEEP(each_mean_ends_in_the_middle_of_its_points)
{
    const struct vpq_case specs[] = {
        {SHAPE(1200, 128, 32, 130), .bits = 6},
        {SHAPE(2000, 8, 2, 300)},
        {SHAPE(2000, 6, 3, 10)},
        {SHAPE(1000, 5, 5, 10), .bits = 4},
        {SHAPE(600, 24, 6, 10), .bits = 4, .metric = RAFTER_METRIC_COSINE},
        {SHAPE(600, 47, 6, 10), .bits = 5},
        {SHAPE(600, 100, 32, 10), .bits = 4},
        {SHAPE(400, 201, 14, 10), .bits = 4},
        {SHAPE(400, 75, 2, 3), .bits = 4},
        {SHAPE(300, 832, 208, 4), .bits = 4},
        {SHAPE(gpu_or_cpu(30000, 400), 1024, 64, gpu_or_cpu(128, 2)), .bits = 7},
        {SHAPE(100, 8192, 1024, 3), .bits = 4},
        {SHAPE(1000, 32, 8, 10), .bits = 6, .shared = true},
        {SHAPE(500, 16, 8, 10), .bits = 4, .shared = true},
        {SHAPE(500, 66, 3, 10), .bits = 5, .shared = true},
    };
    for (int i = 0; i < COUNT_OF(specs); i++)
        check_converged(specs[i]);
}

SWEEP(separated_clusters_each_get_a_centre)
{
    for (int64_t dim = 32; dim < 200; dim += 128) {
        struct vpq_case spec = {SHAPE(2000, dim, dim / 4, 8), .bits = 4, .cloud = TIGHT,
                                .contrast = 1000};
        float *values = draw_data(&spec);
        spec.centers = 64;
        /* The clusters' own variance is 1e-6 a value, and 4 bits for 4 values leave about a third.
         */
        check_at_most("a value's squared error", trained_error(&spec, values) / (double)dim,
                      0.4e-6);
        free(values);
    }
}

SWEEP(training_loses_nothing_to_a_scale_or_an_offset)
{
    const double changes[][2] = {{1, 0}, {1e-6, 0}, {1e6, 0}, {1, 1000}, {1e-25, 0}, {1e25, 0}};
    for (int64_t pq_dim = 3; pq_dim <= 12; pq_dim *= 2) {
        double plain = 0;
        for (int i = 0; i < COUNT_OF(changes); i++) {
            struct vpq_case spec = {SHAPE(1000, 24, pq_dim, 12), .bits = 5, .shared = pq_dim == 6,
                                    .scale = changes[i][0], .offset = changes[i][1]};
            float *values = draw_data(&spec);
            const double error = trained_error(&spec, values) / (spec.scale * spec.scale);
            plain = i ? plain : error;
            check_at_most("the change in the error", fabs(error / plain - 1), 0.03);
            free(values);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_distinct_rows_among_many_decode_to_themselves),
        cmocka_unit_test(fewer_rows_than_codewords_are_each_kept),
        cmocka_unit_test(rows_of_zeros_train_with_every_metric),
        cmocka_unit_test(the_defaults_are_those_of_the_header),
        cmocka_unit_test(the_same_seed_gives_the_same_bytes_and_another_does_not),
        cmocka_unit_test(a_reader_and_an_array_in_any_place_give_the_same_bytes),
        cmocka_unit_test(every_source_of_rows_is_normalised_alike_for_cosine),
        property_test(random_cases_are_right),
        cmocka_unit_test(each_mean_ends_in_the_middle_of_its_points),
        cmocka_unit_test(separated_clusters_each_get_a_centre),
        cmocka_unit_test(training_loses_nothing_to_a_scale_or_an_offset),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
