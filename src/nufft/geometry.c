/* Type 3 is centred first. With x = C + x' and s = D + s', s x = s' x' + D x' + s C: the last two
 * terms are the weights' phases, so the grid depends only on the product of the radii. The points
 * are spread on cells so fine that the farthest s' is at the edge of the kernel's band. Those cells
 * are then the modes of a type 2 transform, at the targets. */
#include "nufft/geometry.h"

#include "core/arith.h"
#include "core/error.h"

/* No grid this long fits in memory, so its length need not suit an FFT. */
static const double beyond_memory = 0x1p48;

/* A phase below this changes no bit of a sum. */
static const double negligible_phase = 0x1p-60;

/* The first even length from least on that has no prime factor above 5, or else above 2. */
static double fft_length(double least, bool power_of_two)
{
    if (least > beyond_memory)
        return least;
    const int64_t wanted = (int64_t)ceil(least);
    if (power_of_two)
        return ldexp(1, bits_below(wanted));
    int64_t best = INT64_MAX;
    for (int64_t fives = 2; fives < best; fives *= 5)
        for (int64_t threes = fives; threes < best; threes *= 3) {
            int64_t length = threes;
            while (length < wanted)
                length *= 2;
            if (length < best)
                best = length;
        }
    return (double)best;
}

struct nufft_box nufft_box_of(const struct nufft_cloud *cloud)
{
    struct nufft_box box = {0};
    for (int axis = 0; axis < NUFFT_MAX_DIM && cloud->count > 0; axis++) {
        const double low = cloud->extent.low[axis];
        const double high = cloud->extent.high[axis];
        box.center[axis] = low / 2 + high / 2;
        box.radius[axis] = fmax(high - box.center[axis], box.center[axis] - low);
    }
    return box;
}

static double farthest(const struct nufft_box *box, int axis)
{
    return fabs(box->center[axis]) + box->radius[axis];
}

static double largest_phase(const struct nufft_geometry *geometry, int axis)
{
    return farthest(&geometry->points, axis) * farthest(&geometry->targets, axis);
}

double nufft_longest_axis(const struct nufft_geometry *geometry)
{
    const rafter_nufft_create_args *args = geometry->args;
    double modes = 0;
    for (int axis = 0; axis < args->dim; axis++)
        if (args->type == 3)
            modes += largest_phase(geometry, axis) * M_2_PI;
        else
            modes = fmax(modes, (double)args->modes[axis]);
    return modes;
}

static double centred_phase(const struct nufft_geometry *geometry, int axis)
{
    return geometry->points.radius[axis] * geometry->targets.radius[axis];
}

static double touched_cells(const struct nufft_geometry *geometry, int axis, int width,
                            double upsampling)
{
    /* The margin covers the rounding of a point's place. */
    const double reach = centred_phase(geometry, axis) * upsampling / M_PI + 0.5 * width;
    return 2 * floor(reach * (1 + 0x1p-48)) + 1;
}

struct nufft_layout nufft_layout_of(const struct nufft_geometry *geometry, int width,
                                    double upsampling, bool powers_of_two)
{
    const rafter_nufft_create_args *args = geometry->args;
    struct nufft_layout layout = {width, upsampling, {1, 1, 1}, {1, 1, 1}, 1, powers_of_two};
    for (int axis = 0; axis < args->dim; axis++) {
        const double modes = args->type == 3 ? touched_cells(geometry, axis, width, upsampling)
                                             : (double)args->modes[axis];
        layout.modes[axis] = modes;
        layout.size[axis] = args->spread_only
                                ? modes
                                : fft_length(fmax(upsampling * modes, 2 * width), powers_of_two);
        layout.cells *= layout.size[axis];
    }
    return layout;
}

static void map_periodic(struct nufft_design *design)
{
    const struct nufft_grid *grid = &design->grid;
    design->points.periodic = true;
    for (int axis = 0; axis < grid->dim; axis++) {
        design->points.scale[axis] = (double)((long double)grid->size[axis] / (2 * M_PIl));
        design->points.origin[axis] = grid->spread_only ? 0.5 * (double)grid->size[axis] : 0;
    }
}

static rafter_status map_centred(const struct nufft_geometry *geometry, struct nufft_design *design)
{
    const struct nufft_grid *grid = &design->grid;
    struct nufft_mapping *points = &design->points;
    struct nufft_mapping *targets = &design->targets;
    targets->corrected = true;
    for (int axis = 0; axis < grid->dim; axis++) {
        points->center[axis] = geometry->points.center[axis];
        targets->center[axis] = geometry->targets.center[axis];
        points->phase_rate[axis] = grid->sign * targets->center[axis];
        targets->phase_rate[axis] = grid->sign * points->center[axis];
        targets->phase += targets->phase_rate[axis] * targets->center[axis];
        if (centred_phase(geometry, axis) > negligible_phase) {
            points->scale[axis] = geometry->targets.radius[axis] * (grid->kernel.upsampling / M_PI);
            targets->scale[axis] =
                (double)((long double)grid->size[axis] / (2 * M_PIl * points->scale[axis]));
        }
        if (!isfinite(grid->dim * largest_phase(geometry, axis) + targets->scale[axis]))
            return FAIL(RAFTER_ERROR_VALUE,
                        "on axis %d the points reach %g and the targets %g, which is beyond double "
                        "precision's range: scale them",
                        axis, farthest(&geometry->points, axis),
                        farthest(&geometry->targets, axis));
    }
    return RAFTER_OK;
}

rafter_status nufft_lay_out(const struct nufft_geometry *geometry,
                            const struct nufft_layout *layout, struct nufft_design *design)
{
    const rafter_nufft_create_args *args = geometry->args;
    *design = (struct nufft_design){
        .grid = {.kernel = {.upsampling = layout->upsampling, .width = layout->width},
                 .type = args->type,
                 .dim = args->dim,
                 .sign = args->sign,
                 .single = args->dtype == RAFTER_COMPLEX64,
                 .fft_order = args->fft_order != 0,
                 .spread_only = args->spread_only != 0}};
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++) {
        design->grid.size[axis] = (int64_t)layout->size[axis];
        design->grid.modes[axis] = (int64_t)layout->modes[axis];
    }
    if (args->type == 3)
        return map_centred(geometry, design);
    map_periodic(design);
    return RAFTER_OK;
}
