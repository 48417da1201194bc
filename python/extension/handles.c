/* Capsules that own one of the library's objects, such as a quantiser or a plan. */
#include "native.h"

#include <stdlib.h>
#include <unistd.h>

struct handle {
    void *object;
    const struct handle_kind *kind;
    pid_t maker;
};

void *handle_object(PyObject *capsule, const struct handle_kind *kind)
{
    const struct handle *handle = PyCapsule_GetPointer(capsule, kind->name);
    return handle ? handle->object : NULL;
}

/* Destroying waits for the device, and other threads need not. */
static void destroy_without_gil(void *object, const struct handle_kind *kind)
{
    PyThreadState *thread = PyEval_SaveThread();
    kind->destroy(object);
    PyEval_RestoreThread(thread);
}

/* A forked child leaves its parent's alone: it may not call the driver, and a thread that it did
 * not inherit may have been halfway through a change. */
static void destroy_capsule(PyObject *capsule)
{
    struct handle *handle = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    if (handle->maker == getpid())
        destroy_without_gil(handle->object, handle->kind);
    free(handle);
}

PyObject *handle_or_raise(rafter_status status, void *object, const struct handle_kind *kind)
{
    if (status != RAFTER_OK)
        return none_or_raise(status);
    struct handle *handle = malloc(sizeof *handle);
    if (handle)
        *handle = (struct handle){object, kind, getpid()};
    PyObject *capsule =
        handle ? PyCapsule_New(handle, kind->name, destroy_capsule) : PyErr_NoMemory();
    if (!capsule) {
        destroy_without_gil(object, kind);
        free(handle);
    }
    return capsule;
}
