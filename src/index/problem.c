#include "index/problem.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/array.h"
#include "core/error.h"
#include "core/overlap.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *from_name(const struct index_call *call)
{
    return call->purpose == INDEX_SELECT ? "tables" : "grads";
}

static rafter_status check_array(const struct index_call *call, const rafter_array *array,
                                 struct array_name name)
{
    TRY(array_check_layout(array, name));
    if (array->rank == 0)
        return REFUSE("%s has no axes, but needs at least one", name_text(name).chars);
    return call->purpose == INDEX_ADD_SCRATCH ? RAFTER_OK
                                              : array_check_data(array, name, call->device);
}

static rafter_status check_types(const struct index_call *call, int64_t g)
{
    const rafter_dtype index = call->indices[g].dtype;
    const rafter_dtype from = call->from[g].dtype;
    if (index != RAFTER_INT32 && index != RAFTER_INT64)
        return REFUSE("indices[%" PRId64 "] is %s, but it must be int32 or int64", g,
                      rafter_dtype_name(index));
    if (call->purpose != INDEX_SELECT && from != RAFTER_FLOAT64 && from != RAFTER_FLOAT32 &&
        from != RAFTER_FLOAT16 && from != RAFTER_BFLOAT16)
        return REFUSE("grads[%" PRId64 "] is %s, but it must be float64, float32, float16 or "
                      "bfloat16",
                      g, rafter_dtype_name(from));
    if (call->to[g].dtype != from)
        return REFUSE("out[%" PRId64 "] is %s, but %s[%" PRId64 "] is %s", g,
                      rafter_dtype_name(call->to[g].dtype), from_name(call), g,
                      rafter_dtype_name(from));
    return RAFTER_OK;
}

static rafter_status check_shapes(const struct index_call *call, int64_t g)
{
    const rafter_array *from = &call->from[g];
    const rafter_array *indices = &call->indices[g];
    const rafter_array *to = &call->to[g];
    const bool select = call->purpose == INDEX_SELECT;
    const int64_t count = indices->shape[0];
    const int64_t rows = select ? from->shape[0] : to->shape[0];
    if (indices->rank != 1)
        return REFUSE("indices[%" PRId64 "] has shape %s, but it must have one axis", g,
                      shape_text(indices).chars);
    if (!select && from->shape[0] != count)
        return REFUSE("grads[%" PRId64 "] has %" PRId64 " rows, but indices[%" PRId64
                      "] has %" PRId64 " indices",
                      g, from->shape[0], g, count);
    rafter_array expected = *from;
    expected.shape[0] = select ? count : rows;
    if (to->rank != from->rank ||
        memcmp(to->shape, expected.shape, (size_t)to->rank * sizeof *to->shape) != 0)
        return REFUSE("out[%" PRId64 "] has shape %s, but it must have %s", g, shape_text(to).chars,
                      shape_text(&expected).chars);
    if (!select && max64(count, rows) > INT32_MAX)
        return REFUSE("group %" PRId64 " has %" PRId64 " indices and %" PRId64
                      " rows, but an add takes fewer than 2^31 of each",
                      g, count, rows);
    if (rows == 0 && count > 0)
        return FAIL(RAFTER_ERROR_INDEX,
                    "group %" PRId64 " has %" PRId64 " indices, but its table has no rows", g,
                    count);
    return RAFTER_OK;
}

static rafter_status check_call(const struct index_call *call)
{
    if (call->count < 0 || call->count > INT32_MAX)
        return REFUSE("count is %" PRId64 ", but it must be from 0 to 2^31 - 1", call->count);
    const struct array_list lists[] = {{from_name(call), call->from, call->count, false},
                                       {"indices", call->indices, call->count, false},
                                       {"out", call->to, call->count, true},
                                       {"scratch", &call->scratch, ONE_ARRAY, true}};
    enum { GROUP_ARRAYS = 3 };
    for (int64_t g = 0; g < call->count; g++) {
        for (int i = 0; i < GROUP_ARRAYS; i++) {
            if (!lists[i].arrays)
                return REFUSE("%s is NULL, but count is %" PRId64, lists[i].argument, call->count);
            TRY(check_array(call, &lists[i].arrays[g], (struct array_name){lists[i].argument, g}));
        }
        TRY(check_types(call, g));
        TRY(check_shapes(call, g));
    }
    return call->purpose == INDEX_ADD_SCRATCH ? RAFTER_OK : check_overlap(lists, COUNT_OF(lists));
}

/* Orders a row's axes as the output lays them out, and merges those that continue another. */
static void describe_row(const rafter_array *from, const rafter_array *to,
                         struct index_group *group)
{
    struct row_axis sorted[RAFTER_MAX_RANK];
    int count = 0;
    group->row_bytes = group->run_bytes = (int64_t)rafter_dtype_size(from->dtype);
    for (int i = 1; i < from->rank; i++) {
        const struct row_axis axis = {from->shape[i], array_stride_bytes(from, i),
                                      array_stride_bytes(to, i)};
        group->row_bytes *= axis.length;
        if (axis.length <= 1)
            continue;
        int at = count++;
        for (; at > 0 && abs64(sorted[at - 1].to_stride) > abs64(axis.to_stride); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = axis;
    }
    group->axis_count = 0;
    for (int i = 0; i < count; i++) {
        const struct row_axis axis = sorted[i];
        struct row_axis *inner = group->axis_count ? &group->axes[group->axis_count - 1] : NULL;
        if (!inner && axis.from_stride == group->run_bytes && axis.to_stride == group->run_bytes)
            group->run_bytes *= axis.length;
        else if (inner && axis.from_stride == inner->length * inner->from_stride &&
                 axis.to_stride == inner->length * inner->to_stride)
            inner->length *= axis.length;
        else
            group->axes[group->axis_count++] = axis;
    }
}

static void describe_group(const struct index_call *call, int64_t g, struct index_group *group)
{
    const rafter_array *from = &call->from[g];
    const rafter_array *indices = &call->indices[g];
    const rafter_array *to = &call->to[g];
    group->indices = (struct index_vector){
        .data = indices->data,
        .stride = array_stride_bytes(indices, 0),
        .count = indices->shape[0],
        .rows = call->purpose == INDEX_SELECT ? from->shape[0] : to->shape[0],
        .group = (int32_t)g,
        .bytes = (int32_t)rafter_dtype_size(indices->dtype),
    };
    group->from = from->data;
    group->to = to->data;
    group->from_stride = array_stride_bytes(from, 0);
    group->to_stride = array_stride_bytes(to, 0);
    group->dtype = from->dtype;
    describe_row(from, to, group);
}

rafter_status index_describe(const struct index_call *call, struct index_problem *problem)
{
    TRY(check_call(call));
    *problem = (struct index_problem){
        .groups = host_alloc((size_t)call->count, sizeof *problem->groups),
        .accumulate = call->accumulate,
    };
    if (!problem->groups)
        return RAFTER_ERROR_MEMORY;
    for (int64_t g = 0; g < call->count; g++)
        if (array_elements(&call->to[g]) > 0 && (call->indices[g].shape[0] || !call->accumulate))
            describe_group(call, g, &problem->groups[problem->count++]);
    return RAFTER_OK;
}
