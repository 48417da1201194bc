/* How far a file's decoded rows lie from the vectors that they came from. */
#include "values.h"
#include "vpq.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* Gives the mean to within 1%, if the rows' errors spread no more than they average. */
    SAMPLE_ROWS = 16384,
    CHUNK_ROWS = 256 /* Decoded in one call. */
};

struct survey {
    const struct store *store;
    struct input *base;
    int64_t rows, done;
    uint64_t random;
    char *codes;
    float *values, *decoded;
    double *mean;
    double squared, scatter; /* Sums over the rows done. */
};

/* One row from each equal stretch, at random so that no period in the data is followed. */
static int64_t pick_row(struct survey *survey, int64_t stretch)
{
    const int64_t first = stretch * survey->base->rows / survey->rows;
    const int64_t end = (stretch + 1) * survey->base->rows / survey->rows;
    return first + (int64_t)(draw_fraction(&survey->random) * (double)(end - first));
}

static double inverse_length(const float *values, int64_t dim)
{
    double sum = 0;
    for (int64_t i = 0; i < dim; i++)
        sum += (double)values[i] * values[i];
    return sum > 0 ? 1 / sqrt(sum) : 0;
}

/* Welford's update, which a large mean does not upset. */
static void tally_row(struct survey *survey, const float *values, const float *decoded)
{
    const rafter_vpq_info *info = &survey->store->info;
    const double scale =
        info->metric == RAFTER_METRIC_COSINE ? inverse_length(values, info->dim) : 1;
    const double weight = 1 / (double)++survey->done;
    for (int64_t i = 0; i < info->dim; i++) {
        const double value = scale * values[i];
        const double step = value - survey->mean[i];
        survey->mean[i] += weight * step;
        survey->scatter += step * (value - survey->mean[i]);
        survey->squared += (value - decoded[i]) * (value - decoded[i]);
    }
}

static int tally_chunk(struct survey *survey)
{
    const rafter_vpq_info *info = &survey->store->info;
    const int64_t count = least(CHUNK_ROWS, survey->rows - survey->done);
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = pick_row(survey, survey->done + i);
        TRY(input_read(survey->base, row, 1, RAFTER_FLOAT32, survey->values + i * info->dim));
        TRY(store_read(survey->store, row, 1, survey->codes + i * info->row_bytes));
    }
    TRY(store_decode(survey->store, survey->codes, count, survey->decoded));
    for (int64_t i = 0; i < count; i++)
        tally_row(survey, survey->values + i * info->dim, survey->decoded + i * info->dim);
    return EXIT_OK;
}

int measure_error(const struct store *store, struct input *base, struct coding_error *error)
{
    const size_t dim = (size_t)store->info.dim;
    struct survey survey = {store,
                            base,
                            least(base->rows, SAMPLE_ROWS),
                            .codes = malloc(CHUNK_ROWS * (size_t)store->info.row_bytes),
                            .values = malloc(CHUNK_ROWS * dim * sizeof(float)),
                            .decoded = malloc(CHUNK_ROWS * dim * sizeof(float)),
                            .mean = calloc(dim, sizeof(double))};
    int status = EXIT_OK;
    if (!survey.codes || !survey.values || !survey.decoded || !survey.mean)
        status = FAIL(EXIT_FAILED, "out of memory for measuring the error");
    while (status == EXIT_OK && survey.done < survey.rows)
        status = tally_chunk(&survey);
    *error = (struct coding_error){survey.rows, survey.squared / (double)survey.rows,
                                   survey.scatter / (double)survey.rows};
    free(survey.codes);
    free(survey.values);
    free(survey.decoded);
    free(survey.mean);
    return status;
}
