/* Ranking a search's candidates by their original vectors, on the host and in double precision. */
#include "vpq/refine.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/array.h"
#include "core/error.h"
#include "core/threads.h"
#include "vpq/exact.h"
#include "vpq/reader.h"
#include "vpq/transfer.h"
#include "vpq/values.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    /* These keep a batch of queries near 64 MiB. A reader makes one pass for each batch. */
    BATCH_CANDIDATES = 1 << 20,
    BATCH_VALUES = 1 << 21,
};

struct candidate {
    double cost; /* Less is nearer, for every metric. */
    int64_t position;
};

struct batch {
    const rafter_vpq *vpq;
    const struct vpq_search *search;
    const rafter_row_reader *reader;
    int64_t first, count; /* Of the queries. */
    int64_t width;        /* The candidates of each. */
    void *given;          /* The queries, in their own type. */
    float *queries;
    double *lengths; /* Of the queries. */
    /* First the back end's candidates, [count, width], and then the results, [count, k]. */
    float *scores;
    int64_t *ids;
    struct candidate *candidates;
    struct row_request *requests; /* For a reader. */
    _Atomic int64_t first_bad;    /* The lowest row that was not finite, or INT64_MAX. */
};

static double exact_cost(const struct batch *batch, int64_t query, const float *row)
{
    const struct vpq_model *model = &batch->vpq->model;
    const float *values = batch->queries + query * model->dim;
    if (model->metric == RAFTER_METRIC_L2)
        return vpq_distance(values, row, model->dim);
    const double product = vpq_dot(values, row, model->dim);
    if (model->metric == RAFTER_METRIC_INNER_PRODUCT || product == 0)
        return -product;
    return -product / (batch->lengths[query] * sqrt(vpq_dot(row, row, model->dim)));
}

/* Rounded, so that scores which the caller sees as equal are ties; but not out of float's range,
 * where the order would be lost. */
static double cost_of(const struct batch *batch, int64_t query, const float *row)
{
    const double cost = exact_cost(batch, query, row);
    return isnormal((float)cost) ? (float)cost : cost;
}

static rafter_status load_queries(const rafter_queue *queue, struct batch *batch)
{
    const int64_t dim = batch->vpq->model.dim;
    const rafter_array part = array_slice(&batch->search->queries, batch->first, batch->count);
    const rafter_array given =
        rafter_array_view(batch->given, RAFTER_CPU, part.dtype, 2, part.shape);
    TRY(vpq_fetch(queue, &part, batch->given));
    for (int64_t query = 0; query < batch->count; query++) {
        float *values = batch->queries + query * dim;
        if (!vpq_load_row(&given, query, values))
            return vpq_not_finite(FAULT_QUERY_VALUE, batch->first + query);
        batch->lengths[query] = sqrt(vpq_dot(values, values, dim));
    }
    return RAFTER_OK;
}

static rafter_status find_candidates(const rafter_queue *queue, struct batch *batch)
{
    const rafter_vpq *vpq = batch->vpq;
    const int64_t shape[] = {batch->count, batch->width};
    const struct vpq_search search = {
        .queries = rafter_array_view(batch->queries, RAFTER_CPU, RAFTER_FLOAT32, 2,
                                     (int64_t[]){batch->count, vpq->model.dim}),
        .scores = rafter_array_view(batch->scores, RAFTER_CPU, RAFTER_FLOAT32, 2, shape),
        .ids = rafter_array_view(batch->ids, RAFTER_CPU, RAFTER_INT64, 2, shape),
        .n_probes = batch->search->n_probes,
        .n_candidates = batch->width,
        .positions = true};
    TRY(vpq->backend->search(queue, vpq->state, &vpq->store->rows, &search));
    for (int64_t i = 0; i < batch->count * batch->width; i++)
        batch->candidates[i] = (struct candidate){INFINITY, batch->ids[i]};
    return RAFTER_OK;
}

static void score_query(void *context, int64_t query)
{
    struct batch *batch = context;
    float row[VPQ_MAX_DIM];
    for (int64_t i = query * batch->width; i < (query + 1) * batch->width; i++) {
        struct candidate *candidate = &batch->candidates[i];
        if (candidate->position < 0)
            continue;
        if (vpq_load_row(batch->search->refine, candidate->position, row))
            candidate->cost = cost_of(batch, query, row);
        else
            vpq_note_row(&batch->first_bad, candidate->position);
    }
}

static rafter_status score_from_array(struct batch *batch)
{
    const int64_t values = batch->count * batch->width * batch->vpq->model.dim;
    parallel_for(batch->count, values * (int64_t)sizeof(float), score_query, batch);
    return batch->first_bad == INT64_MAX ? RAFTER_OK
                                         : vpq_not_finite(FAULT_REFINE_VALUE, batch->first_bad);
}

static rafter_status score_from_reader(struct batch *batch)
{
    struct row_request *requests = batch->requests;
    int64_t count = 0;
    for (int64_t i = 0; i < batch->count * batch->width; i++)
        if (batch->candidates[i].position >= 0)
            requests[count++] = (struct row_request){batch->candidates[i].position, i};
    vpq_sort_requests(requests, count);
    float row[VPQ_MAX_DIM];
    for (int64_t i = 0; i < count; i++) {
        bool finite = true;
        if (i == 0 || requests[i].row != requests[i - 1].row)
            TRY(vpq_read_row("refine_reader", batch->reader, requests[i].row, row, &finite));
        if (!finite)
            return vpq_not_finite(FAULT_REFINE_VALUE, requests[i].row);
        batch->candidates[requests[i].place].cost =
            cost_of(batch, requests[i].place / batch->width, row);
    }
    return RAFTER_OK;
}

static int by_cost(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static void rank_query(void *context, int64_t query)
{
    const struct batch *batch = context;
    const int64_t k = batch->search->ids.shape[1];
    const int64_t *ids = batch->vpq->store->rows.ids;
    const float sign = batch->vpq->model.metric == RAFTER_METRIC_L2 ? 1 : -1;
    struct candidate *candidates = batch->candidates + query * batch->width;
    qsort(candidates, (size_t)batch->width, sizeof *candidates, by_cost);
    for (int64_t i = 0; i < k; i++) {
        const int64_t position = candidates[i].position;
        batch->scores[query * k + i] = sign * (position < 0 ? FLT_MAX : (float)candidates[i].cost);
        batch->ids[query * k + i] = ids && position >= 0 ? ids[position] : position;
    }
}

static rafter_status run_batch(const rafter_queue *queue, struct batch *batch)
{
    TRY(load_queries(queue, batch));
    TRY(find_candidates(queue, batch));
    TRY(batch->reader ? score_from_reader(batch) : score_from_array(batch));
    /* A sort passes over its items several times. */
    const int64_t bytes = batch->count * batch->width * (int64_t)sizeof(struct candidate);
    parallel_for(batch->count, bytes * bits_below(batch->width), rank_query, batch);
    const rafter_array scores = array_slice(&batch->search->scores, batch->first, batch->count);
    const rafter_array ids = array_slice(&batch->search->ids, batch->first, batch->count);
    TRY(vpq_deliver(queue, &scores, batch->scores));
    return vpq_deliver(queue, &ids, batch->ids);
}

static bool allocate(struct batch *batch, int64_t most)
{
    const size_t values = (size_t)(most * batch->vpq->model.dim);
    const size_t candidates = (size_t)(most * batch->width);
    batch->given = host_alloc(values, rafter_dtype_size(batch->search->queries.dtype));
    batch->queries = host_alloc(values, sizeof *batch->queries);
    batch->lengths = host_alloc((size_t)most, sizeof *batch->lengths);
    batch->scores = host_alloc(candidates, sizeof *batch->scores);
    batch->ids = host_alloc(candidates, sizeof *batch->ids);
    batch->candidates = host_alloc(candidates, sizeof *batch->candidates);
    batch->requests = host_alloc(batch->reader ? candidates : 0, sizeof *batch->requests);
    return batch->given && batch->queries && batch->lengths && batch->scores && batch->ids &&
           batch->candidates && batch->requests;
}

static void release(struct batch *batch)
{
    const int error = errno;
    free(batch->given);
    free(batch->queries);
    free(batch->lengths);
    free(batch->scores);
    free(batch->ids);
    free(batch->candidates);
    free(batch->requests);
    errno = error;
}

rafter_status vpq_search_and_refine(const rafter_queue *queue, const rafter_vpq *vpq,
                                    const struct vpq_search *search,
                                    const rafter_row_reader *reader)
{
    const int64_t n = search->queries.shape[0];
    const int64_t most =
        min64(n, min64(BATCH_CANDIDATES / search->n_candidates, BATCH_VALUES / vpq->model.dim));
    struct batch batch = {.vpq = vpq,
                          .search = search,
                          .reader = reader,
                          .width = search->n_candidates,
                          .first_bad = INT64_MAX};
    rafter_status status = allocate(&batch, most) ? RAFTER_OK : RAFTER_ERROR_MEMORY;
    for (; status == RAFTER_OK && batch.first < n; batch.first += most) {
        batch.count = min64(most, n - batch.first);
        status = run_batch(queue, &batch);
    }
    release(&batch);
    return status;
}
