/* Fails each step of vpq's calls in turn. */
#include "support/failures.h"
#include "support/neighbours.h"
#include "support/scratch.h"

#include <stdlib.h>

enum { ROWS = 60, DIM = 14, CENTERS = 6, QUERIES = 3, K = 5 };

static const struct vpq_case small = {SHAPE(ROWS, DIM, 2, CENTERS), .bits = 4,
                                      .metric = RAFTER_METRIC_COSINE};

static struct corpus half_added(struct vpq_case spec)
{
    struct corpus corpus = corpus_make(spec);
    corpus_add(&corpus, ROWS / 2, AS_CODES);
    return corpus;
}

static void discard(bool failed, rafter_vpq *const *vpq)
{
    assert_int_equal(*vpq == NULL, failed);
    RELEASE(rafter_vpq_destroy(*vpq));
}

SWEEP(training_survives_each_failure)
{
    struct corpus corpus = corpus_make(small);
    struct row_source source = {corpus.values, ROWS, DIM, .bad_row = -1};
    const rafter_row_reader reader = reader_of(&source);
    struct array x = vectors_make(&corpus.q.spec, corpus.values, ROWS);
    for (int by_reader = 0; by_reader < 2; by_reader++) {
        const rafter_vpq_train_args args = {sizeof args, by_reader ? NULL : &x.view,
                                            by_reader ? &reader : NULL, .pq_bits = 4,
                                            .iterations = 2};
        rafter_vpq *vpq = NULL;
        for (begin_failures(); next_failure();)
            discard(FAILS(rafter_vpq_train(test_queue, &args, &vpq)), &vpq);
    }
    array_free(&x);
    corpus_free(&corpus);
}

SWEEP(so_do_creating_and_reading)
{
    struct corpus corpus = half_added(small);
    const struct quantiser *q = &corpus.q;
    struct array centers = input_make(RAFTER_FLOAT32, q->centers, CENTERS, DIM, SPACED, false);
    const rafter_array book = host_matrix(q->codebooks, RAFTER_FLOAT32, q->codewords, q->pq_len);
    const rafter_vpq_create_args create = {sizeof create, &centers.view, .codebooks = &book};
    rafter_vpq *vpq = NULL;
    for (begin_failures(); next_failure();) {
        discard(FAILS(rafter_vpq_create(test_queue, &create, &vpq)), &vpq);
        struct array codes = output_make(&q->spec, RAFTER_UINT8, corpus.added, q->row_bytes);
        const rafter_vpq_read_args read = {sizeof read, .codes = &codes.view};
        SURVIVE(rafter_vpq_read(test_queue, q->vpq, &read));
        void *found = output_take(&codes);
        check_same_rows("read codes", found, corpus.codes, corpus.added, q->row_bytes);
        free(found);
    }
    array_free(&centers);
    corpus_free(&corpus);
}

SWEEP(so_do_files)
{
    struct corpus corpus = half_added(small);
    for (begin_failures(); next_failure();) {
        SURVIVE(rafter_vpq_save(corpus.q.vpq, "index.vpq"));
        SURVIVE(rafter_vpq_export_faiss(corpus.q.vpq, "index.faiss"));
        check_stored(&corpus);
    }
    rafter_vpq *vpq = NULL;
    for (begin_failures(); next_failure();)
        discard(FAILS(rafter_vpq_load(test_queue, "index.vpq", &vpq)), &vpq);
    corpus_free(&corpus);
}

/* Each turn has a new quantiser, since one keeps the buffers of its first calls. */
static void check_codec(struct vpq_case spec)
{
    struct corpus corpus = corpus_make(spec);
    struct array x = vectors_make(&corpus.q.spec, corpus.values, ROWS);
    for (begin_failures(); next_failure();) {
        struct quantiser q = quantiser_make(spec);
        struct array codes = output_make(&spec, RAFTER_UINT8, ROWS, q.row_bytes);
        struct array out = output_make(&spec, RAFTER_FLOAT32, ROWS, spec.dim);
        const rafter_vpq_encode_args args = {sizeof args, .x = &x.view, .codes = &codes.view};
        size_t bytes = 0;
        SURVIVE(rafter_vpq_encode_scratch(test_queue, q.vpq, &args, &bytes));
        SURVIVE(rafter_vpq_encode(test_queue, q.vpq, &args));
        SURVIVE(enqueue_decode(&q, &codes.view, &out.view));
        uint8_t *found = output_take(&codes);
        float *decoded = output_take(&out);
        if (kernels_run()) {
            check_same_rows("codes", found, corpus.codes, ROWS, q.row_bytes);
            check_decoded(&q, found, decoded, ROWS);
        }
        free(found);
        free(decoded);
        quantiser_free(&q);
    }
    array_free(&x);
    corpus_free(&corpus);
}

SWEEP(so_do_encoding_and_decoding)
{
    check_codec((struct vpq_case){SHAPE(ROWS, 130, 10, CENTERS), .bits = 4});
    check_codec((struct vpq_case){SHAPE(ROWS, DIM, 2, CENTERS), .bits = 4, .input_on_host = true,
                                  .output_on_host = true});
}

static void add_the_rest(struct corpus *corpus)
{
    const rafter_array x =
        rows_of(host_matrix(corpus->values, RAFTER_FLOAT32, ROWS, DIM), ROWS / 2, ROWS / 2);
    for (int64_t row = ROWS / 2; row < ROWS; row++)
        corpus->ids[row] = row;
    const rafter_array ids =
        rafter_array_view(corpus->ids + ROWS / 2, RAFTER_CPU, RAFTER_INT64, 1, x.shape);
    const rafter_vpq_add_args args = {sizeof args, &x, .ids = &ids};
    if (FAILS(rafter_vpq_add(test_queue, corpus->q.vpq, &args))) {
        check_stored(corpus);
        assert_done(rafter_vpq_add(test_queue, corpus->q.vpq, &args));
    }
    corpus->added = ROWS;
}

static void search(const struct corpus *corpus, bool refined)
{
    float scores[QUERIES * K];
    int64_t ids[QUERIES * K];
    const rafter_array originals = host_matrix(corpus->values, RAFTER_FLOAT32, corpus->added, DIM);
    const rafter_array queries = rows_of(originals, 0, QUERIES);
    const rafter_array score_view = host_matrix(scores, RAFTER_FLOAT32, QUERIES, K);
    const rafter_array id_view = host_matrix(ids, RAFTER_INT64, QUERIES, K);
    const rafter_vpq_search_args args = {sizeof args, &queries, &score_view, &id_view,
                                         .refine = refined ? &originals : NULL};
    SURVIVE(rafter_vpq_search(test_queue, corpus->q.vpq, &args));
}

SWEEP(so_do_adding_and_searching)
{
    for (begin_failures(); next_failure();) {
        struct corpus corpus = half_added(small);
        search(&corpus, false);
        add_the_rest(&corpus);
        search(&corpus, true);
        if (kernels_run()) {
            check_stored(&corpus);
            check_search_of(&corpus, (struct search){ASK(QUERIES, ROWS, CENTERS)});
        }
        corpus_free(&corpus);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_survives_each_failure),
        cmocka_unit_test(so_do_creating_and_reading),
        cmocka_unit_test(so_do_files),
        cmocka_unit_test(so_do_encoding_and_decoding),
        cmocka_unit_test(so_do_adding_and_searching),
    };
    if (enter_scratch(NULL) != 0)
        return 1;
    const int failures = run_with_failures(tests, COUNT_OF(tests));
    return leave_scratch(NULL) != 0 || failures;
}
