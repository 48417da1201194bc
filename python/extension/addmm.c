/* addmm. */
#include "native.h"

enum { X, W, BIAS };
enum { OUT, PREACT_OUT };

static const rafter_array *view_or_null(const struct views *views, Py_ssize_t i)
{
    return i < views->count ? &views->arrays[i] : NULL;
}

/* Operands that do not fit get an empty result, so that the library says what is wrong with them
 * before a large allocation can fail. */
static PyObject *product_shape(PyObject *module, PyObject *object)
{
    const struct views *inputs = NULL;
    if (!to_views(object, &inputs))
        return NULL;
    const rafter_array *x = view_or_null(inputs, X);
    const rafter_array *w = view_or_null(inputs, W);
    if (!x || !w || x->rank != 2 || w->rank != 2 || x->shape[1] != w->shape[0])
        return Py_BuildValue("ii", 0, 0);
    return Py_BuildValue("LL", (long long)x->shape[0], (long long)w->shape[1]);
}

/* Python's own message for a failed conversion does not name the argument. */
static int refuse_number(const char *name, PyObject *object, const char *wanted)
{
    if (PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Format(PyExc_TypeError, "%s is %R, but it must be %s", name, object, wanted);
    } else if (PyErr_ExceptionMatches(PyExc_OverflowError)) {
        PyErr_Format(PyExc_ValueError, "%s is out of range", name);
    }
    return 0;
}

static int read_factor(const char *name, PyObject *object, double *factor)
{
    *factor = PyFloat_AsDouble(object);
    return !PyErr_Occurred() || refuse_number(name, object, "a real number");
}

static int read_columns(PyObject *object, int64_t *columns)
{
    *columns = object == Py_None ? 0 : PyLong_AsLongLong(object);
    return !PyErr_Occurred() || refuse_number("activation_cols", object, "an integer or None");
}

/* Most calls need no scratch, so one that was given none is run if it can be. */
static rafter_status run_or_ask(const rafter_queue *queue, const rafter_addmm_args *args,
                                size_t *wanted)
{
    const rafter_status status =
        args->scratch ? RAFTER_OK : rafter_addmm_scratch(queue, args, wanted);
    return status != RAFTER_OK || *wanted > 0 ? status : rafter_addmm(queue, args);
}

static PyObject *addmm(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    const struct views *inputs = NULL;
    const struct views *outputs = NULL;
    PyObject *given_alpha = NULL;
    PyObject *given_beta = NULL;
    PyObject *given_columns = NULL;
    double alpha = 0;
    double beta = 0;
    int64_t columns = 0;
    int activation = 0;
    int allow_tf32 = 0;
    struct scratch scratch = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&O&OOiOp|O&", to_queue, &queue, to_views, &inputs,
                          to_views, &outputs, &given_alpha, &given_beta, &activation,
                          &given_columns, &allow_tf32, to_scratch, &scratch) ||
        !read_factor("alpha", given_alpha, &alpha) || !read_factor("beta", given_beta, &beta) ||
        !read_columns(given_columns, &columns))
        return NULL;
    const rafter_addmm_args args = {.struct_size = sizeof args,
                                    .bias = view_or_null(inputs, BIAS),
                                    .x = view_or_null(inputs, X),
                                    .w = view_or_null(inputs, W),
                                    .out = view_or_null(outputs, OUT),
                                    .preact_out = view_or_null(outputs, PREACT_OUT),
                                    .alpha = &alpha,
                                    .beta = &beta,
                                    .activation_cols = given_columns == Py_None ? NULL : &columns,
                                    .activation = (rafter_activation)activation,
                                    .allow_tf32 = allow_tf32,
                                    .scratch = scratch.data,
                                    .scratch_bytes = scratch.bytes};
    size_t wanted = 0;
    const rafter_status status = WITHOUT_GIL(run_or_ask(queue, &args, &wanted));
    return status == RAFTER_OK ? PyLong_FromSize_t(wanted) : none_or_raise(status);
}

PyMethodDef addmm_methods[] = {
    {"product_shape", product_shape, METH_O, NULL},
    {"addmm", addmm, METH_VARARGS, NULL},
    {0},
};
