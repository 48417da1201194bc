/* More than 2^31 values, and more rows than one pass over scratch or staging memory holds. */
#include "support/neighbours.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The rows repeat after PERIOD, which is prime so that a misplaced part cannot match. The last
 * TAIL rows are unlike any other. */
enum { PERIOD = 1009, TAIL = 9, DISTINCT = PERIOD + TAIL, HUGE_ROWS = 12500000 };

struct huge {
    struct corpus few; /* The distinct rows, whose codes have been checked. */
    int64_t rows;
    rafter_array x, codes;
};

static rafter_device_info describe_device(void)
{
    rafter_device_info info = {.struct_size = sizeof info};
    assert_ok(rafter_device_describe(test_device, &info));
    return info;
}

/* Memory on the host takes no room until it is touched. */
static rafter_array allocate(bool on_host, rafter_dtype dtype, int64_t rows, int64_t cols)
{
    const size_t bytes = (size_t)(rows * cols) * rafter_dtype_size(dtype);
    if ((size_t)describe_device().memory_bytes < 2 * bytes)
        skip();
    if (on_host || test_device == RAFTER_CPU)
        return host_matrix(zeroed(bytes, 1), dtype, rows, cols);
    void *data = NULL;
    if (rafter_alloc(test_queue, bytes, &data) == RAFTER_ERROR_MEMORY)
        skip();
    return rafter_array_view(data, test_device, dtype, 2, (int64_t[]){rows, cols});
}

static void release(const rafter_array *array)
{
    if (array->device == RAFTER_CPU)
        free(array->data);
    else
        rafter_free(test_queue, array->data);
}

static int64_t distinct_row(const struct huge *huge, int64_t row)
{
    return row < huge->rows - TAIL ? row % PERIOD : DISTINCT - (huge->rows - row);
}

static void copy_rows(const struct huge *huge, int64_t first, int64_t count, const void *from)
{
    const size_t bytes = (size_t)(count * huge->x.shape[1]) * rafter_dtype_size(huge->x.dtype);
    assert_ok(rafter_copy(test_queue, rows_of(huge->x, first, count).data, from, bytes));
}

static void fill(const struct huge *huge)
{
    const int64_t dim = huge->x.shape[1];
    struct array few = vectors_make(&huge->few.q.spec, huge->few.values, DISTINCT);
    if (huge->x.strides[0] == dim) {
        copy_rows(huge, 0, PERIOD, array_at(&few, 0));
        for (int64_t done = PERIOD; done < huge->rows; done *= 2)
            copy_rows(huge, done, min64(done, huge->rows - done), huge->x.data);
        copy_rows(huge, huge->rows - TAIL, TAIL, array_at(&few, PERIOD * dim));
    } else {
        for (int64_t row = 0; row < huge->rows; row++)
            copy_rows(huge, row, 1, array_at(&few, distinct_row(huge, row) * dim));
    }
    array_free(&few);
}

/* x is every step-th of the case's rows. */
static struct huge huge_make(struct vpq_case spec, int64_t step)
{
    struct huge huge = {.rows = spec.rows / step};
    huge.x = allocate(spec.input_on_host, spec.dtype, spec.rows, spec.dim);
    huge.x.shape[0] = huge.rows;
    huge.x.strides[0] *= step;
    spec.rows = DISTINCT;
    huge.few = corpus_make(spec);
    const struct quantiser *q = &huge.few.q;
    check_codes(q, huge.few.values, huge.few.codes, DISTINCT);
    extend_case_name("; repeated to %" PRId64 " rows", huge.rows);
    huge.codes = allocate(spec.output_on_host, RAFTER_UINT8, huge.rows, q->row_bytes);
    fill(&huge);
    return huge;
}

static void huge_free(struct huge *huge)
{
    release(&huge->x);
    release(&huge->codes);
    corpus_free(&huge->few);
}

/* Compares every stride-th run of an array's rows, and the tail, with the distinct rows. */
static void check_repeats(const struct huge *huge, const char *name, const rafter_array *array,
                          const void *distinct, int64_t stride)
{
    enum { FETCHED = 16 * PERIOD };
    const int64_t bytes = array->shape[1] * (int64_t)rafter_dtype_size(array->dtype);
    char *found = zeroed(FETCHED, (size_t)bytes);
    int64_t wrong = 0;
    int64_t lowest = 0;
    int64_t highest = -1;
    for (int64_t end = huge->rows; end > 0; end -= stride * FETCHED) {
        const int64_t first = max64(end - FETCHED, 0);
        assert_done(rafter_copy(test_queue, found, rows_of(*array, first, 0).data,
                                (size_t)((end - first) * bytes)));
        for (int64_t row = end - 1; row >= first; row--)
            if (memcmp(found + (row - first) * bytes,
                       (const char *)distinct + distinct_row(huge, row) * bytes,
                       (size_t)bytes) != 0) {
                wrong++;
                lowest = row;
                highest = max64(highest, row);
            }
    }
    if (wrong)
        complain("%s: %" PRId64 " rows are wrong, from %" PRId64 " to %" PRId64, name, wrong,
                 lowest, highest);
    free(found);
}

static void check_encoded(const struct huge *huge)
{
    const struct quantiser *q = &huge->few.q;
    rafter_vpq_encode_args args = {sizeof args, &huge->x, .codes = &huge->codes};
    assert_done(rafter_vpq_encode_scratch(test_queue, q->vpq, &args, &args.scratch_bytes));
    assert_in_range(args.scratch_bytes, 0, (256 << 20) - 1);
    assert_ok(rafter_alloc(test_queue, args.scratch_bytes, &args.scratch));
    assert_done(rafter_vpq_encode(test_queue, q->vpq, &args));
    check_repeats(huge, "codes", &huge->codes, huge->few.codes, 1);
    rafter_free(test_queue, args.scratch);
}

/* It overwrites x, which must be float32. */
static void check_decoded_over_x(const struct huge *huge, int64_t stride)
{
    float *decoded = decode_rows(&huge->few.q, huge->few.codes, DISTINCT);
    check_decoded(&huge->few.q, huge->few.codes, decoded, DISTINCT);
    assert_done(enqueue_decode(&huge->few.q, &huge->codes, &huge->x));
    check_repeats(huge, "decoded", &huge->x, decoded, stride);
    free(decoded);
}

/* x must be float32. */
static void check_fault_near_the_end(const struct huge *huge)
{
    const int64_t row = huge->rows - 1000;
    assert_ok(rafter_copy(test_queue, rows_of(huge->x, row, 0).data, &(float){NAN}, sizeof(float)));
    const rafter_status status = enqueue_encode(&huge->few.q, &huge->x, &huge->codes);
    char text[50];
    snprintf(text, sizeof text, "row %" PRId64 " of x", row);
    assert_fails(status ? status : rafter_queue_wait(test_queue), RAFTER_ERROR_VALUE, text);
}

/* Each of the last rows is its own nearest, at no distance once it is refined. */
static void check_tail_is_found(const struct huge *huge)
{
    rafter_vpq *vpq = huge->few.q.vpq;
    const rafter_vpq_add_args add = {sizeof add, .codes = &huge->codes};
    assert_done(rafter_vpq_add(test_queue, vpq, &add));
    float scores[TAIL];
    int64_t ids[TAIL];
    const rafter_array queries = rows_of(huge->x, huge->rows - TAIL, TAIL);
    const rafter_array score_view = host_matrix(scores, RAFTER_FLOAT32, TAIL, 1);
    const rafter_array id_view = host_matrix(ids, RAFTER_INT64, TAIL, 1);
    const rafter_vpq_search_args args = {sizeof args, &queries, &score_view,
                                         &id_view,    1,        .refine = &huge->x};
    assert_done(rafter_vpq_search(test_queue, vpq, &args));
    for (int64_t i = 0; i < TAIL; i++)
        if (ids[i] != huge->rows - TAIL + i || scores[i] != 0)
            complain("row %" PRId64 " found row %" PRId64 " at %g", huge->rows - TAIL + i, ids[i],
                     scores[i]);
}

static int read_repeated_row(void *context, int64_t row, float *values)
{
    const struct huge *huge = context;
    const int64_t dim = huge->x.shape[1];
    memcpy(values, huge->few.values + distinct_row(huge, row) * dim, (size_t)dim * sizeof(float));
    return 0;
}

static void check_training_reads_the_right_rows(struct huge *huge)
{
    const rafter_row_reader reader = {huge->rows, huge->x.shape[1], read_repeated_row, huge};
    struct quantiser trained[2];
    for (int i = 0; i < 2; i++) {
        const rafter_vpq_train_args args = {sizeof args,  i ? &huge->x : NULL, i ? NULL : &reader,
                                            .pq_bits = 4, .n_centers = 4,      .iterations = 1};
        rafter_vpq *vpq = NULL;
        assert_done(rafter_vpq_train(test_queue, &args, &vpq));
        trained[i] = quantiser_adopt(vpq);
    }
    check_same_rows("centres", trained[1].centers, trained[0].centers, 4, reader.dim * 4);
    quantiser_free(&trained[0]);
    quantiser_free(&trained[1]);
}

/* A CPU gets bytes and a small quantiser, and one with few cores reads every 1000th row. */
SWEEP(twelve_and_a_half_million_rows_of_256_are_right_at_the_far_end)
{
    skip_slower_cpu_paths();
    const bool gpu = test_device != RAFTER_CPU;
    struct huge huge =
        huge_make((struct vpq_case){SHAPE(HUGE_ROWS, 256, 32, gpu ? 300 : 4), .bits = gpu ? 8 : 4,
                                    .dtype = gpu ? RAFTER_FLOAT32 : RAFTER_UINT8},
                  gpu || describe_device().processors >= 8 ? 1 : 1000);
    check_encoded(&huge);
    check_training_reads_the_right_rows(&huge);
    check_tail_is_found(&huge);
    if (gpu) {
        check_decoded_over_x(&huge, 37);
        check_fault_near_the_end(&huge);
    }
    huge_free(&huge);
}

/* With this many rows a block takes all of a row's subspaces. */
SWEEP(millions_of_rows_on_the_device_are_right_in_every_kind_of_kernel)
{
    const int64_t rows = gpu_or_cpu(5000003, 20003);
    const int64_t fewer = rows / 5;
    const struct vpq_case specs[] = {
        {SHAPE(rows, 128, 32, 1024), .shared = true, .dtype = RAFTER_FLOAT32},
        {SHAPE(rows, 96, 48, 130), .bits = 4, .dtype = RAFTER_FLOAT16},
        {SHAPE(rows, 67, 3, 130), .bits = 5, .dtype = RAFTER_INT8, .metric = RAFTER_METRIC_COSINE},
        {SHAPE(rows, 32, 16, 130), .dtype = RAFTER_FLOAT32, .cloud = TWINS, .contrast = 1e4},
        {SHAPE(fewer, 297, 75, 20), .bits = 7, .dtype = RAFTER_FLOAT32},
        {SHAPE(fewer, 70, 70, 20), .bits = 5, .dtype = RAFTER_BFLOAT16},
        {SHAPE(fewer, 140, 70, 20), .shared = true, .dtype = RAFTER_FLOAT32},
        {SHAPE(fewer, 259, 37, 20), .bits = 6, .shared = true, .dtype = RAFTER_UINT8},
        {SHAPE(fewer, 456, 38, 20), .bits = 5, .dtype = RAFTER_FLOAT32},
    };
    for (int i = 0; i < COUNT_OF(specs); i++) {
        struct huge huge = huge_make(specs[i], 1);
        check_encoded(&huge);
        huge_free(&huge);
    }
}

SWEEP(rows_on_the_host_stream_through_the_device)
{
    for (int places = 1; places < 4; places++) {
        struct huge huge = huge_make(
            (struct vpq_case){SHAPE(gpu_or_cpu(places == 3 ? 1500003 : 700003, 10003), 96, 24, 40),
                              .dtype = RAFTER_FLOAT32, .input_on_host = places & 1,
                              .output_on_host = places & 2},
            1);
        check_encoded(&huge);
        check_decoded_over_x(&huge, 1);
        check_fault_near_the_end(&huge);
        huge_free(&huge);
    }
}

SWEEP(scratch_stays_under_256_mib_at_any_number_of_rows)
{
    const int64_t shapes[][3] = {
        {1, 1, 1}, {128, 32, 1024}, {768, 96, 1024}, {8191, 512, 300}, {3, 2, 1 << 20}};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        struct quantiser q =
            quantiser_make((struct vpq_case){SHAPE(0, shapes[i][0], shapes[i][1], shapes[i][2]),
                                             .bits = 4, .metric = (rafter_metric)(i % 3)});
        for (int64_t rows = 1; rows <= (int64_t)1 << 32; rows *= 16)
            for (int type = 0; type < COUNT_OF(vector_types); type++) {
                rafter_array x = host_matrix(NULL, vector_types[type], rows, q.spec.dim);
                rafter_array codes = host_matrix(NULL, RAFTER_UINT8, rows, q.row_bytes);
                x.device = codes.device = test_device;
                const rafter_vpq_encode_args args = {sizeof args, &x, .codes = &codes};
                size_t bytes = SIZE_MAX;
                assert_done(rafter_vpq_encode_scratch(test_queue, q.vpq, &args, &bytes));
                if (bytes >= (size_t)256 << 20)
                    complain("%" PRId64 " rows of %s need %zu bytes", rows,
                             rafter_dtype_name(x.dtype), bytes);
            }
        quantiser_free(&q);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(twelve_and_a_half_million_rows_of_256_are_right_at_the_far_end),
        cmocka_unit_test(millions_of_rows_on_the_device_are_right_in_every_kind_of_kernel),
        cmocka_unit_test(rows_on_the_host_stream_through_the_device),
        cmocka_unit_test(scratch_stays_under_256_mib_at_any_number_of_rows),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
