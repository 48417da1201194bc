#include "transforms.h"

#include <stdlib.h>
#include <string.h>

static int64_t element_count(const struct array *array)
{
    int64_t count = 1;
    for (int64_t axis = 0; axis < array->view.rank; axis++)
        count *= array->view.shape[axis];
    return count;
}

static struct array data_make(const struct nufft_case *spec, const struct sites *sites)
{
    const rafter_dtype dtype = spec->single ? RAFTER_COMPLEX64 : RAFTER_COMPLEX128;
    int64_t shape[4] = {spec->batch};
    int64_t rank = spec->batch != 0;
    if (sites->coordinates[0])
        shape[rank++] = sites->count;
    for (int axis = 0; axis < min64(sites->dim, 3) && !sites->coordinates[0]; axis++)
        shape[rank++] = sites->modes[axis];
    struct array array = array_make(dtype, rank, shape, spec->layout & ~MISALIGNED);
    if (spec->layout & MISALIGNED && test_device == RAFTER_CPU)
        array_shift(&array, (int)rafter_dtype_size(dtype) / 2);
    return array;
}

static void store(rafter_dtype dtype, char *to, double complex value)
{
    if (dtype == RAFTER_COMPLEX64)
        memcpy(to, &(float complex){(float complex)value}, sizeof(float complex));
    else
        memcpy(to, &value, sizeof value);
}

double complex complex_load(rafter_dtype dtype, const char *from)
{
    union {
        float complex narrow;
        double complex wide;
    } item = {0};
    memcpy(&item, from, rafter_dtype_size(dtype));
    return dtype == RAFTER_COMPLEX64 ? item.narrow : item.wide;
}

struct execution execution_make(const struct transform *t, const struct trial *trial)
{
    struct execution e = {.in = data_make(&t->spec, trial->from), .adjoint = trial->adjoint};
    e.out = data_make(&t->spec, trial->to);
    memset(e.in.host, 0xff, e.in.bytes);
    for (int64_t i = 0; i < trial->batch * trial->from->count; i++)
        store(e.in.view.dtype, array_at(&e.in, i), trial->values[i]);
    array_upload(&e.in);
    array_upload(&e.out);
    if (!t->spec.own_scratch)
        return e;
    const rafter_nufft_execute_args args = execute_args_of(&e);
    size_t bytes = 0;
    assert_done(rafter_nufft_execute_scratch(test_queue, t->plan, &args, &bytes));
    e.scratch = array_make_scratch(bytes);
    return e;
}

rafter_nufft_execute_args execute_args_of(const struct execution *execution)
{
    return (rafter_nufft_execute_args){
        .struct_size = sizeof(rafter_nufft_execute_args),
        .in = &execution->in.view,
        .out = &execution->out.view,
        .scratch = execution->scratch.view.data,
        .scratch_bytes = (size_t)execution->scratch.view.shape[0],
        .adjoint = execution->adjoint,
    };
}

/* Frees both. */
static void check_unchanged(struct array *array, char *found, const char *what)
{
    if (memcmp(found, array->host, array->bytes) != 0)
        complain("%s were written", what);
    free(found);
    array_free(array);
}

double complex *execution_take(struct execution *execution)
{
    struct array *out = &execution->out;
    const int64_t count = element_count(out);
    double complex *values = zeroed((size_t)count, sizeof *values);
    char *found = array_download(out);
    for (int64_t i = 0; i < count; i++) {
        const int64_t offset = array_offset(out, i);
        values[i] = complex_load(out->view.dtype, found + offset);
        memcpy(found + offset, out->host + offset, rafter_dtype_size(out->view.dtype));
    }
    check_unchanged(out, found, "bytes around the output's elements");
    check_unchanged(&execution->in, array_download(&execution->in), "the input's bytes");
    array_free(&execution->scratch);
    return values;
}

double complex *trial_run(const struct transform *t, const struct trial *trial)
{
    struct execution execution = execution_make(t, trial);
    const rafter_nufft_execute_args args = execute_args_of(&execution);
    assert_done(rafter_nufft_execute(test_queue, t->plan, &args));
    return execution_take(&execution);
}
