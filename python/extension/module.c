#include "native.h"

PyObject *none_or_raise(rafter_status status)
{
    if (status == RAFTER_OK)
        Py_RETURN_NONE;
    return PyErr_Format(status == RAFTER_ERROR_ARGUMENT ? PyExc_ValueError
                        : status == RAFTER_ERROR_INDEX  ? PyExc_IndexError
                        : status == RAFTER_ERROR_MEMORY ? PyExc_MemoryError
                                                        : PyExc_RuntimeError,
                        "%s", rafter_last_error());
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
                   PyModule_AddStringConstant(module, "VERSION", rafter_version()) < 0 ||
                   PyModule_AddIntConstant(module, "CPU", RAFTER_CPU) < 0))
        Py_CLEAR(module);
    return module;
}
