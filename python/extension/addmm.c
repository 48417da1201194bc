/* addmm. */
#include "native.h"

enum { X, W, BIAS };
enum { OUT, PREACT_OUT };

static const rafter_array *view_or_null(const struct views *views, Py_ssize_t i)
{
    return i < views->count ? &views->arrays[i] : NULL;
}

/* Operands that do not fit get an empty result, and the library then says what is wrong. */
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

/* A call's arguments, and the values that they point to. */
struct call {
    const rafter_queue *queue;
    const struct views *inputs, *outputs;
    double alpha, beta;
    int64_t columns;
    rafter_addmm_args args;
};

/* Python's own message for a failed conversion does not name the argument. */
static int read_columns(PyObject *object, int64_t *columns)
{
    *columns = object == Py_None ? 0 : PyLong_AsLongLong(object);
    if (!PyErr_Occurred())
        return 1;
    if (PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Format(PyExc_TypeError, "activation_cols is %R, but it must be an integer or None",
                     object);
    } else if (PyErr_ExceptionMatches(PyExc_OverflowError)) {
        PyErr_SetString(PyExc_ValueError, "activation_cols is out of range");
    }
    return 0;
}

/* Leaves the outputs out of args. */
static int read_call(PyObject *arguments, struct call *call)
{
    PyObject *columns = NULL;
    int activation = 0;
    int allow_tf32 = 0;
    struct scratch scratch = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&O&ddiOp|O&", to_queue, &call->queue, to_views,
                          &call->inputs, to_views, &call->outputs, &call->alpha, &call->beta,
                          &activation, &columns, &allow_tf32, to_scratch, &scratch) ||
        !read_columns(columns, &call->columns))
        return 0;
    call->args = (rafter_addmm_args){.struct_size = sizeof call->args,
                                     .bias = view_or_null(call->inputs, BIAS),
                                     .x = view_or_null(call->inputs, X),
                                     .w = view_or_null(call->inputs, W),
                                     .alpha = &call->alpha,
                                     .beta = &call->beta,
                                     .activation_cols = columns == Py_None ? NULL : &call->columns,
                                     .activation = (rafter_activation)activation,
                                     .allow_tf32 = allow_tf32,
                                     .scratch = scratch.data,
                                     .scratch_bytes = scratch.bytes};
    return 1;
}

static rafter_status addmm_or_ask(const rafter_queue *queue, const rafter_addmm_args *args,
                                  size_t *wanted)
{
    const rafter_status status =
        args->scratch ? RAFTER_OK : rafter_addmm_scratch(queue, args, wanted);
    return status != RAFTER_OK || *wanted > 0 ? status : rafter_addmm(queue, args);
}

static PyObject *addmm(PyObject *module, PyObject *arguments)
{
    struct call call;
    if (!read_call(arguments, &call))
        return NULL;
    call.args.out = view_or_null(call.outputs, OUT);
    call.args.preact_out = view_or_null(call.outputs, PREACT_OUT);
    size_t wanted = 0;
    const rafter_status status = WITHOUT_GIL(addmm_or_ask(call.queue, &call.args, &wanted));
    return bytes_or_raise(status, wanted);
}

/* The query for scratch makes the checks that need no data, so out can be a mere shape. */
static PyObject *check_addmm(PyObject *module, PyObject *arguments)
{
    struct call call;
    if (!read_call(arguments, &call))
        return NULL;
    const rafter_array *x = call.args.x;
    const rafter_array *w = call.args.w;
    if (!x || !w)
        return PyErr_Format(PyExc_ValueError, "the inputs lack x or w");
    const rafter_array out =
        rafter_array_view(NULL, x->device, x->dtype, 2, (int64_t[]){x->shape[0], w->shape[1]});
    call.args.out = &out;
    call.args.preact_out = view_or_null(call.outputs, 0);
    size_t wanted = 0;
    return none_or_raise(rafter_addmm_scratch(call.queue, &call.args, &wanted));
}

PyMethodDef addmm_methods[] = {
    {"product_shape", product_shape, METH_O, NULL},
    {"addmm", addmm, METH_VARARGS, NULL},
    {"check_addmm", check_addmm, METH_VARARGS, NULL},
    {0},
};
