/* Values that are not finite, labels that name no centre, and readers that fail. */
#include "support/neighbours.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct vpq_case kinds[] = {
    {SHAPE(300, 128, 32, 130)},           {SHAPE(300, 64, 32, 9), .shared = true},
    {SHAPE(300, 21, 21, 130), .bits = 5}, {SHAPE(300, 199, 25, 130), .bits = 6},
    {SHAPE(300, 75, 3, 1), .bits = 4},
};

static const float bad_values[] = {NAN, INFINITY, -INFINITY};

/* The fault must come once: from the wait if the call was only enqueued, and else from the call. */
static void check_fault(const struct vpq_case *spec, rafter_status status, rafter_status expected,
                        const char *text)
{
    if (test_device != RAFTER_CPU && !spec->input_on_host && !spec->output_on_host) {
        assert_done(status);
        status = rafter_queue_wait(test_queue);
    }
    if (status != expected || !strstr(rafter_last_error(), text))
        complain("got status %d with \"%s\", not %d with \"%s\"", status,
                 status == RAFTER_OK ? "" : rafter_last_error(), expected, text);
    if (rafter_queue_wait(test_queue) != RAFTER_OK)
        complain("a later wait reported \"%s\"", rafter_last_error());
}

static void check_bad_value(struct vpq_case spec, int64_t row, int64_t col, float value)
{
    struct corpus corpus = corpus_make(spec);
    const struct quantiser *q = &corpus.q;
    extend_case_name("; %g at [%" PRId64 ", %" PRId64 "]", value, row, col);
    corpus.values[row * spec.dim + col] = value;
    struct array x = vectors_make(&q->spec, corpus.values, spec.rows);
    struct array codes = output_make(&spec, RAFTER_UINT8, spec.rows, q->row_bytes);
    char text[100];
    snprintf(text, sizeof text, "vpq_encode: row %" PRId64 " of x holds a NaN or an infinity", row);
    check_fault(&spec, enqueue_encode(q, &x.view, &codes.view), RAFTER_ERROR_VALUE, text);

    uint8_t *found = output_take(&codes);
    const int64_t at = row * q->row_bytes;
    check_codes(q, corpus.values + row * spec.dim, found + at, 1);
    memcpy(corpus.codes + at, found + at, (size_t)q->row_bytes);
    check_same_rows("the finite rows", found, corpus.codes, spec.rows, q->row_bytes);
    free(found);
    array_free(&x);
    corpus_free(&corpus);
}

SWEEP(a_row_that_is_not_finite_is_named_and_the_rest_are_encoded)
{
    for (int kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int i = 0; i < 9; i++) {
            struct vpq_case spec = kinds[kind];
            spec.dtype = vector_types[i / 3];
            spec.metric = (i + kind) % 4 == 3 ? RAFTER_METRIC_COSINE : RAFTER_METRIC_L2;
            spec.layout = (i + kind) % 5 == 4 ? COLUMN_MAJOR : ROW_MAJOR;
            const int64_t rows[] = {0, 77, spec.rows - 1};
            const int64_t cols[] = {0, spec.dim / 2, spec.dim - 1};
            check_bad_value(spec, rows[(i + kind) % 3], cols[(i + i / 3) % 3], bad_values[i % 3]);
        }
}

SWEEP(an_encode_with_an_array_on_the_host_reports_its_own_fault)
{
    for (int places = 1; places < 4; places++) {
        struct vpq_case spec = kinds[places];
        spec.input_on_host = places & 1;
        spec.output_on_host = places & 2;
        check_bad_value(spec, 211, 5, NAN);
    }
}

SWEEP(rows_that_are_all_bad_give_one_error)
{
    for (int kind = 0; kind < COUNT_OF(kinds); kind++) {
        const struct vpq_case *spec = &kinds[kind];
        struct quantiser q = quantiser_make(*spec);
        float *values = draw_rows(&q, spec->rows);
        for (int64_t i = 0; i < spec->rows * spec->dim; i++)
            values[i] = bad_values[i / spec->dim % 3];
        struct array x = vectors_make(&q.spec, values, spec->rows);
        struct array codes = output_make(spec, RAFTER_UINT8, spec->rows, q.row_bytes);
        check_fault(spec, enqueue_encode(&q, &x.view, &codes.view), RAFTER_ERROR_VALUE,
                    "of x holds");
        uint8_t *found = output_take(&codes);
        check_codes(&q, values, found, spec->rows);
        free(found);
        free(values);
        array_free(&x);
        quantiser_free(&q);
    }
}

SWEEP(a_label_that_names_no_centre_is_named_and_decodes_to_zeros)
{
    for (int i = 0; i < 12; i++) {
        struct vpq_case spec = kinds[i % COUNT_OF(kinds)];
        spec.input_on_host = i & 1;
        spec.output_on_host = i & 2;
        const int64_t labels[] = {spec.centers, (int64_t)1 << 31, UINT32_MAX};
        const int64_t row = i * (spec.rows - 1) / 11;
        struct quantiser q = quantiser_make(spec);
        uint8_t *codes = draw_codes(&q, spec.rows);
        set_label(codes + row * q.row_bytes, labels[i / 4]);
        struct array input =
            input_make(RAFTER_UINT8, codes, spec.rows, q.row_bytes, ROW_MAJOR, spec.input_on_host);
        struct array out = output_make(&spec, RAFTER_FLOAT32, spec.rows, spec.dim);
        char text[200];
        snprintf(text, sizeof text,
                 "vpq_decode: label %" PRId64 " in row %" PRId64
                 " of codes is out of range: there are %" PRId64 " centres",
                 labels[i / 4], row, spec.centers);
        check_fault(&spec, enqueue_decode(&q, &input.view, &out.view), RAFTER_ERROR_INDEX, text);
        float *found = output_take(&out);
        check_decoded(&q, codes, found, spec.rows);
        free(found);
        free(codes);
        array_free(&input);
        quantiser_free(&q);
    }
}

SWEEP(a_fault_that_nobody_waited_for_stops_the_queues_next_call)
{
    if (test_device == RAFTER_CPU)
        skip();
    struct corpus corpus = corpus_make(kinds[0]);
    const struct quantiser *q = &corpus.q;
    corpus.values[3 * q->spec.dim] = NAN;
    struct array x = vectors_make(&q->spec, corpus.values, q->spec.rows);
    struct array codes = output_make(&q->spec, RAFTER_UINT8, q->spec.rows, q->row_bytes);
    rafter_queue *same_stream = NULL;
    assert_ok(rafter_queue_create(test_device, NULL, &same_stream));
    assert_ok(enqueue_encode(q, &x.view, &codes.view));
    assert_ok(rafter_queue_wait(same_stream));
    rafter_queue_destroy(same_stream);

    const rafter_vpq_add_args add = {sizeof add, .codes = &codes.view};
    assert_fails(rafter_vpq_add(test_queue, q->vpq, &add), RAFTER_ERROR_VALUE,
                 "vpq_encode: row 3 ");
    check_stored(&corpus);
    assert_ok(rafter_vpq_add(test_queue, q->vpq, &add));
    array_free(&codes);
    array_free(&x);
    corpus_free(&corpus);
}

struct watcher {
    atomic_bool done;
    int faults;
};

static void *watch_the_queue(void *context)
{
    struct watcher *watcher = context;
    while (!watcher->done)
        watcher->faults += rafter_queue_check(test_queue) != RAFTER_OK;
    return NULL;
}

SWEEP(another_thread_cannot_take_the_fault_of_a_call_that_waits)
{
    enum { TRIALS = 10 };
    struct corpus corpus = corpus_make(kinds[0]);
    const struct quantiser *q = &corpus.q;
    corpus.values[0] = NAN;
    struct array x = vectors_make(&q->spec, corpus.values, q->spec.rows);
    const rafter_vpq_add_args add = {sizeof add, .x = &x.view};
    const rafter_vpq_train_args train = {sizeof train, .x = &x.view};
    struct watcher watcher = {0};
    pthread_t thread = {0};
    assert_int_equal(pthread_create(&thread, NULL, watch_the_queue, &watcher), 0);
    int refused = 0;
    for (int i = 0; i < TRIALS; i++) {
        rafter_vpq *vpq = NULL;
        refused += rafter_vpq_add(test_queue, q->vpq, &add) == RAFTER_ERROR_VALUE;
        refused += rafter_vpq_train(test_queue, &train, &vpq) == RAFTER_ERROR_VALUE;
        rafter_vpq_destroy(vpq);
    }
    watcher.done = true;
    pthread_join(thread, NULL);
    assert_int_equal(refused, 2 * TRIALS);
    assert_int_equal(watcher.faults, 0);
    check_stored(&corpus);
    array_free(&x);
    corpus_free(&corpus);
}

static void assert_training_fails(const rafter_vpq_train_args *args, rafter_status status,
                                  const char *text)
{
    rafter_vpq *vpq = NULL;
    assert_fails(rafter_vpq_train(test_queue, args, &vpq), status, text);
    assert_null(vpq);
    assert_ok(rafter_queue_check(test_queue));
}

SWEEP(training_names_a_row_that_is_not_finite_or_cannot_be_read)
{
    for (int i = 0; i < 6; i++) {
        struct corpus corpus = corpus_make((struct vpq_case){
            SHAPE(200, 13, 4, 5), .dtype = vector_types[i / 2], .input_on_host = i % 2});
        corpus.values[141 * 13 + 12] = bad_values[i % 3];
        struct array x = vectors_make(&corpus.q.spec, corpus.values, 200);
        rafter_vpq_train_args args = {sizeof args, &x.view, .metric = (rafter_metric)(i % 3)};
        assert_training_fails(&args, RAFTER_ERROR_VALUE, "vpq_train: row 141 ");

        struct row_source source = {corpus.values, 200, 13, .bad_row = -1};
        const rafter_row_reader reader = reader_of(&source);
        args = (rafter_vpq_train_args){sizeof args, .reader = &reader};
        assert_training_fails(&args, RAFTER_ERROR_VALUE, "vpq_train: row 141 ");
        source.bad_row = 60;
        assert_training_fails(&args, RAFTER_ERROR_FILE, "row 60");
        assert_int_equal(errno, EIO);
        array_free(&x);
        corpus_free(&corpus);
    }
}

enum { ROWS = 50, DIM = 13, QUERIES = 9, K = 5 };

/* Every row is a candidate. */
static void assert_search_fails(const struct corpus *corpus, rafter_vpq_search_args args,
                                const float *queries, rafter_status status, const char *text)
{
    const struct vpq_case *spec = &corpus->q.spec;
    struct array asked = vectors_make(spec, queries, QUERIES);
    struct array scores = output_make(spec, RAFTER_FLOAT32, QUERIES, K);
    struct array ids = output_make(spec, RAFTER_INT64, QUERIES, K);
    args.struct_size = sizeof args;
    args.queries = &asked.view;
    args.scores = &scores.view;
    args.ids = &ids.view;
    errno = 0;
    assert_fails(rafter_vpq_search(test_queue, corpus->q.vpq, &args), status, text);
    assert_true(status != RAFTER_ERROR_FILE || errno == EIO);
    assert_ok(rafter_queue_wait(test_queue));
    free(output_take(&scores));
    free(output_take(&ids));
    array_free(&asked);
    check_search_of(corpus, (struct search){ASK(QUERIES, K, 2)});
}

static struct corpus small_corpus(int variant)
{
    return corpus_make((struct vpq_case){SHAPE(ROWS, DIM, 4, 5), .input_on_host = variant % 2,
                                         .dtype = vector_types[variant / 2],
                                         .metric = (rafter_metric)(variant % 3)});
}

SWEEP(a_search_names_a_query_that_is_not_finite)
{
    for (int i = 0; i < 6; i++) {
        struct corpus corpus = small_corpus(i);
        float *queries = draw_rows(&corpus.q, QUERIES);
        queries[7 * DIM + i] = bad_values[i % 3];
        for (int64_t count = 0; count <= ROWS; count += ROWS) {
            corpus_add(&corpus, count, AS_CODES);
            assert_search_fails(&corpus, (rafter_vpq_search_args){0}, queries, RAFTER_ERROR_VALUE,
                                "vpq_search: row 7 of queries holds");
        }
        free(queries);
        corpus_free(&corpus);
    }
}

SWEEP(refining_names_a_row_that_is_not_finite_or_cannot_be_read)
{
    for (int i = 0; i < 6; i++) {
        struct corpus corpus = small_corpus(i);
        corpus_add(&corpus, ROWS, WITH_IDS);
        float *queries = draw_rows(&corpus.q, QUERIES);
        corpus.values[31 * DIM + DIM - 1] = bad_values[i % 3];
        struct array originals = vectors_make(&corpus.q.spec, corpus.values, ROWS);
        assert_search_fails(&corpus, (rafter_vpq_search_args){.refine = &originals.view}, queries,
                            RAFTER_ERROR_VALUE, "vpq_search: row 31 of refine");

        struct row_source source = {corpus.values, ROWS, DIM, .bad_row = -1};
        const rafter_row_reader reader = reader_of(&source);
        const rafter_vpq_search_args args = {.refine_reader = &reader};
        assert_search_fails(&corpus, args, queries, RAFTER_ERROR_VALUE, "row 31 of refine");
        source.bad_row = 12;
        assert_search_fails(&corpus, args, queries, RAFTER_ERROR_FILE, "row 12");
        array_free(&originals);
        free(queries);
        corpus_free(&corpus);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_that_is_not_finite_is_named_and_the_rest_are_encoded),
        cmocka_unit_test(an_encode_with_an_array_on_the_host_reports_its_own_fault),
        cmocka_unit_test(rows_that_are_all_bad_give_one_error),
        cmocka_unit_test(a_label_that_names_no_centre_is_named_and_decodes_to_zeros),
        cmocka_unit_test(a_fault_that_nobody_waited_for_stops_the_queues_next_call),
        cmocka_unit_test(another_thread_cannot_take_the_fault_of_a_call_that_waits),
        cmocka_unit_test(training_names_a_row_that_is_not_finite_or_cannot_be_read),
        cmocka_unit_test(a_search_names_a_query_that_is_not_finite),
        cmocka_unit_test(refining_names_a_row_that_is_not_finite_or_cannot_be_read),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
