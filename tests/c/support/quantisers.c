#include "quantisers.h"

#include "numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const rafter_dtype vector_types[5] = {RAFTER_FLOAT32, RAFTER_FLOAT16, RAFTER_BFLOAT16, RAFTER_INT8,
                                      RAFTER_UINT8};

static struct vpq_case with_defaults(struct vpq_case spec)
{
    spec.bits = spec.bits ? spec.bits : 8;
    spec.dtype = spec.dtype ? spec.dtype : RAFTER_FLOAT32;
    if (spec.scale != 0)
        return spec;
    if (spec.metric == RAFTER_METRIC_COSINE) {
        spec.scale = 0.7 / sqrt((double)spec.dim);
    } else {
        spec.scale = rafter_dtype_size(spec.dtype) == 1 ? 32 : 1;
        spec.offset += spec.dtype == RAFTER_UINT8 ? 128 : 0;
    }
    return spec;
}

void name_vpq_case(const struct vpq_case *spec)
{
    static const char *const clouds[] = {"normal",   "tight",       "nested",  "twins",
                                         "far rows", "far means",   "lattice", "boundaries",
                                         "flat",     "single point"};
    static const char *const metrics[] = {"", ", inner product", ", cosine"};
    name_case("%" PRId64 " x %" PRId64 " %s, pq_dim %" PRId64 " (len %" PRId64 "), %" PRId64
              " bits, %" PRId64 " centres%s%s, %s",
              spec->rows, spec->dim, rafter_dtype_name(spec->dtype), spec->pq_dim,
              ceil_div(spec->dim, spec->pq_dim), spec->bits, spec->centers,
              spec->shared ? ", shared" : "", metrics[spec->metric], clouds[spec->cloud]);
    if (spec->contrast != 0)
        extend_case_name(" by %g", spec->contrast);
    if (spec->scale != 1 || spec->offset != 0)
        extend_case_name(", scale %g, offset %g", spec->scale, spec->offset);
    if (spec->layout)
        extend_case_name(", layout %d", spec->layout);
    extend_case_name("%s%s%s%s", spec->input_on_host ? ", from host" : "",
                     spec->output_on_host ? ", to host" : "",
                     spec->output_shifted ? ", output shifted" : "",
                     spec->own_scratch ? ", own scratch" : "");
}

static struct quantiser allocate(struct vpq_case spec)
{
    struct quantiser q = {.spec = with_defaults(spec), .pq_len = ceil_div(spec.dim, spec.pq_dim)};
    q.codewords = (int64_t)1 << q.spec.bits;
    q.row_bytes = 4 + 4 * ceil_div(spec.pq_dim * q.spec.bits, 32);
    q.centers = zeroed((size_t)(spec.centers * spec.dim), sizeof(float));
    q.codebooks =
        zeroed((size_t)((spec.shared ? 1 : spec.pq_dim) * q.codewords * q.pq_len), sizeof(float));
    return q;
}

static rafter_array codebooks_view(const struct quantiser *q)
{
    const int64_t shape[] = {q->spec.pq_dim, q->codewords, q->pq_len};
    return rafter_array_view(q->codebooks, RAFTER_CPU, RAFTER_FLOAT32, 3 - q->spec.shared,
                             shape + q->spec.shared);
}

rafter_status quantiser_create(const struct quantiser *q, const rafter_queue *queue,
                               rafter_vpq **vpq)
{
    const struct vpq_case *spec = &q->spec;
    const rafter_array centers = host_matrix(q->centers, RAFTER_FLOAT32, spec->centers, spec->dim);
    const rafter_array codebooks = codebooks_view(q);
    const rafter_vpq_create_args args = {sizeof args, &centers, &codebooks, spec->metric,
                                         spec->pq_dim};
    return rafter_vpq_create(queue, &args, vpq);
}

struct quantiser quantiser_make(struct vpq_case spec)
{
    struct quantiser q = allocate(spec);
    name_vpq_case(&q.spec);
    seed_random((uint64_t)(((spec.rows * 8209 + spec.dim) * 8209 + spec.pq_dim) * 8209 +
                           spec.centers * 9 + spec.bits));
    draw_quantiser(&q);
    assert_done(quantiser_create(&q, test_queue, &q.vpq));
    return q;
}

struct quantiser quantiser_adopt(rafter_vpq *vpq)
{
    rafter_vpq_info info = {.struct_size = sizeof info};
    assert_done(rafter_vpq_describe(vpq, &info));
    struct quantiser q = allocate((struct vpq_case){
        SHAPE(info.rows, info.dim, info.pq_dim, info.n_centers), .bits = info.pq_bits,
        .shared = info.shared_codebook, .metric = info.metric});
    q.vpq = vpq;
    const rafter_array centers = host_matrix(q.centers, RAFTER_FLOAT32, info.n_centers, info.dim);
    const rafter_array codebooks = codebooks_view(&q);
    const rafter_vpq_read_args args = {sizeof args, .centers = &centers, .codebooks = &codebooks};
    assert_done(rafter_vpq_read(test_queue, vpq, &args));
    return q;
}

void quantiser_free(struct quantiser *q)
{
    rafter_vpq_destroy(q->vpq);
    free(q->centers);
    free(q->codebooks);
}

struct array input_make(rafter_dtype dtype, const void *elements, int64_t rows, int64_t cols,
                        int layout, bool on_host)
{
    struct array array = array_make_matrix(dtype, rows, cols, layout);
    if (on_host)
        array_move_to_host(&array);
    memset(array.host, 0xff, array.bytes);
    const int64_t size = (int64_t)rafter_dtype_size(dtype);
    const int64_t run = array.view.strides[1] == 1 ? cols : 1;
    for (int64_t place = 0; place < rows * cols; place += run)
        memcpy(array_at(&array, place), (const char *)elements + place * size,
               (size_t)(run * size));
    array_upload(&array);
    return array;
}

struct array vectors_make(const struct vpq_case *spec, const float *values, int64_t rows)
{
    const size_t size = rafter_dtype_size(spec->dtype);
    const size_t count = (size_t)(rows * spec->dim);
    char *elements = zeroed(count, size);
    for (size_t i = 0; i < count; i++)
        number_store(spec->dtype, elements + i * size, values[i]);
    const struct array array =
        input_make(spec->dtype, elements, rows, spec->dim, spec->layout, spec->input_on_host);
    free(elements);
    return array;
}

struct array output_make(const struct vpq_case *spec, rafter_dtype dtype, int64_t rows,
                         int64_t cols)
{
    struct array array = array_make_matrix(dtype, rows, cols, ROW_MAJOR);
    if (spec->output_on_host)
        array_move_to_host(&array);
    if (spec->output_shifted)
        array_shift(&array, dtype == RAFTER_INT64 ? 8 : 4);
    array_upload(&array);
    return array;
}

void *output_take(struct array *output)
{
    const rafter_array *view = &output->view;
    const size_t first = (size_t)((char *)view->data - output->device);
    const size_t bytes = (size_t)(view->shape[0] * view->shape[1]) * rafter_dtype_size(view->dtype);
    char *found = array_download(output);
    if (memcmp(found, output->host, first) != 0)
        complain("bytes before the %s output were written", rafter_dtype_name(view->dtype));
    if (memcmp(found + first + bytes, output->host + first + bytes,
               output->bytes - first - bytes) != 0)
        complain("bytes after the %s output were written", rafter_dtype_name(view->dtype));
    array_free(output);
    return memmove(found, found + first, bytes);
}
