/* The policy of k-means: where the means start, how they move, and when to stop.
 *
 * The back end passes over the points. The work here is linear in the means, since a GPU's pass may
 * take under a millisecond. */
#include "vpq/kmeans.h"

#include "core/alloc.h"
#include "core/error.h"
#include "vpq/reseed.h"
#include "vpq/shuffle.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A pass that changes the error by less than this share is the last. */
static const double LEAST_CHANGE = 1e-4;

/* Means drift one way for many passes, so a step goes past the centroid, by this factor. Any factor
 * below 2 still lowers the error. */
static const double OVERSHOOT = 1.7;

enum {
    /* The last passes step to the centroid itself, */
    PLAIN_PASSES = 3,
    /* and these relocate no mean, so that the moved ones can settle. */
    SETTLING_PASSES = 8,
};

struct fit {
    const struct vpq_backend *backend;
    const struct vpq_kmeans *kmeans;
    void *run;
    int64_t total; /* The means of all the books. */
    float *means;
    double *sums;
    struct vpq_cluster *clusters;
    struct vpq_reseeding reseeding;
    float *seeds; /* The values of the points where means restart. */
};

/* With fewer points than means, the points repeat. */
static rafter_status start(struct fit *fit, uint64_t *random)
{
    const struct vpq_kmeans *kmeans = fit->kmeans;
    const int64_t books = vpq_book_count(kmeans);
    const int64_t count = kmeans->sample.rows * kmeans->pieces / books;
    int64_t *points = fit->reseeding.points;
    for (int64_t book = 0; book < books; book++) {
        const struct shuffle shuffle = shuffle_of(count, random);
        for (int64_t i = 0; i < kmeans->means; i++)
            points[book * kmeans->means + i] = shuffled(&shuffle, i % count) * books + book;
    }
    return fit->backend->kmeans_fetch(fit->run, points, fit->total, fit->means);
}

static double total_error(const struct fit *fit)
{
    double error = 0;
    for (int64_t mean = 0; mean < fit->total; mean++)
        error += fit->clusters[mean].error;
    return error;
}

/* A step past the centroid may leave the range of the points. */
static float within_range(float value)
{
    const float capped = value < FLT_MAX ? value : FLT_MAX;
    return capped > -FLT_MAX ? capped : -FLT_MAX;
}

static void move_means(struct fit *fit, double factor)
{
    const int64_t len = fit->kmeans->len;
    for (int64_t mean = 0; mean < fit->total; mean++) {
        const int64_t count = fit->clusters[mean].count;
        if (count == 0)
            continue;
        const double share = count == 1 ? 1 : factor / (double)count;
        for (int64_t i = mean * len; i < (mean + 1) * len; i++)
            fit->means[i] = within_range((float)(fit->means[i] + fit->sums[i] * share));
    }
}

static rafter_status reseed(struct fit *fit)
{
    const struct vpq_reseeding *plan = &fit->reseeding;
    const int64_t len = fit->kmeans->len;
    if (plan->count > 0)
        TRY(fit->backend->kmeans_fetch(fit->run, plan->points, plan->count, fit->seeds));
    for (int64_t i = 0; i < plan->count; i++)
        memcpy(fit->means + plan->means[i] * len, fit->seeds + i * len,
               (size_t)len * sizeof(float));
    return RAFTER_OK;
}

rafter_status vpq_too_far_apart(void)
{
    return FAIL(RAFTER_ERROR_VALUE, "vpq_train: the vectors are so far apart that their "
                                    "differences overflow float32: scale them down");
}

static rafter_status iterate(struct fit *fit, int64_t iterations, uint64_t *random)
{
    TRY(start(fit, random));
    double before = INFINITY;
    for (int64_t pass = 0; pass < iterations; pass++) {
        TRY(fit->backend->kmeans_tally(fit->run, fit->means, fit->sums, fit->clusters));
        const double error = total_error(fit);
        if (!isfinite(error))
            return vpq_too_far_apart();
        if (error == 0)
            break;
        /* The first pass's means are mere points, so its clusters say little. */
        const bool relocate = pass > 0 && iterations - pass > SETTLING_PASSES;
        const bool overshoot = pass > 0 && iterations - pass > PLAIN_PASSES;
        vpq_plan_reseeding(fit->kmeans, fit->means, fit->clusters, relocate, &fit->reseeding);
        const bool done = fit->reseeding.count == 0 && fabs(before - error) < LEAST_CHANGE * error;
        move_means(fit, overshoot && !done ? OVERSHOOT : 1);
        TRY(reseed(fit));
        if (done)
            break;
        before = error;
    }
    return RAFTER_OK;
}

static rafter_status allocate(struct fit *fit)
{
    const size_t values = (size_t)(fit->total * fit->kmeans->len);
    fit->sums = host_alloc(values, sizeof *fit->sums);
    fit->clusters = host_alloc((size_t)fit->total, sizeof *fit->clusters);
    fit->seeds = host_alloc(values, sizeof *fit->seeds);
    if (!fit->sums || !fit->clusters || !fit->seeds)
        return RAFTER_ERROR_MEMORY;
    return vpq_reseeding_alloc(fit->kmeans, &fit->reseeding);
}

rafter_status vpq_find_means(const rafter_queue *queue, const struct vpq_kmeans *kmeans,
                             int64_t iterations, uint64_t *random, float *means)
{
    struct fit fit = {.backend = vpq_backend_of(queue),
                      .kmeans = kmeans,
                      .total = vpq_book_count(kmeans) * kmeans->means};
    fit.means = means;
    TRY(fit.backend->kmeans_open(queue, kmeans, &fit.run));
    rafter_status status = allocate(&fit);
    if (status == RAFTER_OK)
        status = iterate(&fit, iterations, random);
    free(fit.sums);
    free(fit.clusters);
    free(fit.seeds);
    vpq_reseeding_free(&fit.reseeding);
    fit.backend->kmeans_close(fit.run);
    return status;
}
