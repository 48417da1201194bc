/* Checks and times bfloat16 products. docs/performance.md describes the cases. */
#include "bench.h"
#include "values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* Arrays repeat one pool of random values, since drawing them all would take far longer than
     * the products. Its length is prime, so that no two rows of an array start at the same place.
     */
    POOL_ELEMENTS = 1048573,
    WINDOW_STEP = 100019, /* From where one array starts in the pool to where the next does. */
    SAMPLES = 1024,       /* Elements of each result that are checked. */
    CORNERS = 4,
    /* The most that m n k may be on the CPU, as a power of two, and on a GPU with --quick. */
    CPU_TERM_BITS = 30,
    QUICK_CPU_TERM_BITS = 27,
    QUICK_GPU_TERM_BITS = 34,
};

enum bias_kind { ROW, FULL };

static const struct addmm_case {
    int64_t m, n, k;
    enum bias_kind bias;
    bool silu; /* On the first quarter of the columns. */
} cases[] = {
    {100003, 2048, 512, ROW, false},  {100003, 2048, 512, ROW, true},
    {100003, 512, 1536, FULL, false}, {20120, 512, 1536, FULL, false},
    {25013, 1024, 256, ROW, false},   {25013, 1024, 256, ROW, true},
    {25013, 200, 50, ROW, false},     {128, 4096, 4096, ROW, false},
    {4096, 4096, 4096, FULL, false},  {8192, 8192, 8192, ROW, false},
    {10007, 1001, 515, FULL, false},
};

enum operand { X, W, BIAS, OUT, OPERANDS };

struct run {
    const rafter_queue *queue;
    const uint16_t *pool; /* On the host. */
    struct addmm_case shape;
    int64_t silu_cols;
    rafter_array arrays[OPERANDS];
    rafter_addmm_args args;
};

/* Halves all of the longest axes at once, so that a square stays one. */
static struct addmm_case shrunk(const struct bench *bench, struct addmm_case shape)
{
    const bool on_cpu = bench->device.number == RAFTER_CPU;
    if (!on_cpu && !bench->quick)
        return shape;
    const int bits = !on_cpu        ? QUICK_GPU_TERM_BITS
                     : bench->quick ? QUICK_CPU_TERM_BITS
                                    : CPU_TERM_BITS;
    while (shape.m * shape.n * shape.k > INT64_C(1) << bits) {
        const struct addmm_case old = shape;
        shape.m >>= old.m >= old.n && old.m >= old.k;
        shape.n >>= old.n >= old.m && old.n >= old.k;
        shape.k >>= old.k >= old.m && old.k >= old.n;
    }
    return shape;
}

static int64_t pool_place(enum operand operand, int64_t element)
{
    return ((int64_t)operand * WINDOW_STEP + element) % POOL_ELEMENTS;
}

static double element_of(const struct run *run, enum operand operand, int64_t row, int64_t column)
{
    const int64_t element = row * run->arrays[operand].shape[1] + column;
    return value_at(RAFTER_BFLOAT16, (const char *)run->pool, pool_place(operand, element));
}

static int make_array(const struct bench *bench, struct run *run, enum operand operand,
                      int64_t rows, int64_t columns)
{
    rafter_array *array = &run->arrays[operand];
    TRY(bench_allocate(bench, RAFTER_BFLOAT16, 2, (int64_t[]){rows, columns}, array));
    for (int64_t done = 0; done < rows * columns;) {
        const int64_t place = pool_place(operand, done);
        const int64_t count = least(rows * columns - done, POOL_ELEMENTS - place);
        TRY(checked(rafter_copy(run->queue, (uint16_t *)array->data + done, run->pool + place,
                                (size_t)count * sizeof(uint16_t))));
        done += count;
    }
    return EXIT_OK;
}

/* The output is filled too, so that an earlier case's result cannot pass for this one's. */
static int prepare(const struct bench *bench, struct run *run)
{
    const struct addmm_case *shape = &run->shape;
    TRY(make_array(bench, run, X, shape->m, shape->k));
    TRY(make_array(bench, run, W, shape->k, shape->n));
    TRY(make_array(bench, run, BIAS, shape->bias == FULL ? shape->m : 1, shape->n));
    TRY(make_array(bench, run, OUT, shape->m, shape->n));
    run->silu_cols = shape->silu ? shape->n / 4 : 0;
    run->args = (rafter_addmm_args){.struct_size = sizeof run->args,
                                    .bias = &run->arrays[BIAS],
                                    .x = &run->arrays[X],
                                    .w = &run->arrays[W],
                                    .out = &run->arrays[OUT],
                                    .activation_cols = &run->silu_cols,
                                    .activation = shape->silu ? RAFTER_ACTIVATION_SILU
                                                              : RAFTER_ACTIVATION_NONE};
    return EXIT_OK;
}

static void release(struct run *run)
{
    for (int i = 0; i < OPERANDS; i++)
        rafter_free(run->queue, run->arrays[i].data);
    rafter_free(run->queue, run->args.scratch);
}

static rafter_status run_addmm(const rafter_queue *queue, void *args)
{
    return rafter_addmm(queue, args);
}

/* The terms are multiples of 2^-14, so float32 sums them exactly while they stay below 2^10, which
 * is over 30 standard deviations. That leaves SiLU's own error, and the rounding to bfloat16. */
static int check_element(const struct run *run, const char *name, int64_t row, int64_t column)
{
    double exact = element_of(run, BIAS, run->shape.bias == FULL ? row : 0, column);
    for (int64_t i = 0; i < run->shape.k; i++)
        exact += element_of(run, X, row, i) * element_of(run, W, i, column);
    const double silu_error = column < run->silu_cols ? 0x1p-20 * fabs(exact) : 0;
    if (column < run->silu_cols)
        exact /= 1 + exp(-exact);
    char bytes[sizeof(uint16_t)];
    const uint16_t *out = run->arrays[OUT].data;
    TRY(checked(rafter_copy(run->queue, bytes, out + row * run->shape.n + column, sizeof bytes)));
    const double found = value_at(RAFTER_BFLOAT16, bytes, 0);
    if (fabs(found - exact) <= 0x1p-8 * fabs(exact) + silu_error)
        return EXIT_OK;
    return FAIL(EXIT_FAILED,
                "addmm %s is wrong at [%" PRId64 ", %" PRId64 "]: it is %g, and should be %g", name,
                row, column, found, exact);
}

static int check_samples(const struct run *run, const char *name)
{
    const int64_t m = run->shape.m;
    const int64_t n = run->shape.n;
    for (int i = 0; i < CORNERS; i++)
        TRY(check_element(run, name, i / 2 * (m - 1), i % 2 * (n - 1)));
    uint64_t random = 2;
    for (int i = CORNERS; i < SAMPLES; i++) {
        const int64_t element = (int64_t)(draw_fraction(&random) * (double)(m * n));
        TRY(check_element(run, name, element / n, element % n));
    }
    return EXIT_OK;
}

/* The floor counts only the bytes: the arithmetic's ceiling is not known yet. */
static int measure(const struct bench *bench, struct run *run, struct bench_result *result)
{
    const struct addmm_case *shape = &run->shape;
    *result = (struct bench_result){.operation = "addmm",
                                    .operations = 2 * (double)(shape->m * shape->n * shape->k),
                                    .are_flops = true};
    snprintf(result->name, sizeof result->name, "%" PRId64 "x%" PRId64 "x%" PRId64 " %s%s",
             shape->m, shape->n, shape->k, shape->bias == FULL ? "full" : "row",
             shape->silu ? " silu" : "");
    TRY(prepare(bench, run));
    TRY(checked(rafter_addmm_scratch(run->queue, &run->args, &run->args.scratch_bytes)));
    TRY(checked(rafter_alloc(run->queue, run->args.scratch_bytes, &run->args.scratch)));
    TRY(bench_time(bench, run_addmm, &run->args, &result->seconds));
    for (int i = 0; i < OPERANDS; i++)
        result->bytes += (double)bytes_of(&run->arrays[i]);
    result->floor_seconds = result->bytes / bench->ceilings.copy.median;
    return check_samples(run, result->name);
}

static int run_cases(struct bench *bench, const uint16_t *pool)
{
    struct bench_result results[COUNT_OF(cases)];
    for (int i = 0; i < COUNT_OF(cases); i++) {
        struct run run = {bench->device.queue, pool, .shape = shrunk(bench, cases[i])};
        const int status = measure(bench, &run, &results[i]);
        release(&run);
        TRY(status);
        if (cases[i].m == cases[i].n && cases[i].n == cases[i].k)
            bench->arithmetic_ceiling =
                fmax(bench->arithmetic_ceiling, results[i].operations / results[i].seconds.median);
    }
    for (int i = 0; i < COUNT_OF(cases); i++) {
        results[i].floor_seconds =
            fmax(results[i].floor_seconds, results[i].operations / bench->arithmetic_ceiling);
        TRY(bench_report(bench, &results[i]));
    }
    return EXIT_OK;
}

/* A small product shows whether the device has the operation at all. */
static int run_if_available(struct bench *bench, const uint16_t *pool)
{
    struct run run = {bench->device.queue, pool, .shape = {8, 8, 8, ROW, false}};
    int status = prepare(bench, &run);
    const rafter_status tried = status == EXIT_OK ? rafter_addmm(run.queue, &run.args) : RAFTER_OK;
    if (tried != RAFTER_OK)
        status =
            tried == RAFTER_ERROR_UNAVAILABLE ? bench_unavailable(bench, "addmm") : checked(tried);
    release(&run);
    return status == EXIT_OK && tried == RAFTER_OK ? run_cases(bench, pool) : status;
}

int bench_addmm(struct bench *bench)
{
    uint16_t *pool = malloc(POOL_ELEMENTS * sizeof *pool);
    if (!pool)
        return FAIL(EXIT_FAILED, "out of host memory for addmm's values");
    uint64_t random = 1;
    draw_values(RAFTER_BFLOAT16, &random, POOL_ELEMENTS, (char *)pool);
    const int status = run_if_available(bench, pool);
    free(pool);
    return status;
}
