/* Choosing which means of a k-means start again, and at which points.
 *
 * Lloyd's steps are local: two means stay in one clump of points while two clumps share a mean. So
 * a mean whose points could cheaply join a neighbour's, or that has none, restarts at the farthest
 * point of a cluster that would gain more from being split. */
#include "vpq/reseed.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/threads.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* A pass tries to relocate one mean in this many, */
    MEANS_PER_TRY = 16,
    /* and at most this many a book, since each try reads the whole book. */
    MOST_TRIES = 32,
    /* Separate sums, which the compiler may keep in vector registers. */
    LANES = 8,
};

/* A split narrows one axis of len, so it is taken to gain SPLIT_GAIN / len of a cluster's error,
 * and at most MOST_SPLIT_GAIN. Much bolder guesses churn the means of data that has no clumps. */
static const double SPLIT_GAIN = 1.2;
static const double MOST_SPLIT_GAIN = 0.3;

struct ranked {
    double key; /* The highest comes first. */
    int64_t mean;
};

/* What it would add to the error to give a mean's points to its best neighbour. */
struct merger {
    int64_t mean, neighbour;
    double cost;
};

struct survey {
    const struct vpq_kmeans *kmeans;
    const float *means;
    const struct vpq_cluster *clusters;
    struct vpq_reseeding *plan;
    int64_t tries; /* In each book. */
};

static int64_t tries_of(const struct vpq_kmeans *kmeans)
{
    return min64(kmeans->means / MEANS_PER_TRY, MOST_TRIES);
}

rafter_status vpq_reseeding_alloc(const struct vpq_kmeans *kmeans, struct vpq_reseeding *plan)
{
    const size_t books = (size_t)vpq_book_count(kmeans);
    const size_t total = books * (size_t)kmeans->means;
    *plan = (struct vpq_reseeding){
        .means = host_alloc(total, sizeof *plan->means),
        .points = host_alloc(total, sizeof *plan->points),
        .ranking = host_alloc((size_t)kmeans->means, sizeof *plan->ranking),
        .mergers = host_alloc(books * (size_t)tries_of(kmeans), sizeof *plan->mergers)};
    return plan->means && plan->points && plan->ranking && plan->mergers ? RAFTER_OK
                                                                         : RAFTER_ERROR_MEMORY;
}

void vpq_reseeding_free(struct vpq_reseeding *plan)
{
    free(plan->means);
    free(plan->points);
    free(plan->ranking);
    free(plan->mergers);
}

static int by_falling_key(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    if (a->key != b->key)
        return a->key > b->key ? -1 : 1;
    return (a->mean > b->mean) - (a->mean < b->mean);
}

/* Puts the first few of count items in order. For a few, insertion is far cheaper than a sort. */
static void rank_first(struct ranked *items, int64_t count, int64_t few)
{
    if (few > MOST_TRIES) {
        qsort(items, (size_t)count, sizeof *items, by_falling_key);
        return;
    }
    for (int64_t i = 1; i < count; i++) {
        const struct ranked item = items[i];
        int64_t place = min64(i, few);
        for (; place > 0 && item.key > items[place - 1].key; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

static double squared_distance(const float *a, const float *b, int64_t len)
{
    double sum = 0;
    int64_t i = 0;
    if (len >= LANES) {
        double lanes[LANES] = {0};
        for (; i + LANES <= len; i += LANES)
            for (int lane = 0; lane < LANES; lane++) {
                const double difference = a[i + lane] - b[i + lane];
                lanes[lane] += difference * difference;
            }
        for (int lane = 0; lane < LANES; lane++)
            sum += lanes[lane];
    }
    for (; i < len; i++) {
        const double difference = a[i] - b[i];
        sum += difference * difference;
    }
    return sum;
}

/* Merging clusters of m and n points adds m n / (m + n) times their means' squared distance. */
static void price_merger(void *context, int64_t task)
{
    const struct survey *survey = context;
    const int64_t len = survey->kmeans->len;
    const int64_t first = task / survey->tries * survey->kmeans->means;
    struct merger best = survey->plan->mergers[task];
    if (best.mean < 0)
        return;
    const double m = (double)survey->clusters[best.mean].count;
    for (int64_t other = first; other < first + survey->kmeans->means; other++) {
        const double n = (double)survey->clusters[other].count;
        const double weighted =
            m * n *
            squared_distance(survey->means + best.mean * len, survey->means + other * len, len);
        if (weighted < best.cost * (m + n) && other != best.mean)
            best = (struct merger){best.mean, other, weighted / (m + n)};
    }
    survey->plan->mergers[task] = best;
}

/* The clusters with the least error are the likeliest to be cheap. A book that has empty ones is
 * left alone: those are free. */
static void propose_mergers(const struct survey *survey, int64_t book)
{
    const int64_t count = survey->kmeans->means;
    struct ranked *ranking = survey->plan->ranking;
    bool full = true;
    for (int64_t i = 0; i < count; i++) {
        const struct vpq_cluster *cluster = &survey->clusters[book * count + i];
        ranking[i] = (struct ranked){-cluster->error, book * count + i};
        full = full && cluster->count > 0;
    }
    rank_first(ranking, count, survey->tries);
    for (int64_t i = 0; i < survey->tries; i++)
        survey->plan->mergers[book * survey->tries + i] =
            (struct merger){full ? ranking[i].mean : -1, -1, INFINITY};
}

/* Ranks the first few of a book's clusters that can be split by a guess at the gain, and counts
 * them. */
static int64_t rank_splits(const struct survey *survey, int64_t book, int64_t few)
{
    const int64_t first = book * survey->kmeans->means;
    const double share = fmin(MOST_SPLIT_GAIN, SPLIT_GAIN / (double)survey->kmeans->len);
    int64_t count = 0;
    for (int64_t mean = first; mean < first + survey->kmeans->means; mean++) {
        const struct vpq_cluster *cluster = &survey->clusters[mean];
        if (cluster->count > 1 && cluster->reach > 0)
            survey->plan->ranking[count++] = (struct ranked){share * cluster->error, mean};
    }
    rank_first(survey->plan->ranking, count, few);
    return min64(count, few);
}

static void restart(const struct survey *survey, int64_t mean, int64_t split)
{
    struct vpq_reseeding *plan = survey->plan;
    plan->means[plan->count] = mean;
    plan->points[plan->count++] = survey->clusters[split].farthest;
}

static void reseed_empty(const struct survey *survey, int64_t book)
{
    const int64_t first = book * survey->kmeans->means;
    int64_t empty = 0;
    for (int64_t mean = first; mean < first + survey->kmeans->means; mean++)
        empty += survey->clusters[mean].count == 0;
    const int64_t splits = empty > 0 ? rank_splits(survey, book, empty) : 0;
    for (int64_t mean = first, used = 0; used < splits; mean++)
        if (survey->clusters[mean].count == 0)
            restart(survey, mean, survey->plan->ranking[used++].mean);
}

/* A cost holds only while the neighbour stays. */
static bool clashes(const struct merger *merger, const struct merger *taken, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (taken[i].mean == merger->neighbour || taken[i].neighbour == merger->mean)
            return true;
    return false;
}

static void relocate_cheap(const struct survey *survey, int64_t book)
{
    struct merger *mergers = survey->plan->mergers + book * survey->tries;
    const int64_t splits = mergers[0].mean < 0 ? 0 : rank_splits(survey, book, survey->tries);
    int64_t taken = 0;
    for (int64_t i = 0; i < survey->tries && taken < splits; i++) {
        const struct ranked split = survey->plan->ranking[taken];
        if (mergers[i].cost < split.key && mergers[i].mean != split.mean &&
            !clashes(&mergers[i], mergers, taken)) {
            restart(survey, mergers[i].mean, split.mean);
            mergers[taken++] = mergers[i];
        }
    }
}

void vpq_plan_reseeding(const struct vpq_kmeans *kmeans, const float *means,
                        const struct vpq_cluster *clusters, bool relocate,
                        struct vpq_reseeding *plan)
{
    struct survey survey = {kmeans, means, clusters, plan, tries_of(kmeans)};
    const int64_t books = vpq_book_count(kmeans);
    plan->count = 0;
    for (int64_t book = 0; book < books; book++)
        reseed_empty(&survey, book);
    if (!relocate || survey.tries == 0)
        return;
    for (int64_t book = 0; book < books; book++)
        propose_mergers(&survey, book);
    const int64_t tasks = books * survey.tries;
    parallel_for(tasks, tasks * kmeans->means * kmeans->len * (int64_t)sizeof(float), price_merger,
                 &survey);
    for (int64_t book = 0; book < books; book++)
        relocate_cheap(&survey, book);
}
