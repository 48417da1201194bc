/* The steps of k-means. How a sum is split depends on the problem alone, never on the threads. */
#include "vpq/cpu.h"

#include "core/alloc.h"
#include "core/element.h"
#include "core/error.h"
#include "core/threads.h"
#include "vpq/cpu_exact.h"

#include <stdlib.h>

enum {
    LABEL_ROWS = 16 * TILE_ROWS,
    /* A task reads about this much of each row, and keeps its books and sums in the L2 cache. */
    BAND_VALUES = 32,
    /* The rows are cut into parts with tallies of their own, to give about this many tasks, */
    WANTED_TASKS = 64,
    /* if a part has this many rows for each codeword, and a codeword this many sums in all. */
    PART_ROWS_PER_MEAN = 16,
    MAX_PART_VALUES = 1 << 14,
};

struct tally {
    double *sums;
    struct vpq_cluster *clusters;
};

struct cpu_kmeans {
    const struct vpq_cpu_kernels *kernels;
    const struct vpq_kmeans *kmeans;
    char *memory;
    struct tally total;

    struct cpu_centers centers;
    uint32_t *labels;
    int64_t shares; /* Runs of centres, each of which one task sums. */

    struct cpu_books books;
    int64_t band_pieces, bands, part_rows, parts;
    struct tally partial; /* [parts, pieces, means] */
};

static void lay_out(struct cpu_kmeans *run, struct arena *arena)
{
    const struct vpq_kmeans *kmeans = run->kmeans;
    const int64_t rows = kmeans->sample.rows;
    if (!kmeans->codewords) {
        vpq_centers_lay_out(&run->centers, arena, kmeans->means, kmeans->sample.dim);
        TAKE(arena, run->labels, rows);
        return;
    }
    vpq_books_lay_out(&run->books, arena, kmeans->shared ? 1 : kmeans->pieces, kmeans->means,
                      kmeans->len);
    run->band_pieces = min64(kmeans->pieces, ceil_div(BAND_VALUES, kmeans->len));
    run->bands = ceil_div(kmeans->pieces, run->band_pieces);
    const int64_t parts = min64(min64(ceil_div(WANTED_TASKS, run->bands),
                                      ceil_div(rows, PART_ROWS_PER_MEAN * kmeans->means)),
                                ceil_div(MAX_PART_VALUES, kmeans->pieces * kmeans->len));
    run->part_rows = round_up(ceil_div(rows, parts), BATCH_POINTS);
    run->parts = ceil_div(rows, run->part_rows);
    TAKE(arena, run->partial.clusters, run->parts * kmeans->pieces * kmeans->means);
    TAKE(arena, run->partial.sums, run->parts * kmeans->pieces * kmeans->means * kmeans->len);
}

rafter_status vpq_cpu_kmeans_open(const rafter_queue *queue, const struct vpq_kmeans *kmeans,
                                  void **run)
{
    struct cpu_kmeans made = {.kernels = kernels_of(queue), .kmeans = kmeans};
    struct arena arena = {0};
    lay_out(&made, &arena);
    made.memory = host_alloc((size_t)arena.used, 1);
    struct cpu_kmeans *opened = made.memory ? host_alloc(1, sizeof *opened) : NULL;
    if (!opened) {
        free(made.memory);
        return RAFTER_ERROR_MEMORY;
    }
    *opened = made;
    lay_out(opened, &(struct arena){made.memory, 0});
    *run = opened;
    return RAFTER_OK;
}

void vpq_cpu_kmeans_close(void *run)
{
    if (run)
        free(((struct cpu_kmeans *)run)->memory);
    free(run);
}

static struct tally tally_from(struct tally tally, int64_t mean, int64_t len)
{
    return (struct tally){tally.sums + mean * len, tally.clusters + mean};
}

static void clear(struct tally tally, int64_t means, int64_t len)
{
    memset(tally.sums, 0, (size_t)(means * len) * sizeof *tally.sums);
    memset(tally.clusters, 0, (size_t)means * sizeof *tally.clusters);
}

static inline void join(struct vpq_cluster *cluster, struct vpq_cluster more)
{
    if (cluster->count == 0 || more.reach > cluster->reach) {
        cluster->farthest = more.farthest;
        cluster->reach = more.reach;
    }
    cluster->count += more.count;
    cluster->error += more.error;
}

TYPED void add_point(int64_t len, struct tally tally, int64_t point, const float *values,
                     const float *mean)
{
    double distance = len > 4 ? vpq_distance(values, mean, len) : 0;
    for (int64_t i = 0; i < len; i++) {
        const double difference = (double)values[i] - mean[i];
        tally.sums[i] += difference;
        if (len <= 4)
            distance += difference * difference;
    }
    join(tally.clusters, (struct vpq_cluster){1, point, distance, distance});
}

/* Centres */

static void measure_labels(const void *context, struct arena *arena)
{
    const struct cpu_kmeans *run = context;
    vpq_center_finder(run->kernels, &run->centers, arena, LABEL_ROWS);
}

static void label_block(void *context, struct arena *arena, int64_t task)
{
    const struct cpu_kmeans *run = context;
    const struct vpq_sample *sample = &run->kmeans->sample;
    struct center_finder finder = vpq_center_finder(run->kernels, &run->centers, arena, LABEL_ROWS);
    const int64_t first = task * LABEL_ROWS;
    vpq_label_rows(&finder, sample->values + first * sample->pitch, sample->pitch,
                   min64(LABEL_ROWS, sample->rows - first), run->labels + first);
}

static rafter_status label_sample(struct cpu_kmeans *run, const float *means)
{
    const struct vpq_sample *sample = &run->kmeans->sample;
    vpq_centers_set(&run->centers, means);
    const double work = (double)(sample->rows * sample->dim) * (double)run->centers.count;
    return vpq_run_tasks(&(struct vpq_tasks){ceil_div(sample->rows, LABEL_ROWS), work, run,
                                             measure_labels, label_block});
}

static void tally_share(void *context, int64_t share)
{
    const struct cpu_kmeans *run = context;
    const struct vpq_sample *sample = &run->kmeans->sample;
    const int64_t first = run->centers.count * share / run->shares;
    const int64_t end = run->centers.count * (share + 1) / run->shares;
    for (int64_t row = 0; row < sample->rows; row++) {
        const int64_t label = run->labels[row];
        if (label >= first && label < end)
            add_point(sample->dim, tally_from(run->total, label, run->kmeans->len), row,
                      sample->values + row * sample->pitch,
                      run->centers.values + label * sample->dim);
    }
}

static rafter_status tally_centers(struct cpu_kmeans *run, const float *means)
{
    const struct vpq_sample *sample = &run->kmeans->sample;
    TRY(label_sample(run, means));
    run->shares = min64(run->centers.count, thread_count());
    parallel_for(run->shares, sample->rows * sample->dim * (int64_t)sizeof(float), tally_share,
                 run);
    return RAFTER_OK;
}

/* Codewords */

struct band {
    int64_t pitch;
    float *values, *buffer;
};

static struct band lay_out_band(const struct cpu_kmeans *run, struct arena *arena)
{
    struct band band = {.pitch = spread_pitch(run->band_pieces * run->kmeans->len)};
    TAKE(arena, band.values, BATCH_POINTS * band.pitch);
    TAKE(arena, band.buffer, BATCH_POINTS * run->kmeans->len);
    return band;
}

static void measure_band(const void *context, struct arena *arena)
{
    lay_out_band(context, arena);
}

static void copy_values(const struct vpq_sample *sample, int64_t row, int64_t first, int64_t count,
                        float *to)
{
    const int64_t real = row < sample->rows ? max64(0, min64(count, sample->dim - first)) : 0;
    if (real > 0)
        memcpy(to, sample->values + row * sample->pitch + first, (size_t)real * sizeof *to);
    if (real < count)
        memset(to + real, 0, (size_t)(count - real) * sizeof *to);
}

TYPED void tally_batch(int64_t len, const struct cpu_kmeans *run, const struct band *band,
                       const float *points, int64_t row, int64_t piece, struct tally tally)
{
    const struct vpq_kmeans *kmeans = run->kmeans;
    const int64_t count = min64(BATCH_POINTS, kmeans->sample.rows - row);
    const float *means = run->books.values + book_of(&run->books, piece) * kmeans->means * len;
    uint8_t codes[BATCH_POINTS];
    vpq_code_points(run->kernels, &run->books, piece, points, band->pitch, count, band->buffer,
                    codes);
    for (int64_t i = 0; i < count; i++)
        add_point(len, tally_from(tally, codes[i], len), (row + i) * kmeans->pieces + piece,
                  points + i * band->pitch, means + codes[i] * len);
}

static void tally_band(void *context, struct arena *arena, int64_t task)
{
    const struct cpu_kmeans *run = context;
    const struct vpq_kmeans *kmeans = run->kmeans;
    const struct band band = lay_out_band(run, arena);
    const int64_t len = kmeans->len;
    const int64_t part = task / run->bands;
    const int64_t first = task % run->bands * run->band_pieces;
    const int64_t pieces = min64(run->band_pieces, kmeans->pieces - first);
    const struct tally tallies =
        tally_from(run->partial, (part * kmeans->pieces + first) * kmeans->means, len);
    clear(tallies, pieces * kmeans->means, len);
    const int64_t end = min64((part + 1) * run->part_rows, kmeans->sample.rows);
    for (int64_t row = part * run->part_rows; row < end; row += BATCH_POINTS) {
        for (int64_t i = 0; i < BATCH_POINTS; i++)
            copy_values(&kmeans->sample, row + i, first * len, pieces * len,
                        band.values + i * band.pitch);
        for (int64_t j = 0; j < pieces; j++) {
            const struct tally tally = tally_from(tallies, j * kmeans->means, len);
            /* A constant length needs no loop. */
            if (len == 2)
                tally_batch(2, run, &band, band.values + j * len, row, first + j, tally);
            else if (len == 4)
                tally_batch(4, run, &band, band.values + j * len, row, first + j, tally);
            else
                tally_batch(len, run, &band, band.values + j * len, row, first + j, tally);
        }
    }
}

static void join_parts(void *context, int64_t book)
{
    const struct cpu_kmeans *run = context;
    const struct vpq_kmeans *kmeans = run->kmeans;
    const struct tally total = tally_from(run->total, book * kmeans->means, kmeans->len);
    for (int64_t i = book; i < run->parts * kmeans->pieces; i += run->books.count) {
        const struct tally part = tally_from(run->partial, i * kmeans->means, kmeans->len);
        for (int64_t mean = 0; mean < kmeans->means; mean++)
            join(&total.clusters[mean], part.clusters[mean]);
        for (int64_t j = 0; j < kmeans->means * kmeans->len; j++)
            total.sums[j] += part.sums[j];
    }
}

static rafter_status tally_codewords(struct cpu_kmeans *run, const float *means)
{
    const struct vpq_kmeans *kmeans = run->kmeans;
    const int64_t values = kmeans->pieces * kmeans->means * kmeans->len;
    vpq_books_set(&run->books, means);
    TRY(vpq_run_tasks(&(struct vpq_tasks){run->parts * run->bands,
                                          (double)kmeans->sample.rows * (double)values, run,
                                          measure_band, tally_band}));
    parallel_for(run->books.count, run->parts * values * (int64_t)sizeof(double), join_parts, run);
    return RAFTER_OK;
}

rafter_status vpq_cpu_kmeans_tally(void *opened, const float *means, double *sums,
                                   struct vpq_cluster *clusters)
{
    struct cpu_kmeans *run = opened;
    const struct vpq_kmeans *kmeans = run->kmeans;
    run->total.sums = sums;
    run->total.clusters = clusters;
    clear(run->total, (kmeans->shared ? 1 : kmeans->pieces) * kmeans->means, kmeans->len);
    return kmeans->codewords ? tally_codewords(run, means) : tally_centers(run, means);
}

rafter_status vpq_cpu_kmeans_fetch(void *run, const int64_t *points, int64_t count, float *values)
{
    const struct vpq_kmeans *kmeans = ((const struct cpu_kmeans *)run)->kmeans;
    for (int64_t i = 0; i < count; i++)
        copy_values(&kmeans->sample, points[i] / kmeans->pieces,
                    points[i] % kmeans->pieces * kmeans->len, kmeans->len,
                    values + i * kmeans->len);
    return RAFTER_OK;
}

rafter_status vpq_cpu_kmeans_subtract(void *opened, const float *means)
{
    struct cpu_kmeans *run = opened;
    const struct vpq_sample *sample = &run->kmeans->sample;
    TRY(label_sample(run, means));
    for (int64_t row = 0; row < sample->rows; row++)
        subtract(sample->values + row * sample->pitch, means + run->labels[row] * sample->dim,
                 sample->dim);
    return RAFTER_OK;
}
