/* Plans of Fourier sums at scattered points. */
#include "native.h"

enum { MAX_DIM = 3 };

static void destroy(void *plan)
{
    rafter_nufft_destroy(plan);
}

static const struct handle_kind plans = {"rafter.plan", destroy};

static int to_plan(PyObject *object, rafter_nufft **plan)
{
    *plan = handle_object(object, &plans);
    return *plan != NULL;
}

/* Reads a tuple of at most `most` lengths, and returns how many, or -1 with an exception. */
static Py_ssize_t read_shape(PyObject *tuple, int64_t *shape, Py_ssize_t most)
{
    const Py_ssize_t rank = PyTuple_Size(tuple);
    if (rank > most) {
        PyErr_Format(PyExc_ValueError, "%R has more than %zd axes", tuple, most);
        return -1;
    }
    for (Py_ssize_t axis = 0; axis < rank; axis++) {
        shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(tuple, axis));
        if (PyErr_Occurred())
            return -1;
    }
    return rank;
}

static rafter_dtype complex_dtype(int is_double)
{
    return is_double ? RAFTER_COMPLEX128 : RAFTER_COMPLEX64;
}

static PyObject *create(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_nufft_create_args args = {.struct_size = sizeof args};
    PyObject *modes = NULL;
    int is_double = 0;
    if (!PyArg_ParseTuple(arguments, "O&iOdpippd", to_queue, &queue, &args.type, &modes,
                          &args.tolerance, &is_double, &args.sign, &args.fft_order,
                          &args.spread_only, &args.upsampling))
        return NULL;
    args.dtype = complex_dtype(is_double);
    args.dim = (int32_t)read_shape(modes, args.modes, MAX_DIM);
    if (args.dim < 0)
        return NULL;
    rafter_nufft *plan = NULL;
    const rafter_status status = WITHOUT_GIL(rafter_nufft_create(queue, &args, &plan));
    return handle_or_raise(status, plan, &plans);
}

/* The views are the points' axes, and then any targets'. */
static PyObject *set_points(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_nufft *plan = NULL;
    const struct views *views = NULL;
    int dim = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&O&i", to_queue, &queue, to_plan, &plan, to_views, &views,
                          &dim))
        return NULL;
    rafter_nufft_set_points_args args = {.struct_size = sizeof args};
    for (int axis = 0; axis < dim && axis < MAX_DIM; axis++) {
        args.points[axis] = axis < views->count ? &views->arrays[axis] : NULL;
        args.targets[axis] = dim + axis < views->count ? &views->arrays[dim + axis] : NULL;
    }
    return none_or_raise(WITHOUT_GIL(rafter_nufft_set_points(queue, plan, &args)));
}

/* Since the scratch was sized, another thread may have set points that need more. The library then
 * finds its own. A call that was refused for any other cause is refused again. */
static rafter_status execute_with_scratch(const rafter_queue *queue, const rafter_nufft *plan,
                                          rafter_nufft_execute_args args)
{
    const rafter_status status = rafter_nufft_execute(queue, plan, &args);
    if (status != RAFTER_ERROR_ARGUMENT)
        return status;
    args.scratch = NULL;
    args.scratch_bytes = 0;
    return rafter_nufft_execute(queue, plan, &args);
}

static rafter_status execute_or_ask(const rafter_queue *queue, const rafter_nufft *plan,
                                    const rafter_nufft_execute_args *args, size_t *wanted)
{
    if (args->scratch)
        return execute_with_scratch(queue, plan, *args);
    const rafter_status status = rafter_nufft_execute_scratch(queue, plan, args, wanted);
    return status != RAFTER_OK || *wanted > 0 ? status : rafter_nufft_execute(queue, plan, args);
}

static PyObject *execute(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_nufft *plan = NULL;
    rafter_nufft_execute_args args = {.struct_size = sizeof args};
    struct scratch scratch = {0};
    int adjoint = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&p|O&", to_queue, &queue, to_plan, &plan, to_array,
                          &args.in, to_array, &args.out, &adjoint, to_scratch, &scratch))
        return NULL;
    args.adjoint = adjoint;
    args.scratch = scratch.data;
    args.scratch_bytes = scratch.bytes;
    size_t wanted = 0;
    const rafter_status status = WITHOUT_GIL(execute_or_ask(queue, plan, &args, &wanted));
    return bytes_or_raise(status, wanted);
}

static rafter_status scratch_for_either_direction(const rafter_queue *queue,
                                                  const rafter_nufft *plan,
                                                  const rafter_array ends[2], size_t *most)
{
    rafter_status status = RAFTER_OK;
    for (int adjoint = 0; adjoint < 2 && status == RAFTER_OK; adjoint++) {
        const rafter_nufft_execute_args args = {.struct_size = sizeof args,
                                                .in = &ends[adjoint],
                                                .out = &ends[!adjoint],
                                                .adjoint = adjoint};
        size_t bytes = 0;
        status = rafter_nufft_execute_scratch(queue, plan, &args, &bytes);
        *most = bytes > *most ? bytes : *most;
    }
    return status;
}

static PyObject *scratch_bytes(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_nufft *plan = NULL;
    PyObject *shapes[2] = {0};
    int device = 0;
    int is_double = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&ipOO", to_queue, &queue, to_plan, &plan, &device,
                          &is_double, &shapes[0], &shapes[1]))
        return NULL;
    rafter_array arrays[2];
    for (int i = 0; i < 2; i++) {
        int64_t shape[MAX_DIM + 1] = {0};
        const Py_ssize_t rank = read_shape(shapes[i], shape, MAX_DIM + 1);
        if (rank < 0)
            return NULL;
        arrays[i] = rafter_array_view(NULL, device, complex_dtype(is_double), rank, shape);
    }
    size_t bytes = 0;
    const rafter_status status =
        WITHOUT_GIL(scratch_for_either_direction(queue, plan, arrays, &bytes));
    return bytes_or_raise(status, bytes);
}

static PyObject *describe(PyObject *module, PyObject *object)
{
    rafter_nufft *plan = NULL;
    rafter_nufft_info info = {.struct_size = sizeof info};
    if (!to_plan(object, &plan))
        return NULL;
    const rafter_status status = WITHOUT_GIL(rafter_nufft_describe(plan, &info));
    if (status != RAFTER_OK)
        return none_or_raise(status);
    return Py_BuildValue("dd(LLL)LLis", info.tolerance, info.upsampling, (long long)info.grid[0],
                         (long long)info.grid[1], (long long)info.grid[2],
                         (long long)info.plan_bytes, (long long)info.scratch_bytes,
                         info.kernel_width, info.fft);
}

PyMethodDef nufft_methods[] = {
    {"nufft_create", create, METH_VARARGS, NULL},
    {"nufft_set_points", set_points, METH_VARARGS, NULL},
    {"nufft_execute", execute, METH_VARARGS, NULL},
    {"nufft_scratch_bytes", scratch_bytes, METH_VARARGS, NULL},
    {"nufft_describe", describe, METH_O, NULL},
    {0},
};
