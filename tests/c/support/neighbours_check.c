/* A search in double precision.
 *
 * Choosing lists, candidates and results each keeps the nearest few. Rounding may decide a close
 * call either way, so each item is known to be in, known to be out, or neither. */
#include "neighbours.h"

#include "core/threads.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A score may be off by this share of the size of its terms. */
static const double score_share = 2e-5;

enum { DEFAULT_PROBES = 32, FEWEST_CANDIDATES = 64, MOST_CANDIDATES = 2048, FINDING_BYTES = 200 };

enum standing { OUT, MAYBE, IN };

struct item {
    double key, slack; /* Less is nearer, for every metric. */
    enum standing standing;
    bool returned;
};

struct trial {
    const struct corpus *corpus;
    struct search search;
    const float *queries;
    const struct results *results;
    int64_t *labels;
    float *residuals; /* Each row's codewords, side by side. */
    char (*findings)[FINDING_BYTES];
};

/* Scores the vector origin + step, or with no step the origin. */
static void score(const struct quantiser *q, const double *query, const double *origin,
                  const float *step, struct item *item)
{
    double size = 0;
    double rounding = 0; /* What decoding to float32 changes. */
    item->key = 0;
    for (int64_t i = 0; i < q->spec.dim; i++) {
        const double w = step ? step[i] : 0;
        const double exact = origin[i] + w;
        const double rounded = step ? (float)exact : exact;
        if (q->spec.metric == RAFTER_METRIC_L2) {
            item->key += (query[i] - exact) * (query[i] - exact);
            rounding += (rounded - exact) * (rounded + exact - 2 * query[i]);
            size += (query[i] - origin[i]) * (query[i] - origin[i]) + w * w;
        } else {
            item->key -= query[i] * exact;
            rounding += query[i] * (rounded - exact);
            size += fabs(query[i]) * (fabs(origin[i]) + fabs(w));
        }
    }
    item->slack = score_share * size + fabs(rounding);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The key + sign * slack at this place in order, of the items that stand at least so well. */
static double bound_at(const struct item *items, int64_t count, enum standing least, int sign,
                       int64_t place)
{
    double *bounds = zeroed((size_t)count, sizeof(double));
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++)
        if (items[i].standing >= least)
            bounds[found++] = items[i].key + sign * items[i].slack;
    qsort(bounds, (size_t)found, sizeof(double), compare_doubles);
    const double bound = place < found ? bounds[place] : INFINITY;
    free(bounds);
    return bound;
}

static void keep_nearest(struct item *items, int64_t count, int64_t keep)
{
    const double safe_below = bound_at(items, count, MAYBE, -1, keep);
    const double lost_above = bound_at(items, count, IN, 1, keep - 1);
    for (struct item *item = items; item < items + count; item++)
        if (item->key - item->slack > lost_above)
            item->standing = OUT;
        else if (item->standing == IN && item->key + item->slack >= safe_below)
            item->standing = MAYBE;
}

/* Scores the rows of the probed lists by their codes. */
static void score_codes(const struct trial *trial, const double *query, double *vector,
                        struct item *rows)
{
    const struct quantiser *q = &trial->corpus->q;
    const int64_t dim = q->spec.dim;
    struct item *lists = zeroed((size_t)q->spec.centers, sizeof *lists);
    for (int64_t list = 0; list < q->spec.centers; list++) {
        for (int64_t i = 0; i < dim; i++)
            vector[i] = q->centers[list * dim + i];
        score(q, query, vector, NULL, &lists[list]);
        lists[list].standing = IN;
    }
    keep_nearest(lists, q->spec.centers,
                 trial->search.probes ? trial->search.probes : DEFAULT_PROBES);
    for (int64_t row = 0; row < trial->corpus->added; row++) {
        rows[row] = (struct item){NAN, .standing = lists[trial->labels[row]].standing};
        if (rows[row].standing == OUT)
            continue;
        for (int64_t i = 0; i < dim; i++)
            vector[i] = q->centers[trial->labels[row] * dim + i];
        score(q, query, vector, trial->residuals + row * dim, &rows[row]);
    }
    free(lists);
}

static void score_originals(const struct trial *trial, const double *query, double *vector,
                            struct item *rows)
{
    const struct corpus *corpus = trial->corpus;
    const int64_t usual = min64(max64(4 * trial->search.k, FEWEST_CANDIDATES), MOST_CANDIDATES);
    keep_nearest(rows, corpus->added, trial->search.candidates ? trial->search.candidates : usual);
    for (int64_t row = 0; row < corpus->added; row++)
        if (rows[row].standing != OUT) {
            load_vector(&corpus->q, corpus->values + row * corpus->q.spec.dim, vector);
            score(&corpus->q, query, vector, NULL, &rows[row]);
        }
}

/* These give what is wrong, or NULL. */

static const char *judge_missing(const float *scores, const int64_t *ids, int64_t rank, double sign)
{
    if (ids[rank] == -1)
        return sign * scores[rank] == FLT_MAX ? NULL : "is missing, but has a score";
    return rank > 0 && ids[rank - 1] == -1 ? "follows a missing result" : NULL;
}

static const char *judge_result(const struct item *item, double key, double previous_key,
                                bool added_later)
{
    if (item->returned)
        return "was returned twice";
    if (isnan(item->key))
        return "is in no probed list";
    if (!(fabs(key - item->key) <= item->slack))
        return "has the wrong score, or is no candidate";
    if (item->standing == OUT)
        return "is not among the nearest";
    if (key < previous_key)
        return "is nearer than the one before";
    return key == previous_key && !added_later ? "ties, but is out of order" : NULL;
}

/* Gives how many results there are, or -1 if one is wrong. */
static int64_t judge_results(const struct trial *trial, int64_t query, struct item *rows)
{
    const int64_t k = trial->search.k;
    const float *scores = trial->results->scores + query * k;
    const int64_t *ids = trial->results->ids + query * k;
    const double sign = trial->corpus->q.spec.metric == RAFTER_METRIC_L2 ? 1 : -1;
    int64_t count = 0;
    for (int64_t rank = 0; rank < k; rank++) {
        const int64_t row = position_of(trial->corpus, ids[rank]);
        const char *wrong = judge_missing(scores, ids, rank, sign);
        if (!wrong && ids[rank] != -1)
            wrong = row < 0 ? "is no row's id"
                            : judge_result(&rows[row], sign * scores[rank],
                                           rank ? sign * scores[rank - 1] : -INFINITY,
                                           rank && row > position_of(trial->corpus, ids[rank - 1]));
        if (wrong) {
            snprintf(trial->findings[query], FINDING_BYTES,
                     "rank %" PRId64 ", id %" PRId64 " at %.9g, %s; its score is %.9g", rank,
                     ids[rank], scores[rank], wrong, row < 0 ? NAN : sign * rows[row].key);
            return -1;
        }
        if (row >= 0) {
            rows[row].returned = true;
            count++;
        }
    }
    return count;
}

/* Whether two rows must get the very same score. */
static bool are_twins(const struct trial *trial, int64_t a, int64_t b)
{
    const struct corpus *corpus = trial->corpus;
    const int64_t bytes = corpus->q.row_bytes;
    const int64_t dim = corpus->q.spec.dim;
    for (int64_t i = 0; trial->search.refine && i < dim; i++)
        if (corpus->values[a * dim + i] != corpus->values[b * dim + i])
            return false;
    return memcmp(corpus->codes + a * bytes, corpus->codes + b * bytes, (size_t)bytes) == 0;
}

static void judge_omissions(const struct trial *trial, int64_t query, const struct item *rows,
                            int64_t count)
{
    const int64_t last =
        count ? position_of(trial->corpus, trial->results->ids[query * trial->search.k + count - 1])
              : -1;
    for (int64_t row = 0; row < trial->corpus->added; row++)
        if (!rows[row].returned &&
            (rows[row].standing == IN ||
             (row < last && rows[row].key == rows[last].key && are_twins(trial, row, last)))) {
            snprintf(trial->findings[query], FINDING_BYTES,
                     "row %" PRId64 " of list %" PRId64 ", with key %.9g, is left out of %" PRId64
                     " results, which end with row %" PRId64 " at %.9g",
                     row, trial->labels[row], rows[row].key, count, last,
                     count ? rows[last].key : NAN);
            return;
        }
}

static void judge_query(void *context, int64_t i)
{
    const struct trial *trial = context;
    const struct corpus *corpus = trial->corpus;
    const int64_t dim = corpus->q.spec.dim;
    double *query = zeroed(2 * (size_t)dim, sizeof(double));
    struct item *rows = zeroed((size_t)corpus->added, sizeof *rows);
    load_vector(&corpus->q, trial->queries + i * dim, query);
    score_codes(trial, query, query + dim, rows);
    int64_t due = 0;
    for (int64_t row = 0; row < corpus->added; row++)
        due += rows[row].standing == IN && due < trial->search.k;
    if (trial->search.refine)
        score_originals(trial, query, query + dim, rows);
    keep_nearest(rows, corpus->added, trial->search.k);

    const int64_t count = judge_results(trial, i, rows);
    if (count >= due)
        judge_omissions(trial, i, rows, count);
    else if (count >= 0)
        snprintf(trial->findings[i], FINDING_BYTES, "%" PRId64 " results, not %" PRId64, count,
                 due);
    free(rows);
    free(query);
}

void check_results(const struct corpus *corpus, struct search search, const float *queries,
                   const struct results *results)
{
    const struct quantiser *q = &corpus->q;
    struct trial trial = {corpus, search, queries, .results = results};
    trial.labels = zeroed((size_t)corpus->added, sizeof(int64_t));
    trial.residuals = zeroed((size_t)(corpus->added * q->spec.dim), sizeof(float));
    trial.findings = zeroed((size_t)search.queries, FINDING_BYTES);
    for (int64_t row = 0; row < corpus->added; row++) {
        const uint8_t *codes = corpus->codes + row * q->row_bytes;
        trial.labels[row] = label_of(codes);
        for (int64_t j = 0; piece_length(q, j) > 0; j++)
            memcpy(trial.residuals + row * q->spec.dim + j * q->pq_len,
                   codeword_of(q, j, code_of(q, codes, j)),
                   (size_t)piece_length(q, j) * sizeof(float));
    }
    parallel_for(search.queries,
                 search.queries * (corpus->added + q->spec.centers) * q->spec.dim * 8, judge_query,
                 &trial);
    int64_t wrong = 0;
    for (int64_t i = 0; i < search.queries; i++)
        if (trial.findings[i][0] && wrong++ == 0)
            complain("query %" PRId64 ": %s", i, trial.findings[i]);
    if (wrong)
        complain("%" PRId64 " queries have wrong results", wrong);
    free((void *)trial.findings);
    free(trial.residuals);
    free(trial.labels);
}
