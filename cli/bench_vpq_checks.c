/* A plain encoder and decoder, for a shared codebook and a dimension that needs no padding. */
#include "bench_vpq.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { SAMPLES = 256, LABEL_BYTES = 4 };

/* The last sample is the last row. */
static int64_t sampled(int sample, int64_t rows)
{
    return sample * (rows - 1) / (SAMPLES - 1);
}

static int wrong(const struct vpq_run *run, int64_t row)
{
    return FAIL(EXIT_FAILED, "vpq %s is wrong in row %" PRId64, run->name, row);
}

static int fetch(const struct vpq_run *run, enum vpq_operand operand, int64_t row, void *to)
{
    const rafter_array *array = &run->arrays[operand];
    const size_t bytes = bytes_of(array) / (size_t)array->shape[0];
    return checked(rafter_copy(run->queue, to, (char *)array->data + (size_t)row * bytes, bytes));
}

static void load_vector(const struct vpq_run *run, int64_t row, double *x)
{
    for (int64_t i = 0; i < run->info.dim; i++)
        x[i] = run->pool[(row * run->info.dim + i) % VPQ_POOL];
}

static double distance(const double *x, const float *y, int64_t length)
{
    double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += (x[i] - y[i]) * (x[i] - y[i]);
    return sum;
}

static const float *nearest(const double *x, const float *book, int64_t count, int64_t length)
{
    const float *best = book;
    double best_distance = INFINITY;
    for (int64_t i = 0; i < count; i++) {
        const double found = distance(x, book + i * length, length);
        if (found < best_distance) {
            best = book + i * length;
            best_distance = found;
        }
    }
    return best;
}

/* Leaves the residual in x. */
static double exhaustive_error(const struct vpq_run *run, double *x)
{
    const rafter_vpq_info *info = &run->info;
    const float *center = nearest(x, run->centers, info->n_centers, info->dim);
    for (int64_t i = 0; i < info->dim; i++)
        x[i] -= center[i];
    double error = 0;
    for (const double *piece = x; piece < x + info->dim; piece += info->pq_len)
        error += distance(piece, nearest(piece, run->codebook, 1 << info->pq_bits, info->pq_len),
                          info->pq_len);
    return error;
}

static int decode_row(const struct vpq_run *run, int64_t row, float *values)
{
    const rafter_vpq_info *info = &run->info;
    uint8_t bytes[LABEL_BYTES + VPQ_MAX_DIM + 1] = {0};
    uint32_t label = 0;
    TRY(fetch(run, VPQ_CODES, row, bytes));
    memcpy(&label, bytes, LABEL_BYTES);
    if (label >= info->n_centers)
        return wrong(run, row);
    for (int64_t i = 0; i < info->dim; i++) {
        const int64_t bit = i / info->pq_len * info->pq_bits;
        const uint8_t *at = bytes + LABEL_BYTES + bit / 8;
        const int code = (at[0] | at[1] << 8) >> bit % 8 & ((1 << info->pq_bits) - 1);
        values[i] = run->centers[label * info->dim + i] +
                    run->codebook[code * info->pq_len + i % info->pq_len];
    }
    return EXIT_OK;
}

int check_vpq_codes(const struct vpq_run *run)
{
    double found = 0;
    double best = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        double x[VPQ_MAX_DIM] = {0};
        float decoded[VPQ_MAX_DIM] = {0};
        load_vector(run, sampled(sample, run->rows), x);
        TRY(decode_row(run, sampled(sample, run->rows), decoded));
        found += distance(x, decoded, run->info.dim);
        best += exhaustive_error(run, x);
    }
    if (found <= 1.001 * best)
        return EXIT_OK;
    return FAIL(EXIT_FAILED, "vpq %s is wrong: its squared error is %g, and should be %g",
                run->name, found, best);
}

int check_vpq_decoded(const struct vpq_run *run)
{
    for (int sample = 0; sample < SAMPLES; sample++) {
        const int64_t row = sampled(sample, run->rows);
        float found[VPQ_MAX_DIM];
        float expected[VPQ_MAX_DIM];
        TRY(fetch(run, VPQ_DECODED, row, found));
        TRY(decode_row(run, row, expected));
        if (memcmp(found, expected, (size_t)run->info.dim * sizeof(float)) != 0)
            return wrong(run, row);
    }
    return EXIT_OK;
}

/* A query is also a row, in its nearest centre's list, so the best result is no farther than that.
 */
static int check_query(const struct vpq_run *run, int64_t query)
{
    const int64_t dim = run->info.dim;
    /* A score may be summed from terms the size of a squared length, which is about dim. */
    const double tolerance = 1e-4 * (double)dim;
    double x[VPQ_MAX_DIM] = {0};
    float decoded[VPQ_MAX_DIM] = {0};
    float scores[VPQ_K];
    int64_t ids[VPQ_K];
    load_vector(run, query, x);
    TRY(fetch(run, VPQ_SCORES, query, scores));
    TRY(fetch(run, VPQ_IDS, query, ids));
    TRY(decode_row(run, query, decoded));
    if (!(scores[0] <= distance(x, decoded, dim) + tolerance))
        return wrong(run, query);
    for (int i = 0; i < VPQ_K; i++) {
        const bool in_order = i == 0 || scores[i - 1] < scores[i] ||
                              (scores[i - 1] == scores[i] && ids[i - 1] < ids[i]);
        if (!in_order || ids[i] < 0 || ids[i] >= run->rows)
            return wrong(run, query);
        TRY(decode_row(run, ids[i], decoded));
        if (!(fabs(scores[i] - distance(x, decoded, dim)) <= tolerance))
            return wrong(run, query);
    }
    return EXIT_OK;
}

int check_vpq_neighbours(const struct vpq_run *run)
{
    for (int sample = 0; sample < SAMPLES; sample++)
        TRY(check_query(run, sampled(sample, run->queries.shape[0])));
    return EXIT_OK;
}
