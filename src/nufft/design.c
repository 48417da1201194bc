/* A finer grid allows a narrower kernel, so each width has a coarsest grid that meets the
 * tolerance. The device's costs choose among those: many points favour a narrow kernel, and few a
 * small FFT. */
#include "nufft/design.h"

#include "core/array.h"
#include "core/error.h"
#include "nufft/accuracy.h"
#include "nufft/geometry.h"

#include <inttypes.h>
#include <stdio.h>

/* Upsampling factors, in steps. Below the range, the correction magnifies rounding too much; above
 * it, a grid gains no width. */
static const double step_size = 1.0 / 16;
enum { COARSEST_STEP = 20, FINEST_STEP = 48 };

/* In units of 2^-53 for each mode on the longest axis: the least error that is promised, and the
 * part of it that is left to the rounding of coordinates. */
static const double floor_roundings = 4;
static const double coordinate_roundings = 3;

/* A tolerance out of reach becomes this many times the least error, which spares the largest grids
 * for the sake of the last bit. */
static const double near_the_best = 1.5;

/* A grid that takes more of the memory than this leaves little for the caller's arrays, so it is
 * chosen only for want of a smaller one. */
static const double roomy_share = 0.25;

struct search {
    const struct nufft_problem *problem;
    struct nufft_geometry geometry;
    double points;
    int narrowest, widest;
    double coarsest, finest;
};

static double error_of(const struct search *search, int width, double upsampling)
{
    const rafter_nufft_create_args *args = &search->problem->args;
    return nufft_error(width, upsampling, args->type, args->dim, args->dtype == RAFTER_COMPLEX64);
}

static double least_error(const struct search *search)
{
    double least = INFINITY;
    for (int width = search->narrowest; width <= search->widest; width++)
        least = fmin(least, error_of(search, width, search->finest));
    return least;
}

/* The error that the kernel may have, and the tolerance that is then met. */
static double budget_of(const struct search *search, double *tolerance)
{
    const struct nufft_problem *problem = search->problem;
    const double factor = problem->args.type == 3 ? 4 : 2;
    const double rounding = nufft_longest_axis(&search->geometry) * 0x1p-53;
    const double least = least_error(search) * (problem->forced.width ? 1 : near_the_best);
    const double asked = problem->forced.width ? 0 : problem->args.tolerance;
    const double lowest = fmax(floor_roundings * rounding, least + coordinate_roundings * rounding);
    *tolerance = fmax(asked, lowest / factor);
    return fmax(least, factor * *tolerance - coordinate_roundings * rounding);
}

/* 0 if this width cannot keep within the budget. */
static double coarsest_upsampling(const struct search *search, int width, double budget)
{
    if (error_of(search, width, search->finest) > budget)
        return 0;
    for (int step = COARSEST_STEP; step < FINEST_STEP && search->coarsest < search->finest; step++)
        if (error_of(search, width, step * step_size) <= budget)
            return step * step_size;
    return search->finest;
}

/* Lengths are rounded up, and a kernel made for the grid as it turned out is more accurate. */
static void use_slack(const struct search *search, struct nufft_layout *layout)
{
    double upsampling = search->finest;
    for (int axis = 0; axis < search->problem->args.dim; axis++)
        upsampling = fmin(upsampling, layout->size[axis] / fmax(1, layout->modes[axis]));
    layout->upsampling = fmax(layout->upsampling, floor(upsampling / step_size) * step_size);
}

static double bytes_of(const struct search *search, const struct nufft_layout *layout)
{
    return layout->cells * (double)rafter_dtype_size(search->problem->args.dtype);
}

static double time_of(const struct search *search, const struct nufft_layout *layout)
{
    const struct nufft_costs *costs = &search->problem->costs;
    const double fft = costs->fft * (1 - layout->powers_of_two * costs->power_of_two_gain);
    const double touched =
        fmin(layout->cells, search->points * pow(layout->width, search->problem->args.dim));
    return search->points * costs->point[layout->width] + touched * costs->touch[layout->width] +
           layout->cells * (costs->cell + fft * log2(layout->cells));
}

static bool is_better(const struct search *search, const struct nufft_layout *a,
                      const struct nufft_layout *b)
{
    const double roomy = roomy_share * (double)search->problem->memory_bytes;
    if (bytes_of(search, a) > roomy || bytes_of(search, b) > roomy)
        return a->cells < b->cells;
    return time_of(search, a) < time_of(search, b);
}

/* Some width keeps within the budget, which is at least the least error. */
static struct nufft_layout best_layout(const struct search *search, double budget)
{
    struct nufft_layout best = {0};
    for (int width = search->narrowest; width <= search->widest; width++) {
        const double upsampling = coarsest_upsampling(search, width, budget);
        if (upsampling == 0)
            continue;
        for (int powers_of_two = 0; powers_of_two < 2; powers_of_two++) {
            const struct nufft_layout layout =
                nufft_layout_of(&search->geometry, width, upsampling, powers_of_two);
            if (best.width == 0 || is_better(search, &layout, &best))
                best = layout;
        }
        if (upsampling == search->coarsest)
            break;
    }
    return best;
}

static struct text size_text(const struct nufft_layout *layout, int dim)
{
    struct text text;
    int used = 0;
    for (int axis = 0; axis < dim; axis++)
        used += snprintf(text.chars + used, sizeof text.chars - (size_t)used, "%s%.15g",
                         axis ? " x " : "", layout->size[axis]);
    return text;
}

static rafter_status check_layout(const struct search *search, const struct nufft_layout *layout)
{
    const rafter_nufft_create_args *args = &search->problem->args;
    if (bytes_of(search, layout) > (double)search->problem->memory_bytes)
        return FAIL(RAFTER_ERROR_MEMORY,
                    "the grid of %s cells needs %.15g bytes, but the device has %" PRId64 "%s",
                    size_text(layout, args->dim).chars, bytes_of(search, layout),
                    search->problem->memory_bytes,
                    args->type == 3 ? ": an axis grows with the range of the points times that of "
                                      "the targets"
                                    : "");
    for (int axis = 0; axis < args->dim; axis++)
        if (layout->size[axis] < 2 * layout->width)
            return REFUSE("modes[%d] is %" PRId64 ", but spreading or interpolating alone needs "
                          "twice the kernel's width, which is %d cells at this tolerance",
                          axis, args->modes[axis], layout->width);
    return RAFTER_OK;
}

rafter_status nufft_design(const struct nufft_problem *problem, const struct nufft_cloud *points,
                           const struct nufft_cloud *targets, struct nufft_design *design)
{
    const rafter_nufft_create_args *args = &problem->args;
    const int width = problem->forced.width;
    const double finest = (double)FINEST_STEP * step_size;
    const double upsampling =
        args->spread_only ? fmin(args->upsampling, finest) : problem->forced.upsampling;
    const struct search search = {.problem = problem,
                                  .geometry = {args, nufft_box_of(points), nufft_box_of(targets)},
                                  .points = (double)(points->count + targets->count),
                                  .narrowest = width ? width : NUFFT_MIN_WIDTH,
                                  .widest = width ? width : NUFFT_MAX_WIDTH,
                                  .coarsest = upsampling > 0 ? upsampling
                                                             : (double)COARSEST_STEP * step_size,
                                  .finest = upsampling > 0 ? upsampling : finest};
    double tolerance = 0;
    struct nufft_layout layout = best_layout(&search, budget_of(&search, &tolerance));
    TRY(check_layout(&search, &layout));
    if (args->type != 3)
        use_slack(&search, &layout);
    TRY(nufft_lay_out(&search.geometry, &layout, design));
    design->tolerance = tolerance;
    return RAFTER_OK;
}
