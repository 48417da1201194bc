/* What Python asks about views. Asking the arrays themselves takes several times as long. */
#include "native.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static PyObject *first_device(PyObject *module, PyObject *object)
{
    const struct views *views = NULL;
    if (!to_views(object, &views))
        return NULL;
    return PyLong_FromLong(views->count > 0 ? views->arrays[0].device : RAFTER_CPU);
}

static PyObject *lengths(PyObject *module, PyObject *object)
{
    const struct views *views = NULL;
    PyObject *list = to_views(object, &views) ? PyList_New(views->count) : NULL;
    for (Py_ssize_t i = 0; list && i < views->count; i++) {
        PyObject *length = PyLong_FromLongLong(views->arrays[i].shape[0]);
        if (!length || PyList_SetItem(list, i, length) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static bool have_like_rows(const struct views *views, Py_ssize_t i, Py_ssize_t j)
{
    const rafter_array *a = &views->arrays[i];
    const rafter_array *b = &views->arrays[j];
    /* A view's shape is zero past its rank. */
    return views->types[i] == views->types[j] && a->device == b->device && a->rank == b->rank &&
           memcmp(a->shape + 1, b->shape + 1, sizeof a->shape - sizeof *a->shape) == 0;
}

/* Appends item, whose reference it takes. A NULL item is a failure that has been raised. */
static bool append(PyObject *list, PyObject *item)
{
    const bool done = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return done;
}

/* The row shape of the first view that is not yet listed, and the items that share it. */
static PyObject *list_kind(const struct views *views, Py_ssize_t first, bool *listed)
{
    const rafter_array *array = &views->arrays[first];
    PyObject *row = PyList_New(0);
    PyObject *items = PyList_New(0);
    bool good = row && items;
    for (int axis = 1; good && axis < array->rank; axis++)
        good = append(row, PyLong_FromLongLong(array->shape[axis]));
    for (Py_ssize_t i = first; good && i < views->count; i++)
        if (!listed[i] && have_like_rows(views, first, i))
            good = listed[i] = append(items, PyLong_FromSsize_t(i));
    PyObject *kind = good ? PyTuple_Pack(2, row, items) : NULL;
    Py_XDECREF(row);
    Py_XDECREF(items);
    return kind;
}

static PyObject *like_rows(PyObject *module, PyObject *object)
{
    const struct views *views = NULL;
    if (!to_views(object, &views))
        return NULL;
    bool *listed = calloc((size_t)views->count + 1, sizeof *listed);
    if (!listed)
        return PyErr_NoMemory();
    PyObject *kinds = PyList_New(0);
    for (Py_ssize_t i = 0; kinds && i < views->count; i++)
        if (!listed[i] && !append(kinds, list_kind(views, i, listed)))
            Py_CLEAR(kinds);
    free(listed);
    return kinds;
}

PyMethodDef shape_methods[] = {
    {"first_device", first_device, METH_O, NULL},
    {"lengths", lengths, METH_O, NULL},
    {"like_rows", like_rows, METH_O, NULL},
    {0},
};
