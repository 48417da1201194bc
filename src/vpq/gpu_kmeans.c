/* A GPU's share of training: the sample, and each k-means step's assignment and sums. */
#include "vpq/gpu.h"

#include "core/alloc.h"
#include "core/error.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SCRATCH_BUDGET = 48 << 20, CODE_BITS = 8, WARP_LANES = 32 };

extern struct gpu_family vpq_kmeans_kernels;

static struct gpu_kernel reach_kernel = GPU_KERNEL(vpq_kmeans_kernels, "vpq_kmeans_reach");
static struct gpu_kernel tally_kernel = GPU_KERNEL(vpq_kmeans_kernels, "vpq_kmeans_tally");
static struct gpu_kernel fetch_kernel = GPU_KERNEL(vpq_kmeans_kernels, "vpq_kmeans_fetch");
static struct gpu_kernel subtract_kernel = GPU_KERNEL(vpq_kmeans_kernels, "vpq_kmeans_subtract");

static struct float_rows rows_of(const struct vpq_sample *sample)
{
    return (struct float_rows){sample->values, (uint32_t)sample->pitch, (uint32_t)sample->rows,
                               (uint32_t)sample->pitch};
}

/* The fault record is its own, so that no other thread on the queue can take its fault. */
static rafter_status gather(const struct gpu_stream *stream, struct widen_params params,
                            const int64_t *picks, struct fault_record *memory)
{
    struct fault_record record = {0};
    params.site.record = memory;
    params.picks = (int64_t *)(memory + 1);
    TRY(gpu_copy_and_wait(stream, memory, &record, sizeof record));
    TRY(gpu_copy_and_wait(stream, memory + 1, picks, params.to.count * sizeof *picks));
    TRY(vpq_widen(stream, &params));
    TRY(gpu_copy_and_wait(stream, &record, memory, sizeof record));
    return fault_report(&record.fault);
}

rafter_status vpq_gpu_gather(const rafter_queue *queue, const rafter_array *x, const int64_t *picks,
                             bool normalise, const struct vpq_sample *sample)
{
    const struct gpu_stream *stream = &queue->stream;
    const struct widen_params params = {.from = vpq_any_rows(x),
                                        .to = rows_of(sample),
                                        .normalise = normalise,
                                        .site.kind = FAULT_TRAIN_VALUE};
    void *memory = NULL;
    TRY(gpu_require_ampere(&stream->gpu, "vpq"));
    TRY(gpu_alloc(stream, GPU_DEVICE_MEMORY,
                  sizeof(struct fault_record) + (size_t)sample->rows * sizeof *picks, &memory));
    const rafter_status status = gather(stream, params, picks, memory);
    gpu_free(stream, GPU_DEVICE_MEMORY, memory);
    return status;
}

struct run {
    const struct gpu_stream *stream;
    const struct vpq_kmeans *kmeans;
    int64_t clusters, batch_rows;
    struct book_table books;
    struct kmeans_params params;
    void *memory;
    char *table, *scratch;
    uint32_t *nearest;
    struct buffer fetched;
    struct tally *tallies; /* On the host. */
};

static int64_t values_of(const struct run *run)
{
    return run->clusters * run->kmeans->len;
}

static rafter_status allocate(struct run *run)
{
    const struct vpq_kmeans *kmeans = run->kmeans;
    const int64_t rows = kmeans->sample.rows;
    int64_t table_bytes = 0;
    int64_t scratch_bytes = 0;
    if (kmeans->codewords) {
        run->books =
            book_table_plan(run->clusters / kmeans->means, kmeans->means, kmeans->len, false);
        run->params.row_words = (uint32_t)vpq_row_words(kmeans->pieces, CODE_BITS);
        table_bytes = book_table_bytes(&run->books);
        scratch_bytes = values_of(run) * (int64_t)sizeof(float);
    } else {
        const int64_t row_bytes =
            vpq_assign_row_bytes(&run->stream->gpu, kmeans->means, kmeans->len);
        run->batch_rows = batch_rows(rows, row_bytes, SCRATCH_BUDGET);
        table_bytes = center_table_bytes(kmeans->means, kmeans->len);
        scratch_bytes = run->batch_rows * row_bytes + SCRATCH_GAPS;
    }
    const int64_t nearest_bytes =
        rows * max64(run->params.row_words, 1) * (int64_t)sizeof(uint32_t);
    const int64_t tally_bytes = run->clusters * (int64_t)sizeof(struct tally);
    const int64_t sum_bytes = values_of(run) * (int64_t)sizeof(int64_t);
    TRY(gpu_alloc(run->stream, GPU_DEVICE_MEMORY,
                  (size_t)(table_bytes + scratch_bytes + nearest_bytes + tally_bytes + sum_bytes +
                           SCRATCH_GAPS),
                  &run->memory));
    char *memory = run->memory;
    run->table = carve(&memory, table_bytes);
    run->scratch = carve(&memory, scratch_bytes);
    run->params.nearest = run->nearest = carve(&memory, nearest_bytes);
    run->params.tallies = carve(&memory, tally_bytes);
    run->params.sums = carve(&memory, sum_bytes);
    run->tallies = host_alloc((size_t)run->clusters, sizeof *run->tallies);
    return run->tallies ? RAFTER_OK : RAFTER_ERROR_MEMORY;
}

void vpq_gpu_kmeans_close(void *opened)
{
    struct run *run = opened;
    gpu_free(run->stream, GPU_DEVICE_MEMORY, run->memory);
    gpu_free(run->stream, GPU_DEVICE_MEMORY, run->fetched.data);
    free(run->tallies);
    free(run);
}

rafter_status vpq_gpu_kmeans_open(const rafter_queue *queue, const struct vpq_kmeans *kmeans,
                                  void **opened)
{
    TRY(gpu_require_ampere(&queue->stream.gpu, "vpq"));
    struct run *run = host_alloc(1, sizeof *run);
    if (!run)
        return RAFTER_ERROR_MEMORY;
    *run = (struct run){
        .stream = &queue->stream,
        .kmeans = kmeans,
        .clusters = vpq_book_count(kmeans) * kmeans->means,
        .params = {.x = rows_of(&kmeans->sample),
                   .pieces = (uint32_t)kmeans->pieces,
                   .len = (uint32_t)kmeans->len,
                   .means = (uint32_t)kmeans->means,
                   .lanes = 1U << bits_below(min64(kmeans->len, WARP_LANES)),
                   .shared = kmeans->shared,
                   .count = (uint32_t)(kmeans->sample.rows * kmeans->pieces)},
    };
    const rafter_status status = allocate(run);
    if (status == RAFTER_OK)
        *opened = run;
    else
        vpq_gpu_kmeans_close(run);
    return status;
}

static rafter_status find_centers(struct run *run, const float *means)
{
    struct center_table table;
    TRY(center_table_make(run->stream, means, run->kmeans->means, run->kmeans->len, run->table,
                          &table));
    run->params.values = (float *)table.centers;
    run->params.pitch = table.width;
    for (int64_t first = 0; first < run->params.x.count; first += run->batch_rows) {
        struct float_rows x = run->params.x;
        x.values += first * x.pitch;
        x.count = (uint32_t)min64(run->batch_rows, x.count - first);
        TRY(vpq_assign(run->stream, &table, x, run->nearest + first, (struct fault_site){0},
                       run->scratch));
    }
    return RAFTER_OK;
}

static rafter_status find_codewords(struct run *run, const float *means)
{
    struct book_table books = run->books;
    TRY(book_table_make(run->stream, means, run->kmeans->means, run->table, &books));
    TRY(gpu_copy_and_wait(run->stream, run->scratch, means,
                          (size_t)values_of(run) * sizeof *means));
    run->params.values = (float *)run->scratch;
    run->params.pitch = run->params.len;
    return vpq_code(run->stream, (struct coder_params){.x = run->params.x,
                                                       .table = books,
                                                       .pq_dim = run->params.pieces,
                                                       .bits = CODE_BITS,
                                                       .row_words = run->params.row_words,
                                                       .out = run->nearest});
}

static rafter_status launch(const struct run *run, struct gpu_kernel *kernel,
                            const struct kmeans_params *params)
{
    return gpu_launch(run->stream, kernel, grid_for(params->count, VPQ_THREADS / params->lanes),
                      params);
}

/* The sums arrive in fixed point, and are converted in place. */
static struct vpq_cluster read_tally(struct tally tally, double *sums, int64_t len)
{
    const int exponent = TALLY_EXPONENT(tally.reach);
    const double unit = ldexp(1, exponent / 2 - TALLY_BITS);
    for (int64_t i = 0; i < len; i++) {
        int64_t sum = 0;
        memcpy(&sum, &sums[i], sizeof sum);
        sums[i] = (double)sum * unit;
    }
    struct vpq_cluster cluster = {.count = (int64_t)tally.count,
                                  .farthest = (uint32_t)~tally.reach,
                                  .error = ldexp((double)tally.error, exponent - TALLY_BITS)};
    const uint64_t reach = tally.reach >> 32 << 32;
    memcpy(&cluster.reach, &reach, sizeof reach);
    if (!isfinite(cluster.reach))
        cluster.error = INFINITY;
    return cluster;
}

rafter_status vpq_gpu_kmeans_tally(void *opened, const float *means, double *sums,
                                   struct vpq_cluster *clusters)
{
    struct run *run = opened;
    const size_t tally_bytes = (size_t)run->clusters * sizeof *run->tallies;
    const size_t sum_bytes = (size_t)values_of(run) * sizeof *sums;
    TRY(gpu_fill(run->stream, run->params.tallies, 0, tally_bytes));
    TRY(gpu_fill(run->stream, run->params.sums, 0, sum_bytes));
    TRY(run->kmeans->codewords ? find_codewords(run, means) : find_centers(run, means));
    TRY(launch(run, &reach_kernel, &run->params));
    TRY(launch(run, &tally_kernel, &run->params));
    TRY(gpu_copy_and_wait(run->stream, run->tallies, run->params.tallies, tally_bytes));
    TRY(gpu_copy_and_wait(run->stream, sums, run->params.sums, sum_bytes));
    for (int64_t i = 0; i < run->clusters; i++)
        clusters[i] = read_tally(run->tallies[i], sums + i * run->kmeans->len, run->kmeans->len);
    return RAFTER_OK;
}

rafter_status vpq_gpu_kmeans_fetch(void *opened, const int64_t *points, int64_t count,
                                   float *values)
{
    struct run *run = opened;
    const int64_t point_bytes = count * (int64_t)sizeof *points;
    const int64_t value_bytes = count * run->kmeans->len * (int64_t)sizeof *values;
    if (count == 0)
        return RAFTER_OK;
    TRY(buffer_reserve(run->stream, GPU_DEVICE_MEMORY, &run->fetched, point_bytes + value_bytes,
                       0));
    struct kmeans_params params = run->params;
    params.points = (int64_t *)run->fetched.data;
    params.values = (float *)(run->fetched.data + point_bytes);
    params.count = (uint32_t)count;
    TRY(gpu_copy_and_wait(run->stream, run->fetched.data, points, (size_t)point_bytes));
    TRY(launch(run, &fetch_kernel, &params));
    return gpu_copy_and_wait(run->stream, values, params.values, (size_t)value_bytes);
}

rafter_status vpq_gpu_kmeans_subtract(void *opened, const float *means)
{
    struct run *run = opened;
    TRY(find_centers(run, means));
    TRY(launch(run, &subtract_kernel, &run->params));
    return gpu_wait(run->stream);
}
