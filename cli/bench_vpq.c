/* Checks and times encoding, with the assignment to centres, and for the first shape decoding and
 * searching. docs/vpq-command.md describes the cases. */
#include "bench_vpq.h"

#include "values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { PROBES = 32 };

static const struct vpq_case {
    int64_t rows, dim, pq_dim, pq_bits;
} cases[] = {
    {4000000, 128, 32, 8}, {4000000, 128, 64, 8},  {4000000, 96, 48, 8},  {4000000, 128, 64, 4},
    {4000000, 128, 32, 5}, {1000000, 768, 192, 8}, {1000000, 768, 96, 8},
};

/* By whether the device is the CPU, then by --quick. Zero iterations are the default number. */
static const struct scale {
    int64_t row_divisor, centers, iterations, queries;
} scales[2][2] = {{{1, 1024, 0, 10000}, {16, 1024, 2, 1000}},
                  {{100, 1024, 2, 1000}, {1000, 64, 2, 256}}};

static const struct scale *scale_of(const struct bench *bench)
{
    return &scales[bench->device.number == RAFTER_CPU][bench->quick];
}

static int make_array(const struct bench *bench, struct vpq_run *run, enum vpq_operand operand,
                      rafter_dtype dtype, int64_t rows, int64_t columns)
{
    return bench_allocate(bench, dtype, 2, (int64_t[]){rows, columns}, &run->arrays[operand]);
}

static int make_vectors(const struct bench *bench, struct vpq_run *run, int64_t dim)
{
    TRY(make_array(bench, run, VPQ_X, RAFTER_FLOAT32, run->rows, dim));
    float *x = run->arrays[VPQ_X].data;
    for (int64_t done = 0; done < run->rows * dim; done += VPQ_POOL)
        TRY(checked(rafter_copy(run->queue, x + done, run->pool,
                                (size_t)least(run->rows * dim - done, VPQ_POOL) * sizeof *x)));
    return EXIT_OK;
}

static int train(const struct bench *bench, struct vpq_run *run, const struct vpq_case *shape)
{
    const rafter_vpq_train_args args = {.struct_size = sizeof args,
                                        .x = &run->arrays[VPQ_X],
                                        .pq_dim = shape->pq_dim,
                                        .pq_bits = shape->pq_bits,
                                        .n_centers = scale_of(bench)->centers,
                                        .iterations = scale_of(bench)->iterations,
                                        .shared_codebook = 1};
    TRY(checked(rafter_vpq_train(run->queue, &args, &run->vpq)));
    run->info.struct_size = sizeof run->info;
    return checked(rafter_vpq_describe(run->vpq, &run->info));
}

static int read_quantiser(struct vpq_run *run)
{
    const rafter_vpq_info *info = &run->info;
    rafter_array centers = rafter_array_view(NULL, RAFTER_CPU, RAFTER_FLOAT32, 2,
                                             (int64_t[]){info->n_centers, info->dim});
    rafter_array codebook = rafter_array_view(NULL, RAFTER_CPU, RAFTER_FLOAT32, 2,
                                              (int64_t[]){1 << info->pq_bits, info->pq_len});
    centers.data = run->centers = malloc(bytes_of(&centers));
    codebook.data = run->codebook = malloc(bytes_of(&codebook));
    if (!run->centers || !run->codebook)
        return FAIL(EXIT_FAILED, "out of host memory for vpq's quantiser");
    const rafter_vpq_read_args args = {sizeof args, .centers = &centers, .codebooks = &codebook};
    return checked(rafter_vpq_read(run->queue, run->vpq, &args));
}

static rafter_vpq_encode_args encode_args(const struct vpq_run *run)
{
    return (rafter_vpq_encode_args){sizeof(rafter_vpq_encode_args), &run->arrays[VPQ_X],
                                    &run->arrays[VPQ_CODES], run->scratch, run->scratch_bytes};
}

static rafter_status run_encode(const rafter_queue *queue, void *context)
{
    const struct vpq_run *run = context;
    const rafter_vpq_encode_args args = encode_args(run);
    return rafter_vpq_encode(queue, run->vpq, &args);
}

static rafter_status run_decode(const rafter_queue *queue, void *context)
{
    const struct vpq_run *run = context;
    const rafter_vpq_decode_args args = {sizeof args, &run->arrays[VPQ_CODES],
                                         &run->arrays[VPQ_DECODED]};
    return rafter_vpq_decode(queue, run->vpq, &args);
}

static rafter_status run_search(const rafter_queue *queue, void *context)
{
    const struct vpq_run *run = context;
    const rafter_vpq_search_args args = {sizeof args, &run->queries, &run->arrays[VPQ_SCORES],
                                         &run->arrays[VPQ_IDS], .n_probes = PROBES};
    return rafter_vpq_search(queue, run->vpq, &args);
}

/* Each operation must move the codes once, and other_bytes. */
static int measure(struct bench *bench, struct vpq_run *run, const char *operation,
                   rafter_status (*work)(const rafter_queue *, void *),
                   int (*check)(const struct vpq_run *), size_t other_bytes, double operations)
{
    struct bench_result result = {.operation = "vpq", .operations = operations};
    snprintf(result.name, sizeof result.name, "%s %" PRId64 "x%" PRId64 " %" PRId64 "x%" PRId64,
             operation, run->rows, run->info.dim, run->info.pq_dim, run->info.pq_bits);
    TRY(bench_time(bench, work, run, &result.seconds));
    run->name = result.name;
    const int status = check(run);
    run->name = NULL;
    TRY(status);
    result.bytes = (double)(bytes_of(&run->arrays[VPQ_CODES]) + other_bytes);
    result.floor_seconds = result.bytes / bench->ceilings.copy.median;
    return bench_report(bench, &result);
}

/* Of the product with the centres. Coding is not counted: its work depends on the method. */
static double assignment_operations(const struct vpq_run *run, int64_t rows)
{
    return 2 * (double)(rows * run->info.dim * run->info.n_centers);
}

static int measure_encode(struct bench *bench, struct vpq_run *run)
{
    TRY(make_array(bench, run, VPQ_CODES, RAFTER_UINT8, run->rows, run->info.row_bytes));
    const rafter_vpq_encode_args args = encode_args(run);
    TRY(checked(rafter_vpq_encode_scratch(run->queue, run->vpq, &args, &run->scratch_bytes)));
    TRY(checked(rafter_alloc(run->queue, run->scratch_bytes, &run->scratch)));
    return measure(bench, run, "encode", run_encode, check_vpq_codes, bytes_of(args.x),
                   assignment_operations(run, run->rows));
}

static int measure_decode(struct bench *bench, struct vpq_run *run)
{
    TRY(make_array(bench, run, VPQ_DECODED, RAFTER_FLOAT32, run->rows, run->info.dim));
    return measure(bench, run, "decode", run_decode, check_vpq_decoded,
                   bytes_of(&run->arrays[VPQ_DECODED]), (double)(run->rows * run->info.dim));
}

static int measure_search(struct bench *bench, struct vpq_run *run)
{
    const int64_t count = scale_of(bench)->queries;
    const rafter_vpq_add_args args = {sizeof args, .codes = &run->arrays[VPQ_CODES]};
    run->queries = run->arrays[VPQ_X];
    run->queries.shape[0] = count;
    TRY(checked(rafter_vpq_add(run->queue, run->vpq, &args)));
    TRY(make_array(bench, run, VPQ_SCORES, RAFTER_FLOAT32, count, VPQ_K));
    TRY(make_array(bench, run, VPQ_IDS, RAFTER_INT64, count, VPQ_K));
    const double codes_read =
        (double)(count * run->rows * run->info.pq_dim * PROBES) / (double)run->info.n_centers;
    return measure(bench, run, "search", run_search, check_vpq_neighbours,
                   bytes_of(&run->queries) + bytes_of(&run->arrays[VPQ_SCORES]) +
                       bytes_of(&run->arrays[VPQ_IDS]),
                   assignment_operations(run, count) + codes_read);
}

static int run_case(struct bench *bench, struct vpq_run *run, const struct vpq_case *shape)
{
    TRY(make_vectors(bench, run, shape->dim));
    TRY(train(bench, run, shape));
    TRY(read_quantiser(run));
    TRY(measure_encode(bench, run));
    if (shape != &cases[0])
        return EXIT_OK;
    TRY(measure_decode(bench, run));
    return measure_search(bench, run);
}

static void release(struct vpq_run *run)
{
    for (int i = 0; i < VPQ_OPERANDS; i++)
        rafter_free(run->queue, run->arrays[i].data);
    rafter_free(run->queue, run->scratch);
    rafter_vpq_destroy(run->vpq);
    free(run->centers);
    free(run->codebook);
}

/* Training on one value shows whether the device has the operation at all. */
static rafter_status try_device(const rafter_queue *queue)
{
    float value = 0;
    const rafter_array x =
        rafter_array_view(&value, RAFTER_CPU, RAFTER_FLOAT32, 2, (int64_t[]){1, 1});
    const rafter_vpq_train_args args = {sizeof args, .x = &x};
    rafter_vpq *vpq = NULL;
    const rafter_status status = rafter_vpq_train(queue, &args, &vpq);
    rafter_vpq_destroy(vpq);
    return status;
}

static double draw_normal(uint64_t *random)
{
    const double radius = sqrt(-2 * log(1 - draw_fraction(random)));
    return radius * cos(2 * M_PI * draw_fraction(random));
}

int bench_vpq(struct bench *bench)
{
    const rafter_status tried = try_device(bench->device.queue);
    if (tried != RAFTER_OK)
        return tried == RAFTER_ERROR_UNAVAILABLE ? bench_unavailable(bench, "vpq") : checked(tried);
    float *pool = malloc(VPQ_POOL * sizeof *pool);
    if (!pool)
        return FAIL(EXIT_FAILED, "out of host memory for vpq's values");
    uint64_t random = 1;
    for (int i = 0; i < VPQ_POOL; i++)
        pool[i] = (float)draw_normal(&random);
    int status = EXIT_OK;
    for (int i = 0; i < COUNT_OF(cases) && status == EXIT_OK; i++) {
        struct vpq_run run = {bench->device.queue, pool,
                              .rows = cases[i].rows / scale_of(bench)->row_divisor};
        status = run_case(bench, &run, &cases[i]);
        release(&run);
    }
    free(pool);
    return status;
}
