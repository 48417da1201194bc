/* Checks and times select and add. The selected rows then serve as the add's gradient, and the
 * tables as its output. */
#include "bench.h"
#include "index_cases.h"
#include "values.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    QUICK_DIVISOR = 8, /* Of the number of tables. */
    /* Tables are windows into one pool of random values, this many elements apart. */
    WINDOW_STEP = 1009,
};

struct run {
    const rafter_queue *queue;
    struct index_case shape;
    rafter_dtype dtype;
    rafter_array tables[MAX_TABLES], indices[MAX_TABLES], rows[MAX_TABLES];
    void *scratch;
    size_t scratch_bytes;
    /* On the host. */
    char *pool, *found;
    int32_t *index_values;
    double *counts; /* Of each row's indices. */
    double compulsory_bytes;
};

static int64_t columns_of(const struct run *run, int table)
{
    return run->shape.first_columns << table % run->shape.column_steps;
}

static const char *window(const struct run *run, int table)
{
    return run->pool + (size_t)table * WINDOW_STEP * rafter_dtype_size(run->dtype);
}

static int upload(const struct run *run, const rafter_array *array, const void *from)
{
    return checked(rafter_copy(run->queue, array->data, from, bytes_of(array)));
}

static int prepare(const struct bench *bench, struct run *run)
{
    const struct index_case *shape = &run->shape;
    const size_t size = rafter_dtype_size(run->dtype);
    const int64_t longest = shape->rows > shape->count ? shape->rows : shape->count;
    const int64_t elements = longest * columns_of(run, shape->column_steps - 1);
    const int64_t pool_elements = elements + (int64_t)shape->tables * WINDOW_STEP;
    run->pool = malloc((size_t)pool_elements * size);
    run->found = malloc((size_t)elements * size);
    run->counts = malloc((size_t)shape->rows * sizeof *run->counts);
    run->index_values = malloc((size_t)(shape->tables * shape->count) * sizeof(int32_t));
    if (!run->pool || !run->found || !run->counts || !run->index_values)
        return FAIL(EXIT_FAILED, "out of host memory for index case %s: try --quick", shape->name);
    uint64_t random = 1;
    draw_values(run->dtype, &random, pool_elements, run->pool);
    for (int t = 0; t < shape->tables; t++) {
        int32_t *indices = run->index_values + t * shape->count;
        const int64_t columns = columns_of(run, t);
        draw_indices(shape, &random, run->counts, indices);
        TRY(bench_allocate(bench, RAFTER_INT32, 1, &shape->count, &run->indices[t]));
        TRY(bench_allocate(bench, run->dtype, 2, (int64_t[]){shape->rows, columns},
                           &run->tables[t]));
        TRY(bench_allocate(bench, run->dtype, 2, (int64_t[]){shape->count, columns},
                           &run->rows[t]));
        TRY(upload(run, &run->indices[t], indices));
        TRY(upload(run, &run->tables[t], window(run, t)));
    }
    return EXIT_OK;
}

static rafter_status run_select(const rafter_queue *queue, void *context)
{
    const struct run *run = context;
    const rafter_group_index_select_args args = {sizeof args, run->shape.tables, run->tables,
                                                 run->indices, run->rows};
    return rafter_group_index_select(queue, &args);
}

static rafter_group_index_add_args add_args(const struct run *run)
{
    return (rafter_group_index_add_args){.struct_size = sizeof(rafter_group_index_add_args),
                                         .count = run->shape.tables,
                                         .grads = run->rows,
                                         .indices = run->indices,
                                         .out = run->tables,
                                         .scratch = run->scratch,
                                         .scratch_bytes = run->scratch_bytes};
}

static rafter_status run_add(const rafter_queue *queue, void *context)
{
    const rafter_group_index_add_args args = add_args(context);
    return rafter_group_index_add(queue, &args);
}

static int wrong(const struct run *run, const char *operation, int table, int64_t row)
{
    return FAIL(EXIT_FAILED, "%s %s %s is wrong in row %" PRId64 " of table %d", operation,
                run->shape.name, rafter_dtype_name(run->dtype), row, table);
}

/* A table's row must be read once, however often it is named. */
static int check_select(struct run *run, int table)
{
    const int32_t *indices = run->index_values + table * run->shape.count;
    const size_t row_bytes = bytes_of(&run->rows[table]) / (size_t)run->shape.count;
    TRY(checked(
        rafter_copy(run->queue, run->found, run->rows[table].data, bytes_of(&run->rows[table]))));
    memset(run->counts, 0, (size_t)run->shape.rows * sizeof *run->counts);
    for (int64_t i = 0; i < run->shape.count; i++) {
        if (memcmp(run->found + (size_t)i * row_bytes,
                   window(run, table) + (size_t)indices[i] * row_bytes, row_bytes) != 0)
            return wrong(run, "select", table, i);
        run->compulsory_bytes +=
            (double)(sizeof *indices + (run->counts[indices[i]]++ == 0 ? 2 : 1) * row_bytes);
    }
    return EXIT_OK;
}

/* Each gradient row is its table row, so a row's sum is the row times its count. */
static int check_add(struct run *run, int table)
{
    const int32_t *indices = run->index_values + table * run->shape.count;
    const int64_t columns = columns_of(run, table);
    TRY(checked(rafter_copy(run->queue, run->found, run->tables[table].data,
                            bytes_of(&run->tables[table]))));
    memset(run->counts, 0, (size_t)run->shape.rows * sizeof *run->counts);
    for (int64_t i = 0; i < run->shape.count; i++)
        run->counts[indices[i]]++;
    const char *values = window(run, table);
    for (int64_t row = 0; row < run->shape.rows; row++)
        for (int64_t i = row * columns; i < (row + 1) * columns; i++)
            if (value_at(run->dtype, run->found, i) !=
                nearest_value(run->dtype, run->counts[row] * value_at(run->dtype, values, i)))
                return wrong(run, "add", table, row);
    run->compulsory_bytes += (double)(bytes_of(&run->rows[table]) + bytes_of(&run->indices[table]) +
                                      bytes_of(&run->tables[table]));
    return EXIT_OK;
}

static int measure(struct bench *bench, struct run *run, const char *operation,
                   rafter_status (*work)(const rafter_queue *, void *),
                   int (*check)(struct run *, int))
{
    struct bench_result result = {.operation = "index"};
    snprintf(result.name, sizeof result.name, "%s %s %s", operation, run->shape.name,
             rafter_dtype_name(run->dtype));
    TRY(bench_time(bench, work, run, &result.seconds));
    run->compulsory_bytes = 0;
    for (int table = 0; table < run->shape.tables; table++) {
        TRY(check(run, table));
        result.operations += (double)(run->shape.count * columns_of(run, table));
    }
    result.bytes = run->compulsory_bytes;
    result.floor_seconds = result.bytes / bench->ceilings.copy.median;
    return bench_report(bench, &result);
}

static int run_case(struct bench *bench, struct run *run)
{
    TRY(prepare(bench, run));
    TRY(measure(bench, run, "select", run_select, check_select));
    const rafter_group_index_add_args args = add_args(run);
    TRY(checked(rafter_group_index_add_scratch(run->queue, &args, &run->scratch_bytes)));
    TRY(checked(rafter_alloc(run->queue, run->scratch_bytes, &run->scratch)));
    return measure(bench, run, "add", run_add, check_add);
}

static void release(struct run *run)
{
    for (int table = 0; table < run->shape.tables; table++) {
        rafter_free(run->queue, run->tables[table].data);
        rafter_free(run->queue, run->indices[table].data);
        rafter_free(run->queue, run->rows[table].data);
    }
    rafter_free(run->queue, run->scratch);
    free(run->pool);
    free(run->found);
    free(run->counts);
    free(run->index_values);
}

int bench_index(struct bench *bench)
{
    const rafter_dtype dtypes[] = {RAFTER_FLOAT32, RAFTER_BFLOAT16};
    for (int i = 0; i < INDEX_CASES; i++)
        for (int j = 0; j < COUNT_OF(dtypes); j++) {
            struct run run = {.queue = bench->device.queue, index_cases[i], dtypes[j]};
            run.shape.tables /= bench->quick ? QUICK_DIVISOR : 1;
            const int status = run_case(bench, &run);
            release(&run);
            TRY(status);
        }
    return EXIT_OK;
}
