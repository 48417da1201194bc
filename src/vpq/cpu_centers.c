/* An int16 product bounds each centre's score, and only those that may win are measured.
 *
 * Each centre and each row has its own step, so a far one coarsens no other. */
#include "vpq/cpu_centers.h"

#include "core/threads.h"
#include "vpq/exact.h"
#include "vpq/values.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    /* Rows that share one reading of the centres, unless their bounds would pass MAX_LOWS. */
    BLOCK_ROWS = 4 * TILE_ROWS,
    MAX_LOWS = 1 << 21,
    ROUNDING_WORK = 16, /* For a value, as bytes that could be moved meanwhile. */
};

/* A norm is lowered by this share, which covers its rounding and that of a bound. */
static const double norm_margin = 0x1p-21;

void vpq_centers_lay_out(struct cpu_centers *centers, struct arena *arena, int64_t count,
                         int64_t dim)
{
    struct rounded_centers *rounded = &centers->rounded;
    centers->count = count;
    centers->dim = dim;
    rounded->count = round_up(count, CENTER_MULTIPLE);
    rounded->pairs = ceil_div(dim, 2);
    /* Rounding moves each of two vectors by sqrt(dim) / 2 at most. The rest covers float32. */
    rounded->slack = 1.04F * (float)ROUNDED_LENGTH * sqrtf((float)dim);
    TAKE(arena, rounded->panels, rounded->count * rounded->pairs * 2);
    TAKE(arena, rounded->steps, rounded->count);
    TAKE(arena, rounded->norms, rounded->count);
    TAKE(arena, centers->origin, dim);
    TAKE(arena, centers->zeros, dim);
    TAKE(arena, centers->no_norms, rounded->count);
    TAKE(arena, centers->repeats, count);
    TAKE(arena, centers->slots, 2 * count);
}

static void round_center(struct cpu_centers *centers, int64_t center)
{
    struct rounded_centers *rounded = &centers->rounded;
    const float *values = centers->values + center * centers->dim;
    const double scale = centers->scale;
    const double squares = vpq_distance(values, centers->origin, centers->dim) * scale * scale;
    rounded->norms[center] = (float)(squares / 2 * (1 - norm_margin));
    rounded->steps[center] = (float)(sqrt(squares + 0x1p-100) / (double)ROUNDED_LENGTH);
    const double factor = scale / rounded->steps[center];
    const int64_t place = center % PANEL_CENTERS;
    int16_t *to = rounded->panels + 2 * ((center - place) * rounded->pairs + place);
    for (int64_t i = 0; i < centers->dim; i++) {
        const double value = ((double)values[i] - centers->origin[i]) * factor;
        to[i / 2 * 2 * PANEL_CENTERS + i % 2] = (int16_t)(value + copysign(0.5, value));
    }
}

static void round_panel(void *context, int64_t panel)
{
    struct cpu_centers *centers = context;
    const int64_t end = min64((panel + 1) * PANEL_CENTERS, centers->count);
    for (int64_t center = panel * PANEL_CENTERS; center < end; center++) {
        round_center(centers, center);
        centers->no_norms[center] = 0;
    }
}

void vpq_centers_set(struct cpu_centers *centers, const float *values)
{
    struct rounded_centers *rounded = &centers->rounded;
    centers->values = values;
    centers->scale = vpq_find_frame(values, centers->count, centers->dim, centers->origin);
    vpq_find_repeats(values, centers->count, centers->dim, centers->slots, centers->repeats);
    memset(centers->zeros, 0, (size_t)centers->dim * sizeof *centers->zeros);
    memset(rounded->panels, 0, (size_t)(rounded->count * rounded->pairs) * 2 * sizeof(int16_t));
    parallel_for(ceil_div(centers->count, PANEL_CENTERS),
                 centers->count * centers->dim * ROUNDING_WORK, round_panel, centers);
    for (int64_t center = centers->count; center < rounded->count; center++) {
        rounded->steps[center] = 0;
        rounded->norms[center] = centers->no_norms[center] = INFINITY;
    }
}

struct center_finder vpq_center_finder(const struct vpq_cpu_kernels *kernels,
                                       const struct cpu_centers *centers, struct arena *arena,
                                       int64_t most_rows)
{
    const struct rounded_centers *rounded = &centers->rounded;
    const int64_t room = BLOCK_ROWS * rounded->count <= MAX_LOWS ? BLOCK_ROWS : TILE_ROWS;
    struct center_finder finder = {
        .kernels = kernels, .centers = centers, .room = min64(room, most_rows)};
    TAKE(arena, finder.rows.values, finder.room * rounded->pairs * 2);
    TAKE(arena, finder.rows.steps, finder.room);
    TAKE(arena, finder.rows.lows, finder.room * rounded->count);
    TAKE(arena, finder.places, rounded->count);
    TAKE(arena, finder.direction, centers->dim);
    return finder;
}

static void bound_rows(struct center_finder *finder, const float *x, int64_t pitch, int64_t count,
                       bool by_product)
{
    const struct cpu_centers *centers = finder->centers;
    const struct vpq_cpu_kernels *kernels = finder->kernels;
    const int64_t dim = centers->dim;
    finder->rows.count = count;
    for (int64_t row = 0; row < count; row++) {
        const float *values = x + row * pitch;
        int16_t *to = finder->rows.values + row * centers->rounded.pairs * 2;
        if (by_product) {
            /* Neither a row's length nor the centres' origin changes their order. */
            memcpy(finder->direction, values, (size_t)dim * sizeof *values);
            vpq_normalise(finder->direction, dim);
        }
        finder->rows.steps[row] =
            by_product ? kernels->round_row(finder->direction, centers->zeros, 1, dim, to)
                       : kernels->round_row(values, centers->origin, centers->scale, dim, to);
    }
    kernels->bound_centers(&centers->rounded,
                           by_product ? centers->no_norms : centers->rounded.norms, &finder->rows);
}

static const float *lows_of(const struct center_finder *finder, int64_t row)
{
    return finder->rows.lows + row * finder->centers->rounded.count;
}

/* A limit that the centre's score is within. It is finite, so that no padding is. */
static float high_of(const struct center_finder *finder, int64_t row, int64_t center)
{
    const struct rounded_centers *rounded = &finder->centers->rounded;
    const float step = finder->rows.steps[row];
    if (step == 0)
        return FLT_MAX;
    return lows_of(finder, row)[center] +
           (2 * rounded->slack * rounded->steps[center] * step +
            3 * (float)norm_margin * rounded->norms[center] + 0x1p-120F);
}

static uint32_t label_of(const struct center_finder *finder, const float *values, int64_t row)
{
    const struct cpu_centers *centers = finder->centers;
    const struct vpq_cpu_kernels *kernels = finder->kernels;
    const float *lows = lows_of(finder, row);
    const int64_t padded = centers->rounded.count;
    int32_t *places = finder->places;
    kernels->list_up_to(lows, padded, kernels->least(lows, padded), places);
    const int64_t rivals =
        kernels->list_up_to(lows, padded, high_of(finder, row, places[0]), places);
    int32_t label = places[0];
    double nearest = INFINITY;
    for (int64_t i = 0; rivals > 1 && i < rivals; i++) {
        if (centers->repeats[places[i]])
            continue;
        const double distance =
            vpq_distance(values, centers->values + places[i] * centers->dim, centers->dim);
        if (distance < nearest) {
            nearest = distance;
            label = places[i];
        }
    }
    return (uint32_t)label;
}

void vpq_label_rows(struct center_finder *finder, const float *x, int64_t pitch, int64_t count,
                    uint32_t *labels)
{
    for (int64_t first = 0; first < count; first += finder->room) {
        const int64_t rows = min64(finder->room, count - first);
        bound_rows(finder, x + first * pitch, pitch, rows, false);
        for (int64_t row = 0; row < rows; row++)
            labels[first + row] = label_of(finder, x + (first + row) * pitch, row);
    }
}

void vpq_bound_queries(struct center_finder *finder, const float *queries, int64_t count,
                       bool by_product)
{
    bound_rows(finder, queries, finder->centers->dim, count, by_product);
}

struct probing {
    const struct cpu_centers *centers;
    const float *query;
    bool by_product;
};

static double score_center(void *context, int64_t center)
{
    const struct probing *probing = context;
    const int64_t dim = probing->centers->dim;
    const float *values = probing->centers->values + center * dim;
    return probing->by_product ? -vpq_dot(probing->query, values, dim)
                               : vpq_distance(probing->query, values, dim);
}

/* A limit that n centres' scores are within. */
static float limit_of(const struct center_finder *finder, int64_t row, int64_t n,
                      struct candidate *room)
{
    const float *lows = lows_of(finder, row);
    struct shortlist list = {.candidates = room, .wanted = n, .bound = INFINITY};
    for (int64_t center = 0; center < finder->centers->count; center++)
        if (lows[center] < list.bound)
            shortlist_offer(&list, (struct candidate){lows[center], lows[center], center});
    vpq_shortlist_trim(&list);
    float limit = -FLT_MAX;
    for (int64_t i = 0; i < n; i++) {
        const float high = high_of(finder, row, room[i].item);
        limit = high > limit ? high : limit;
    }
    return limit;
}

void vpq_find_probes(const struct center_finder *finder, const float *queries, int64_t row,
                     bool by_product, int64_t n_probes, struct candidate *probes)
{
    const struct cpu_centers *centers = finder->centers;
    const int64_t rivals =
        finder->kernels->list_up_to(lows_of(finder, row), centers->rounded.count,
                                    limit_of(finder, row, n_probes, probes), finder->places);
    struct probing probing = {centers, queries + row * centers->dim, by_product};
    struct shortlist list = {probes, n_probes, 0, INFINITY, score_center, &probing};
    for (int64_t i = 0; i < rivals; i++)
        shortlist_offer(&list, (struct candidate){-INFINITY, INFINITY, finder->places[i]});
    vpq_shortlist_finish(&list);
}
