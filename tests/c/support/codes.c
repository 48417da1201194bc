#include "codes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int64_t read_bits(const uint8_t *row, int64_t first, int64_t count)
{
    int64_t value = 0;
    for (int64_t i = 0; i < count; i++)
        value |= (int64_t)(row[(first + i) / 8] >> (first + i) % 8 & 1) << i;
    return value;
}

static void write_bits(uint8_t *row, int64_t first, int64_t count, int64_t value)
{
    for (int64_t i = 0; i < count; i++) {
        uint8_t *byte = &row[(first + i) / 8];
        const int bit = 1 << (first + i) % 8;
        *byte = (uint8_t)(value >> i & 1 ? *byte | bit : *byte & ~bit);
    }
}

int64_t label_of(const uint8_t *row)
{
    return read_bits(row, 0, 32);
}

int64_t code_of(const struct quantiser *q, const uint8_t *row, int64_t subspace)
{
    return read_bits(row, 32 + subspace * q->spec.bits, q->spec.bits);
}

void set_label(uint8_t *row, int64_t label)
{
    write_bits(row, 0, 32, label);
}

void set_code(const struct quantiser *q, uint8_t *row, int64_t subspace, int64_t code)
{
    write_bits(row, 32 + subspace * q->spec.bits, q->spec.bits, code);
}

uint8_t *draw_codes(const struct quantiser *q, int64_t rows)
{
    uint8_t *codes = zeroed((size_t)rows, (size_t)q->row_bytes);
    for (int64_t row = 0; row < rows; row++) {
        set_label(codes + row * q->row_bytes, random_below(q->spec.centers));
        for (int64_t j = 0; j < q->spec.pq_dim; j++)
            set_code(q, codes + row * q->row_bytes, j, random_below(q->codewords));
    }
    return codes;
}

void load_vector(const struct quantiser *q, const float *values, double *vector)
{
    double squares = 0;
    for (int64_t i = 0; i < q->spec.dim; i++)
        squares += (double)values[i] * values[i];
    const double length = q->spec.metric == RAFTER_METRIC_COSINE && squares > 0 ? sqrt(squares) : 1;
    for (int64_t i = 0; i < q->spec.dim; i++)
        vector[i] = values[i] / length;
}

rafter_status enqueue_encode(const struct quantiser *q, const rafter_array *x,
                             const rafter_array *codes)
{
    const rafter_vpq_encode_args args = {sizeof args, .x = x, .codes = codes};
    return rafter_vpq_encode(test_queue, q->vpq, &args);
}

rafter_status enqueue_decode(const struct quantiser *q, const rafter_array *codes,
                             const rafter_array *out)
{
    const rafter_vpq_decode_args args = {sizeof args, codes, out};
    return rafter_vpq_decode(test_queue, q->vpq, &args);
}

uint8_t *encode_view(const struct quantiser *q, const rafter_array *x)
{
    struct array codes = output_make(&q->spec, RAFTER_UINT8, x->shape[0], q->row_bytes);
    rafter_vpq_encode_args args = {sizeof args, .x = x, .codes = &codes.view};
    struct array scratch = {0};
    if (q->spec.own_scratch) {
        assert_done(rafter_vpq_encode_scratch(test_queue, q->vpq, &args, &args.scratch_bytes));
        scratch = array_make_scratch(args.scratch_bytes);
        args.scratch = scratch.view.data;
    }
    assert_done(rafter_vpq_encode(test_queue, q->vpq, &args));
    assert_done(rafter_queue_wait(test_queue));
    array_free(&scratch);
    return output_take(&codes);
}

uint8_t *encode_rows(const struct quantiser *q, const float *values, int64_t rows)
{
    struct array x = vectors_make(&q->spec, values, rows);
    uint8_t *codes = encode_view(q, &x.view);
    if (!array_is_unchanged(&x))
        complain("x was written");
    array_free(&x);
    return codes;
}

float *decode_rows(const struct quantiser *q, const uint8_t *codes, int64_t rows)
{
    struct array input =
        input_make(RAFTER_UINT8, codes, rows, q->row_bytes, q->spec.layout, q->spec.input_on_host);
    struct array out = output_make(&q->spec, RAFTER_FLOAT32, rows, q->spec.dim);
    assert_done(enqueue_decode(q, &input.view, &out.view));
    assert_done(rafter_queue_wait(test_queue));
    array_free(&input);
    return output_take(&out);
}

/* Gives the first value of a row that is wrong, or -1. */
static int64_t first_wrong_value(const struct quantiser *q, const uint8_t *row, const float *found,
                                 float *expected)
{
    const int64_t label = label_of(row);
    for (int64_t j = 0; j < q->spec.pq_dim; j++) {
        const float *codeword = codeword_of(q, j, code_of(q, row, j));
        for (int64_t i = 0; i < piece_length(q, j); i++) {
            const int64_t place = j * q->pq_len + i;
            *expected =
                label < q->spec.centers ? q->centers[label * q->spec.dim + place] + codeword[i] : 0;
            if (found[place] != *expected)
                return place;
        }
    }
    return -1;
}

void check_decoded(const struct quantiser *q, const uint8_t *codes, const float *found,
                   int64_t rows)
{
    int64_t wrong = 0;
    int64_t last = 0;
    for (int64_t row = 0; row < rows; row++) {
        const float *values = found + row * q->spec.dim;
        float expected = 0;
        const int64_t i = first_wrong_value(q, codes + row * q->row_bytes, values, &expected);
        if (i >= 0 && wrong++ == 0)
            complain("row %" PRId64 ", value %" PRId64 " (subspace %" PRId64
                     ") decoded to %.9g, not %.9g",
                     row, i, i / q->pq_len, values[i], expected);
        last = i >= 0 ? row : last;
    }
    if (wrong)
        complain("%" PRId64 " rows decoded wrongly, the last being %" PRId64, wrong, last);
}

void check_same_rows(const char *what, const void *found, const void *expected, int64_t rows,
                     int64_t row_bytes)
{
    const uint8_t *these = found;
    const uint8_t *those = expected;
    int64_t wrong = 0;
    int64_t first = 0;
    for (int64_t at = 0; at < rows * row_bytes; at += row_bytes)
        if (memcmp(these + at, those + at, (size_t)row_bytes) != 0 && wrong++ == 0)
            first = at;
    if (!wrong)
        return;
    while (these[first] == those[first])
        first++;
    complain("%s: %" PRId64 " of %" PRId64 " rows differ; row %" PRId64 ", byte %" PRId64
             " is 0x%02x, not 0x%02x",
             what, wrong, rows, first / row_bytes, first % row_bytes, these[first], those[first]);
}

void check_encode(struct vpq_case spec)
{
    struct quantiser q = quantiser_make(spec);
    float *values = draw_rows(&q, spec.rows);
    uint8_t *codes = encode_rows(&q, values, spec.rows);
    check_codes(&q, values, codes, spec.rows);
    free(codes);
    free(values);
    quantiser_free(&q);
}

void check_decode(struct vpq_case spec)
{
    struct quantiser q = quantiser_make(spec);
    uint8_t *codes = draw_codes(&q, spec.rows);
    float *values = decode_rows(&q, codes, spec.rows);
    check_decoded(&q, codes, values, spec.rows);
    free(values);
    free(codes);
    quantiser_free(&q);
}

struct vpq_case random_vpq_case(void)
{
    struct vpq_case spec = {.rows = 1 + random_below(random_below(6) ? 300 : 4)};
    spec.dim = 1 + random_below(random_below(2) ? 40 : 200);
    spec.dim = random_below(2) ? round_up(spec.dim, 8) : spec.dim;
    spec.pq_dim =
        random_below(4) ? ceil_div(spec.dim, 1 + random_below(10)) : 1 + random_below(spec.dim);
    spec.centers = 1 + random_below(300);
    spec.bits = 4 + random_below(5);
    spec.shared = random_below(2);
    spec.metric = (rafter_metric)random_below(3);
    spec.dtype = vector_types[random_below(COUNT_OF(vector_types))];
    spec.layout = random_below(2) ? (int)random_below(ROWS_BROADCAST) | WILD_STRIDES : ROW_MAJOR;
    spec.input_on_host = random_below(4) == 0;
    spec.output_on_host = random_below(4) == 0;
    spec.output_shifted = random_below(3) == 0;
    spec.own_scratch = random_below(2);
    return spec;
}

void check_same_quantiser(const char *what, const struct quantiser *q, struct quantiser other)
{
    const int64_t books = q->spec.shared ? 1 : q->spec.pq_dim;
    check_same_rows(what, other.centers, q->centers, q->spec.centers, q->spec.dim * 4);
    check_same_rows(what, other.codebooks, q->codebooks, books * q->codewords, q->pq_len * 4);
    quantiser_free(&other);
}
