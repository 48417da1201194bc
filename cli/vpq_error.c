/* How far a file's decoded rows lie from vectors, and whether they came from those. */
#include "values.h"
#include "vpq.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* Gives the mean to within 1%, if the rows' errors spread no more than they average. */
    ERROR_ROWS = 16384,
    MATCH_ROWS = 32,
    CHUNK_ROWS = 256 /* Decoded in one call. */
};

/* A sample of a range of rows, as vectors and as they decode, a chunk at a time. */
struct survey {
    const struct store *store;
    struct input *base;
    int64_t first, range;
    int64_t rows, done; /* Of the sample. */
    uint64_t random;
    char *codes;
    float *values, *decoded;
    float *recoded; /* What the vectors decode to, if they are encoded now. */
    double *mean;
    double squared, scatter; /* Sums over the rows done. */
};

static int survey_allocate(struct survey *survey)
{
    const rafter_vpq_info *info = &survey->store->info;
    const size_t dim = (size_t)info->dim;
    const size_t rows = (size_t)least(survey->rows, CHUNK_ROWS);
    survey->codes = malloc(rows * (size_t)info->row_bytes);
    survey->values = malloc(rows * dim * sizeof(float));
    survey->decoded = malloc(rows * dim * sizeof(float));
    survey->recoded = malloc(rows * dim * sizeof(float));
    survey->mean = calloc(dim, sizeof(double));
    if (survey->codes && survey->values && survey->decoded && survey->recoded && survey->mean)
        return EXIT_OK;
    return FAIL(EXIT_FAILED, "out of memory for a sample of rows");
}

static void survey_free(const struct survey *survey)
{
    free(survey->codes);
    free(survey->values);
    free(survey->decoded);
    free(survey->recoded);
    free(survey->mean);
}

/* One row from each equal stretch, at random so that no period in the data is followed. */
static int64_t pick_row(struct survey *survey, int64_t stretch)
{
    const int64_t first = stretch * survey->range / survey->rows;
    const int64_t end = (stretch + 1) * survey->range / survey->rows;
    return survey->first + first +
           (int64_t)(draw_fraction(&survey->random) * (double)(end - first));
}

static int read_chunk(struct survey *survey, int64_t count)
{
    const rafter_vpq_info *info = &survey->store->info;
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = pick_row(survey, survey->done + i);
        TRY(input_read(survey->base, row, 1, RAFTER_FLOAT32, survey->values + i * info->dim));
        TRY(store_read(survey->store, row, 1, survey->codes + i * info->row_bytes));
    }
    return store_decode(survey->store, survey->codes, count, survey->decoded);
}

/* What a vector is multiplied by before it is encoded. */
static double scale_of(const rafter_vpq_info *info, const float *values)
{
    if (info->metric != RAFTER_METRIC_COSINE)
        return 1;
    double sum = 0;
    for (int64_t i = 0; i < info->dim; i++)
        sum += (double)values[i] * values[i];
    return sum > 0 ? 1 / sqrt(sum) : 0;
}

/* Welford's update, which a large mean does not upset. */
static void tally_row(struct survey *survey, const float *values, const float *decoded)
{
    const rafter_vpq_info *info = &survey->store->info;
    const double scale = scale_of(info, values);
    const double weight = 1 / (double)++survey->done;
    for (int64_t i = 0; i < info->dim; i++) {
        const double value = scale * values[i];
        const double step = value - survey->mean[i];
        survey->mean[i] += weight * step;
        survey->scatter += step * (value - survey->mean[i]);
        survey->squared += (value - decoded[i]) * (value - decoded[i]);
    }
}

static int tally_rows(struct survey *survey)
{
    const int64_t dim = survey->store->info.dim;
    TRY(survey_allocate(survey));
    while (survey->done < survey->rows) {
        const int64_t count = least(CHUNK_ROWS, survey->rows - survey->done);
        TRY(read_chunk(survey, count));
        for (int64_t i = 0; i < count; i++)
            tally_row(survey, survey->values + i * dim, survey->decoded + i * dim);
    }
    return EXIT_OK;
}

int measure_error(const struct store *store, struct input *base, struct coding_error *error)
{
    struct survey survey = {store, base, .range = base->rows,
                            .rows = least(base->rows, ERROR_ROWS)};
    const int status = tally_rows(&survey);
    *error = (struct coding_error){survey.rows, survey.squared / (double)survey.rows,
                                   survey.scatter / (double)survey.rows};
    survey_free(&survey);
    return status;
}

/* The stored code need not be the one that the vector gets now: another kind of device breaks near
 * ties otherwise, and the vector may have been rounded. But such a code fits about as well, while
 * another vector's fits worse by about the squared distance between the two decoded rows. */
static bool is_stranger(const struct survey *survey, int64_t row)
{
    const rafter_vpq_info *info = &survey->store->info;
    /* Losses below these shares of the variance, and of a value's square, tell nothing. */
    const double slight = 1e-4;
    const double rounding = 1e-11;
    const double scale = scale_of(info, survey->values + row * info->dim);
    double loss = 0;
    double allowed = slight * survey->scatter / (double)survey->rows;
    for (int64_t i = row * info->dim; i < (row + 1) * info->dim; i++) {
        const double value = scale * survey->values[i];
        const double stored = survey->decoded[i] - value;
        const double best = survey->recoded[i] - value;
        loss += stored * stored - best * best;
        allowed += (stored - best) * (stored - best) / 2 + rounding * value * value;
    }
    return loss > allowed;
}

static int vote(struct survey *survey, bool *match)
{
    _Static_assert(CHUNK_ROWS - MATCH_ROWS >= 0, "the sample is one chunk");
    TRY(tally_rows(survey));
    TRY(store_encode(survey->store, survey->values, survey->rows, survey->codes));
    TRY(store_decode(survey->store, survey->codes, survey->rows, survey->recoded));
    int64_t strangers = 0;
    for (int64_t row = 0; row < survey->rows; row++)
        strangers += is_stranger(survey, row);
    *match = 4 * strangers <= survey->rows;
    return EXIT_OK;
}

int match_rows(const struct store *store, struct input *base, int64_t first, int64_t count,
               bool *match)
{
    struct survey survey = {store, base, first, count, .rows = least(count, MATCH_ROWS)};
    const int status = vote(&survey, match);
    survey_free(&survey);
    return status;
}
