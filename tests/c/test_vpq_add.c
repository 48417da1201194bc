/* Adding rows, and reading them and the quantiser back. */
#include "support/neighbours.h"
#include "support/property.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static rafter_vpq_info describe(const struct quantiser *q)
{
    rafter_vpq_info info = {.struct_size = sizeof info};
    assert_ok(rafter_vpq_describe(q->vpq, &info));
    return info;
}

SWEEP(rows_are_found_after_each_batch)
{
    const int64_t batches[] = {1, 30, 0, 1, 1, 200, 33, 1500, 2, 2232};
    for (int64_t centers = 1; centers < 200; centers *= 13) {
        struct corpus corpus =
            corpus_make((struct vpq_case){SHAPE(4000, 20, 10, centers), .bits = 5});
        for (int i = 0; i < COUNT_OF(batches); i++) {
            corpus_add(&corpus, batches[i], i % 2 ? AS_VECTORS : AS_CODES);
            check_search_of(&corpus, (struct search){ASK(3, 1000, 1 + centers / 4)});
            check_stored(&corpus);
        }
        corpus_free(&corpus);
    }
}

SWEEP(ids_may_start_and_stop_at_any_batch)
{
    for (int first = 0; first < 2; first++) {
        struct corpus corpus = corpus_make((struct vpq_case){SHAPE(400, 16, 4, 5)});
        for (int batch = first; batch < first + 4; batch++) {
            corpus_add(&corpus, 100, batch % 2 ? WITH_IDS : AS_VECTORS);
            assert_int_equal(describe(&corpus.q).has_ids != 0, batch > 0);
            for (enum refine refine = UNREFINED; refine <= REFINE_BY_READER; refine++)
                check_search_of(&corpus, (struct search){ASK(3, 400, 5), refine});
            check_stored(&corpus);
        }
        corpus_free(&corpus);
    }
}

SWEEP(any_id_but_minus_1_is_kept_even_twice)
{
    struct corpus corpus = corpus_make((struct vpq_case){SHAPE(6, 8, 2, 2)});
    const int64_t ids[] = {INT64_MAX, INT64_MIN, -2, 0, 7, 7};
    const rafter_array id_view =
        rafter_array_view((void *)ids, RAFTER_CPU, RAFTER_INT64, 1, &(int64_t){6});
    rafter_array copies = host_matrix(corpus.values, RAFTER_FLOAT32, 6, 8);
    copies.strides[0] = 0;
    const rafter_vpq_add_args args = {sizeof args, .x = &copies, .ids = &id_view};
    assert_ok(rafter_vpq_add(test_queue, corpus.q.vpq, &args));
    struct results results = run_search(&corpus, (struct search){ASK(1, 6, 2)}, corpus.values);
    assert_memory_equal(results.ids, ids, sizeof ids);
    results_free(&results);
    corpus_free(&corpus);
}

PROPERTY(random_cases_are_right, 40)
{
    struct corpus corpus = corpus_make(random_vpq_case());
    corpus_add(&corpus, corpus.q.spec.rows / 2, (int)random_below(4));
    corpus_add(&corpus, corpus.q.spec.rows - corpus.added, (int)random_below(4));
    check_stored(&corpus);
    corpus_free(&corpus);
}

SWEEP(a_batch_with_one_bad_row_adds_none)
{
    enum { FIRST = 100, MORE = 3000, DIM = 16, BAD = MORE - 2 };
    for (int on_host = 0; on_host < 2; on_host++) {
        struct corpus corpus = corpus_make(
            (struct vpq_case){SHAPE(FIRST + MORE, DIM, 4, 9), .input_on_host = on_host});
        const struct quantiser *q = &corpus.q;
        corpus_add(&corpus, FIRST, AS_CODES);
        check_search_of(&corpus, (struct search){ASK(2, 200, 9)});

        float *values = draw_rows(q, MORE);
        uint8_t *codes = draw_codes(q, MORE);
        int64_t *ids = zeroed(MORE, sizeof *ids);
        const rafter_array id_view =
            rafter_array_view(ids, RAFTER_CPU, RAFTER_INT64, 1, &(int64_t){MORE});
        const rafter_array good = host_matrix(corpus.values, RAFTER_FLOAT32, MORE, DIM);
        values[BAD * DIM + 3] = NAN;
        set_label(codes + BAD * q->row_bytes, 9);
        struct array bad_x = vectors_make(&q->spec, values, MORE);
        struct array bad_codes = input_make(RAFTER_UINT8, codes, MORE, q->row_bytes, 0, on_host);

        rafter_vpq_add_args args = {sizeof args, .x = &bad_x.view, .ids = &id_view};
        assert_fails(rafter_vpq_add(test_queue, q->vpq, &args), RAFTER_ERROR_VALUE, "row 2998");
        args = (rafter_vpq_add_args){sizeof args, .codes = &bad_codes.view, .ids = &id_view};
        assert_fails(rafter_vpq_add(test_queue, q->vpq, &args), RAFTER_ERROR_INDEX, "row 2998");
        ids[BAD] = -1;
        args = (rafter_vpq_add_args){sizeof args, .x = &good, .ids = &id_view};
        assert_refused(rafter_vpq_add(test_queue, q->vpq, &args), "2998");
        assert_ok(rafter_queue_wait(test_queue));
        assert_false(describe(q).has_ids);
        check_stored(&corpus);
        check_search_of(&corpus, (struct search){ASK(2, 200, 9)});

        corpus_add(&corpus, MORE, AS_VECTORS);
        check_stored(&corpus);
        check_search_of(&corpus, (struct search){ASK(2, 200, 9)});
        array_free(&bad_codes);
        array_free(&bad_x);
        free(ids);
        free(codes);
        free(values);
        corpus_free(&corpus);
    }
}

SWEEP(padding_bits_of_added_codes_are_cleared)
{
    struct corpus corpus = corpus_make((struct vpq_case){SHAPE(50, 21, 7, 3), .bits = 5});
    for (int64_t row = 0; row < 50; row++)
        set_code(&corpus.q, corpus.codes + row * corpus.q.row_bytes, 7 + row % 5, 31);
    corpus_add(&corpus, 50, AS_CODES);
    for (int64_t row = 0; row < 50; row++)
        set_code(&corpus.q, corpus.codes + row * corpus.q.row_bytes, 7 + row % 5, 0);
    check_stored(&corpus);
    check_search_of(&corpus, (struct search){ASK(2, 50, 3)});
    corpus_free(&corpus);
}

SWEEP(any_run_of_rows_can_be_read)
{
    struct corpus corpus = corpus_make((struct vpq_case){SHAPE(100, 16, 4, 5)});
    const struct quantiser *q = &corpus.q;
    corpus_add(&corpus, 100, WITH_IDS);
    const int64_t runs[][2] = {{0, 1}, {37, 20}, {99, 1}, {100, 0}};
    for (int i = 0; i < COUNT_OF(runs); i++) {
        const int64_t first = runs[i][0];
        const int64_t count = runs[i][1];
        struct array codes = output_make(&q->spec, RAFTER_UINT8, count, q->row_bytes);
        int64_t ids[20];
        const rafter_array id_view = rafter_array_view(ids, RAFTER_CPU, RAFTER_INT64, 1, &count);
        rafter_vpq_read_args args = {sizeof args, .codes = &codes.view, .first = first};
        assert_ok(rafter_vpq_read(test_queue, q->vpq, &args));
        args = (rafter_vpq_read_args){sizeof args, .ids = &id_view, .first = first};
        assert_ok(rafter_vpq_read(test_queue, q->vpq, &args));
        void *found = output_take(&codes);
        check_same_rows("codes", found, corpus.codes + first * q->row_bytes, count, q->row_bytes);
        check_same_rows("ids", ids, corpus.ids + first, count, sizeof ids[0]);
        free(found);
    }
    corpus_free(&corpus);
}

/* Makes a second quantiser from strided arrays on the device, and reads it back to there. */
static void check_quantiser_copy(const struct quantiser *q, int layout)
{
    const struct vpq_case *spec = &q->spec;
    const int64_t shape[] = {spec->pq_dim, q->codewords, q->pq_len};
    const int64_t rank = 3 - spec->shared;
    const int64_t lines = (spec->shared ? 1 : spec->pq_dim) * q->codewords;
    struct array centers =
        array_make(RAFTER_FLOAT32, 2, (int64_t[]){spec->centers, spec->dim}, layout);
    struct array books = array_make(RAFTER_FLOAT32, rank, shape + spec->shared, layout);
    for (int64_t i = 0; i < spec->centers * spec->dim; i++)
        memcpy(array_at(&centers, i), &q->centers[i], sizeof(float));
    for (int64_t i = 0; i < lines * q->pq_len; i++)
        memcpy(array_at(&books, i), &q->codebooks[i], sizeof(float));
    array_upload(&centers);
    array_upload(&books);
    struct quantiser copy = *q;
    const rafter_vpq_create_args create = {sizeof create, &centers.view, .codebooks = &books.view};
    assert_done(rafter_vpq_create(test_queue, &create, &copy.vpq));
    array_free(&centers);
    array_free(&books);
    assert_int_equal(describe(&copy).pq_dim, spec->pq_dim);

    centers = output_make(spec, RAFTER_FLOAT32, spec->centers, spec->dim);
    books = output_make(spec, RAFTER_FLOAT32, lines, q->pq_len);
    const rafter_array book_view =
        rafter_array_view(books.view.data, test_device, RAFTER_FLOAT32, rank, shape + spec->shared);
    const rafter_vpq_read_args read = {sizeof read, &centers.view, .codebooks = &book_view};
    assert_done(rafter_vpq_read(test_queue, copy.vpq, &read));
    void *found = output_take(&centers);
    check_same_rows("centres", found, q->centers, spec->centers, spec->dim * 4);
    free(found);
    found = output_take(&books);
    check_same_rows("codewords", found, q->codebooks, lines, q->pq_len * 4);
    free(found);
    rafter_vpq_destroy(copy.vpq);
}

SWEEP(a_callers_quantiser_is_read_back_as_it_was_given)
{
    for (int layout = 0; layout < ALL_LAYOUTS; layout++) {
        struct quantiser q = quantiser_make((struct vpq_case){
            SHAPE(0, 22, 6, 9), .bits = 4 + layout % 5, .shared = layout % 3 == 0});
        check_quantiser_copy(&q, layout);
        quantiser_free(&q);
    }
}

SWEEP(a_quantiser_describes_itself)
{
    struct corpus corpus = corpus_make((struct vpq_case){
        SHAPE(11, 50, 13, 9), .bits = 5, .shared = true, .metric = RAFTER_METRIC_COSINE});
    corpus_add(&corpus, 11, AS_CODES);
    const rafter_vpq_info info = describe(&corpus.q);
    const int64_t found[] = {
        info.dim,  info.pq_dim, info.pq_bits,         info.pq_len,  info.n_centers, info.row_bytes,
        info.rows, info.metric, info.shared_codebook, info.has_ids, info.device};
    const int64_t expected[] = {50, 13, 5, 4, 9, 16, 11, RAFTER_METRIC_COSINE, 1, 0, test_device};
    assert_memory_equal(found, expected, sizeof expected);
    corpus_free(&corpus);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_found_after_each_batch),
        cmocka_unit_test(ids_may_start_and_stop_at_any_batch),
        cmocka_unit_test(any_id_but_minus_1_is_kept_even_twice),
        property_test(random_cases_are_right),
        cmocka_unit_test(a_batch_with_one_bad_row_adds_none),
        cmocka_unit_test(padding_bits_of_added_codes_are_cleared),
        cmocka_unit_test(any_run_of_rows_can_be_read),
        cmocka_unit_test(a_callers_quantiser_is_read_back_as_it_was_given),
        cmocka_unit_test(a_quantiser_describes_itself),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
