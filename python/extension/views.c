/* Turns arrays into views, by DLPack.
 *
 * A source is an array whose type has the C exchange API, or the capsule that __dlpack__ gives when
 * it is asked for no version, which is never read-only or a copy. A capsule is read but not
 * consumed, so its own destructor releases it once the views are gone. */
#include "native.h"

#include "dlpack.h"

#include <stdbool.h>
#include <stdlib.h>

static const char views_name[] = "rafter.views";

static const struct {
    uint8_t code, bits;
    rafter_dtype dtype;
} dtypes[] = {
    {DL_FLOAT, 32, RAFTER_FLOAT32},
    {DL_INT, 32, RAFTER_INT32},
    {DL_INT, 64, RAFTER_INT64},
    {DL_BFLOAT, 16, RAFTER_BFLOAT16},
    {DL_FLOAT, 16, RAFTER_FLOAT16},
    {DL_FLOAT, 64, RAFTER_FLOAT64},
    {DL_INT, 8, RAFTER_INT8},
    {DL_INT, 16, RAFTER_INT16},
    {DL_UINT, 8, RAFTER_UINT8},
    {DL_UINT, 16, RAFTER_UINT16},
    {DL_UINT, 32, RAFTER_UINT32},
    {DL_UINT, 64, RAFTER_UINT64},
    {DL_COMPLEX, 64, RAFTER_COMPLEX64},
    {DL_BOOL, 8, RAFTER_BOOL},
    {DL_COMPLEX, 128, RAFTER_COMPLEX128},
};

struct reader {
    PyObject *names; /* That of a list, or a tuple with one for each array. */
    bool
        any_type; /* The elements are only moved, so any type of the same size stands for theirs. */
    PyTypeObject *type;
    const struct dl_exchange_api *api; /* Of that type. */
};

static int find_dtype(const struct dl_tensor *tensor, bool any_type, rafter_dtype *dtype)
{
    for (int by_size = 0; by_size <= any_type; by_size++)
        for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
            if (dtypes[i].bits == tensor->bits * tensor->lanes &&
                (by_size || (dtypes[i].code == tensor->code && tensor->lanes == 1))) {
                *dtype = dtypes[i].dtype;
                return 1;
            }
    return 0;
}

static const struct dl_exchange_api *find_exchange_api(PyObject *type)
{
    PyObject *capsule = PyObject_GetAttrString(type, "__dlpack_c_exchange_api__");
    const struct dl_exchange_api *api =
        capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    return api && api->major == DL_MAJOR_VERSION && api->view_object ? api : NULL;
}

static int refuse(PyObject *exception, const struct reader *reader, Py_ssize_t i, const char *fault)
{
    if (PyTuple_Check(reader->names) && i < PyTuple_Size(reader->names))
        PyErr_Format(exception, "%S %s", PyTuple_GetItem(reader->names, i), fault);
    else
        PyErr_Format(exception, "%S[%zd] %s", reader->names, i, fault);
    return 0;
}

static int read_tensor(struct reader *reader, PyObject *source, Py_ssize_t i,
                       struct dl_tensor *tensor)
{
    if (PyCapsule_IsValid(source, "dltensor")) {
        *tensor = *(const struct dl_tensor *)PyCapsule_GetPointer(source, "dltensor");
        return 1;
    }
    if (Py_TYPE(source) != reader->type) {
        reader->type = Py_TYPE(source);
        reader->api = find_exchange_api((PyObject *)reader->type);
    }
    if (reader->api)
        return reader->api->view_object(source, tensor) == 0;
    return refuse(PyExc_TypeError, reader, i, "is not a DLPack 1.x array");
}

/* Some releases of CuPy divide a negative stride by the element's size as an unsigned number. */
static int64_t signed_stride(int64_t stride, rafter_dtype dtype)
{
    const size_t bytes = rafter_dtype_size(dtype);
    return (int64_t)((uint64_t)stride * bytes) / (int64_t)bytes;
}

/* Fills a zeroed view in place: a group's call makes about a hundred. */
static void describe(const struct dl_tensor *tensor, int device, rafter_dtype dtype,
                     rafter_array *array)
{
    array->data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    array->device = device;
    array->dtype = dtype;
    array->rank = tensor->rank;
    uint64_t packed = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        array->shape[axis] = tensor->shape[axis];
        array->strides[axis] =
            tensor->strides ? signed_stride(tensor->strides[axis], dtype) : (int64_t)packed;
        packed *= (uint64_t)tensor->shape[axis];
    }
}

static int read_array(struct reader *reader, PyObject *source, Py_ssize_t i, struct views *views)
{
    struct dl_tensor tensor;
    rafter_dtype dtype = RAFTER_BOOL;
    if (!read_tensor(reader, source, i, &tensor))
        return 0;
    const bool on_cpu = tensor.device_type == DL_CPU || tensor.device_type == DL_CUDA_HOST;
    if (!on_cpu && tensor.device_type != DL_CUDA && tensor.device_type != DL_CUDA_MANAGED)
        return refuse(PyExc_ValueError, reader, i, "is neither on the CPU nor on a CUDA device");
    if (!find_dtype(&tensor, reader->any_type, &dtype))
        return refuse(PyExc_ValueError, reader, i,
                      "has an element type that this call cannot take");
    if (tensor.rank > RAFTER_MAX_RANK)
        return refuse(PyExc_ValueError, reader, i, "has more than 8 axes: reshape it");
    describe(&tensor, on_cpu ? RAFTER_CPU : tensor.device_id, dtype, &views->arrays[i]);
    views->types[i] = (uint32_t)tensor.lanes << 16 | (uint32_t)tensor.bits << 8 | tensor.code;
    return 1;
}

static void free_views(struct views *views)
{
    Py_XDECREF(views->sources);
    free(views->arrays);
    free(views->types);
    free(views);
}

static void destroy_capsule(PyObject *capsule)
{
    free_views(PyCapsule_GetPointer(capsule, views_name));
}

static int read_all(struct reader *reader, PyObject *sources, struct views *views)
{
    views->sources = PySequence_Tuple(sources);
    if (!views->sources)
        return 0;
    views->count = PyTuple_Size(views->sources);
    views->arrays = calloc((size_t)views->count + 1, sizeof *views->arrays);
    views->types = calloc((size_t)views->count + 1, sizeof *views->types);
    if (!views->arrays || !views->types)
        return PyErr_NoMemory() != NULL;
    for (Py_ssize_t i = 0; i < views->count; i++)
        if (!read_array(reader, PyTuple_GetItem(views->sources, i), i, views))
            return 0;
    return 1;
}

static PyObject *make_views(PyObject *module, PyObject *arguments)
{
    PyObject *sources = NULL;
    struct reader reader = {0};
    int any_type = 0;
    if (!PyArg_ParseTuple(arguments, "OOp", &sources, &reader.names, &any_type))
        return NULL;
    reader.any_type = any_type;
    struct views *views = calloc(1, sizeof *views);
    if (!views)
        return PyErr_NoMemory();
    PyObject *capsule = read_all(&reader, sources, views)
                            ? PyCapsule_New(views, views_name, destroy_capsule)
                            : NULL;
    if (!capsule)
        free_views(views);
    return capsule;
}

int to_views(PyObject *object, const struct views **views)
{
    *views = PyCapsule_GetPointer(object, views_name);
    return *views != NULL;
}

int to_array(PyObject *object, const rafter_array **array)
{
    const struct views *views = NULL;
    if (object != Py_None && !to_views(object, &views))
        return 0;
    *array = views ? views->arrays : NULL;
    return 1;
}

int to_scratch(PyObject *object, struct scratch *scratch)
{
    const struct views *views = NULL;
    if (!to_views(object, &views))
        return 0;
    *scratch = (struct scratch){views->arrays[0].data, (size_t)views->arrays[0].shape[0]};
    return 1;
}

static PyObject *mark_bfloat16(PyObject *module, PyObject *arguments)
{
    const struct views *views = NULL;
    Py_ssize_t i = 0;
    if (!PyArg_ParseTuple(arguments, "O&n", to_views, &views, &i))
        return NULL;
    if (i < 0 || i >= views->count || views->arrays[i].dtype != RAFTER_UINT16)
        return PyErr_Format(PyExc_ValueError, "view %zd is not of uint16", i);
    views->arrays[i].dtype = RAFTER_BFLOAT16;
    Py_RETURN_NONE;
}

/* Of those that are not NULL. */
static PyObject *lowest_address(PyObject *module, PyObject *object)
{
    const struct views *views = NULL;
    if (!to_views(object, &views))
        return NULL;
    uintptr_t lowest = UINTPTR_MAX;
    for (Py_ssize_t i = 0; i < views->count; i++)
        if (views->arrays[i].data && (uintptr_t)views->arrays[i].data < lowest)
            lowest = (uintptr_t)views->arrays[i].data;
    return PyLong_FromSize_t(lowest);
}

static PyObject *has_exchange_api(PyObject *module, PyObject *type)
{
    return PyBool_FromLong(find_exchange_api(type) != NULL);
}

static PyObject *current_stream(PyObject *module, PyObject *arguments)
{
    PyObject *type = NULL;
    int device = 0;
    void *stream = NULL;
    if (!PyArg_ParseTuple(arguments, "Oi", &type, &device))
        return NULL;
    const struct dl_exchange_api *api = find_exchange_api(type);
    if (!api)
        return PyErr_Format(PyExc_TypeError, "%R has no DLPack exchange API", type);
    return api->current_stream(DL_CUDA, device, &stream) == 0 ? PyLong_FromVoidPtr(stream) : NULL;
}

PyMethodDef views_methods[] = {
    {"make_views", make_views, METH_VARARGS, NULL},
    {"mark_bfloat16", mark_bfloat16, METH_VARARGS, NULL},
    {"lowest_address", lowest_address, METH_O, NULL},
    {"has_exchange_api", has_exchange_api, METH_O, NULL},
    {"current_stream", current_stream, METH_VARARGS, NULL},
    {0},
};
