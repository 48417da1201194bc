/* Prepares centres for the tensor cores.
 *
 * A few centres far beyond the rest, such as those of a file's fill values, would take up all of
 * float16's precision. They are left out, and only a row that is long enough to reach one has to
 * try them. A repeat of an earlier centre is left out too, since it can only tie. */
#include "vpq/gpu_steps.h"

#include "core/alloc.h"
#include "core/half.h"
#include "core/threads.h"
#include "vpq/exact.h"
#include "vpq/model.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* A scaled centre's values are under 2 to this power. A row's may then be 4000 times the largest
 * and still fit float16, and those 2^-18 of it are not yet subnormal. */
enum { CENTER_EXPONENT = 4 };

/* A centre is far if it is this many times further out than three quarters of them are. */
static const double FAR = 32;
/* A longer row could overflow float16. */
static const double LONGEST_ROW = 65000;

/* The table's sizes, and the offsets of its parts. The centres are first. */
struct center_layout {
    int64_t width, depth, padded;
    int64_t tile_step, row_step, run_step, tile_terms;
    int64_t lows; /* In halves, as the steps are. */
    int64_t mean, terms, fine_terms, lengths, halves, bytes;
};

static struct center_layout lay_out(int64_t count, int64_t dim)
{
    struct center_layout layout = {.width = round_up(dim, 4),
                                   .depth = round_up(dim, DEPTH_STEP),
                                   .padded = round_up(count, PRODUCT_CENTERS)};
    layout.mean = round_up(count * layout.width * (int64_t)sizeof(float), BOX_LINE_BYTES);
    layout.terms = layout.mean + layout.depth * (int64_t)sizeof(float);
    layout.fine_terms = layout.terms + layout.padded * (int64_t)sizeof(float);
    layout.lengths = layout.fine_terms + layout.padded * (int64_t)sizeof(float);
    layout.halves = layout.lengths + layout.padded * (int64_t)sizeof(float);
    layout.tile_terms = dim <= SWEEP_MAX_WIDTH ? 8 * SWEEP_CENTERS : 0;
    layout.tile_step = layout.tile_terms + SWEEP_CENTERS * layout.depth;
    layout.row_step = dim <= SWEEP_MAX_WIDTH ? 8 : layout.depth;
    layout.run_step = dim <= SWEEP_MAX_WIDTH ? 8 * SWEEP_CENTERS : 8;
    layout.lows = layout.padded / SWEEP_CENTERS * layout.tile_step;
    layout.bytes = layout.halves + 2 * layout.lows * (int64_t)sizeof(uint16_t);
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
    float *centers, *mean, *terms, *fine_terms, *lengths;
    uint16_t *halves;
    double spreads[VPQ_MAX_DIM / DEPTH_STEP];
    double scale;
    bool *far, *left_out;
    int64_t kept;
};

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* reaches has room for twice the centres. */
static void choose_centers(struct center_job *job, double *reaches, int32_t *slots)
{
    double *sorted = reaches + job->count;
    vpq_find_repeats(job->given, job->count, job->dim, slots, job->left_out);
    vpq_find_frame(job->given, job->count, job->dim, job->mean);
    for (int64_t center = 0; center < job->count; center++)
        sorted[center] = reaches[center] =
            vpq_distance(job->given + center * job->dim, job->mean, job->dim);
    qsort(sorted, (size_t)job->count, sizeof *sorted, compare_doubles);
    const double quartile = sorted[3 * (job->count - 1) / 4];
    for (int64_t center = 0; center < job->count; center++) {
        job->far[center] = quartile > 0 && reaches[center] > FAR * FAR * quartile;
        job->left_out[center] |= job->far[center];
        job->kept += !job->left_out[center];
    }
}

/* The mean of DEPTH_STEP columns, and the furthest that a value is from it. */
static void survey_columns(void *context, int64_t step)
{
    struct center_job *job = context;
    const int64_t first = step * DEPTH_STEP;
    const int64_t columns = min64(DEPTH_STEP, job->dim - first);
    double sums[DEPTH_STEP] = {0};
    float lows[DEPTH_STEP];
    float highs[DEPTH_STEP];
    for (int64_t i = 0; i < columns; i++) {
        lows[i] = INFINITY;
        highs[i] = -INFINITY;
    }
    for (int64_t center = 0; center < job->count; center++)
        for (int64_t i = job->left_out[center] ? columns : 0; i < columns; i++) {
            const float value = job->given[center * job->dim + first + i];
            sums[i] += value;
            lows[i] = value < lows[i] ? value : lows[i];
            highs[i] = value > highs[i] ? value : highs[i];
        }
    for (int64_t i = 0; i < DEPTH_STEP; i++)
        job->mean[first + i] = (float)(sums[i] / (double)job->kept);
    /* GCC 12 for Arm crashes on this loop if fmax finds the greatest. */
    for (int64_t i = 0; i < columns; i++) {
        const double mean = job->mean[first + i];
        const double spread = fmax(highs[i] - mean, mean - lows[i]);
        if (spread > job->spreads[step])
            job->spreads[step] = spread;
    }
}

static double choose_scale(const struct center_job *job)
{
    double spread = 0;
    for (int64_t step = 0; step < job->layout.depth / DEPTH_STEP; step++)
        spread = fmax(spread, job->spreads[step]);
    /* If the centres are all one, any will do, and the least scale lets no row overflow. */
    int exponent = CENTER_EXPONENT + VPQ_MAX_EXPONENT;
    if (spread > 0)
        frexp(spread, &exponent);
    return ldexp(1, (int)min64(CENTER_EXPONENT - exponent, VPQ_MAX_EXPONENT));
}

/* Leaves each centre's squared length as its term. */
static void round_tile(void *context, int64_t tile)
{
    const struct center_job *job = context;
    const struct center_layout *layout = &job->layout;
    uint16_t *tile_halves = job->halves + tile * layout->tile_step;
    memset(tile_halves, 0, (size_t)layout->tile_step * sizeof *tile_halves);
    memset(tile_halves + layout->lows, 0, (size_t)layout->tile_step * sizeof *tile_halves);
    for (int64_t i = 0; i < min64(SWEEP_CENTERS, job->count - tile * SWEEP_CENTERS); i++) {
        const int64_t center = tile * SWEEP_CENTERS + i;
        const float *given = job->given + center * job->dim;
        uint16_t *halves =
            tile_halves + layout->tile_terms + vpq_product_place(i) * layout->row_step;
        double squares = 0;
        for (int64_t j = job->left_out[center] ? job->dim : 0; j < job->dim; j++) {
            double moved = ((double)given[j] - job->mean[j]) * job->scale;
            const int64_t place = (j & ~14) | (j & 2) << 2 | (j & 12) >> 1;
            squares += moved * moved;
            uint16_t *high = halves + (place >> 3) * layout->run_step + (place & 7);
            high[0] = vpq_take_half(&moved, 1);
            high[layout->lows] = vpq_take_half(&moved, 1);
        }
        job->terms[center] = (float)squares;
        job->lengths[center] = (float)sqrt(squares);
        for (int64_t j = 0; j < layout->width; j++)
            job->centers[center * layout->width + j] = j < job->dim ? given[j] : 0;
    }
}

/* The longest centres are those of one row, so they tell how long rows are, unless they are far
 * beyond the rest. A wrong guess only leaves more rows in doubt. */
static void measure_lengths(const struct center_job *job, struct center_table *table)
{
    const float far_beyond = 16;
    double squares = 0;
    double logarithms = 0;
    for (int64_t center = 0; center < job->count; center++) {
        squares += job->terms[center];
        logarithms += job->left_out[center] ? 0 : logf(job->lengths[center] + 0x1p-20F);
        table->longest = fmaxf(table->longest, job->lengths[center]);
    }
    table->typical = (float)sqrt(squares / (double)job->kept);
    table->lift = table->typical * table->typical + 1;
    table->covered = fminf(table->longest, far_beyond * (float)exp(logarithms / (double)job->kept));
    /* Each operand is rounded to 11 bits, and the tensor cores cut each sum short. */
    table->slope = 0x1.08p-10F + 0x1p-26F * (float)table->depth;
}

/* Some centre is within typical of the mean, so a row under half the rest of the way to a far one
 * is nearer to that. */
static float longest_row(const struct center_job *job, const struct center_table *table)
{
    double longest = LONGEST_ROW;
    for (int64_t center = 0; center < job->count; center++)
        if (job->far[center]) {
            const double squares =
                vpq_distance(job->given + center * job->dim, job->mean, job->dim);
            /* If the others are all one, a row's scaled length is 0. */
            longest = table->longest == 0
                          ? 0
                          : fmin(longest, 0.49 * (sqrt(squares) * job->scale - table->typical));
        }
    return (float)longest;
}

/* Some centre's product with a row is not negative, since they have mean 0. So adding their mean
 * squared length to every term makes nearly every row's best score positive. */
static void finish_terms(const struct center_job *job, const struct center_table *table)
{
    const double cover = (double)table->slope * table->covered;
    for (int64_t center = 0; center < job->layout.padded; center++) {
        const bool kept = center < job->count && !job->left_out[center];
        if (!kept)
            job->lengths[center] = 0;
        job->fine_terms[center] = kept ? job->terms[center] / -2 : -FLT_MAX;
        job->terms[center] = kept ? (float)((double)table->lift + job->fine_terms[center] +
                                            cover * job->lengths[center])
                                  : -1;
    }
}

static void split_terms(const struct center_job *job)
{
    for (int64_t center = 0; center < job->layout.padded; center++) {
        uint16_t *parts = job->halves + center / SWEEP_CENTERS * job->layout.tile_step +
                          vpq_product_place(center % SWEEP_CENTERS) * job->layout.row_step;
        double rest = job->terms[center];
        for (int i = 0; i < 3; i++)
            parts[i] = vpq_take_half(&rest, i == 0 ? TERM_FACTOR : 1);
    }
}

rafter_status center_table_make(const struct gpu_stream *stream, const float *centers,
                                int64_t count, int64_t dim, char *place, struct center_table *table)
{
    const struct center_layout layout = lay_out(count, dim);
    /* The image is followed by what choosing the centres needs. */
    char *image =
        host_alloc((size_t)layout.bytes +
                       2 * (size_t)count * (sizeof(double) + sizeof(int32_t) + sizeof(bool)),
                   1);
    if (!image)
        return RAFTER_ERROR_MEMORY;
    double *reaches = (double *)(image + layout.bytes);
    int32_t *slots = (int32_t *)(reaches + 2 * count);
    bool *flags = (bool *)(slots + 2 * count);
    struct center_job job = {.given = centers,
                             .count = count,
                             .dim = dim,
                             .layout = layout,
                             .centers = (float *)image,
                             .mean = (float *)(image + layout.mean),
                             .terms = (float *)(image + layout.terms),
                             .lengths = (float *)(image + layout.lengths),
                             .halves = (uint16_t *)(image + layout.halves),
                             .fine_terms = (float *)(image + layout.fine_terms),
                             .far = flags,
                             .left_out = flags + count};
    choose_centers(&job, reaches, slots);
    parallel_for(layout.depth / DEPTH_STEP, layout.bytes, survey_columns, &job);
    job.scale = choose_scale(&job);
    parallel_for(layout.padded / SWEEP_CENTERS, 4 * layout.bytes, round_tile, &job);
    *table =
        (struct center_table){.centers = (float *)place,
                              .mean = (float *)(place + layout.mean),
                              .terms = (float *)(place + layout.terms),
                              .lengths = (float *)(place + layout.lengths),
                              .halves = (uint16_t *)(place + layout.halves) + layout.tile_terms,
                              .fine_terms = (float *)(place + layout.fine_terms),
                              .lows = (size_t)layout.lows,
                              .tile_step = (uint32_t)layout.tile_step,
                              .row_step = (uint32_t)layout.row_step,
                              .run_step = (uint32_t)layout.run_step,
                              .count = (uint32_t)count,
                              .width = (uint32_t)layout.width,
                              .depth = (uint32_t)layout.depth,
                              .scale = (float)job.scale};
    measure_lengths(&job, table);
    table->longest_row = longest_row(&job, table);
    finish_terms(&job, table);
    if (layout.tile_terms > 0)
        split_terms(&job);
    const rafter_status status = gpu_copy_and_wait(stream, place, image, (size_t)layout.bytes);
    free(image);
    return status;
}
