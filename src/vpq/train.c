/* Training: centres from a sample, and then codebooks from that sample's residuals. */
#include "core/arith.h"
#include "core/error.h"
#include "core/version.h"
#include "vpq/check.h"
#include "vpq/kmeans.h"
#include "vpq/object.h"
#include "vpq/reader.h"
#include "vpq/sample.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    DEFAULT_PQ_LEN = 4,
    DEFAULT_ITERATIONS = 25,
    /* More points than this barely improve a mean. */
    MOST_POINTS_PER_MEAN = 256,
    /* The sample shrinks to fit SAMPLE_BYTES, but not below this, where the means suffer. */
    FEWEST_POINTS_PER_MEAN = 32,
    SAMPLE_BYTES = 192 << 20,
    /* A row's pieces are alike, so a shared codebook needs this many rows however long they are. */
    FEWEST_ROWS_PER_CODEWORD = 8,
};

static rafter_status describe_model(int device, const rafter_vpq_train_args *args, int64_t *rows,
                                    struct vpq_model *model)
{
    TRY(vpq_check_either("x", args->x, "reader", args->reader));
    TRY(args->x ? vpq_check_vectors(device, "x", ARRAY_READ, args->x, ANY_LENGTH)
                : vpq_check_reader("reader", args->reader));
    *rows = args->x ? args->x->shape[0] : args->reader->rows;
    const int64_t dim = args->x ? args->x->shape[1] : args->reader->dim;
    if (*rows == 0)
        return REFUSE("%s has no rows, but training needs at least one", args->x ? "x" : "reader");
    if (args->iterations < 0)
        return REFUSE("iterations is %" PRId64 ", but it must be at least 1", args->iterations);
    /* Two rows get a centre each, so that they too decode to themselves exactly. */
    const int64_t root = *rows == 2 ? 2 : min64(llround(sqrt((double)*rows)), VPQ_MAX_CENTERS);
    *model = (struct vpq_model){.dim = dim,
                                .pq_dim = args->pq_dim ? args->pq_dim
                                                       : ceil_div(max64(dim, 0), DEFAULT_PQ_LEN),
                                .pq_bits = args->pq_bits ? args->pq_bits : VPQ_MAX_BITS,
                                .n_centers = args->n_centers ? args->n_centers : root,
                                .metric = args->metric,
                                .shared = args->shared_codebook != 0};
    return vpq_model_check(model);
}

/* A sample of the data's rows for a book of means, to which each row gives that many points. */
static struct vpq_sample plan_sample(int64_t rows, int64_t dim, int64_t means, int64_t points)
{
    const int64_t pitch = round_up(dim, 4);
    const int64_t most =
        max64(ceil_div(means * MOST_POINTS_PER_MEAN, points), means * FEWEST_ROWS_PER_CODEWORD);
    const int64_t affordable = max64(SAMPLE_BYTES / (pitch * (int64_t)sizeof(float)),
                                     ceil_div(means * FEWEST_POINTS_PER_MEAN, points));
    return (struct vpq_sample){NULL, min64(rows, min64(most, affordable)), dim, pitch};
}

static struct vpq_kmeans plan_centers(const struct vpq_model *model, int64_t rows)
{
    return (struct vpq_kmeans){.sample = plan_sample(rows, model->dim, model->n_centers, 1),
                               .pieces = 1,
                               .len = model->dim,
                               .means = model->n_centers};
}

/* Subspaces that are all padding are left out. */
static struct vpq_kmeans plan_codebooks(const struct vpq_model *model, int64_t rows)
{
    const int64_t pieces = ceil_div(model->dim, model->pq_len);
    const int64_t means = vpq_codewords(model);
    return (struct vpq_kmeans){.sample =
                                   plan_sample(rows, model->dim, means, model->shared ? pieces : 1),
                               .pieces = pieces,
                               .len = model->pq_len,
                               .means = means,
                               .shared = model->shared,
                               .codewords = true};
}

static rafter_status subtract_centers(const rafter_queue *queue, const struct vpq_kmeans *kmeans,
                                      const float *centers)
{
    const struct vpq_backend *backend = vpq_backend_of(queue);
    void *run = NULL;
    TRY(backend->kmeans_open(queue, kmeans, &run));
    const rafter_status status = backend->kmeans_subtract(run, centers);
    backend->kmeans_close(run);
    return status;
}

static rafter_status fit_model(const rafter_queue *queue, const rafter_vpq_train_args *args,
                               int64_t rows, struct vpq_sample *sample, struct vpq_model *model)
{
    const int64_t iterations = args->iterations ? args->iterations : DEFAULT_ITERATIONS;
    uint64_t random = args->seed;
    struct vpq_kmeans centers = plan_centers(model, rows);
    struct vpq_kmeans codebooks = plan_codebooks(model, rows);
    *sample = centers.sample.rows > codebooks.sample.rows ? centers.sample : codebooks.sample;
    TRY(vpq_model_alloc(model));
    TRY(vpq_draw_sample(queue, args, &random, sample));
    centers.sample.values = codebooks.sample.values = sample->values;
    TRY(vpq_find_means(queue, &centers, iterations, &random, model->centers));

    centers.sample = codebooks.sample;
    TRY(subtract_centers(queue, &centers, model->centers));
    memset(model->codebooks, 0, (size_t)vpq_codebook_values(model) * sizeof(float));
    TRY(vpq_find_means(queue, &codebooks, iterations, &random, model->codebooks));
    return vpq_model_finish(model);
}

rafter_status rafter_vpq_train(const rafter_queue *queue, const rafter_vpq_train_args *args,
                               rafter_vpq **vpq)
{
    REQUIRE(vpq);
    *vpq = NULL;
    rafter_vpq_train_args own;
    struct vpq_model model;
    int64_t rows = 0;
    TRY(rafter_queue_check(queue));
    TRY(READ_ARGS(&own, args, shared_codebook));
    TRY(describe_model(queue->device, &own, &rows, &model));
    struct vpq_sample sample = {0};
    const rafter_status status = fit_model(queue, &own, rows, &sample, &model);
    const int error = errno;
    rafter_free(queue, sample.values);
    if (status == RAFTER_OK)
        return vpq_open(queue, &model, NULL, vpq);
    vpq_model_free(&model);
    errno = error;
    return status;
}
