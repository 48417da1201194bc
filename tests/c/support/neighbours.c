#include "neighbours.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const int64_t first_id = (int64_t)1 << 40;

static int read_row(void *context, int64_t row, float *values)
{
    struct row_source *source = context;
    if (row < 0 || row >= source->rows)
        return ERANGE;
    if (row == source->bad_row)
        return EIO;
    source->reads++;
    memcpy(values, source->values + row * source->dim, (size_t)source->dim * sizeof(float));
    return 0;
}

rafter_row_reader reader_of(struct row_source *source)
{
    return (rafter_row_reader){source->rows, source->dim, read_row, source};
}

struct corpus corpus_make(struct vpq_case spec)
{
    struct corpus corpus = {.q = quantiser_make(spec)};
    corpus.values = draw_rows(&corpus.q, spec.rows);
    corpus.codes = encode_rows(&corpus.q, corpus.values, spec.rows);
    corpus.ids = zeroed((size_t)spec.rows, sizeof(int64_t));
    return corpus;
}

void corpus_free(struct corpus *corpus)
{
    quantiser_free(&corpus->q);
    free(corpus->values);
    free(corpus->codes);
    free(corpus->ids);
}

void corpus_add(struct corpus *corpus, int64_t count, int options)
{
    const struct quantiser *q = &corpus->q;
    const int64_t first = corpus->added;
    for (int64_t row = first; row < first + count; row++)
        corpus->ids[row] = options & WITH_IDS ? first_id - 3 * row : row;
    struct array rows = options & AS_VECTORS
                            ? vectors_make(&q->spec, corpus->values + first * q->spec.dim, count)
                            : input_make(RAFTER_UINT8, corpus->codes + first * q->row_bytes, count,
                                         q->row_bytes, q->spec.layout, q->spec.input_on_host);
    struct array ids = input_make(RAFTER_INT64, corpus->ids + first, count, 1, q->spec.layout,
                                  q->spec.input_on_host);
    ids.view.rank = 1;
    rafter_vpq_add_args args = {sizeof args, .ids = options & WITH_IDS ? &ids.view : NULL};
    *(options & AS_VECTORS ? &args.x : &args.codes) = &rows.view;
    assert_done(rafter_vpq_add(test_queue, q->vpq, &args));
    corpus->added += count;
    array_free(&ids);
    array_free(&rows);
}

void check_stored(const struct corpus *corpus)
{
    const struct quantiser *q = &corpus->q;
    rafter_vpq_info info = {.struct_size = sizeof info};
    assert_done(rafter_vpq_describe(q->vpq, &info));
    if (info.rows != corpus->added) {
        complain("there are %" PRId64 " rows, not %" PRId64, info.rows, corpus->added);
        return;
    }
    struct array codes = output_make(&q->spec, RAFTER_UINT8, info.rows, q->row_bytes);
    struct array ids = output_make(&q->spec, RAFTER_INT64, info.rows, 1);
    rafter_array id_vector = ids.view;
    id_vector.rank = 1;
    const rafter_vpq_read_args args = {sizeof args, .codes = &codes.view, .ids = &id_vector};
    assert_done(rafter_vpq_read(test_queue, q->vpq, &args));
    void *found_codes = output_take(&codes);
    void *found_ids = output_take(&ids);
    check_same_rows("stored codes", found_codes, corpus->codes, info.rows, q->row_bytes);
    check_same_rows("stored ids", found_ids, corpus->ids, info.rows, sizeof(int64_t));
    free(found_codes);
    free(found_ids);
}

int64_t position_of(const struct corpus *corpus, int64_t id)
{
    const int64_t position = id > first_id / 2 ? (first_id - id) / 3 : id;
    return position >= 0 && position < corpus->added && corpus->ids[position] == id ? position : -1;
}

struct results run_search(const struct corpus *corpus, struct search search, const float *queries)
{
    const struct vpq_case *spec = &corpus->q.spec;
    struct array asked = vectors_make(spec, queries, search.queries);
    struct array scores = output_make(spec, RAFTER_FLOAT32, search.queries, search.k);
    struct array ids = output_make(spec, RAFTER_INT64, search.queries, search.k);

    const bool by_array = search.refine == REFINE_ON_DEVICE || search.refine == REFINE_ON_HOST;
    struct vpq_case original_spec = *spec;
    original_spec.input_on_host = search.refine == REFINE_ON_HOST;
    struct array originals =
        vectors_make(&original_spec, corpus->values, by_array ? corpus->added : 0);
    struct row_source source = {corpus->values, corpus->added, spec->dim, .bad_row = -1};
    const rafter_row_reader reader = reader_of(&source);

    const rafter_vpq_search_args args = {
        .struct_size = sizeof args,
        .queries = &asked.view,
        .scores = &scores.view,
        .ids = &ids.view,
        .n_probes = search.probes,
        .refine = by_array ? &originals.view : NULL,
        .refine_reader = search.refine == REFINE_BY_READER ? &reader : NULL,
        .n_candidates = search.candidates,
    };
    assert_done(rafter_vpq_search(test_queue, corpus->q.vpq, &args));
    array_free(&originals);
    array_free(&asked);
    return (struct results){output_take(&scores), output_take(&ids)};
}

void results_free(struct results *results)
{
    free(results->scores);
    free(results->ids);
}

void check_search_of(const struct corpus *corpus, struct search search)
{
    static const char *const refinements[] = {"", ", refined on the device",
                                              ", refined on the host", ", refined by a reader"};
    name_vpq_case(&corpus->q.spec);
    extend_case_name(
        "; %" PRId64 " added, %" PRId64 " queries, k %" PRId64 ", %" PRId64 " probes%s",
        corpus->added, search.queries, search.k, search.probes, refinements[search.refine]);
    if (search.candidates)
        extend_case_name(" from %" PRId64, search.candidates);
    float *queries = draw_rows(&corpus->q, search.queries);
    struct results results = run_search(corpus, search, queries);
    check_results(corpus, search, queries, &results);
    results_free(&results);
    free(queries);
}

void check_search(struct vpq_case spec, struct search search)
{
    struct corpus corpus = corpus_make(spec);
    corpus_add(&corpus, spec.rows, AS_CODES);
    check_search_of(&corpus, search);
    corpus_free(&corpus);
}
