/* Searching the codes, and refining by the original vectors. */
#include "support/neighbours.h"
#include "support/property.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const rafter_metric metrics[] = {RAFTER_METRIC_L2, RAFTER_METRIC_INNER_PRODUCT,
                                        RAFTER_METRIC_COSINE};

static void check_searches(struct vpq_case spec, const struct search *searches, int count)
{
    struct corpus corpus = corpus_make(spec);
    corpus_add(&corpus, spec.rows, WITH_IDS);
    for (int i = 0; i < count; i++)
        check_search_of(&corpus, searches[i]);
    corpus_free(&corpus);
}

static void check_metric(rafter_metric metric)
{
    const int64_t queries = gpu_or_cpu(40, 5);
    const struct search searches[] = {
        {ASK(queries, 10, 8)}, {ASK(queries, 1, 1)}, {ASK(queries, 100, 50)}};
    for (int shared = 0; shared < 2; shared++)
        check_searches(
            (struct vpq_case){SHAPE(3000, 64, 16, 50), .metric = metric, .shared = shared},
            searches, COUNT_OF(searches));
}

SWEEP(l2_finds_the_nearest_decoded_rows)
{
    check_metric(RAFTER_METRIC_L2);
}

SWEEP(inner_product_finds_the_largest)
{
    check_metric(RAFTER_METRIC_INNER_PRODUCT);
}

SWEEP(cosine_ignores_the_length_of_a_query)
{
    check_metric(RAFTER_METRIC_COSINE);
}

SWEEP(k_may_be_from_1_to_1024)
{
    const int64_t counts[] = {1,  2,   16,  17,  31,  32,  33,   64,
                              65, 128, 129, 256, 257, 513, 1023, 1024};
    struct search searches[COUNT_OF(counts)];
    for (int i = 0; i < COUNT_OF(counts); i++)
        searches[i] = (struct search){ASK(i % 2 ? gpu_or_cpu(150, 3) : 1, counts[i], 12)};
    for (int i = 0; i < 2; i++)
        check_searches((struct vpq_case){SHAPE(6000, 16, 8, 20), .metric = metrics[i]}, searches,
                       COUNT_OF(searches));
}

SWEEP(only_the_nearest_lists_are_read)
{
    const int64_t counts[] = {0, 1, 2, 31, 33, 129, 1024, 1025, 2049, 2999, 3000, 3001, INT64_MAX};
    struct search searches[COUNT_OF(counts)];
    for (int i = 0; i < COUNT_OF(counts); i++)
        searches[i] =
            (struct search){ASK(gpu_or_cpu(20, 2), counts[i] < 200 ? 500 : 50, counts[i])};
    for (int i = 0; i < 2; i++)
        check_searches((struct vpq_case){SHAPE(4000, 12, 3, 3000), .bits = 4, .metric = metrics[i]},
                       searches, COUNT_OF(searches));
}

SWEEP(any_number_of_queries_works)
{
    const struct search searches[] = {{ASK(0, 10, 4)},  {ASK(1, 10, 30)},
                                      {ASK(2, 10, 4)},  {ASK(33, 10, 4)},
                                      {ASK(257, 5, 3)}, {ASK(gpu_or_cpu(70001, 1100), 3, 2)}};
    check_searches((struct vpq_case){SHAPE(600, 16, 4, 30)}, searches, COUNT_OF(searches));
}

/* Their tables fill a GPU's scratch several times. */
SWEEP(many_queries_with_large_tables_work_in_any_place)
{
    for (enum refine refine = UNREFINED; refine <= REFINE_ON_HOST; refine++)
        check_search((struct vpq_case){SHAPE(100, 208, 208, 4),
                                       .input_on_host = refine != UNREFINED,
                                       .output_on_host = refine != REFINE_ON_DEVICE},
                     (struct search){ASK(gpu_or_cpu(1501, 31), 5, 2), refine});
}

SWEEP(long_lists_are_read_to_their_ends)
{
    const struct search searches[] = {{ASK(1, 10, 1)}, {ASK(3, 1024, 3)}, {ASK(8, 50, 2)}};
    check_searches((struct vpq_case){SHAPE(gpu_or_cpu(100003, 10003), 8, 4, 3)}, searches,
                   COUNT_OF(searches));
}

SWEEP(codes_of_every_width_are_searched)
{
    const int64_t counts[] = {1, 3, 7, 13, 32, 37};
    for (int64_t bits = 4; bits <= 8; bits++)
        for (int i = 0; i < COUNT_OF(counts); i++)
            check_search(
                (struct vpq_case){SHAPE(300, counts[i] * (1 + (i + bits) % 5), counts[i], 7),
                                  .bits = bits, .shared = i == 3,
                                  .metric = metrics[(i + bits) % 3]},
                (struct search){ASK(4, 20, 3)});
}

SWEEP(padding_counts_in_no_score)
{
    const int64_t shapes[][2] = {{127, 32}, {33, 32}, {100, 32}, {81, 10}, {401, 24}};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        for (int shared = 0; shared < 2; shared++)
            check_search((struct vpq_case){SHAPE(200, shapes[i][0], shapes[i][1], 5), .bits = 6,
                                           .shared = shared, .metric = metrics[(i + shared) % 3]},
                         (struct search){ASK(4, 20, 3)});
}

/* A table of every code's score outgrows each level of fast memory in turn. */
SWEEP(many_subspaces_and_dimensions_are_searched)
{
    const int64_t shapes[][3] = {{128, 64, 8},   {192, 96, 8},    {832, 208, 8}, {300, 300, 8},
                                 {1000, 999, 5}, {8192, 8192, 4}, {8191, 1, 4},  {8192, 2048, 8}};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        for (int metric = 0; metric < 2; metric++)
            check_search(
                (struct vpq_case){SHAPE(gpu_or_cpu(150, 40), shapes[i][0], shapes[i][1], 3),
                                  .bits = shapes[i][2], .shared = i > 6, .metric = metrics[metric]},
                (struct search){ASK(3, metric ? 10 : 1024, 2)});
}

SWEEP(scores_lose_nothing_to_a_scale_or_an_offset)
{
    const struct vpq_case clouds[] = {
        {.scale = 1e-6},
        {.scale = 1e6},
        {.offset = 1000},
        {.cloud = TIGHT, .contrast = 1e4},
        {.cloud = NESTED, .contrast = 1e3},
        {.cloud = FAR_ROWS, .contrast = 1e6},
        {.cloud = FAR_MEANS, .contrast = 1e4},
        {.cloud = FAR_MEANS, .contrast = 1e10},
        {.cloud = FAR_MEANS, .contrast = 1e17},
    };
    for (int i = 0; i < COUNT_OF(clouds); i++)
        for (int metric = 0; metric < 2; metric++)
            check_search((struct vpq_case){SHAPE(1000, 32, 8, 40), .metric = metrics[metric],
                                           .cloud = clouds[i].cloud, .scale = clouds[i].scale,
                                           .offset = clouds[i].offset,
                                           .contrast = clouds[i].contrast},
                         (struct search){ASK(20, 10, 4)});
}

/* Unlike check_results, it allows nothing for the size of the values, only of their differences. */
static void check_nearest_score(const struct corpus *corpus, const float *query, float score)
{
    const struct quantiser *q = &corpus->q;
    float *decoded = decode_rows(q, corpus->codes, corpus->added);
    double least = INFINITY;
    for (int64_t row = 0; row < corpus->added; row++) {
        double sum = 0;
        for (int64_t i = 0; i < q->spec.dim; i++)
            sum += pow((double)query[i] - decoded[row * q->spec.dim + i], 2);
        least = fmin(least, sum);
    }
    if (!(fabs(score - least) <= 1e-6 * least))
        complain("the best score is %g, but the least distance is %g", score, least);
    free(decoded);
}

/* Half of the rows and of the queries have a fill value in one column, and a centre of their own.
 */
SWEEP(a_fill_value_hides_no_neighbour)
{
    enum { ROWS = 1000, DIM = 16, CENTERS = 9, QUERIES = 8 };
    const float fills[] = {-9999, 2147483647.F, 9.96921e36F};
    for (int i = 0; i < COUNT_OF(fills); i++) {
        struct corpus corpus = corpus_make((struct vpq_case){SHAPE(ROWS, DIM, 4, CENTERS)});
        struct quantiser *q = &corpus.q;
        extend_case_name("; filled with %g", fills[i]);
        float *queries = draw_rows(q, QUERIES);
        q->centers[3] = fills[i];
        const rafter_array centers = host_matrix(q->centers, RAFTER_FLOAT32, CENTERS, DIM);
        const rafter_array books = rafter_array_view(q->codebooks, RAFTER_CPU, RAFTER_FLOAT32, 3,
                                                     (int64_t[]){4, q->codewords, q->pq_len});
        rafter_vpq_destroy(q->vpq);
        assert_ok(rafter_vpq_create(test_queue,
                                    &(rafter_vpq_create_args){sizeof(rafter_vpq_create_args),
                                                              &centers, .codebooks = &books},
                                    &q->vpq));
        for (int64_t row = 0; row < ROWS; row += 2)
            set_label(corpus.codes + row * q->row_bytes, 0);
        for (int64_t row = 0; row < QUERIES; row += 2)
            queries[row * DIM + 3] = fills[i];
        corpus_add(&corpus, ROWS, AS_CODES);
        const struct search search = {ASK(QUERIES, 10, CENTERS)};
        struct results results = run_search(&corpus, search, queries);
        for (int64_t row = 0; row < QUERIES; row++)
            check_nearest_score(&corpus, queries + row * DIM, results.scores[row * search.k]);
        results_free(&results);
        free(queries);
        corpus_free(&corpus);
    }
}

SWEEP(results_that_do_not_exist_are_marked)
{
    for (int i = 0; i < COUNT_OF(metrics); i++) {
        struct corpus corpus =
            corpus_make((struct vpq_case){SHAPE(40, 16, 4, 30), .metric = metrics[i]});
        for (int64_t more = 0; more < 40; more = 6 * more + 1) {
            corpus_add(&corpus, min64(more, 40 - corpus.added), AS_CODES);
            for (enum refine refine = UNREFINED; refine <= REFINE_BY_READER; refine++) {
                check_search_of(&corpus, (struct search){ASK(9, 5, 1), refine});
                check_search_of(&corpus, (struct search){ASK(2, 1024, 30), refine});
            }
        }
        corpus_free(&corpus);
    }
}

SWEEP(copies_of_a_row_come_in_the_order_that_they_were_added)
{
    enum { ROWS = 5000, DIM = 16, DISTINCT = 7 };
    for (int i = 0; i < COUNT_OF(metrics); i++) {
        struct corpus corpus =
            corpus_make((struct vpq_case){SHAPE(ROWS, DIM, 4, 4), .metric = metrics[i]});
        const int64_t bytes = corpus.q.row_bytes;
        for (int64_t row = DISTINCT; row < ROWS; row++) {
            memcpy(corpus.codes + row * bytes, corpus.codes + row % DISTINCT * bytes,
                   (size_t)bytes);
            memcpy(corpus.values + row * DIM, corpus.values + row % DISTINCT * DIM,
                   DIM * sizeof(float));
        }
        corpus_add(&corpus, ROWS, WITH_IDS);
        for (int64_t k = 1; k <= 1000; k *= 10)
            for (enum refine refine = UNREFINED; refine <= REFINE_ON_HOST; refine++)
                check_search_of(&corpus, (struct search){ASK(k == 10 ? 1 : 3, k, 4), refine});
        corpus_free(&corpus);
    }
}

/* Every centre is the same, and every codeword zero. */
SWEEP(ties_across_lists_go_to_the_first_rows_added)
{
    struct corpus corpus =
        corpus_make((struct vpq_case){SHAPE(3000, 8, 2, 40), .cloud = SINGLE_POINT, .offset = 1});
    free(corpus.codes);
    corpus.codes = draw_codes(&corpus.q, 3000);
    corpus_add(&corpus, 3000, WITH_IDS);
    float *queries = draw_rows(&corpus.q, 2);
    for (int64_t k = 1; k <= 1000; k *= 10) {
        struct results results = run_search(&corpus, (struct search){ASK(2, k, 40)}, queries);
        check_same_rows("ids of the first query", results.ids, corpus.ids, k, sizeof(int64_t));
        check_same_rows("ids of the second", results.ids + k, corpus.ids, k, sizeof(int64_t));
        results_free(&results);
    }
    free(queries);
    corpus_free(&corpus);
}

SWEEP(a_cosine_query_of_no_length_scores_zero)
{
    struct corpus corpus =
        corpus_make((struct vpq_case){SHAPE(100, 8, 2, 4), .metric = RAFTER_METRIC_COSINE});
    corpus_add(&corpus, 100, AS_CODES);
    const float query[8] = {0};
    for (enum refine refine = UNREFINED; refine <= REFINE_BY_READER; refine++) {
        struct results results = run_search(&corpus, (struct search){ASK(1, 10, 4), refine}, query);
        for (int64_t rank = 0; rank < 10; rank++) {
            assert_true(results.scores[rank] == 0);
            assert_int_equal(results.ids[rank], rank);
        }
        results_free(&results);
    }
    corpus_free(&corpus);
}

/* Coarse codes, so that refining changes the order and the candidates matter. */
static void check_refinement(enum refine refine)
{
    const int64_t queries = gpu_or_cpu(30, 3);
    const struct search searches[] = {
        {ASK(queries, 10, 5), refine}, {ASK(queries, 1, 5), refine, 1},
        {ASK(1, 30, 10), refine},      {ASK(queries, 33, 5), refine, 100},
        {ASK(2, 1024, 10), refine},    {ASK(2, 7, 10), refine, 2048},
    };
    for (int i = 0; i < COUNT_OF(metrics); i++)
        check_searches((struct vpq_case){SHAPE(3000, 37, 4, 10), .bits = 4, .metric = metrics[i],
                                         .offset = i ? 0 : 1000},
                       searches, COUNT_OF(searches));
    check_search((struct vpq_case){SHAPE(70, 8192, 8, 2), .bits = 4},
                 (struct search){ASK(2, 5, 2), refine});
}

SWEEP(candidates_are_refined_on_the_device)
{
    check_refinement(REFINE_ON_DEVICE);
}

SWEEP(candidates_are_refined_on_the_host)
{
    check_refinement(REFINE_ON_HOST);
}

SWEEP(candidates_are_refined_by_a_reader)
{
    check_refinement(REFINE_BY_READER);
}

PROPERTY(random_cases_are_right, gpu_or_cpu(80, 40))
{
    struct search search = {.queries = 1 + random_below(9)};
    search.k = 1 + random_below(70);
    search.probes = random_below(50);
    search.refine = (enum refine)random_below(4);
    check_search(random_vpq_case(), search);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(l2_finds_the_nearest_decoded_rows),
        cmocka_unit_test(inner_product_finds_the_largest),
        cmocka_unit_test(cosine_ignores_the_length_of_a_query),
        cmocka_unit_test(k_may_be_from_1_to_1024),
        cmocka_unit_test(only_the_nearest_lists_are_read),
        cmocka_unit_test(any_number_of_queries_works),
        cmocka_unit_test(many_queries_with_large_tables_work_in_any_place),
        cmocka_unit_test(long_lists_are_read_to_their_ends),
        cmocka_unit_test(codes_of_every_width_are_searched),
        cmocka_unit_test(padding_counts_in_no_score),
        cmocka_unit_test(many_subspaces_and_dimensions_are_searched),
        cmocka_unit_test(scores_lose_nothing_to_a_scale_or_an_offset),
        cmocka_unit_test(a_fill_value_hides_no_neighbour),
        cmocka_unit_test(results_that_do_not_exist_are_marked),
        cmocka_unit_test(copies_of_a_row_come_in_the_order_that_they_were_added),
        cmocka_unit_test(ties_across_lists_go_to_the_first_rows_added),
        cmocka_unit_test(a_cosine_query_of_no_length_scores_zero),
        cmocka_unit_test(candidates_are_refined_on_the_device),
        cmocka_unit_test(candidates_are_refined_on_the_host),
        cmocka_unit_test(candidates_are_refined_by_a_reader),
        property_test(random_cases_are_right),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
