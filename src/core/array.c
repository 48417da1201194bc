#include "core/array.h"

#include "core/arith.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    [RAFTER_BOOL] = {"bool", 1},
    [RAFTER_INT8] = {"int8", 1},
    [RAFTER_INT16] = {"int16", 2},
    [RAFTER_INT32] = {"int32", 4},
    [RAFTER_INT64] = {"int64", 8},
    [RAFTER_UINT8] = {"uint8", 1},
    [RAFTER_UINT16] = {"uint16", 2},
    [RAFTER_UINT32] = {"uint32", 4},
    [RAFTER_UINT64] = {"uint64", 8},
    [RAFTER_FLOAT16] = {"float16", 2},
    [RAFTER_BFLOAT16] = {"bfloat16", 2},
    [RAFTER_FLOAT32] = {"float32", 4},
    [RAFTER_FLOAT64] = {"float64", 8},
    [RAFTER_COMPLEX64] = {"complex64", 8},
    [RAFTER_COMPLEX128] = {"complex128", 16},
};

const char *rafter_dtype_name(rafter_dtype dtype)
{
    return (unsigned)dtype < COUNT_OF(dtypes) ? dtypes[dtype].name : NULL;
}

size_t rafter_dtype_size(rafter_dtype dtype)
{
    return (unsigned)dtype < COUNT_OF(dtypes) ? dtypes[dtype].size : 0;
}

rafter_array rafter_array_view(void *data, int device, rafter_dtype dtype, int64_t rank,
                               const int64_t *shape)
{
    rafter_array array = {.data = data, .device = device, .dtype = dtype, .rank = rank};
    /* A bad rank or shape is kept, for the operation that takes the view to refuse. */
    if (rank > RAFTER_MAX_RANK)
        return array;
    uint64_t stride = 1;
    for (int64_t axis = rank; axis > 0; axis--) {
        array.shape[axis - 1] = shape ? shape[axis - 1] : -1;
        array.strides[axis - 1] = (int64_t)stride;
        stride *= (uint64_t)array.shape[axis - 1];
    }
    return array;
}

struct text name_text(struct array_name name)
{
    struct text text;
    if (name.item < 0)
        snprintf(text.chars, sizeof text.chars, "%s", name.argument);
    else
        snprintf(text.chars, sizeof text.chars, "%s[%" PRId64 "]", name.argument, name.item);
    return text;
}

struct text shape_text(const rafter_array *array)
{
    struct text text = {"["};
    int used = 1;
    for (int axis = 0; axis < array->rank; axis++)
        used += snprintf(text.chars + used, sizeof text.chars - (size_t)used, "%s%" PRId64,
                         axis ? ", " : "", array->shape[axis]);
    text.chars[used] = ']';
    return text;
}

struct text device_text(int device)
{
    struct text text = {"cpu"};
    if (device != RAFTER_CPU)
        snprintf(text.chars, sizeof text.chars, "cuda:%d", device);
    return text;
}

/* Empty axes count as 1, so that the limit also holds for every part of an empty array. */
static bool within_size_limit(const rafter_array *array)
{
    const int64_t element = (int64_t)rafter_dtype_size(array->dtype);
    int64_t bytes = element;
    int64_t span = element;
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->shape[axis] <= 1)
            continue;
        int64_t reach = 0;
        if (__builtin_mul_overflow(bytes, array->shape[axis], &bytes) || bytes > ARRAY_MAX_BYTES ||
            __builtin_mul_overflow(array->strides[axis], (array->shape[axis] - 1) * element,
                                   &reach) ||
            reach > ARRAY_MAX_BYTES || reach < -ARRAY_MAX_BYTES)
            return false;
        span += abs64(reach);
    }
    return span <= ARRAY_MAX_BYTES;
}

rafter_status array_check_layout(const rafter_array *array, struct array_name name)
{
    if (!array)
        return REFUSE("%s is NULL", name_text(name).chars);
    if (rafter_dtype_size(array->dtype) == 0)
        return REFUSE("%s has dtype %d, which is not a rafter_dtype", name_text(name).chars,
                      (int)array->dtype);
    if (array->rank < 0 || array->rank > RAFTER_MAX_RANK)
        return REFUSE("%s has %" PRId64 " axes, but an array has from 0 to %d",
                      name_text(name).chars, array->rank, RAFTER_MAX_RANK);
    for (int axis = 0; axis < array->rank; axis++)
        if (array->shape[axis] < 0)
            return REFUSE("%s has shape %s, with a negative length", name_text(name).chars,
                          shape_text(array).chars);
    if (!within_size_limit(array))
        return REFUSE("%s has shape %s, and with its strides spans more than 2^48 bytes",
                      name_text(name).chars, shape_text(array).chars);
    return RAFTER_OK;
}

rafter_status array_check_data(const rafter_array *array, struct array_name name, int device)
{
    if (array->device != device)
        return REFUSE("%s is on %s, but the call runs on %s", name_text(name).chars,
                      device_text(array->device).chars, device_text(device).chars);
    if (!array->data && array_elements(array) != 0)
        return REFUSE("%s has shape %s, but its data is NULL", name_text(name).chars,
                      shape_text(array).chars);
    return RAFTER_OK;
}

int64_t array_elements(const rafter_array *array)
{
    int64_t elements = 1;
    for (int axis = 0; axis < array->rank; axis++)
        elements *= array->shape[axis];
    return elements;
}

int64_t array_stride_bytes(const rafter_array *array, int64_t axis)
{
    return array->shape[axis] > 1 ? array->strides[axis] * (int64_t)rafter_dtype_size(array->dtype)
                                  : 0;
}

bool array_is_contiguous(const rafter_array *array)
{
    int64_t stride = 1;
    for (int64_t axis = array->rank - 1; axis >= 0; axis--) {
        if (array->shape[axis] > 1 && array->strides[axis] != stride)
            return false;
        stride *= array->shape[axis];
    }
    return true;
}

rafter_array array_slice(const rafter_array *array, int64_t first, int64_t count)
{
    rafter_array slice = *array;
    slice.data = (char *)array->data + first * array_stride_bytes(array, 0);
    slice.shape[0] = count;
    return slice;
}
