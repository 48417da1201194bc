#include "nufft/check.h"

#include "core/arith.h"
#include "core/array.h"
#include "core/error.h"
#include "core/overlap.h"
#include "core/version.h"

#include <inttypes.h>

static const double default_tolerance = 1e-6;
static const double default_upsampling = 2;

/* Of a record, on either back end: its position, and one coordinate. */
enum { LEAST_POINT_BYTES = 8 };

static const char *dtype_text(rafter_dtype dtype)
{
    const char *name = rafter_dtype_name(dtype);
    return name ? name : "not a rafter_dtype";
}

static rafter_status check_transform(const rafter_nufft_create_args *args)
{
    if (args->type < 1 || args->type > 3)
        return REFUSE("type is %d, but it must be 1, 2 or 3", args->type);
    if (args->dim < 1 || args->dim > NUFFT_MAX_DIM)
        return REFUSE("dim is %d, but it must be 1, 2 or 3", args->dim);
    for (int axis = 0; axis < args->dim && args->type != 3; axis++)
        if (args->modes[axis] < 0)
            return REFUSE("modes[%d] is %" PRId64 ", but a count cannot be negative", axis,
                          args->modes[axis]);
    if (args->dtype != RAFTER_COMPLEX64 && args->dtype != RAFTER_COMPLEX128)
        return REFUSE("dtype is %s, but it must be complex64 or complex128",
                      dtype_text(args->dtype));
    if (!isfinite(args->tolerance) || args->tolerance < 0)
        return REFUSE("tolerance is %g, but it must be positive and finite", args->tolerance);
    if (args->sign < -1 || args->sign > 1)
        return REFUSE("sign is %d, but it must be 1 or -1", args->sign);
    return RAFTER_OK;
}

static rafter_status check_spreading(const rafter_nufft_create_args *args)
{
    if (args->spread_only && args->type == 3)
        return REFUSE("spread_only is set, but only types 1 and 2 can spread or interpolate alone");
    if (args->upsampling == 0)
        return RAFTER_OK;
    if (!args->spread_only)
        return REFUSE(
            "upsampling is %g, but only spread_only takes one: a transform chooses its own",
            args->upsampling);
    if (!isfinite(args->upsampling) || args->upsampling <= 1)
        return REFUSE("upsampling is %g, but it must be above 1, and finite", args->upsampling);
    return RAFTER_OK;
}

rafter_status nufft_check_create(const rafter_nufft_create_args *args,
                                 rafter_nufft_create_args *own)
{
    TRY(READ_ARGS(own, args, upsampling));
    TRY(check_transform(own));
    TRY(check_spreading(own));
    for (int axis = own->type == 3 ? 0 : own->dim; axis < NUFFT_MAX_DIM; axis++)
        own->modes[axis] = 1;
    if (own->tolerance == 0)
        own->tolerance = default_tolerance;
    if (own->sign == 0)
        own->sign = own->type == 2 ? -1 : 1;
    if (own->spread_only && own->upsampling == 0)
        own->upsampling = default_upsampling;
    return RAFTER_OK;
}

rafter_status nufft_check_queue(const rafter_queue *queue, const rafter_nufft *plan)
{
    REQUIRE(plan);
    return queue_check_device(queue, plan->device, "plan");
}

static rafter_status check_place(const rafter_array *array, struct array_name name, int device)
{
    TRY(array_check_data(array, name, device));
    const bool complex = array->dtype == RAFTER_COMPLEX64 || array->dtype == RAFTER_COMPLEX128;
    const size_t alignment =
        rafter_dtype_size(array->dtype) / (complex && device == RAFTER_CPU ? 2 : 1);
    if (array_elements(array) > 0 && (uintptr_t)array->data % alignment != 0)
        return REFUSE("%s starts at %p, but it must start on a multiple of %zu bytes",
                      name_text(name).chars, array->data, alignment);
    return RAFTER_OK;
}

/* like is points[0], which is checked first. */
static rafter_status check_axis(const rafter_array *array, struct array_name name,
                                const rafter_array *like, int device)
{
    TRY(array_check_layout(array, name));
    if (array->dtype != RAFTER_FLOAT32 && array->dtype != RAFTER_FLOAT64)
        return REFUSE("%s is %s, but coordinates must be float32 or float64", name_text(name).chars,
                      dtype_text(array->dtype));
    if (array->dtype != like->dtype)
        return REFUSE("%s is %s, but points[0] is %s: all coordinates must have one type",
                      name_text(name).chars, dtype_text(array->dtype), dtype_text(like->dtype));
    if (array->rank != 1)
        return REFUSE("%s has shape %s, but it must have one axis", name_text(name).chars,
                      shape_text(array).chars);
    return check_place(array, name, device);
}

static rafter_status check_coordinates(const rafter_nufft *plan, const char *argument,
                                       const rafter_array *const *arrays, const rafter_array *like,
                                       struct nufft_coordinates *coordinates)
{
    const int dim = plan->problem.args.dim;
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++) {
        const struct array_name name = {argument, axis};
        if ((axis < dim) != (arrays[axis] != NULL))
            return REFUSE("%s is %s, but the plan has %d dimension%s", name_text(name).chars,
                          arrays[axis] ? "given" : "NULL", dim, dim == 1 ? "" : "s");
        if (!arrays[axis])
            continue;
        TRY(check_axis(arrays[axis], name, like, plan->device));
        coordinates->axes[axis] = *arrays[axis];
        coordinates->count = coordinates->axes[0].shape[0];
        if (arrays[axis]->shape[0] != coordinates->count)
            return REFUSE("%s has %" PRId64 " values, but %s[0] has %" PRId64,
                          name_text(name).chars, arrays[axis]->shape[0], argument,
                          coordinates->count);
    }
    /* An axis may be broadcast, or a mapped file, and reading it all could take hours. */
    if (coordinates->count > plan->problem.memory_bytes / LEAST_POINT_BYTES)
        return FAIL(RAFTER_ERROR_MEMORY,
                    "%" PRId64 " %s need at least %d bytes each, but the device has %" PRId64,
                    coordinates->count, argument, LEAST_POINT_BYTES, plan->problem.memory_bytes);
    return RAFTER_OK;
}

rafter_status nufft_check_points(const rafter_nufft *plan, const rafter_nufft_set_points_args *args,
                                 struct nufft_coordinates *points,
                                 struct nufft_coordinates *targets)
{
    rafter_nufft_set_points_args own;
    TRY(READ_ARGS(&own, args, targets));
    *points = *targets = (struct nufft_coordinates){.dim = plan->problem.args.dim};
    TRY(check_coordinates(plan, "points", own.points, own.points[0], points));
    if (plan->problem.args.type == 3)
        return check_coordinates(plan, "targets", own.targets, own.points[0], targets);
    if (own.targets[0] || own.targets[1] || own.targets[2])
        return REFUSE("targets are given, but the plan is of type %d: only type 3 has them",
                      plan->problem.args.type);
    return RAFTER_OK;
}

/* The values that one transform takes or gives. */
struct side {
    const char *name;
    rafter_array one; /* Only its shape counts. */
};

static struct side side_of(const rafter_nufft *plan, bool at_points)
{
    const rafter_nufft_create_args *args = &plan->problem.args;
    if (at_points)
        return (struct side){"points", {.rank = 1, .shape = {plan->setting.n_points}}};
    if (args->type == 3)
        return (struct side){"targets", {.rank = 1, .shape = {plan->setting.n_targets}}};
    return (struct side){
        "modes", {.rank = args->dim, .shape = {args->modes[0], args->modes[1], args->modes[2]}}};
}

static bool has_shape(const rafter_array *array, const rafter_array *one)
{
    const int64_t leading = array->rank - one->rank;
    bool same = leading == 0 || leading == 1;
    for (int axis = 0; same && axis < one->rank; axis++)
        same = array->shape[leading + axis] == one->shape[axis];
    return same;
}

/* batched gets the array with a batch axis, whether or not it had one. */
static rafter_status check_values(const rafter_nufft *plan, const char *argument,
                                  const rafter_array *array, const struct side *side,
                                  rafter_array *batched)
{
    TRY(array_check_layout(array, (struct array_name){argument, -1}));
    if (array->dtype != plan->problem.args.dtype)
        return REFUSE("%s is %s, but the plan is for %s", argument, dtype_text(array->dtype),
                      dtype_text(plan->problem.args.dtype));
    if (!has_shape(array, &side->one))
        return REFUSE("%s has shape %s, but values at the plan's %s have shape %s, after a batch "
                      "axis if there is one",
                      argument, shape_text(array).chars, side->name, shape_text(&side->one).chars);
    *batched = *array;
    if (array->rank == side->one.rank) {
        batched->rank++;
        batched->shape[0] = 1;
        batched->strides[0] = 0;
        for (int axis = 0; axis < array->rank; axis++) {
            batched->shape[axis + 1] = array->shape[axis];
            batched->strides[axis + 1] = array->strides[axis];
        }
    }
    return RAFTER_OK;
}

static rafter_status check_memory(int device, const rafter_nufft_execute_args *args)
{
    TRY(check_place(args->in, (struct array_name){"in", -1}, device));
    TRY(check_place(args->out, (struct array_name){"out", -1}, device));
    const rafter_array scratch = scratch_view(args->scratch, args->scratch_bytes);
    const struct array_list lists[] = {{"in", args->in, ONE_ARRAY, false},
                                       {"out", args->out, ONE_ARRAY, true},
                                       {"scratch", &scratch, ONE_ARRAY, true}};
    return check_overlap(lists, COUNT_OF(lists));
}

rafter_status nufft_check_job(const rafter_nufft *plan, const rafter_nufft_execute_args *args,
                              bool planned, struct nufft_job *job)
{
    if (plan->setting.n_points < 0)
        return REFUSE("the plan has no points yet: set them first");
    job->adjoint = args->adjoint != 0;
    const bool from_points = (plan->problem.args.type == 2) == job->adjoint;
    const struct side from = side_of(plan, from_points);
    const struct side to = side_of(plan, !from_points);
    TRY(check_values(plan, "in", args->in, &from, &job->in));
    TRY(check_values(plan, "out", args->out, &to, &job->out));
    if (job->in.shape[0] != job->out.shape[0])
        return REFUSE("in has shape %s, a batch of %" PRId64 ", but out has shape %s, a batch of "
                      "%" PRId64,
                      shape_text(args->in).chars, job->in.shape[0], shape_text(args->out).chars,
                      job->out.shape[0]);
    return planned ? RAFTER_OK : check_memory(plan->device, args);
}
