/* Reading vectors on the host, at any strides and alignment. */
#include "vpq/values.h"

#include "core/element.h"

#include <math.h>
#include <stdatomic.h>

INLINE float load_value(rafter_dtype dtype, const char *from)
{
    if (dtype == RAFTER_INT8)
        return *(const int8_t *)from;
    if (dtype == RAFTER_UINT8)
        return *(const uint8_t *)from;
    return load_float(dtype, from);
}

INLINE bool load_values(rafter_dtype dtype, const char *from, int64_t step, int64_t count,
                        float *restrict values)
{
    /* Adding 1 to an exponent carries into the sign only if it is all ones. */
    uint32_t carries = 0;
    for (int64_t i = 0; i < count; i++) {
        values[i] = load_value(dtype, from + i * step);
        carries |= (float_bits(values[i]) & 0x7f800000) + 0x00800000;
    }
    return carries >> 31 == 0;
}

INLINE bool load_row(rafter_dtype dtype, int64_t bytes, const rafter_array *x, int64_t row,
                     float *values)
{
    const char *from = (const char *)x->data + row * x->strides[0] * bytes;
    /* With a constant step, the loop is vectorised. */
    if (x->strides[1] == 1 || x->shape[1] == 1)
        return load_values(dtype, from, bytes, x->shape[1], values);
    return load_values(dtype, from, x->strides[1] * bytes, x->shape[1], values);
}

bool vpq_load_row(const rafter_array *x, int64_t row, float *values)
{
    switch (x->dtype) {
    case RAFTER_INT8:
        return load_row(RAFTER_INT8, 1, x, row, values);
    case RAFTER_UINT8:
        return load_row(RAFTER_UINT8, 1, x, row, values);
    case RAFTER_FLOAT16:
        return load_row(RAFTER_FLOAT16, 2, x, row, values);
    case RAFTER_BFLOAT16:
        return load_row(RAFTER_BFLOAT16, 2, x, row, values);
    default:
        return load_row(RAFTER_FLOAT32, 4, x, row, values);
    }
}

void vpq_note_row(_Atomic int64_t *lowest, int64_t row)
{
    int64_t seen = *lowest;
    while (row < seen && !atomic_compare_exchange_weak(lowest, &seen, row))
        continue;
}

void vpq_normalise(float *values, int64_t dim)
{
    double squares = 0;
    for (int64_t i = 0; i < dim; i++)
        squares += (double)values[i] * values[i];
    if (squares == 0)
        return;
    const double factor = 1 / sqrt(squares);
    for (int64_t i = 0; i < dim; i++)
        values[i] = (float)(values[i] * factor);
}

INLINE void pack_values(int64_t bytes, const char *from, int64_t stride, int64_t count, char *to)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * bytes, from + i * stride * bytes, (size_t)bytes);
}

void vpq_pack_rows(const rafter_array *matrix, int64_t first, int64_t count, void *packed)
{
    const int64_t bytes = (int64_t)rafter_dtype_size(matrix->dtype);
    const int64_t width = matrix->shape[1];
    const int64_t stride = matrix->strides[1];
    for (int64_t row = 0; row < count; row++) {
        const char *from = (const char *)matrix->data + (first + row) * matrix->strides[0] * bytes;
        char *to = (char *)packed + row * width * bytes;
        if (stride == 1)
            memcpy(to, from, (size_t)(width * bytes));
        else if (bytes == 1)
            pack_values(1, from, stride, width, to);
        else if (bytes == 2)
            pack_values(2, from, stride, width, to);
        else if (bytes == 4)
            pack_values(4, from, stride, width, to);
        else
            pack_values(bytes, from, stride, width, to);
    }
}
