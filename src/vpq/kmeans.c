/* The policy of k-means: where the means start, how they move, and when to stop.
 *
 * The back end passes over the points. The work here is about linear in the means, since a GPU's
 * pass may take under a millisecond. */
#include "vpq/kmeans.h"

#include "core/alloc.h"
#include "core/error.h"
#include "vpq/shuffle.h"

#include <stdlib.h>
#include <string.h>

/* A pass that takes less than this share off the error is the last. */
static const double LEAST_GAIN = 1e-4;

struct ranked {
    double error;
    int64_t mean;
};

struct fit {
    const struct vpq_backend *backend;
    const struct vpq_kmeans *kmeans;
    void *run;
    int64_t books, total; /* The means of all the books. */
    float *means;
    double *sums;
    struct vpq_cluster *clusters;
    struct ranked *ranking; /* Of one book. */
    /* Mean seeded[i] is to restart at points[i], whose values are fetched into seeds. */
    int64_t seed_count;
    int64_t *seeded, *points;
    float *seeds;
};

/* With fewer points than means, the points repeat. */
static rafter_status start(struct fit *fit, uint64_t *random)
{
    const struct vpq_kmeans *kmeans = fit->kmeans;
    const int64_t points = kmeans->sample.rows * (kmeans->shared ? kmeans->pieces : 1);
    for (int64_t book = 0; book < fit->books; book++) {
        const struct shuffle shuffle = shuffle_of(points, random);
        for (int64_t i = 0; i < kmeans->means; i++)
            fit->points[book * kmeans->means + i] =
                shuffled(&shuffle, i % points) * fit->books + book;
    }
    return fit->backend->kmeans_fetch(fit->run, fit->points, fit->total, fit->means);
}

static double total_error(const struct fit *fit)
{
    double error = 0;
    for (int64_t mean = 0; mean < fit->total; mean++)
        error += fit->clusters[mean].error;
    return error;
}

static void move_means(struct fit *fit)
{
    const int64_t len = fit->kmeans->len;
    for (int64_t mean = 0; mean < fit->total; mean++) {
        if (fit->clusters[mean].count == 0)
            continue;
        const double share = 1 / (double)fit->clusters[mean].count;
        for (int64_t i = mean * len; i < (mean + 1) * len; i++)
            fit->means[i] = (float)(fit->means[i] + fit->sums[i] * share);
    }
}

static int by_falling_error(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    if (a->error != b->error)
        return a->error > b->error ? -1 : 1;
    return (a->mean > b->mean) - (a->mean < b->mean);
}

/* Gives a book's empty clusters the farthest points of those with the most error. */
static void choose_seeds(struct fit *fit, int64_t book)
{
    const struct vpq_cluster *clusters = fit->clusters;
    const int64_t first = book * fit->kmeans->means;
    int64_t empty = 0;
    int64_t donors = 0;
    for (int64_t mean = first; mean < first + fit->kmeans->means; mean++) {
        if (clusters[mean].count == 0)
            fit->seeded[fit->seed_count + empty++] = mean;
        else if (clusters[mean].count > 1 && clusters[mean].reach > 0)
            fit->ranking[donors++] = (struct ranked){clusters[mean].error, mean};
    }
    if (empty == 0)
        return;
    qsort(fit->ranking, (size_t)donors, sizeof *fit->ranking, by_falling_error);
    for (int64_t i = 0; i < min64(empty, donors); i++)
        fit->points[fit->seed_count++] = clusters[fit->ranking[i].mean].farthest;
}

static rafter_status reseed(struct fit *fit)
{
    const int64_t len = fit->kmeans->len;
    fit->seed_count = 0;
    for (int64_t book = 0; book < fit->books; book++)
        choose_seeds(fit, book);
    if (fit->seed_count > 0)
        TRY(fit->backend->kmeans_fetch(fit->run, fit->points, fit->seed_count, fit->seeds));
    for (int64_t i = 0; i < fit->seed_count; i++)
        memcpy(fit->means + fit->seeded[i] * len, fit->seeds + i * len,
               (size_t)len * sizeof(float));
    return RAFTER_OK;
}

static rafter_status iterate(struct fit *fit, int64_t iterations, uint64_t *random)
{
    TRY(start(fit, random));
    double before = 0;
    for (int64_t pass = 0; pass < iterations; pass++) {
        TRY(fit->backend->kmeans_tally(fit->run, fit->means, fit->sums, fit->clusters));
        const double error = total_error(fit);
        move_means(fit);
        TRY(reseed(fit));
        if (error == 0 || (pass > 0 && fit->seed_count == 0 && error > before * (1 - LEAST_GAIN)))
            break;
        before = error;
    }
    return RAFTER_OK;
}

static bool allocate(struct fit *fit)
{
    const size_t total = (size_t)fit->total;
    const size_t values = total * (size_t)fit->kmeans->len;
    fit->sums = host_alloc(values, sizeof *fit->sums);
    fit->clusters = host_alloc(total, sizeof *fit->clusters);
    fit->ranking = host_alloc((size_t)fit->kmeans->means, sizeof *fit->ranking);
    fit->seeded = host_alloc(total, sizeof *fit->seeded);
    fit->points = host_alloc(total, sizeof *fit->points);
    fit->seeds = host_alloc(values, sizeof *fit->seeds);
    return fit->sums && fit->clusters && fit->ranking && fit->seeded && fit->points && fit->seeds;
}

static void release(struct fit *fit)
{
    free(fit->sums);
    free(fit->clusters);
    free(fit->ranking);
    free(fit->seeded);
    free(fit->points);
    free(fit->seeds);
}

rafter_status vpq_find_means(const rafter_queue *queue, const struct vpq_kmeans *kmeans,
                             int64_t iterations, uint64_t *random, float *means)
{
    struct fit fit = {.backend = vpq_backend_of(queue),
                      .kmeans = kmeans,
                      .books = kmeans->shared ? 1 : kmeans->pieces};
    fit.total = fit.books * kmeans->means;
    fit.means = means;
    TRY(fit.backend->kmeans_open(queue, kmeans, &fit.run));
    const rafter_status status =
        allocate(&fit) ? iterate(&fit, iterations, random) : RAFTER_ERROR_MEMORY;
    release(&fit);
    fit.backend->kmeans_close(fit.run);
    return status;
}
