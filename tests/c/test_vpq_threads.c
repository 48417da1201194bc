/* The CPU's vpq gives the same bytes on any number of threads. */
#include "support/neighbours.h"

#include <stdlib.h>

enum { ROWS = 3000, K = 10 };

static const char *const thread_counts[] = {"3", "7"};

static const struct vpq_case kinds[] = {
    {SHAPE(ROWS, 30, 15, 37), .bits = 5},
    {SHAPE(ROWS, 32, 4, 5), .bits = 6, .shared = true},
};

static struct quantiser train_on(const char *threads, const struct corpus *corpus)
{
    const struct vpq_case *spec = &corpus->q.spec;
    const rafter_array x = host_matrix(corpus->values, RAFTER_FLOAT32, spec->rows, spec->dim);
    const rafter_vpq_train_args args = {sizeof args,
                                        .x = &x,
                                        .pq_dim = spec->pq_dim,
                                        .pq_bits = spec->bits,
                                        .n_centers = spec->centers,
                                        .iterations = 4,
                                        .shared_codebook = spec->shared};
    rafter_vpq *vpq = NULL;
    setenv("RAFTER_NUM_THREADS", threads, 1);
    assert_done(rafter_vpq_train(test_queue, &args, &vpq));
    return quantiser_adopt(vpq);
}

SWEEP(training_does_not_depend_on_the_threads)
{
    for (int kind = 0; kind < COUNT_OF(kinds); kind++) {
        struct corpus corpus = corpus_make(kinds[kind]);
        struct quantiser alone = train_on("1", &corpus);
        for (int i = 0; i < COUNT_OF(thread_counts); i++)
            check_same_quantiser(thread_counts[i], &alone, train_on(thread_counts[i], &corpus));
        quantiser_free(&alone);
        corpus_free(&corpus);
    }
}

/* One thread takes this many queries in tiles, and seven take them one by one. */
static void check_search_on(const char *threads, struct vpq_case spec)
{
    const int64_t count = 100;
    const struct search search = {ASK(count, K, spec.centers)};
    setenv("RAFTER_NUM_THREADS", "1", 1);
    struct corpus alone = corpus_make(spec);
    corpus_add(&alone, spec.rows, AS_VECTORS);
    float *queries = draw_rows(&alone.q, count);
    struct results expected = run_search(&alone, search, queries);

    setenv("RAFTER_NUM_THREADS", threads, 1);
    struct corpus together = corpus_make(spec);
    check_same_rows("codes", together.codes, alone.codes, spec.rows, alone.q.row_bytes);
    corpus_add(&together, spec.rows, AS_VECTORS);
    struct results found = run_search(&together, search, queries);
    check_same_rows("scores", found.scores, expected.scores, count, K * sizeof(float));
    check_same_rows("ids", found.ids, expected.ids, count, K * sizeof(int64_t));
    results_free(&found);
    results_free(&expected);
    free(queries);
    corpus_free(&together);
    corpus_free(&alone);
}

SWEEP(codes_and_neighbours_do_not_depend_on_the_threads)
{
    for (int i = 0; i < COUNT_OF(thread_counts); i++)
        for (int kind = 0; kind < COUNT_OF(kinds); kind++)
            check_search_on(thread_counts[i], kinds[kind]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_does_not_depend_on_the_threads),
        cmocka_unit_test(codes_and_neighbours_do_not_depend_on_the_threads),
    };
    return run_on_backends(ON_CPU, tests, COUNT_OF(tests));
}
