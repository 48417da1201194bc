/* A quantiser's limits, and what is derived from its centres and codebooks. */
#include "vpq/model.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

rafter_status vpq_model_check(struct vpq_model *model)
{
    if (model->dim < 1 || model->dim > VPQ_MAX_DIM)
        return REFUSE("dim, the length of a vector, is %" PRId64 ", but it must be from 1 to %d",
                      model->dim, VPQ_MAX_DIM);
    if (model->pq_dim < 1 || model->pq_dim > model->dim)
        return REFUSE("pq_dim is %" PRId64 ", but it must be from 1 to %" PRId64
                      ", the length of a vector",
                      model->pq_dim, model->dim);
    if (model->pq_bits < VPQ_MIN_BITS || model->pq_bits > VPQ_MAX_BITS)
        return REFUSE("pq_bits is %" PRId64 ", but it must be from %d to %d", model->pq_bits,
                      VPQ_MIN_BITS, VPQ_MAX_BITS);
    if (model->n_centers < 1 || model->n_centers > VPQ_MAX_CENTERS)
        return REFUSE("n_centers is %" PRId64 ", but it must be from 1 to %d", model->n_centers,
                      VPQ_MAX_CENTERS);
    if ((unsigned)model->metric > RAFTER_METRIC_COSINE)
        return REFUSE("metric is %d, which is not a rafter_metric", (int)model->metric);
    model->pq_len = ceil_div(model->dim, model->pq_dim);
    return RAFTER_OK;
}

static int64_t book_values(const struct vpq_model *model)
{
    return vpq_codewords(model) * model->pq_len;
}

rafter_status vpq_model_alloc(struct vpq_model *model)
{
    model->centers = host_alloc((size_t)(model->n_centers * model->dim), sizeof(float));
    model->codebooks = host_alloc((size_t)vpq_codebook_values(model), sizeof(float));
    return model->centers && model->codebooks ? RAFTER_OK : RAFTER_ERROR_MEMORY;
}

static rafter_status check_finite(const char *name, const char *item, const float *values,
                                  int64_t count, int64_t item_values)
{
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return FAIL(RAFTER_ERROR_VALUE, "%s %" PRId64 " of %s holds a NaN or an infinity", item,
                        i / item_values, name);
    return RAFTER_OK;
}

static rafter_status derive_books(struct vpq_model *model)
{
    const int64_t len = model->pq_len;
    const int64_t size = book_values(model);
    if (model->pq_dim * len == model->dim) {
        model->books = model->codebooks;
        model->book_stride = model->shared ? 0 : size;
        return RAFTER_OK;
    }
    model->books = host_alloc((size_t)(model->pq_dim * size), sizeof(float));
    if (!model->books)
        return RAFTER_ERROR_MEMORY;
    model->book_stride = size;
    for (int64_t j = 0; j < model->pq_dim; j++) {
        const float *given = model->codebooks + (model->shared ? 0 : j * size);
        for (int64_t i = 0; i < size; i++)
            model->books[j * size + i] = j * len + i % len < model->dim ? given[i] : 0;
    }
    return RAFTER_OK;
}

static rafter_status derive_mean(struct vpq_model *model)
{
    const int64_t dim = model->dim;
    model->mean = host_alloc((size_t)dim, sizeof(float));
    double *sums = model->mean ? host_alloc((size_t)dim, sizeof *sums) : NULL;
    if (!sums)
        return RAFTER_ERROR_MEMORY;
    for (int64_t i = 0; i < dim; i++)
        sums[i] = 0;
    for (int64_t center = 0; center < model->n_centers; center++)
        for (int64_t i = 0; i < dim; i++)
            sums[i] += model->centers[center * dim + i];
    for (int64_t i = 0; i < dim; i++)
        model->mean[i] = (float)(sums[i] / (double)model->n_centers);
    free(sums);
    return RAFTER_OK;
}

static double larger_magnitude(double largest, double value)
{
    return fabs(value) > largest ? fabs(value) : largest;
}

/* The least e with magnitude < 2^e, or 0 for 0. */
static int exponent_of(double magnitude)
{
    int exponent = 0;
    frexp(magnitude, &exponent);
    return exponent;
}

static float choose_scale(const struct vpq_model *model)
{
    double spread = 0;
    double largest = 0;
    for (int64_t center = 0; center < model->n_centers; center++)
        for (int64_t i = 0; i < model->dim; i++) {
            const double value = model->centers[center * model->dim + i];
            spread = larger_magnitude(spread, value - model->mean[i]);
            largest = larger_magnitude(largest, value);
        }
    const int64_t values = vpq_distinct_books(model) * book_values(model);
    for (int64_t i = 0; i < values; i++)
        spread = larger_magnitude(spread, model->books[i]);
    /* Where every row decodes to one vector, its size is the only hint of the data's. */
    const int wanted = -exponent_of(spread > 0 ? spread : largest);
    const int64_t most = VPQ_MAX_EXPONENT - max64(exponent_of(largest), 0);
    return ldexpf(1, (int)max64(min64(wanted, most), -VPQ_MAX_EXPONENT));
}

rafter_status vpq_model_finish(struct vpq_model *model)
{
    TRY(check_finite("centers", "row", model->centers, model->n_centers * model->dim, model->dim));
    TRY(check_finite("codebooks", "codebook", model->codebooks, vpq_codebook_values(model),
                     book_values(model)));
    TRY(derive_books(model));
    TRY(derive_mean(model));
    model->scale = choose_scale(model);
    return RAFTER_OK;
}

void vpq_model_free(struct vpq_model *model)
{
    if (model->books != model->codebooks)
        free(model->books);
    free(model->centers);
    free(model->codebooks);
    free(model->mean);
    model->centers = model->codebooks = model->books = model->mean = NULL;
}
