#include "native.h"

#include <errno.h>

static PyObject *exception_for(rafter_status status)
{
    switch (status) {
    case RAFTER_ERROR_ARGUMENT:
    case RAFTER_ERROR_VALUE:
    case RAFTER_ERROR_FORMAT:
        return PyExc_ValueError;
    case RAFTER_ERROR_INDEX:
        return PyExc_IndexError;
    case RAFTER_ERROR_MEMORY:
        return PyExc_MemoryError;
    default:
        return PyExc_RuntimeError;
    }
}

/* Taking the GIL back keeps errno. From it, OSError chooses a subclass such as PermissionError. */
static PyObject *raise_os_error(void)
{
    const int number = errno;
    PyObject *arguments =
        Py_BuildValue("iN", number, PyUnicode_FromFormat("%s", rafter_last_error()));
    if (arguments)
        PyErr_SetObject(PyExc_OSError, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

PyObject *none_or_raise(rafter_status status)
{
    if (status == RAFTER_OK)
        Py_RETURN_NONE;
    if (status == RAFTER_ERROR_FILE)
        return raise_os_error();
    return PyErr_Format(exception_for(status), "%s", rafter_last_error());
}

PyObject *bytes_or_raise(rafter_status status, size_t bytes)
{
    return status == RAFTER_OK ? PyLong_FromSize_t(bytes) : none_or_raise(status);
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "rafter._native",
                                     .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddFunctions(module, device_methods) < 0 ||
                   PyModule_AddFunctions(module, views_methods) < 0 ||
                   PyModule_AddFunctions(module, shape_methods) < 0 ||
                   PyModule_AddFunctions(module, index_methods) < 0 ||
                   PyModule_AddFunctions(module, addmm_methods) < 0 ||
                   PyModule_AddFunctions(module, vpq_methods) < 0 ||
                   PyModule_AddFunctions(module, nufft_methods) < 0 ||
                   PyModule_AddStringConstant(module, "VERSION", rafter_version()) < 0 ||
                   PyModule_AddIntConstant(module, "CPU", RAFTER_CPU) < 0))
        Py_CLEAR(module);
    return module;
}
