/* Searching: a task takes a few queries, and scans each one's lists with one table.
 *
 * A row's score is its centre's, plus its stored term, plus an entry of the table for each code.
 * That sum is an estimate with a known error, and the rows that it cannot rule out are decoded and
 * scored in double. Scores here are least for the nearest, so inner products are negated. */
#include "vpq/cpu.h"

#include "core/cache.h"
#include "core/error.h"
#include "core/threads.h"
#include "vpq/exact.h"
#include "vpq/values.h"

#include <float.h>
#include <math.h>

/* Looking up a code takes about as long as this many multiply-adds. */
enum { LOOKUP_WORK = 16 };

enum { MAX_PREFETCH_BYTES = 2048 };

struct searching {
    const struct vpq_cpu_kernels *kernels;
    const struct cpu_state *state;
    const struct vpq_rows *rows;
    const struct vpq_search *search;
    int64_t k, task_queries;
    bool by_product;
    _Atomic int64_t first_fault;
};

struct searcher {
    const struct searching *job;
    struct center_finder finder;
    struct score_table table;
    float *queries, *scaled, *decoded;
    struct candidate *probes, *candidates;

    const float *query;
    double length; /* Of the query, from the origin for L2. */
    double unit;   /* The score that 1 in the table stands for. */
    bool blind;    /* Whether the query is too far off for a table. */
};

static struct searcher lay_out(const struct searching *job, struct arena *arena)
{
    const struct vpq_model *model = job->state->model;
    struct searcher searcher = {
        .job = job,
        .finder = vpq_center_finder(job->kernels, &job->state->centers, arena, job->task_queries),
        .table = {.pq_dim = model->pq_dim, .codewords = vpq_codewords(model)}};
    TAKE(arena, searcher.table.scores, model->pq_dim * vpq_codewords(model));
    TAKE(arena, searcher.queries, job->task_queries * model->dim);
    TAKE(arena, searcher.scaled, model->pq_dim * model->pq_len);
    TAKE(arena, searcher.decoded, model->dim);
    TAKE(arena, searcher.probes, shortlist_room(job->search->n_probes));
    TAKE(arena, searcher.candidates, shortlist_room(job->k));
    return searcher;
}

static void measure(const void *context, struct arena *arena)
{
    lay_out(context, arena);
}

/* To float32's precision but not its range, so that scores tie when they are reported equal. */
static double round_score(double score)
{
    int exponent = 0;
    const float fraction = (float)frexp(score, &exponent);
    return ldexp(fraction, exponent);
}

static double score_row(void *context, int64_t position)
{
    const struct searcher *searcher = context;
    const struct searching *job = searcher->job;
    const struct vpq_model *model = job->state->model;
    vpq_cpu_decode_row(model, job->rows->codes + position * job->rows->words, searcher->decoded);
    const double score = job->by_product
                             ? -vpq_dot(searcher->query, searcher->decoded, model->dim)
                             : vpq_distance(searcher->query, searcher->decoded, model->dim);
    /* A decoded value may have overflowed. */
    return isnan(score) ? INFINITY : round_score(score);
}

static void fill_table(struct searcher *searcher)
{
    const struct searching *job = searcher->job;
    const struct cpu_state *state = job->state;
    const struct vpq_model *model = state->model;
    const float *origin = job->by_product ? state->centers.zeros : state->centers.origin;
    const double scale = model->scale;
    searcher->length = sqrt(vpq_distance(searcher->query, origin, model->dim));
    double factor = -2 * scale;
    searcher->unit = 1 / (scale * scale);
    searcher->blind = !job->by_product && searcher->length * scale > 0x1p100;
    if (job->by_product) {
        factor = searcher->length > 0 ? -1 / searcher->length : -1;
        searcher->unit = -1 / (factor * scale);
    }
    memset(searcher->scaled, 0, (size_t)(model->pq_dim * model->pq_len) * sizeof(float));
    for (int64_t i = 0; i < model->dim && !searcher->blind; i++)
        searcher->scaled[i] = (float)(((double)searcher->query[i] - origin[i]) * factor);
    job->kernels->fill_table(searcher->scaled, state->columns, model->book_stride, model->pq_len,
                             &searcher->table);
}

/* The most that an estimate in this list is off by. It has three parts: the sum in float32, the
 * rounding of a decoded row's values, and the rounding of its score. */
static double error_of(const struct searcher *searcher, const struct candidate *probe)
{
    const struct vpq_model *model = searcher->job->state->model;
    const struct list_extent extent = searcher->job->state->extents[probe->item];
    const double epsilon = 0x1.1p-24;
    const double summing = (double)(model->pq_dim + model->pq_len + 4) * epsilon * extent.reach;
    const double moved = epsilon * (extent.center + extent.reach);
    const double underflow = 0x1p-120 * (searcher->unit + searcher->length / model->scale);
    if (searcher->blind)
        return INFINITY;
    if (searcher->job->by_product)
        return searcher->length * (summing + 2 * moved) + underflow;
    const double distance = sqrt(probe->low) + extent.reach + moved;
    return summing * (2 * searcher->length + 2 * extent.offset + extent.reach) +
           distance * (2 * moved + epsilon * distance) + underflow;
}

/* The greatest sum from the table that may be wanted, where a sum of 0 scores at least low. */
static float limit_of(const struct searcher *searcher, const struct shortlist *list, double low)
{
    const double limit = (list->bound - low) / searcher->unit;
    return (float)(limit + fabs(limit) * 0x1p-23);
}

/* A list's groups lie anywhere. The processor follows the rest of a long one by itself. */
INLINE void prefetch_group(const struct cpu_state *state, uint32_t number)
{
    prefetch_to_l1(group_at(state, number), min64(group_bytes(state->model), MAX_PREFETCH_BYTES));
}

static void scan_list(const struct searcher *searcher, const struct candidate *probe,
                      struct shortlist *list)
{
    const struct cpu_state *state = searcher->job->state;
    const uint32_t *members = state->lists.members + state->lists.starts[probe->item];
    const double error = error_of(searcher, probe);
    const double low = probe->low - error;
    const double high = probe->low + error;
    float limit = limit_of(searcher, list, low);
    float sums[GROUP_ROWS] = {0};
    for (int64_t left = state->lists.sizes[probe->item]; left > 0; left -= GROUP_ROWS) {
        const struct group *group = group_at(state, *members++);
        if (left > GROUP_ROWS)
            prefetch_group(state, *members);
        uint32_t marks = searcher->job->kernels->scan_group(&searcher->table, group,
                                                            min64(left, GROUP_ROWS), limit, sums);
        if (marks == 0)
            continue;
        for (; marks != 0; marks &= marks - 1) {
            const int row = __builtin_ctz(marks);
            const double sum = sums[row] * searcher->unit;
            if (low + sum <= list->bound)
                shortlist_offer(list,
                                (struct candidate){low + sum, high + sum, group->positions[row]});
        }
        limit = limit_of(searcher, list, low);
    }
}

/* Leaves the results in searcher->candidates, and counts them. */
static int64_t search_query(struct searcher *searcher, int64_t row)
{
    const struct searching *job = searcher->job;
    if (job->rows->count == 0)
        return 0;
    searcher->query = searcher->queries + row * job->state->model->dim;
    vpq_find_probes(&searcher->finder, searcher->queries, row, job->by_product,
                    job->search->n_probes, searcher->probes);
    fill_table(searcher);
    struct shortlist list = {searcher->candidates, job->k, 0, INFINITY, score_row, searcher};
    for (int64_t i = 0; i < job->search->n_probes; i++)
        scan_list(searcher, &searcher->probes[i], &list);
    vpq_shortlist_finish(&list);
    return list.count;
}

static void store_results(const struct searching *job, int64_t query, const struct candidate *found,
                          int64_t count)
{
    float *scores = (float *)job->search->scores.data + query * job->k;
    int64_t *ids = (int64_t *)job->search->ids.data + query * job->k;
    const int64_t *row_ids = job->search->positions ? NULL : job->rows->ids;
    for (int64_t i = 0; i < job->k; i++) {
        const float score = i < count ? (float)found[i].low : FLT_MAX;
        scores[i] = job->by_product ? -score : score;
        ids[i] = i >= count ? -1 : row_ids ? row_ids[found[i].item] : found[i].item;
    }
}

static void search_block(void *context, struct arena *arena, int64_t task)
{
    struct searching *job = context;
    const struct vpq_model *model = job->state->model;
    struct searcher searcher = lay_out(job, arena);
    const int64_t first = task * job->task_queries;
    const int64_t count = min64(job->task_queries, job->search->queries.shape[0] - first);
    bool finite[TILE_ROWS] = {0};
    for (int64_t row = 0; row < count; row++) {
        float *values = searcher.queries + row * model->dim;
        finite[row] = vpq_load_row(&job->search->queries, first + row, values);
        if (!finite[row]) {
            vpq_note_row(&job->first_fault, first + row);
            memset(values, 0, (size_t)model->dim * sizeof *values);
        }
        if (model->metric == RAFTER_METRIC_COSINE)
            vpq_normalise(values, model->dim);
    }
    vpq_bound_queries(&searcher.finder, searcher.queries, count, job->by_product);
    for (int64_t row = 0; row < count; row++)
        store_results(job, first + row, searcher.candidates,
                      finite[row] ? search_query(&searcher, row) : 0);
}

static double query_work(const struct searching *job)
{
    const struct vpq_model *model = job->state->model;
    const int64_t scanned = job->rows->count * job->search->n_probes / model->n_centers;
    return (double)((model->n_centers + vpq_codewords(model) + job->k * LOOKUP_WORK) * model->dim +
                    scanned * model->pq_dim * LOOKUP_WORK);
}

rafter_status vpq_cpu_search(const rafter_queue *queue, void *state, const struct vpq_rows *rows,
                             const struct vpq_search *search)
{
    const int64_t count = search->queries.shape[0];
    struct searching job = {
        .kernels = kernels_of(queue),
        .state = state,
        .rows = rows,
        .search = search,
        .k = search->scores.shape[1],
        /* A tile shares its reading of the centres, but must not leave threads idle. */
        .task_queries =
            count > TILE_ROWS && count / TILE_ROWS / 4 >= thread_count() ? TILE_ROWS : 1,
        .first_fault = count};
    job.by_product = job.state->model->metric != RAFTER_METRIC_L2;
    TRY(vpq_run_tasks(&(struct vpq_tasks){ceil_div(count, job.task_queries),
                                          (double)count * query_work(&job), &job, measure,
                                          search_block}));
    if (job.first_fault == count)
        return RAFTER_OK;
    return vpq_not_finite(FAULT_QUERY_VALUE, job.first_fault);
}
