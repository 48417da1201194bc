/* The steps of k-means. How a sum is split depends on the problem alone, never on the threads. */
#include "vpq/cpu.h"

#include "core/alloc.h"
#include "core/cache.h"
#include "core/error.h"
#include "core/threads.h"
#include "vpq/cpu_cells.h"
#include "vpq/cpu_tally.h"
#include "vpq/kmeans.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    LABEL_ROWS = 16 * TILE_ROWS,
    /* A piece's cells are cut into parts with tallies of their own, to give about this many tasks,
     */
    WANTED_TASKS = 64,
    /* if a part has this many points for each codeword, and a codeword this many sums in all. */
    PART_POINTS_PER_MEAN = 16,
    MAX_PART_VALUES = 1 << 14,
    /* A share's rows are scattered, so it lists some, and asks for each a few rows early. */
    LISTED_ROWS = 256,
    ROWS_AHEAD = 4,
    MAX_PREFETCH_BYTES = 512,
};

struct cpu_kmeans {
    const struct vpq_cpu_kernels *kernels;
    const struct vpq_kmeans *kmeans;
    char *memory;
    struct tally total;

    struct cpu_centers centers;
    uint32_t *labels;
    int64_t shares; /* Runs of centres, each of which one task sums. */
    _Atomic bool overflowed;

    struct cpu_books books;
    struct cpu_cells cells;
    int64_t parts;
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
    vpq_books_lay_out(&run->books, arena, vpq_book_count(kmeans), kmeans->means, kmeans->len);
    vpq_cells_lay_out(&run->cells, arena, kmeans);
    run->parts = min64(min64(ceil_div(WANTED_TASKS, kmeans->pieces),
                             ceil_div(rows, PART_POINTS_PER_MEAN * kmeans->means)),
                       ceil_div(MAX_PART_VALUES, kmeans->pieces * kmeans->len));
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
    const rafter_status status = kmeans->codewords ? vpq_cells_fill(&opened->cells) : RAFTER_OK;
    if (status == RAFTER_OK)
        *run = opened;
    else
        vpq_cpu_kmeans_close(opened);
    return status;
}

void vpq_cpu_kmeans_close(void *run)
{
    free(((struct cpu_kmeans *)run)->memory);
    free(run);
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

INLINE void prefetch_row(const struct vpq_sample *sample, int64_t row)
{
    prefetch_to_l1(sample->values + row * sample->pitch,
                   min64(sample->dim * (int64_t)sizeof(float), MAX_PREFETCH_BYTES));
}

static void tally_share(void *context, int64_t share)
{
    const struct cpu_kmeans *run = context;
    const struct vpq_sample *sample = &run->kmeans->sample;
    const int64_t first = run->centers.count * share / run->shares;
    const int64_t end = run->centers.count * (share + 1) / run->shares;
    for (int64_t next = 0; next < sample->rows;) {
        int64_t rows[LISTED_ROWS];
        int64_t count = 0;
        for (; next < sample->rows && count < LISTED_ROWS; next++) {
            rows[count] = next;
            count += (run->labels[next] >= first) & (run->labels[next] < end);
        }
        for (int64_t i = 0; i < count; i++) {
            const int64_t label = run->labels[rows[i]];
            prefetch_row(sample, rows[min64(i + ROWS_AHEAD, count - 1)]);
            add_point(sample->dim, tally_from(run->total, label, run->kmeans->len), rows[i],
                      sample->values + rows[i] * sample->pitch,
                      run->centers.values + label * sample->dim);
        }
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

struct coder {
    struct cell_room room;
    float *columns, *buffer;
};

static struct coder lay_out_coder(const struct cpu_kmeans *run, struct arena *arena)
{
    struct coder coder = {0};
    TAKE(arena, coder.room.points, BATCH_POINTS * run->kmeans->len);
    TAKE(arena, coder.columns, BATCH_POINTS * run->kmeans->len);
    TAKE(arena, coder.buffer, BATCH_POINTS * run->kmeans->len);
    return coder;
}

static void measure_coder(const void *context, struct arena *arena)
{
    lay_out_coder(context, arena);
}

INLINE void add_cell(int64_t len, const struct cpu_kmeans *run, int64_t piece, struct cell cell,
                     const uint8_t *codes, struct tally tally)
{
    const int64_t pieces = run->kmeans->pieces;
    const float *means = run->books.values + book_of(&run->books, piece) * run->kmeans->means * len;
    for (int64_t i = 0; i < cell.count; i++)
        add_point(len, tally_from(tally, codes[i], len), cell.rows[i] * pieces + piece,
                  cell.points + i * len, means + codes[i] * len);
}

static void tally_cell(const struct cpu_kmeans *run, struct coder *coder, int64_t piece,
                       int64_t number, struct tally tally)
{
    const int64_t len = run->kmeans->len;
    const struct cell cell = vpq_cell_at(&run->cells, piece, number, &coder->room);
    uint8_t codes[BATCH_POINTS];
    run->kernels->transpose_batch(cell.points, len, len, coder->columns);
    const struct batch batch = {cell.count,     cell.points, len,
                                coder->columns, cell.box,    coder->buffer};
    vpq_code_batch(run->kernels, &run->books, piece, &batch, codes);
    /* A constant length needs no loop. */
    if (len == 2)
        add_cell(2, run, piece, cell, codes, tally);
    else if (len == 4)
        add_cell(4, run, piece, cell, codes, tally);
    else
        add_cell(len, run, piece, cell, codes, tally);
}

static void tally_part(void *context, struct arena *arena, int64_t task)
{
    const struct cpu_kmeans *run = context;
    const struct vpq_kmeans *kmeans = run->kmeans;
    struct coder coder = lay_out_coder(run, arena);
    const struct tally tally = tally_from(run->partial, task * kmeans->means, kmeans->len);
    const int64_t part = task / kmeans->pieces;
    const int64_t end = run->cells.count * (part + 1) / run->parts;
    clear(tally, kmeans->means, kmeans->len);
    for (int64_t cell = run->cells.count * part / run->parts; cell < end; cell++)
        tally_cell(run, &coder, task % kmeans->pieces, cell, tally);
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
    TRY(vpq_run_tasks(&(struct vpq_tasks){run->parts * kmeans->pieces,
                                          (double)kmeans->sample.rows * (double)values, run,
                                          measure_coder, tally_part}));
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
    clear(run->total, vpq_book_count(kmeans) * kmeans->means, kmeans->len);
    return kmeans->codewords ? tally_codewords(run, means) : tally_centers(run, means);
}

rafter_status vpq_cpu_kmeans_fetch(void *run, const int64_t *points, int64_t count, float *values)
{
    const struct vpq_kmeans *kmeans = ((const struct cpu_kmeans *)run)->kmeans;
    for (int64_t i = 0; i < count; i++)
        vpq_copy_point(kmeans, points[i] / kmeans->pieces, points[i] % kmeans->pieces,
                       values + i * kmeans->len);
    return RAFTER_OK;
}

static void subtract_block(void *context, int64_t task)
{
    struct cpu_kmeans *run = context;
    const struct vpq_sample *sample = &run->kmeans->sample;
    const int64_t end = min64((task + 1) * LABEL_ROWS, sample->rows);
    int overflows = 0;
    for (int64_t row = task * LABEL_ROWS; row < end; row++) {
        float *values = sample->values + row * sample->pitch;
        const float *center = run->centers.values + run->labels[row] * sample->dim;
        for (int64_t i = 0; i < sample->dim; i++) {
            values[i] -= center[i];
            overflows |= fabsf(values[i]) > FLT_MAX;
        }
    }
    if (overflows)
        run->overflowed = true;
}

rafter_status vpq_cpu_kmeans_subtract(void *opened, const float *means)
{
    struct cpu_kmeans *run = opened;
    const struct vpq_sample *sample = &run->kmeans->sample;
    TRY(label_sample(run, means));
    parallel_for(ceil_div(sample->rows, LABEL_ROWS),
                 sample->rows * sample->dim * (int64_t)sizeof(float), subtract_block, run);
    return run->overflowed ? vpq_too_far_apart() : RAFTER_OK;
}
