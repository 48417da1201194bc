/* What the files of rafter._native share. rafter/_native.pyi describes the module. */
#ifndef RAFTER_PYTHON_NATIVE_H
#define RAFTER_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <rafter/rafter.h>

/* None, or NULL with the exception that suits the status. */
PyObject *none_or_raise(rafter_status status);

/* The same for an operation that takes scratch. If it was given none and needs some, it is not
 * run, and bytes is how much it needs. Otherwise bytes is 0. */
PyObject *bytes_or_raise(rafter_status status, size_t bytes);

/* Evaluates a library call with the GIL released. */
#define WITHOUT_GIL(call)                                                                          \
    __extension__({                                                                                \
        PyThreadState *thread_ = PyEval_SaveThread();                                              \
        const rafter_status status_ = (call);                                                      \
        PyEval_RestoreThread(thread_);                                                             \
        status_;                                                                                   \
    })

/* Views of an argument's arrays, and the objects that keep their memory alive. */
struct views {
    Py_ssize_t count;
    rafter_array *arrays;
    uint32_t *types; /* DLPack's, which tell apart types that one rafter_dtype stands for. */
    PyObject *sources;
};

struct scratch {
    void *data;
    size_t bytes;
};

struct handle_kind {
    const char *name;
    void (*destroy)(void *object);
};

/* A capsule that takes over what a call made, if it succeeded. */
PyObject *handle_or_raise(rafter_status status, void *object, const struct handle_kind *kind);

/* What such a capsule holds, or NULL with an exception. */
void *handle_object(PyObject *capsule, const struct handle_kind *kind);

/* Converters for the "O&" format. */
int to_queue(PyObject *object, const rafter_queue **queue);
int to_views(PyObject *object, const struct views **views);
int to_array(PyObject *object, const rafter_array **array); /* From views of one, or None. */
int to_scratch(PyObject *object, struct scratch *scratch);  /* From views of one vector of bytes. */

extern PyMethodDef device_methods[], views_methods[], shape_methods[], index_methods[],
    addmm_methods[], vpq_methods[], nufft_methods[];

#endif
