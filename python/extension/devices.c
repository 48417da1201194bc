/* Devices, their queues and their bandwidth. */
#include "native.h"

static const char queue_name[] = "rafter.queue";

int to_queue(PyObject *object, const rafter_queue **queue)
{
    *queue = PyCapsule_GetPointer(object, queue_name);
    return *queue != NULL;
}

static PyObject *gpu_count(PyObject *module, PyObject *unused)
{
    int count = 0;
    return PyLong_FromLong(WITHOUT_GIL(rafter_gpu_count(&count)) == RAFTER_OK ? count : 0);
}

static PyObject *find_device(PyObject *module, PyObject *arguments)
{
    const char *name = NULL;
    int device = 0;
    if (!PyArg_ParseTuple(arguments, "z", &name))
        return NULL;
    const rafter_status status = WITHOUT_GIL(rafter_device_find(name, &device));
    return status == RAFTER_OK ? PyLong_FromLong(device) : none_or_raise(status);
}

static PyObject *describe_device(PyObject *module, PyObject *arguments)
{
    int device = 0;
    rafter_device_info info = {.struct_size = sizeof info};
    if (!PyArg_ParseTuple(arguments, "i", &device))
        return NULL;
    const rafter_status status = WITHOUT_GIL(rafter_device_describe(device, &info));
    if (status != RAFTER_OK)
        return none_or_raise(status);
    return Py_BuildValue("ssiLLid", info.name, info.path, info.processors,
                         (long long)info.memory_bytes, (long long)info.cache_bytes,
                         info.compute_capability, info.theoretical_bandwidth);
}

/* The queue is never destroyed: a CUDA graph may still refer to it, and its stream may be gone. */
static PyObject *create_queue(PyObject *module, PyObject *arguments)
{
    int device = 0;
    PyObject *handle = NULL;
    rafter_queue *queue = NULL;
    if (!PyArg_ParseTuple(arguments, "iO", &device, &handle))
        return NULL;
    void *stream = PyLong_AsVoidPtr(handle);
    if (PyErr_Occurred())
        return NULL;
    const rafter_status status = WITHOUT_GIL(rafter_queue_create(device, stream, &queue));
    return status == RAFTER_OK ? PyCapsule_New(queue, queue_name, NULL) : none_or_raise(status);
}

static PyObject *check_queue(PyObject *module, PyObject *object)
{
    const rafter_queue *queue = NULL;
    return to_queue(object, &queue) ? none_or_raise(rafter_queue_check(queue)) : NULL;
}

static PyObject *measurement_tuple(rafter_measurement measured)
{
    return Py_BuildValue("ddd", measured.median, measured.min, measured.max);
}

static PyObject *bandwidth(PyObject *module, PyObject *object)
{
    const rafter_queue *queue = NULL;
    rafter_bandwidth_rates rates = {.struct_size = sizeof rates};
    if (!to_queue(object, &queue))
        return NULL;
    const rafter_status status = WITHOUT_GIL(rafter_bandwidth(queue, 0, &rates));
    if (status != RAFTER_OK)
        return none_or_raise(status);
    return Py_BuildValue("NNNNNN", measurement_tuple(rates.read), measurement_tuple(rates.write),
                         measurement_tuple(rates.copy), measurement_tuple(rates.l2_read),
                         measurement_tuple(rates.host_to_device),
                         measurement_tuple(rates.device_to_host));
}

PyMethodDef device_methods[] = {
    {"gpu_count", gpu_count, METH_NOARGS, NULL},
    {"find_device", find_device, METH_VARARGS, NULL},
    {"describe_device", describe_device, METH_VARARGS, NULL},
    {"create_queue", create_queue, METH_VARARGS, NULL},
    {"check_queue", check_queue, METH_O, NULL},
    {"bandwidth", bandwidth, METH_O, NULL},
    {0},
};
