#include "transforms.h"

#include "numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double random_signed(void)
{
    return (double)(int64_t)random_bits() * 0x1p-63;
}

struct nufft_case small_case(int type, int dim, bool single)
{
    static const int64_t modes[3][3] = {{150}, {17, 12}, {6, 5, 8}};
    struct nufft_case spec = {.type = type, .dim = dim, .single = single, .tolerance = 1e-4};
    spec.points.count = 200;
    if (type == 3)
        spec.targets = (struct cloud_spec){.count = 130, .reach = dim == 1 ? 40 : dim == 2 ? 8 : 3};
    else
        memcpy(spec.modes, modes[dim - 1], sizeof spec.modes);
    return spec;
}

struct nufft_case case_of_kind(int kind)
{
    return small_case(1 + kind / 6, 1 + kind / 2 % 3, kind % 2);
}

struct nufft_case random_nufft_case(void)
{
    static const int64_t longest[] = {2000, 70, 20};
    const int type = 1 + (int)random_below(3);
    const int dim = 1 + (int)random_below(3);
    struct nufft_case spec = small_case(type, dim, random_below(2));
    spec.tolerance = pow(10, spec.single ? -3 + 2 * random_signed() : -6.5 + 5.5 * random_signed());
    spec.points.count = 40 + random_below(400);
    spec.points.scatter = (enum scatter)random_below(SCATTERS);
    spec.points.center = 4 * random_signed() * (double)random_below(2);
    for (int axis = 0; axis < dim && type != 3; axis++)
        spec.modes[axis] = 1 + random_below(longest[dim - 1]);
    if (type == 3) {
        spec.targets.count = 40 + random_below(400);
        spec.targets.center = 20 * random_signed() * (double)random_below(2);
    }
    spec.sign = (int)random_below(3) - 1;
    spec.fft_order = type != 3 && random_below(2);
    spec.batch = random_below(4);
    /* Points that are almost one give almost one sum, which may cancel by chance. */
    if (spec.points.scatter == ONE_CELL || spec.points.scatter == AT_ENDS)
        spec.batch = 6;
    spec.mixed = random_below(4) == 0;
    spec.layout = (int)random_below(ALL_LAYOUTS) | WILD_STRIDES;
    spec.own_scratch = random_below(2);
    spec.samples = 100;
    return spec;
}

static void name_cloud(const char *name, const struct cloud_spec *cloud)
{
    static const char *const scatters[] = {"even", "crowded", "one-cell", "end"};
    extend_case_name(", %" PRId64 " %s %s", cloud->count, scatters[cloud->scatter], name);
    if (cloud->center != 0 || cloud->reach != 0)
        extend_case_name(" (center %g, reach %g)", cloud->center, cloud->reach);
}

void name_nufft_case(const struct nufft_case *spec)
{
    name_case("type %d, %dD, %s, tolerance %g, sign %d", spec->type, spec->dim,
              spec->single ? "single" : "double", spec->tolerance, spec->sign);
    for (int axis = 0; axis < min64(spec->dim, 3) && spec->type != 3; axis++)
        extend_case_name("%s%" PRId64, axis ? " x " : ", modes ", spec->modes[axis]);
    name_cloud("points", &spec->points);
    if (spec->type == 3)
        name_cloud("targets", &spec->targets);
    extend_case_name(", batch %" PRId64 ", layout %d%s%s%s", spec->batch, spec->layout,
                     spec->fft_order ? ", FFT order" : "", spec->mixed ? ", mixed" : "",
                     spec->own_scratch ? ", own scratch" : "");
    if (spec->spread_only)
        extend_case_name(", spread only at %g", spec->upsampling);
    if (spec->forced.width || spec->forced.upsampling != 0)
        extend_case_name(", forced width %d at %g", spec->forced.width, spec->forced.upsampling);
}

rafter_nufft_create_args create_args_of(const struct nufft_case *spec)
{
    return (rafter_nufft_create_args){
        .struct_size = sizeof(rafter_nufft_create_args),
        .type = spec->type,
        .dim = spec->dim,
        .modes = {spec->modes[0], spec->modes[1], spec->modes[2]},
        .tolerance = spec->tolerance,
        .dtype = spec->single ? RAFTER_COMPLEX64 : RAFTER_COMPLEX128,
        .sign = spec->sign,
        .fft_order = spec->fft_order,
        .spread_only = spec->spread_only,
        .upsampling = spec->upsampling,
    };
}

static double draw_share(enum scatter scatter)
{
    const double even = random_signed();
    switch (scatter) {
    case CROWDED:
        return even * even * even;
    case ONE_CELL:
        return even * 1e-4;
    case AT_ENDS:
        return copysign(1, even) - even * 0.02;
    default:
        return even;
    }
}

static struct sites draw_sites(int dim, const struct cloud_spec *cloud, double default_reach)
{
    struct sites sites = {.dim = dim, .count = cloud->count};
    const double reach = cloud->reach != 0 ? cloud->reach : default_reach;
    for (int axis = 0; axis < dim; axis++) {
        /* Each axis has its own centre, so that none can stand in for another. */
        const double center = cloud->center * (1 - 0.7 * axis);
        sites.coordinates[axis] = zeroed((size_t)cloud->count, sizeof(double));
        for (int64_t j = 0; j < cloud->count; j++)
            sites.coordinates[axis][j] = center + reach * draw_share(cloud->scatter);
    }
    return sites;
}

struct transform transform_draw(struct nufft_case spec)
{
    name_nufft_case(&spec);
    struct transform t = {.spec = spec, .points = draw_sites(spec.dim, &spec.points, M_PI)};
    if (spec.type == 3) {
        t.other = draw_sites(spec.dim, &spec.targets, 8);
        return t;
    }
    t.other = (struct sites){.dim = spec.dim, .count = 1, .fft_order = spec.fft_order};
    for (int axis = 0; axis < spec.dim; axis++) {
        t.other.modes[axis] = spec.modes[axis];
        t.other.count *= spec.modes[axis];
    }
    return t;
}

void transform_plan(struct transform *t)
{
    const rafter_nufft_create_args args = create_args_of(&t->spec);
    const struct nufft_forced forced = t->spec.forced;
    rafter_nufft_destroy(t->plan);
    assert_done(forced.width || forced.upsampling != 0
                    ? nufft_create_forced(test_queue, &args, forced, &t->plan)
                    : rafter_nufft_create(test_queue, &args, &t->plan));
    assert_done(transform_set_points(t));
}

struct transform transform_make(struct nufft_case spec)
{
    struct transform t = transform_draw(spec);
    transform_plan(&t);
    return t;
}

void transform_free(struct transform *t)
{
    rafter_nufft_destroy(t->plan);
    for (int axis = 0; axis < 3; axis++) {
        free(t->points.coordinates[axis]);
        free(t->other.coordinates[axis]);
    }
}

rafter_nufft_info info_of(const rafter_nufft *plan)
{
    rafter_nufft_info info = {.struct_size = sizeof info};
    assert_done(rafter_nufft_describe(plan, &info));
    return info;
}

static void upload_axes(const struct nufft_case *spec, struct sites *sites, struct array *axes)
{
    const rafter_dtype dtype = spec->single != spec->mixed ? RAFTER_FLOAT32 : RAFTER_FLOAT64;
    for (int axis = 0; axis < 3 && sites->coordinates[axis]; axis++) {
        axes[axis] = array_make(dtype, 1, &sites->count, spec->layout & ~MISALIGNED);
        memset(axes[axis].host, 0xff, axes[axis].bytes);
        for (int64_t j = 0; j < sites->count; j++) {
            char *element = array_at(&axes[axis], j);
            number_store(dtype, element, sites->coordinates[axis][j]);
            sites->coordinates[axis][j] = number_load(dtype, element);
        }
        array_upload(&axes[axis]);
    }
}

struct coordinates coordinates_make(struct transform *t)
{
    struct coordinates coordinates = {0};
    upload_axes(&t->spec, &t->points, coordinates.points);
    upload_axes(&t->spec, &t->other, coordinates.targets);
    return coordinates;
}

rafter_nufft_set_points_args set_points_args_of(const struct coordinates *coordinates)
{
    rafter_nufft_set_points_args args = {.struct_size = sizeof args};
    for (int axis = 0; axis < 3; axis++) {
        if (coordinates->points[axis].host)
            args.points[axis] = &coordinates->points[axis].view;
        if (coordinates->targets[axis].host)
            args.targets[axis] = &coordinates->targets[axis].view;
    }
    return args;
}

static void wipe_axes(struct array *axes)
{
    for (int axis = 0; axis < 3 && axes[axis].host; axis++) {
        if (!array_is_unchanged(&axes[axis]))
            complain("the coordinates of axis %d were written", axis);
        memset(axes[axis].host, 0xff, axes[axis].bytes);
        array_upload(&axes[axis]);
        array_free(&axes[axis]);
    }
}

void coordinates_free(struct coordinates *coordinates)
{
    wipe_axes(coordinates->points);
    wipe_axes(coordinates->targets);
}

rafter_status transform_set_points(struct transform *t)
{
    struct coordinates coordinates = coordinates_make(t);
    const rafter_nufft_set_points_args args = set_points_args_of(&coordinates);
    const rafter_status status = rafter_nufft_set_points(test_queue, t->plan, &args);
    coordinates_free(&coordinates);
    return status;
}
