/* Prepares centres for the tensor cores. */
#include "vpq/gpu_steps.h"

#include "core/alloc.h"
#include "core/half.h"
#include "core/threads.h"
#include "vpq/model.h"

#include <math.h>
#include <stdlib.h>

/* A scaled centre's values are under 2 to this power. A row's may then be 4000 times the largest
 * and still fit float16, and those 2^-18 of it are not yet subnormal. */
enum { CENTER_EXPONENT = 4, MAX_EXPONENT = 126 };

/* The table's sizes, and the offsets of its parts. The centres are first. */
struct center_layout {
    int64_t width, depth, padded;
    int64_t mean, terms, halves, bytes;
};

static struct center_layout lay_out(int64_t count, int64_t dim)
{
    struct center_layout layout = {.width = round_up(dim, 4),
                                   .depth = round_up(dim, DEPTH_STEP),
                                   .padded = round_up(count, PRODUCT_CENTERS)};
    layout.mean = round_up(count * layout.width * (int64_t)sizeof(float), BOX_LINE_BYTES);
    layout.terms = layout.mean + layout.depth * (int64_t)sizeof(float);
    layout.halves = layout.terms + layout.padded * (int64_t)sizeof(float);
    layout.bytes = layout.halves + layout.padded * layout.depth * (int64_t)sizeof(uint16_t);
    return layout;
}

int64_t center_table_bytes(int64_t count, int64_t dim)
{
    return lay_out(count, dim).bytes;
}

struct center_job {
    const float *given;
    int64_t count, dim;
    struct center_layout layout;
    float *centers, *mean, *terms;
    uint16_t *halves;
    double spreads[VPQ_MAX_DIM / DEPTH_STEP];
    double scale;
};

/* The mean of DEPTH_STEP columns, and the furthest that a value is from it. */
static void survey_columns(void *context, int64_t step)
{
    struct center_job *job = context;
    const int64_t first = step * DEPTH_STEP;
    const int64_t columns = min64(DEPTH_STEP, job->dim - first);
    double sums[DEPTH_STEP] = {0};
    float lows[DEPTH_STEP];
    float highs[DEPTH_STEP];
    for (int64_t i = 0; i < columns; i++)
        lows[i] = highs[i] = job->given[first + i];
    for (int64_t center = 0; center < job->count; center++)
        for (int64_t i = 0; i < columns; i++) {
            const float value = job->given[center * job->dim + first + i];
            sums[i] += value;
            lows[i] = value < lows[i] ? value : lows[i];
            highs[i] = value > highs[i] ? value : highs[i];
        }
    for (int64_t i = 0; i < DEPTH_STEP; i++)
        job->mean[first + i] = (float)(sums[i] / (double)job->count);
    for (int64_t i = 0; i < columns; i++) {
        const double mean = job->mean[first + i];
        job->spreads[step] = fmax(job->spreads[step], fmax(highs[i] - mean, mean - lows[i]));
    }
}

static double choose_scale(const struct center_job *job)
{
    double spread = 0;
    for (int64_t step = 0; step < job->layout.depth / DEPTH_STEP; step++)
        spread = fmax(spread, job->spreads[step]);
    /* If the centres are all one, any will do, and the least scale lets no row overflow. */
    int exponent = CENTER_EXPONENT + MAX_EXPONENT;
    if (spread > 0)
        frexp(spread, &exponent);
    return ldexp(1, (int)min64(CENTER_EXPONENT - exponent, MAX_EXPONENT));
}

/* Leaves each centre's squared length as its term. */
static void round_band(void *context, int64_t band)
{
    const struct center_job *job = context;
    const struct center_layout *layout = &job->layout;
    uint16_t *band_halves = job->halves + band * BAND_CENTERS * layout->depth;
    memset(band_halves, 0, (size_t)(BAND_CENTERS * layout->depth) * sizeof *band_halves);
    for (int64_t i = 0; i < min64(BAND_CENTERS, job->count - band * BAND_CENTERS); i++) {
        const int64_t center = band * BAND_CENTERS + i;
        const float *given = job->given + center * job->dim;
        uint16_t *halves = band_halves + (i % 8 / 2 * 8 + i / 8 * 2 + i % 2) * layout->depth;
        double squares = 0;
        for (int64_t j = 0; j < job->dim; j++) {
            const double moved = ((double)given[j] - job->mean[j]) * job->scale;
            squares += moved * moved;
            halves[(j & ~14) | (j & 2) << 2 | (j & 12) >> 1] = float_to_float16((float)moved);
        }
        job->terms[center] = (float)squares;
        for (int64_t j = 0; j < layout->width; j++)
            job->centers[center * layout->width + j] = j < job->dim ? given[j] : 0;
    }
}

/* Some centre's product with a row is not negative, since they have mean 0. So adding their mean
 * squared length to every term makes nearly every row's best score positive. */
static void finish_terms(const struct center_job *job, struct center_table *table)
{
    double total = 0;
    double most = 0;
    for (int64_t center = 0; center < job->count; center++) {
        total += job->terms[center];
        most = fmax(most, job->terms[center]);
    }
    const double typical = total / (double)job->count;
    for (int64_t center = 0; center < job->layout.padded; center++)
        job->terms[center] =
            center < job->count ? (float)(typical + 1 - job->terms[center] / 2) : -1;
    table->longest = (float)sqrt(most);
    table->typical = (float)sqrt(typical);
}

rafter_status center_table_make(const struct gpu_stream *stream, const float *centers,
                                int64_t count, int64_t dim, char *place, struct center_table *table)
{
    const struct center_layout layout = lay_out(count, dim);
    char *image = host_alloc((size_t)layout.bytes, 1);
    if (!image)
        return RAFTER_ERROR_MEMORY;
    struct center_job job = {.given = centers,
                             .count = count,
                             .dim = dim,
                             .layout = layout,
                             .centers = (float *)image,
                             .mean = (float *)(image + layout.mean),
                             .terms = (float *)(image + layout.terms),
                             .halves = (uint16_t *)(image + layout.halves)};
    parallel_for(layout.depth / DEPTH_STEP, layout.bytes, survey_columns, &job);
    job.scale = choose_scale(&job);
    parallel_for(layout.padded / BAND_CENTERS, 4 * layout.bytes, round_band, &job);
    *table = (struct center_table){.centers = (float *)place,
                                   .mean = (float *)(place + layout.mean),
                                   .terms = (float *)(place + layout.terms),
                                   .halves = (uint16_t *)(place + layout.halves),
                                   .count = (uint32_t)count,
                                   .width = (uint32_t)layout.width,
                                   .depth = (uint32_t)layout.depth,
                                   .scale = (float)job.scale};
    finish_terms(&job, table);
    const rafter_status status = gpu_copy(stream, place, image, (size_t)layout.bytes);
    free(image);
    return status;
}
