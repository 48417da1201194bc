/* An exhaustive encoder in double precision, and how near to it an encoded row must be. */
#include "codes.h"

#include "core/threads.h"

#include <math.h>
#include <stdlib.h>

/* A label's squared distance may pass the least by this share of it. */
static const double label_share = 1e-5;
/* A code's may by this share of the least, plus this share of the piece's squared length. */
static const double code_share = 0x1p-14, piece_share = 0x1p-18;
static const double total_share = 1e-3;
/* How far normalising in float32 may move a vector, as a share of its length. */
static const double normalising_share = 0x1p-20;

struct choice {
    int64_t found, best;
    double distance, least;
};

struct verdict {
    bool bad_label, bad_padding;
    struct choice label;
    int64_t bad_codes, first_subspace, last_subspace;
    struct choice code; /* Of the first. */
    double error, least_error;
};

struct trial {
    const struct quantiser *q;
    const float *values;
    const uint8_t *codes;
    struct verdict *verdicts;
};

static double distance(const double *point, const float *mean, int64_t length)
{
    double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += (point[i] - mean[i]) * (point[i] - mean[i]);
    return sum;
}

static double squared_length(const double *point, int64_t length)
{
    double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += point[i] * point[i];
    return sum;
}

/* Of equally near means, the one that was found is the best. */
static struct choice choose(const double *point, const float *means, int64_t count, int64_t pitch,
                            int64_t length, int64_t found)
{
    const double own = distance(point, means + found * pitch, length);
    struct choice choice = {found, found, own, own};
    for (int64_t mean = 0; mean < count; mean++) {
        const double other = distance(point, means + mean * pitch, length);
        if (other < choice.least) {
            choice.least = other;
            choice.best = mean;
        }
    }
    return choice;
}

/* What the rounding of a normalised vector can do to the difference of two distances. */
static double cosine_slack(const struct quantiser *q, const double *x, int64_t length,
                           const struct choice *choice)
{
    if (q->spec.metric != RAFTER_METRIC_COSINE)
        return 0;
    return 2 * normalising_share * sqrt(squared_length(x, length)) *
           (sqrt(choice->distance) + sqrt(choice->least));
}

static struct choice choose_code(const struct quantiser *q, const double *residual, int64_t j,
                                 int64_t found)
{
    return choose(residual + j * q->pq_len, codeword_of(q, j, 0), q->codewords, q->pq_len,
                  piece_length(q, j), found);
}

static void subtract_center(const struct quantiser *q, const double *x, int64_t label,
                            double *residual)
{
    for (int64_t i = 0; i < q->spec.dim; i++)
        residual[i] = x[i] - q->centers[label * q->spec.dim + i];
}

/* Rounding a residual to float32 moves these distances by far less than they are allowed. */
static void judge_codes(const struct quantiser *q, const double *x, double *residual,
                        const uint8_t *row, struct verdict *verdict)
{
    subtract_center(q, x, verdict->label.found, residual);
    for (int64_t j = 0; piece_length(q, j) > 0; j++) {
        const struct choice code = choose_code(q, residual, j, code_of(q, row, j));
        verdict->error += code.distance;
        verdict->least_error += code.least;
        const int64_t length = piece_length(q, j);
        if (code.distance <= code.least * (1 + code_share) +
                                 piece_share * squared_length(residual + j * q->pq_len, length) +
                                 cosine_slack(q, x + j * q->pq_len, length, &code))
            continue;
        verdict->last_subspace = j;
        if (verdict->bad_codes++ == 0) {
            verdict->first_subspace = j;
            verdict->code = code;
        }
    }
}

static double least_error_from(const struct quantiser *q, const double *x, double *residual,
                               int64_t label)
{
    subtract_center(q, x, label, residual);
    double error = 0;
    for (int64_t j = 0; piece_length(q, j) > 0; j++)
        error += choose_code(q, residual, j, 0).least;
    return error;
}

static void judge_row(const struct trial *trial, int64_t i, double *x, double *residual)
{
    const struct quantiser *q = trial->q;
    const int64_t dim = q->spec.dim;
    const uint8_t *row = trial->codes + i * q->row_bytes;
    struct verdict *verdict = &trial->verdicts[i];
    for (int64_t bit = 32 + q->spec.pq_dim * q->spec.bits; bit < 8 * q->row_bytes; bit++)
        verdict->bad_padding |= row[bit / 8] >> bit % 8 & 1;

    load_vector(q, trial->values + i * dim, x);
    const int64_t label = label_of(row);
    verdict->bad_label = label >= q->spec.centers;
    verdict->label =
        choose(x, q->centers, q->spec.centers, dim, dim, verdict->bad_label ? 0 : label);
    if (verdict->bad_label) {
        verdict->label.found = label;
        verdict->label.distance = NAN;
    }
    if (verdict->bad_label || !isfinite(squared_length(x, dim)))
        return;
    verdict->bad_label = verdict->label.distance > verdict->label.least * (1 + label_share) +
                                                       cosine_slack(q, x, dim, &verdict->label);
    judge_codes(q, x, residual, row, verdict);
    /* On a boundary either centre is right, and which leaves less error is luck. */
    if (verdict->label.best != label && q->spec.cloud != BOUNDARIES)
        verdict->least_error = least_error_from(q, x, residual, verdict->label.best);
}

static void judge_task(void *context, int64_t i)
{
    const struct trial *trial = context;
    double *room = zeroed(2 * (size_t)trial->q->spec.dim, sizeof(double));
    judge_row(trial, i, room, room + trial->q->spec.dim);
    free(room);
}

struct tally {
    int64_t rows, first, last;
};

static void count_row(struct tally *tally, bool wrong, int64_t row)
{
    if (!wrong)
        return;
    tally->first = tally->rows++ ? tally->first : row;
    tally->last = row;
}

static void report(const char *what, const struct tally *tally, const struct choice *choice)
{
    complain("%s: %" PRId64 " rows, from %" PRId64 " to %" PRId64 "; the first has %" PRId64
             " at %.9g, but %" PRId64 " is at %.9g",
             what, tally->rows, tally->first, tally->last, choice->found, choice->distance,
             choice->best, choice->least);
}

double check_codes(const struct quantiser *q, const float *values, const uint8_t *codes,
                   int64_t rows)
{
    struct verdict *verdicts = zeroed((size_t)rows, sizeof *verdicts);
    parallel_for(rows, rows * q->spec.dim * (q->spec.centers + q->codewords) * 4, judge_task,
                 &(struct trial){q, values, codes, verdicts});
    struct tally labels = {0};
    struct tally pieces = {0};
    struct tally padding = {0};
    int64_t bad_codes = 0;
    double error = 0;
    double least_error = 0;
    for (int64_t row = 0; row < rows; row++) {
        count_row(&labels, verdicts[row].bad_label, row);
        count_row(&pieces, verdicts[row].bad_codes > 0, row);
        count_row(&padding, verdicts[row].bad_padding, row);
        bad_codes += verdicts[row].bad_codes;
        error += verdicts[row].error;
        least_error += verdicts[row].least_error;
    }
    if (labels.rows)
        report("labels", &labels, &verdicts[labels.first].label);
    if (pieces.rows) {
        const struct verdict *first = &verdicts[pieces.first];
        report("codes", &pieces, &first->code);
        complain("  in subspace %" PRId64 "; that row has %" PRId64
                 " wrong, up to subspace %" PRId64 ", and all have %" PRId64,
                 first->first_subspace, first->bad_codes, first->last_subspace, bad_codes);
    }
    if (padding.rows)
        complain("padding bits are set in %" PRId64 " rows, from %" PRId64 " to %" PRId64,
                 padding.rows, padding.first, padding.last);
    if (!(error <= least_error * (1 + total_share)))
        complain("the total error is %.6f times the exhaustive encoder's", error / least_error);
    free(verdicts);
    return error / (double)max64(rows, 1);
}
