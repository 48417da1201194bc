#include "vpq/check.h"

#include "core/array.h"
#include "core/error.h"

#include <inttypes.h>

static bool is_vector_type(rafter_dtype dtype)
{
    return dtype == RAFTER_FLOAT32 || dtype == RAFTER_FLOAT16 || dtype == RAFTER_BFLOAT16 ||
           dtype == RAFTER_INT8 || dtype == RAFTER_UINT8;
}

static rafter_status check_dtype(const rafter_array *array, const struct array_rule *rule)
{
    const bool any = rule->dtype == ANY_VECTOR;
    if (any ? is_vector_type(array->dtype) : array->dtype == rule->dtype)
        return RAFTER_OK;
    return REFUSE("%s is %s, but it must be %s", rule->name, rafter_dtype_name(array->dtype),
                  any ? "float32, float16, bfloat16, int8 or uint8"
                      : rafter_dtype_name(rule->dtype));
}

static rafter_status check_shape(const rafter_array *array, const struct array_rule *rule)
{
    if (array->rank != rule->rank)
        return REFUSE("%s has shape %s, but it must have %" PRId64 " %s: %s", rule->name,
                      shape_text(array).chars, rule->rank, rule->rank == 1 ? "axis" : "axes",
                      rule->axes);
    rafter_array wanted = *array;
    bool same = true;
    for (int axis = 0; axis < rule->rank; axis++) {
        if (rule->shape[axis] != ANY_LENGTH)
            wanted.shape[axis] = rule->shape[axis];
        same = same && wanted.shape[axis] == array->shape[axis];
    }
    if (!same)
        return REFUSE("%s has shape %s, but it must have shape %s, which is %s", rule->name,
                      shape_text(array).chars, shape_text(&wanted).chars, rule->axes);
    return RAFTER_OK;
}

static rafter_status check_output(const rafter_array *array, const char *name)
{
    if (array_elements(array) == 0)
        return RAFTER_OK;
    if (!array_is_contiguous(array))
        return REFUSE("%s has strides that leave gaps or change the order, but an output must be "
                      "contiguous and row-major",
                      name);
    const unsigned alignment = array->dtype == RAFTER_INT64 ? 8 : 4;
    if ((uintptr_t)array->data % alignment != 0)
        return REFUSE("%s starts at %p, but as an output it must start on a multiple of %u bytes",
                      name, array->data, alignment);
    return RAFTER_OK;
}

rafter_status vpq_check_array(int device, const rafter_array *array, struct array_rule rule)
{
    const struct array_name name = {rule.name, -1};
    TRY(array_check_layout(array, name));
    TRY(check_dtype(array, &rule));
    TRY(check_shape(array, &rule));
    if (array->device != device && array->device != RAFTER_CPU)
        return REFUSE("%s is on %s, but the call runs on %s: it must be there%s", rule.name,
                      device_text(array->device).chars, device_text(device).chars,
                      device == RAFTER_CPU ? "" : " or on the host");
    if (rule.use != ARRAY_PLANNED)
        TRY(array_check_data(array, name, array->device));
    return rule.use == ARRAY_WRITTEN ? check_output(array, rule.name) : RAFTER_OK;
}

rafter_status vpq_check_vectors(int device, const char *name, enum array_use use,
                                const rafter_array *x, int64_t dim)
{
    return vpq_check_array(
        device, x, (struct array_rule){name, use, ANY_VECTOR, "[n, dim]", 2, {ANY_LENGTH, dim}});
}

rafter_status vpq_check_either(const char *name, const void *given, const char *other_name,
                               const void *other)
{
    if (!given == !other)
        return REFUSE("%s and %s are both %s: give one of them", name, other_name,
                      given ? "set" : "NULL");
    return RAFTER_OK;
}
