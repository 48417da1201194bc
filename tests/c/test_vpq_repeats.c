/* The same rows and queries give the same bytes, however and beside whatever they are passed. */
#include "support/neighbours.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const struct vpq_case kinds[] = {
    {SHAPE(0, 128, 32, 300)},           {SHAPE(0, 64, 32, 130), .shared = true},
    {SHAPE(0, 21, 21, 130), .bits = 5}, {SHAPE(0, 200, 25, 260), .bits = 6},
    {SHAPE(0, 75, 3, 130), .bits = 4},
};

/* Only a tie, or nearly one, can show a change in the order of a sum or a comparison. */
static const struct vpq_case clouds[] = {
    {.cloud = LATTICE, .scale = 1, .offset = 2},
    {.cloud = BOUNDARIES},
    {.cloud = TWINS, .contrast = 1e6},
    {.cloud = TWINS, .contrast = 1e6, .metric = RAFTER_METRIC_COSINE},
};

static void on_close_calls(void (*check)(struct corpus *corpus))
{
    for (int kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int i = 0; i < COUNT_OF(clouds); i++) {
            struct vpq_case spec = kinds[kind];
            spec.rows = gpu_or_cpu(1000, 70);
            spec.cloud = clouds[i].cloud;
            spec.scale = clouds[i].scale;
            spec.offset = clouds[i].offset;
            spec.contrast = clouds[i].contrast;
            spec.metric = clouds[i].metric;
            struct corpus corpus = corpus_make(spec);
            check(&corpus);
            corpus_free(&corpus);
        }
}

static void check_batches(struct corpus *corpus)
{
    const struct quantiser *q = &corpus->q;
    const int64_t rows = q->spec.rows;
    struct array x = vectors_make(&q->spec, corpus->values, rows);
    struct array codes = output_make(&q->spec, RAFTER_UINT8, rows, q->row_bytes);
    for (int64_t first = 0, count = 1; first < rows; first += count, count = 2 * count + 1) {
        const rafter_array from = rows_of(x.view, first, min64(count, rows - first));
        const rafter_array to = rows_of(codes.view, first, from.shape[0]);
        assert_done(enqueue_encode(q, &from, &to));
    }
    uint8_t *found = output_take(&codes);
    check_same_rows("in growing batches", found, corpus->codes, rows, q->row_bytes);
    free(found);

    rafter_array copies = rows_of(x.view, 5, rows);
    copies.strides[0] = 0;
    found = encode_view(q, &copies);
    check_same_rows("a row among its copies", found, corpus->codes + 5 * q->row_bytes, 1,
                    q->row_bytes);
    check_same_rows("each copy and the next", found, found + q->row_bytes, rows - 1, q->row_bytes);
    free(found);
    array_free(&x);
}

SWEEP(a_rows_bytes_do_not_depend_on_its_batch)
{
    on_close_calls(check_batches);
}

static void check_encoded_as(const struct corpus *corpus, const char *what, struct vpq_case how)
{
    struct quantiser q = corpus->q;
    q.spec.dtype = how.dtype ? how.dtype : q.spec.dtype;
    q.spec.layout = how.layout;
    q.spec.input_on_host = how.input_on_host;
    q.spec.output_on_host = how.output_on_host;
    q.spec.output_shifted = how.output_shifted;
    uint8_t *found = encode_rows(&q, corpus->values, q.spec.rows);
    check_same_rows(what, found, corpus->codes, q.spec.rows, q.row_bytes);
    free(found);
}

static void check_places(struct corpus *corpus)
{
    check_encoded_as(corpus, "again", (struct vpq_case){.output_shifted = true});
    check_encoded_as(corpus, "misaligned", (struct vpq_case){.layout = ONE_BYTE_IN | ODD_LINES});
    check_encoded_as(corpus, "by columns", (struct vpq_case){.layout = COLUMN_MAJOR});
    check_encoded_as(corpus, "from the host", (struct vpq_case){.input_on_host = true});
    check_encoded_as(corpus, "to the host", (struct vpq_case){.output_on_host = true});
}

SWEEP(a_rows_bytes_do_not_depend_on_its_layout_or_place)
{
    on_close_calls(check_places);
}

SWEEP(a_rows_bytes_do_not_depend_on_its_type)
{
    for (int kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int variant = 0; variant < 3; variant++) {
            struct vpq_case spec = kinds[kind];
            spec.rows = gpu_or_cpu(500, 40);
            spec.cloud = variant ? TWINS : LATTICE;
            spec.contrast = 1e6;
            spec.metric = variant == 2 ? RAFTER_METRIC_COSINE : RAFTER_METRIC_L2;
            spec.dtype = RAFTER_INT8;
            struct corpus corpus = corpus_make(spec);
            /* Whole numbers from 0 to 127, which every type holds. */
            for (int64_t i = 0; i < spec.rows * spec.dim; i++)
                corpus.values[i] = (float)min64(abs64((int64_t)corpus.values[i]), 127);
            free(corpus.codes);
            corpus.codes = encode_rows(&corpus.q, corpus.values, spec.rows);
            for (int type = 0; type < COUNT_OF(vector_types); type++)
                check_encoded_as(&corpus, rafter_dtype_name(vector_types[type]),
                                 (struct vpq_case){.dtype = vector_types[type]});
            corpus_free(&corpus);
        }
}

static void check_scratch(const struct corpus *corpus)
{
    const struct quantiser *q = &corpus->q;
    struct array x = vectors_make(&q->spec, corpus->values, q->spec.rows);
    struct array codes = output_make(&q->spec, RAFTER_UINT8, q->spec.rows, q->row_bytes);
    rafter_vpq_encode_args args = {sizeof args, .x = &x.view, .codes = &codes.view};
    size_t bytes = SIZE_MAX;
    assert_done(rafter_vpq_encode_scratch(test_queue, q->vpq, &args, &bytes));
    assert_true(bytes < (size_t)256 << 20);
    if (test_device == RAFTER_CPU || q->spec.input_on_host)
        assert_int_equal(bytes, 0);

    struct array scratch = array_make_scratch(bytes);
    args.scratch = scratch.view.data;
    if (bytes) {
        args.scratch_bytes = bytes - 1;
        assert_refused(rafter_vpq_encode(test_queue, q->vpq, &args), "scratch");
    }
    args.scratch_bytes = bytes;
    /* The second run finds what the first left. */
    for (int run = 0; run < 2; run++)
        assert_done(rafter_vpq_encode(test_queue, q->vpq, &args));
    uint8_t *found = output_take(&codes);
    check_same_rows("with the caller's scratch", found, corpus->codes, q->spec.rows, q->row_bytes);
    free(found);
    array_free(&scratch);
    array_free(&x);
}

SWEEP(the_scratch_that_is_asked_for_is_enough_at_any_alignment)
{
    for (int kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int variant = 0; variant < 5; variant++) {
            struct vpq_case spec = kinds[kind];
            spec.rows = variant ? gpu_or_cpu(777, 9) : 1;
            spec.cloud = variant == 1 ? TWINS : NORMAL;
            spec.contrast = 1e6;
            spec.layout = variant == 2 ? COLUMN_MAJOR : ROW_MAJOR;
            spec.metric = variant == 3 ? RAFTER_METRIC_COSINE : RAFTER_METRIC_L2;
            spec.input_on_host = variant == 4;
            struct corpus corpus = corpus_make(spec);
            check_scratch(&corpus);
            corpus_free(&corpus);
        }
}

SWEEP(a_querys_results_do_not_depend_on_the_others_or_on_the_batches_of_rows)
{
    enum { ROWS = 3000, DIM = 32, QUERIES = 300, K = 20 };
    const struct vpq_case spec = {SHAPE(ROWS, DIM, 8, 40)};
    struct corpus whole = corpus_make(spec);
    struct corpus parts = corpus_make(spec);
    corpus_add(&whole, ROWS, AS_CODES);
    float *queries = draw_rows(&whole.q, QUERIES);
    struct results all = run_search(&whole, (struct search){ASK(QUERIES, K, 6)}, queries);
    for (int64_t count = 1; count <= QUERIES; count *= 4) {
        corpus_add(&parts, ROWS / 5, AS_VECTORS);
        const int64_t first = QUERIES - count;
        for (int i = 0; i < 2; i++) {
            const struct corpus *corpus = i ? &parts : &whole;
            struct results some =
                run_search(corpus, (struct search){ASK(count, K, 6)}, queries + first * DIM);
            if (corpus->added == ROWS) {
                check_same_rows("scores", some.scores, all.scores + first * K, count,
                                K * sizeof(float));
                check_same_rows("ids", some.ids, all.ids + first * K, count, K * sizeof(int64_t));
            }
            results_free(&some);
        }
    }
    results_free(&all);
    free(queries);
    corpus_free(&parts);
    corpus_free(&whole);
}

enum { THREADS = 4, ROUNDS = 8, BATCH = 50 };

struct worker {
    pthread_t thread;
    const struct corpus *corpus;
    int64_t first;
    const char *failed; /* The step, if any did. */
};

/* The rows that a thread has added must be the nearest to their own decoded values. */
static const char *work_a_round(const struct corpus *corpus, const rafter_queue *queue,
                                int64_t first)
{
    enum { DIM = 32, ROW_BYTES = 12 };
    rafter_vpq *vpq = corpus->q.vpq;
    _Alignas(4) uint8_t codes[BATCH * ROW_BYTES];
    float decoded[BATCH * DIM];
    float scores[BATCH];
    int64_t found[BATCH];
    const rafter_array x = host_matrix(corpus->values + first * DIM, RAFTER_FLOAT32, BATCH, DIM);
    const rafter_array code_view = host_matrix(codes, RAFTER_UINT8, BATCH, ROW_BYTES);
    const rafter_array out = host_matrix(decoded, RAFTER_FLOAT32, BATCH, DIM);
    const rafter_array ids =
        rafter_array_view(corpus->ids + first, RAFTER_CPU, RAFTER_INT64, 1, &(int64_t){BATCH});
    const rafter_array score_view = host_matrix(scores, RAFTER_FLOAT32, BATCH, 1);
    const rafter_array found_view = host_matrix(found, RAFTER_INT64, BATCH, 1);

    const rafter_vpq_encode_args encode = {sizeof encode, &x, .codes = &code_view};
    if (rafter_vpq_encode(queue, vpq, &encode) != RAFTER_OK ||
        memcmp(codes, corpus->codes + first * ROW_BYTES, sizeof codes) != 0)
        return "encode";
    const rafter_vpq_decode_args decode = {sizeof decode, &code_view, &out};
    if (rafter_vpq_decode(queue, vpq, &decode) != RAFTER_OK)
        return "decode";
    const rafter_vpq_add_args add = {sizeof add, &x, .ids = &ids};
    if (rafter_vpq_add(queue, vpq, &add) != RAFTER_OK)
        return "add";
    const rafter_vpq_search_args search = {sizeof search, &out, &score_view, .ids = &found_view};
    if (rafter_vpq_search(queue, vpq, &search) != RAFTER_OK ||
        memcmp(found, corpus->ids + first, sizeof found) != 0)
        return "search";
    return NULL;
}

/* Half of the threads share the tests' queue. */
static void *work(void *context)
{
    struct worker *worker = context;
    rafter_queue *own = NULL;
    if (worker->first % 2 && rafter_queue_create(test_device, NULL, &own) != RAFTER_OK)
        worker->failed = "making a queue";
    for (int64_t round = 0; round < ROUNDS && !worker->failed; round++)
        worker->failed = work_a_round(worker->corpus, own ? own : test_queue,
                                      (worker->first + round * THREADS) * BATCH);
    rafter_queue_destroy(own);
    return NULL;
}

SWEEP(several_threads_encode_add_and_search_at_once)
{
    enum { ROWS = THREADS * ROUNDS * BATCH };
    struct corpus corpus = corpus_make((struct vpq_case){SHAPE(ROWS, 32, 8, 20)});
    for (int64_t row = 0; row < ROWS; row++)
        corpus.ids[row] = row;
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.corpus = &corpus, .first = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        if (workers[i].failed)
            complain("thread %d failed at %s", i, workers[i].failed);
    }
    rafter_vpq_info info = {.struct_size = sizeof info};
    assert_ok(rafter_vpq_describe(corpus.q.vpq, &info));
    assert_int_equal(info.rows, ROWS);
    corpus_free(&corpus);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rows_bytes_do_not_depend_on_its_batch),
        cmocka_unit_test(a_rows_bytes_do_not_depend_on_its_layout_or_place),
        cmocka_unit_test(a_rows_bytes_do_not_depend_on_its_type),
        cmocka_unit_test(the_scratch_that_is_asked_for_is_enough_at_any_alignment),
        cmocka_unit_test(a_querys_results_do_not_depend_on_the_others_or_on_the_batches_of_rows),
        cmocka_unit_test(several_threads_encode_add_and_search_at_once),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
