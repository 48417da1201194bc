/* The clouds that centres, codewords and rows are drawn from. */
#include "numbers.h"
#include "quantisers.h"

#include <math.h>

enum { GROUPS = 5 };

double random_normal(void)
{
    const uint64_t bits = random_bits();
    const uint64_t sum =
        (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((double)sum - 131070) / 37837.2;
}

static double small_integer(void)
{
    return (double)random_below(5) - 2;
}

static double center_value(const struct quantiser *q, int64_t center, int64_t i)
{
    const struct vpq_case *spec = &q->spec;
    const double noise = spec->scale * random_normal();
    if ((spec->cloud == NESTED || spec->cloud == TWINS) && center >= GROUPS)
        return q->centers[center % GROUPS * spec->dim + i] + noise / spec->contrast;
    if (spec->cloud == FAR_MEANS && center == spec->centers / 2)
        return spec->offset + noise * spec->contrast;
    if (spec->cloud == LATTICE)
        return spec->offset + spec->scale * small_integer();
    return spec->offset + (spec->cloud == SINGLE_POINT ? 0 : noise);
}

/* The size of a residual's values. */
static double spread_of(const struct vpq_case *spec)
{
    if (spec->cloud == TIGHT || spec->cloud == NESTED)
        return spec->scale / spec->contrast;
    return spec->cloud == BOUNDARIES ? spec->scale / 8 : spec->scale;
}

static double codeword_value(const struct quantiser *q, int64_t book, int64_t code, int64_t i)
{
    const struct vpq_case *spec = &q->spec;
    const double noise = spread_of(spec) * random_normal();
    if (spec->cloud == TWINS && code >= GROUPS)
        return codeword_of(q, book, code % GROUPS)[i] + noise / spec->contrast;
    if (spec->cloud == FAR_MEANS && code == q->codewords / 2)
        return noise * spec->contrast;
    if (spec->cloud == FLAT && i > 0)
        return book % 2 ? codeword_of(q, book, code)[0] : 0;
    if (spec->cloud == LATTICE)
        return 2 * spec->scale * small_integer();
    return spec->cloud == SINGLE_POINT ? 0 : noise;
}

void draw_quantiser(struct quantiser *q)
{
    for (int64_t center = 0; center < q->spec.centers; center++)
        for (int64_t i = 0; i < q->spec.dim; i++)
            q->centers[center * q->spec.dim + i] = (float)center_value(q, center, i);
    float *next = q->codebooks;
    for (int64_t book = 0; book < (q->spec.shared ? 1 : q->spec.pq_dim); book++)
        for (int64_t code = 0; code < q->codewords; code++)
            for (int64_t i = 0; i < q->pq_len; i++)
                *next++ = (float)codeword_value(q, book, code, i);
}

/* Adds a point between one of these means and its nearest other, from 10^-8 to 10^-2 of the way
 * off the middle. */
static void add_boundary_point(const float *means, int64_t count, int64_t pitch, int64_t length,
                               float *point)
{
    const float *one = means + random_below(count) * pitch;
    const float *other = one;
    double least = INFINITY;
    for (const float *mean = means; mean < means + count * pitch; mean += pitch) {
        double distance = 0;
        for (int64_t i = 0; i < length; i++)
            distance += ((double)mean[i] - one[i]) * ((double)mean[i] - one[i]);
        if (mean != one && distance < least) {
            least = distance;
            other = mean;
        }
    }
    const double noise = random_normal();
    const double share = 0.5 + noise * pow(10, -2 - (double)random_below(7));
    for (int64_t i = 0; i < length; i++)
        point[i] = (float)(point[i] + share * one[i] + (1 - share) * other[i]);
}

static void draw_boundary_row(const struct quantiser *q, int64_t row, const float *center, float *x)
{
    const struct vpq_case *spec = &q->spec;
    if (row % 2) {
        add_boundary_point(q->centers, spec->centers, spec->dim, spec->dim, x);
        return;
    }
    for (int64_t i = 0; i < spec->dim; i++)
        x[i] = center[i];
    for (int64_t j = 0; piece_length(q, j) > 0; j++)
        add_boundary_point(codeword_of(q, j, 0), q->codewords, q->pq_len, piece_length(q, j),
                           x + j * q->pq_len);
}

static void push_far(const struct vpq_case *spec, float *x)
{
    const double factor = pow(spec->contrast, (double)(1 + random_below(8)) / 8);
    const int64_t only = random_below(2) ? random_below(spec->dim) : -1;
    for (int64_t i = 0; i < spec->dim; i++)
        if (only < 0 || i == only)
            x[i] = (float)(spec->offset + (x[i] - spec->offset) * factor);
}

static void draw_row(const struct quantiser *q, int64_t row, float *x)
{
    const struct vpq_case *spec = &q->spec;
    /* The first row is near the last centre, which a tile's ragged end is likeliest to lose. */
    const float *center =
        q->centers + (row ? random_below(spec->centers) : spec->centers - 1) * spec->dim;
    if (spec->cloud == BOUNDARIES) {
        draw_boundary_row(q, row, center, x);
        return;
    }
    const bool anywhere = spec->cloud != TIGHT && spec->cloud != NESTED && row && random_below(2);
    const double spread = spread_of(spec);
    for (int64_t i = 0; i < spec->dim; i++) {
        const double noise = spec->cloud == LATTICE ? small_integer() : random_normal();
        x[i] = (float)((anywhere ? spec->offset : center[i]) + spread * noise);
    }
    if (spec->cloud == FAR_ROWS && random_below(8) == 0)
        push_far(spec, x);
}

static float nearest_of_type(rafter_dtype dtype, double value)
{
    if (dtype == RAFTER_FLOAT32)
        return (float)value;
    if (dtype == RAFTER_INT8)
        return (int8_t)fmin(fmax(rint(value), INT8_MIN), INT8_MAX);
    if (dtype == RAFTER_UINT8)
        return (uint8_t)fmin(fmax(rint(value), 0), UINT8_MAX);
    const double spacing = number_spacing(dtype, value);
    return (float)(rint(value / spacing) * spacing);
}

/* Cosine must ignore a row's length. */
static double random_length(const struct vpq_case *spec)
{
    if (spec->metric != RAFTER_METRIC_COSINE)
        return 1;
    if (rafter_dtype_size(spec->dtype) == 1)
        return (double)(8 + random_below(32)) / spec->scale;
    return exp2(2 * random_normal());
}

float *draw_rows(const struct quantiser *q, int64_t rows)
{
    float *values = zeroed((size_t)(rows * q->spec.dim), sizeof(float));
    for (int64_t row = 0; row < rows; row++) {
        float *x = values + row * q->spec.dim;
        draw_row(q, row, x);
        const double length = random_length(&q->spec);
        for (int64_t i = 0; i < q->spec.dim; i++)
            x[i] = nearest_of_type(q->spec.dtype, x[i] * length);
    }
    return values;
}
