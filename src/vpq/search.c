/* The public search: it checks, then hands over. */
#include "core/arith.h"
#include "core/array.h"
#include "core/error.h"
#include "core/overlap.h"
#include "core/version.h"
#include "vpq/check.h"
#include "vpq/reader.h"
#include "vpq/refine.h"

#include <inttypes.h>

enum { CANDIDATES_PER_RESULT = 4, FEWEST_DEFAULT_CANDIDATES = 64 };

static rafter_status check_results(const rafter_vpq *vpq, const rafter_vpq_search_args *args)
{
    struct array_rule rule = {"scores",
                              ARRAY_WRITTEN,
                              RAFTER_FLOAT32,
                              "[n, k]",
                              2,
                              {args->queries->shape[0], ANY_LENGTH}};
    TRY(vpq_check_array(vpq->device, args->scores, rule));
    const int64_t k = args->scores->shape[1];
    if (k < 1 || k > VPQ_MAX_K)
        return REFUSE("k is %" PRId64 ", as scores has shape %s, but it must be from 1 to %d", k,
                      shape_text(args->scores).chars, VPQ_MAX_K);
    rule.name = "ids";
    rule.dtype = RAFTER_INT64;
    rule.shape[1] = k;
    return vpq_check_array(vpq->device, args->ids, rule);
}

static bool refines(const rafter_vpq_search_args *args)
{
    return args->refine || args->refine_reader;
}

static rafter_status check_refine(const rafter_vpq *vpq, const rafter_vpq_search_args *args)
{
    const int64_t k = args->scores->shape[1];
    if (!refines(args))
        return args->n_candidates == 0
                   ? RAFTER_OK
                   : REFUSE("n_candidates is how many rows to refine, but refine is not given");
    if (args->n_candidates != 0 &&
        (args->n_candidates < k || args->n_candidates > VPQ_MAX_CANDIDATES))
        return REFUSE("n_candidates is %" PRId64 ", but it must be from k, which is %" PRId64
                      ", to %d",
                      args->n_candidates, k, VPQ_MAX_CANDIDATES);
    TRY(vpq_check_either("refine", args->refine, "refine_reader", args->refine_reader));
    if (args->refine)
        return vpq_check_vectors(vpq->device, "refine", ARRAY_READ, args->refine, vpq->model.dim);
    if (args->refine_reader->dim != vpq->model.dim)
        return REFUSE("refine has rows of %" PRId64 " values, but the quantiser's have %" PRId64,
                      args->refine_reader->dim, vpq->model.dim);
    return vpq_check_reader("refine_reader", args->refine_reader);
}

static rafter_status check_search(const rafter_vpq *vpq, const rafter_vpq_search_args *args)
{
    TRY(vpq_check_vectors(vpq->device, "queries", ARRAY_READ, args->queries, vpq->model.dim));
    TRY(check_results(vpq, args));
    if (args->n_probes < 0)
        return REFUSE("n_probes is %" PRId64 ", but it must be at least 1", args->n_probes);
    TRY(check_refine(vpq, args));
    const struct array_list lists[] = {
        {"queries", args->queries, ONE_ARRAY, false},
        {"scores", args->scores, ONE_ARRAY, true},
        {"ids", args->ids, ONE_ARRAY, true},
        {"refine", args->refine, args->refine ? ONE_ARRAY : 0, false}};
    return check_overlap(lists, COUNT_OF(lists));
}

static int64_t candidates_for(const rafter_vpq_search_args *args)
{
    const int64_t usual =
        max64(CANDIDATES_PER_RESULT * args->scores->shape[1], FEWEST_DEFAULT_CANDIDATES);
    return args->n_candidates ? args->n_candidates : min64(usual, VPQ_MAX_CANDIDATES);
}

static rafter_status search_rows(const rafter_queue *queue, const rafter_vpq *vpq,
                                 const rafter_vpq_search_args *args)
{
    const struct vpq_rows *rows = &vpq->store->rows;
    struct vpq_search search = {
        .queries = *args->queries,
        .scores = vpq_output(args->scores),
        .ids = vpq_output(args->ids),
        .n_probes =
            min64(args->n_probes ? args->n_probes : VPQ_DEFAULT_PROBES, vpq->model.n_centers),
        .n_candidates = args->scores->shape[1]};
    if (refines(args)) {
        const int64_t given = args->refine ? args->refine->shape[0] : args->refine_reader->rows;
        if (given != rows->count)
            return REFUSE("refine has %" PRId64 " rows, but it must have the %" PRId64
                          " that were added, in order",
                          given, rows->count);
    }
    if (search.queries.shape[0] == 0)
        return RAFTER_OK;
    if (refines(args) && rows->count > 0) {
        search.n_candidates = candidates_for(args);
        search.refine = args->refine;
        if (!args->refine || args->refine->device == RAFTER_CPU)
            return vpq_search_and_refine(queue, vpq, &search, args->refine_reader);
    }
    return vpq->backend->search(queue, vpq->state, rows, &search);
}

rafter_status rafter_vpq_search(const rafter_queue *queue, const rafter_vpq *vpq,
                                const rafter_vpq_search_args *args)
{
    rafter_vpq_search_args own;
    TRY(rafter_queue_check(queue));
    TRY(vpq_check_queue(queue, vpq));
    TRY(READ_ARGS(&own, args, n_candidates));
    TRY(check_search(vpq, &own));
    TRY(vpq_lock_to_search(queue, vpq));
    const rafter_status status = search_rows(queue, vpq, &own);
    vpq_unlock(vpq);
    return status;
}
