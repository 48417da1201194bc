/* Quantisers. Each array comes in views of its own, since they need not share a framework. */
#include "native.h"

#include <stdbool.h>
#include <string.h>

static void destroy(void *vpq)
{
    rafter_vpq_destroy(vpq);
}

static const struct handle_kind quantisers = {"rafter.quantiser", destroy};

static int to_vpq(PyObject *object, rafter_vpq **vpq)
{
    *vpq = handle_object(object, &quantisers);
    return *vpq != NULL;
}

static int read_float64_row(void *context, int64_t row, float *values)
{
    const rafter_array *x = context;
    const int64_t size = sizeof(double);
    const char *start = (const char *)x->data + row * x->strides[0] * size;
    for (int64_t i = 0; i < x->shape[1]; i++) {
        double value = 0;
        memcpy(&value, start + i * x->strides[1] * size, sizeof value);
        values[i] = (float)value;
    }
    return 0;
}

/* Training and refining use few rows, so a float64 matrix on the host is not converted whole. */
static bool reads_by_row(const rafter_array *x, rafter_row_reader *reader)
{
    if (!x || x->dtype != RAFTER_FLOAT64 || x->device != RAFTER_CPU || x->rank != 2)
        return false;
    *reader = (rafter_row_reader){x->shape[0], x->shape[1], read_float64_row, (void *)x};
    return true;
}

static PyObject *train(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_vpq_train_args args = {.struct_size = sizeof args};
    long long pq_dim = 0;
    long long pq_bits = 0;
    long long n_centers = 0;
    long long iterations = 0;
    unsigned long long seed = 0;
    int metric = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&LLLLKip", to_queue, &queue, to_array, &args.x, &pq_dim,
                          &pq_bits, &n_centers, &iterations, &seed, &metric, &args.shared_codebook))
        return NULL;
    args.pq_dim = pq_dim;
    args.pq_bits = pq_bits;
    args.n_centers = n_centers;
    args.iterations = iterations;
    args.seed = seed;
    args.metric = (rafter_metric)metric;
    rafter_row_reader reader;
    if (reads_by_row(args.x, &reader)) {
        args.x = NULL;
        args.reader = &reader;
    }
    rafter_vpq *vpq = NULL;
    const rafter_status status = WITHOUT_GIL(rafter_vpq_train(queue, &args, &vpq));
    return handle_or_raise(status, vpq, &quantisers);
}

static PyObject *create(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_vpq_create_args args = {.struct_size = sizeof args};
    long long pq_dim = 0;
    int metric = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&O&Li", to_queue, &queue, to_array, &args.centers,
                          to_array, &args.codebooks, &pq_dim, &metric))
        return NULL;
    args.pq_dim = pq_dim;
    args.metric = (rafter_metric)metric;
    rafter_vpq *vpq = NULL;
    const rafter_status status = WITHOUT_GIL(rafter_vpq_create(queue, &args, &vpq));
    return handle_or_raise(status, vpq, &quantisers);
}

static PyObject *describe(PyObject *module, PyObject *object)
{
    rafter_vpq *vpq = NULL;
    rafter_vpq_info info = {.struct_size = sizeof info};
    if (!to_vpq(object, &vpq))
        return NULL;
    const rafter_status status = WITHOUT_GIL(rafter_vpq_describe(vpq, &info));
    if (status != RAFTER_OK)
        return none_or_raise(status);
    return Py_BuildValue("LLLLLLLiNi", (long long)info.dim, (long long)info.pq_dim,
                         (long long)info.pq_bits, (long long)info.pq_len, (long long)info.n_centers,
                         (long long)info.row_bytes, (long long)info.rows, (int)info.metric,
                         PyBool_FromLong(info.shared_codebook), info.device);
}

static PyObject *read_out(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_vpq *vpq = NULL;
    rafter_vpq_read_args args = {.struct_size = sizeof args};
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&O&", to_queue, &queue, to_vpq, &vpq, to_array,
                          &args.centers, to_array, &args.codebooks, to_array, &args.codes, to_array,
                          &args.ids))
        return NULL;
    return none_or_raise(WITHOUT_GIL(rafter_vpq_read(queue, vpq, &args)));
}

static rafter_status encode_or_ask(const rafter_queue *queue, const rafter_vpq *vpq,
                                   const rafter_vpq_encode_args *args, size_t *wanted)
{
    const rafter_status status =
        args->scratch ? RAFTER_OK : rafter_vpq_encode_scratch(queue, vpq, args, wanted);
    return status != RAFTER_OK || *wanted > 0 ? status : rafter_vpq_encode(queue, vpq, args);
}

static PyObject *encode(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_vpq *vpq = NULL;
    rafter_vpq_encode_args args = {.struct_size = sizeof args};
    struct scratch scratch = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&|O&", to_queue, &queue, to_vpq, &vpq, to_array,
                          &args.x, to_array, &args.codes, to_scratch, &scratch))
        return NULL;
    args.scratch = scratch.data;
    args.scratch_bytes = scratch.bytes;
    size_t wanted = 0;
    const rafter_status status = WITHOUT_GIL(encode_or_ask(queue, vpq, &args, &wanted));
    return bytes_or_raise(status, wanted);
}

static PyObject *decode(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_vpq *vpq = NULL;
    rafter_vpq_decode_args args = {.struct_size = sizeof args};
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", to_queue, &queue, to_vpq, &vpq, to_array,
                          &args.codes, to_array, &args.out))
        return NULL;
    return none_or_raise(WITHOUT_GIL(rafter_vpq_decode(queue, vpq, &args)));
}

static PyObject *add(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_vpq *vpq = NULL;
    rafter_vpq_add_args args = {.struct_size = sizeof args};
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&", to_queue, &queue, to_vpq, &vpq, to_array,
                          &args.x, to_array, &args.codes, to_array, &args.ids))
        return NULL;
    return none_or_raise(WITHOUT_GIL(rafter_vpq_add(queue, vpq, &args)));
}

static PyObject *search(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    rafter_vpq *vpq = NULL;
    rafter_vpq_search_args args = {.struct_size = sizeof args};
    long long n_probes = 0;
    long long n_candidates = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&LO&L", to_queue, &queue, to_vpq, &vpq, to_array,
                          &args.queries, to_array, &args.scores, to_array, &args.ids, &n_probes,
                          to_array, &args.refine, &n_candidates))
        return NULL;
    args.n_probes = n_probes;
    args.n_candidates = n_candidates;
    rafter_row_reader reader;
    if (reads_by_row(args.refine, &reader)) {
        args.refine = NULL;
        args.refine_reader = &reader;
    }
    return none_or_raise(WITHOUT_GIL(rafter_vpq_search(queue, vpq, &args)));
}

static PyObject *write_file(rafter_status (*writer)(const rafter_vpq *, const char *),
                            PyObject *arguments)
{
    rafter_vpq *vpq = NULL;
    const char *path = NULL;
    if (!PyArg_ParseTuple(arguments, "O&y", to_vpq, &vpq, &path))
        return NULL;
    return none_or_raise(WITHOUT_GIL(writer(vpq, path)));
}

static PyObject *save(PyObject *module, PyObject *arguments)
{
    return write_file(rafter_vpq_save, arguments);
}

static PyObject *export_faiss(PyObject *module, PyObject *arguments)
{
    return write_file(rafter_vpq_export_faiss, arguments);
}

static PyObject *load(PyObject *module, PyObject *arguments)
{
    const rafter_queue *queue = NULL;
    const char *path = NULL;
    if (!PyArg_ParseTuple(arguments, "O&y", to_queue, &queue, &path))
        return NULL;
    rafter_vpq *vpq = NULL;
    const rafter_status status = WITHOUT_GIL(rafter_vpq_load(queue, path, &vpq));
    return handle_or_raise(status, vpq, &quantisers);
}

PyMethodDef vpq_methods[] = {
    {"vpq_train", train, METH_VARARGS, NULL},
    {"vpq_create", create, METH_VARARGS, NULL},
    {"vpq_describe", describe, METH_O, NULL},
    {"vpq_read", read_out, METH_VARARGS, NULL},
    {"vpq_encode", encode, METH_VARARGS, NULL},
    {"vpq_decode", decode, METH_VARARGS, NULL},
    {"vpq_add", add, METH_VARARGS, NULL},
    {"vpq_search", search, METH_VARARGS, NULL},
    {"vpq_save", save, METH_VARARGS, NULL},
    {"vpq_export_faiss", export_faiss, METH_VARARGS, NULL},
    {"vpq_load", load, METH_VARARGS, NULL},
    {0},
};
