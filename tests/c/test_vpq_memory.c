/* Fails each allocation of a call in turn. AddressSanitizer finds what a failure leaks. */
#include "support/allocations.h"
#include "support/neighbours.h"
#include "support/scratch.h"

#include <stdlib.h>

enum { ROWS = 200, DIM = 14, QUERIES = 3, K = 5 };

/* Repeats a call until none of its allocations fails. Each failure must leave the rows alone. */
static void fail_each_allocation(struct corpus *corpus,
                                 rafter_status (*call)(struct corpus *corpus))
{
    for (int64_t successes = 0;; successes++) {
        fail_allocation_after(successes);
        const rafter_status status = call(corpus);
        if (!stop_failing_allocations()) {
            assert_done(status);
            assert_true(successes > 0);
            return;
        }
        assert_fails(status, RAFTER_ERROR_MEMORY, "memory");
        assert_done(rafter_queue_wait(test_queue));
        check_stored(corpus);
    }
}

static struct corpus half_added(void)
{
    struct corpus corpus = corpus_make(
        (struct vpq_case){SHAPE(ROWS, DIM, 7, 6), .bits = 6, .metric = RAFTER_METRIC_COSINE});
    corpus_add(&corpus, ROWS / 2, AS_CODES);
    return corpus;
}

static rafter_status discard(rafter_status status, rafter_vpq *vpq)
{
    assert_int_equal(vpq != NULL, status == RAFTER_OK);
    rafter_vpq_destroy(vpq);
    return status;
}

static rafter_status train(struct corpus *corpus)
{
    struct row_source source = {corpus->values, ROWS, DIM, .bad_row = -1};
    const rafter_row_reader reader = reader_of(&source);
    const rafter_vpq_train_args args = {sizeof args, .reader = &reader, .pq_bits = 4,
                                        .iterations = 2};
    rafter_vpq *vpq = NULL;
    const rafter_status status = rafter_vpq_train(test_queue, &args, &vpq);
    return discard(status, vpq);
}

static rafter_status create(struct corpus *corpus)
{
    const rafter_array centers = host_matrix(corpus->q.centers, RAFTER_FLOAT32, 6, DIM);
    const rafter_array book = host_matrix(corpus->q.codebooks, RAFTER_FLOAT32, 64, 2);
    const rafter_vpq_create_args args = {sizeof args, &centers, .codebooks = &book};
    rafter_vpq *vpq = NULL;
    const rafter_status status = rafter_vpq_create(test_queue, &args, &vpq);
    return discard(status, vpq);
}

static rafter_status save_and_load(struct corpus *corpus)
{
    rafter_vpq *vpq = NULL;
    rafter_status status = rafter_vpq_export_faiss(corpus->q.vpq, "index.faiss");
    status = status ? status : rafter_vpq_save(corpus->q.vpq, "index.vpq");
    status = status ? status : rafter_vpq_load(test_queue, "index.vpq", &vpq);
    return discard(status, vpq);
}

SWEEP(making_a_quantiser_survives_each_failed_allocation)
{
    struct corpus corpus = half_added();
    fail_each_allocation(&corpus, train);
    fail_each_allocation(&corpus, create);
    fail_each_allocation(&corpus, save_and_load);
    corpus_free(&corpus);
}

static rafter_status add_the_rest(struct corpus *corpus)
{
    const rafter_array x =
        rows_of(host_matrix(corpus->values, RAFTER_FLOAT32, ROWS, DIM), ROWS / 2, ROWS / 2);
    for (int64_t row = ROWS / 2; row < ROWS; row++)
        corpus->ids[row] = row;
    const rafter_array ids =
        rafter_array_view(corpus->ids + ROWS / 2, RAFTER_CPU, RAFTER_INT64, 1, x.shape);
    const rafter_vpq_add_args args = {sizeof args, &x, .ids = &ids};
    const rafter_status status = rafter_vpq_add(test_queue, corpus->q.vpq, &args);
    corpus->added += status == RAFTER_OK ? ROWS / 2 : 0;
    return status;
}

static rafter_status search(struct corpus *corpus)
{
    float scores[QUERIES * K];
    int64_t ids[QUERIES * K];
    const rafter_array originals = host_matrix(corpus->values, RAFTER_FLOAT32, corpus->added, DIM);
    const rafter_array queries = rows_of(originals, 0, QUERIES);
    const rafter_array score_view = host_matrix(scores, RAFTER_FLOAT32, QUERIES, K);
    const rafter_array id_view = host_matrix(ids, RAFTER_INT64, QUERIES, K);
    const rafter_vpq_search_args args = {sizeof args, &queries, &score_view, &id_view,
                                         .refine = &originals};
    return rafter_vpq_search(test_queue, corpus->q.vpq, &args);
}

SWEEP(adding_and_searching_survive_each_failed_allocation)
{
    struct corpus corpus = half_added();
    fail_each_allocation(&corpus, search);
    fail_each_allocation(&corpus, add_the_rest);
    fail_each_allocation(&corpus, search);
    /* The lists are now up to date, so this reaches the allocations that come after theirs. */
    fail_each_allocation(&corpus, search);
    check_stored(&corpus);
    check_search_of(&corpus, (struct search){ASK(QUERIES, ROWS, 6)});
    corpus_free(&corpus);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(making_a_quantiser_survives_each_failed_allocation),
        cmocka_unit_test(adding_and_searching_survive_each_failed_allocation),
    };
    if (enter_scratch(NULL) != 0)
        return 1;
    const int failures = run_on_backends(ON_ALL, tests, COUNT_OF(tests));
    return leave_scratch(NULL) != 0 || failures;
}
