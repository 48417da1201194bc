/* group_index_select and group_index_add. */
#include "native.h"

static int same_count(const struct views *from, const struct views *indices,
                      const struct views *out)
{
    if (from->count == indices->count && from->count == out->count)
        return 1;
    PyErr_SetString(PyExc_ValueError, "the lists differ in length");
    return 0;
}

static PyObject *group_index_select(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    const struct views *tables = NULL;
    const struct views *indices = NULL;
    const struct views *out = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", to_queue, &queue, to_views, &tables, to_views,
                          &indices, to_views, &out) ||
        !same_count(tables, indices, out))
        return NULL;
    const rafter_group_index_select_args args = {sizeof args, tables->count, tables->arrays,
                                                 indices->arrays, out->arrays};
    return none_or_raise(WITHOUT_GIL(rafter_group_index_select(queue, &args)));
}

static rafter_status add_or_ask(const rafter_queue *queue, const rafter_group_index_add_args *args,
                                size_t *wanted)
{
    const rafter_status status =
        args->scratch ? RAFTER_OK : rafter_group_index_add_scratch(queue, args, wanted);
    return status != RAFTER_OK || *wanted > 0 ? status : rafter_group_index_add(queue, args);
}

static PyObject *group_index_add(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    const struct views *grads = NULL;
    const struct views *indices = NULL;
    const struct views *out = NULL;
    struct scratch scratch = {0};
    int accumulate = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&p|O&", to_queue, &queue, to_views, &grads, to_views,
                          &indices, to_views, &out, &accumulate, to_scratch, &scratch) ||
        !same_count(grads, indices, out))
        return NULL;
    const rafter_group_index_add_args args = {.struct_size = sizeof args,
                                              .count = grads->count,
                                              .grads = grads->arrays,
                                              .indices = indices->arrays,
                                              .out = out->arrays,
                                              .accumulate = accumulate,
                                              .scratch = scratch.data,
                                              .scratch_bytes = scratch.bytes};
    size_t wanted = 0;
    const rafter_status status = WITHOUT_GIL(add_or_ask(queue, &args, &wanted));
    return bytes_or_raise(status, wanted);
}

PyMethodDef index_methods[] = {
    {"group_index_select", group_index_select, METH_VARARGS, NULL},
    {"group_index_add", group_index_add, METH_VARARGS, NULL},
    {0},
};
