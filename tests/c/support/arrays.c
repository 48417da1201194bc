#include "arrays.h"

#include <stdlib.h>
#include <string.h>

enum { MARGIN_BYTES = 64 };

/* Returns the elements that the array spans, and in *first where its first one lies. */
static int64_t choose_strides(rafter_array *view, int layout, int64_t *first)
{
    int order[RAFTER_MAX_RANK] = {0}; /* Of the axes, from the innermost. */
    for (int i = 0; i < view->rank; i++) {
        const int64_t place = layout & TRANSPOSED ? random_below(i + 1) : i;
        order[i] = order[place];
        order[place] = (int)view->rank - 1 - i;
    }
    int64_t span = layout & PADDED && random_below(4) == 0 ? 2 : 1;
    for (int i = 0; i < view->rank; i++) {
        const int64_t length = max64(view->shape[order[i]], 1);
        const bool reversed = layout & REVERSED && random_below(2);
        view->strides[order[i]] = reversed ? -span : span;
        *first += reversed ? (length - 1) * span : 0;
        span *= length + (layout & PADDED ? (int64_t)1 << random_below(view->rank > 2 ? 1 : 4) : 0);
    }
    return span;
}

/* Makes both buffers, for span elements, and points the view at the one numbered first. */
static void allocate(struct array *array, int64_t span, int64_t first)
{
    const int64_t size = (int64_t)rafter_dtype_size(array->view.dtype);
    array->bytes = (size_t)round_up(span * size + (int64_t)2 * MARGIN_BYTES, sizeof(uint64_t));
    array->host = zeroed(array->bytes, 1);
    for (size_t i = 0; i < array->bytes; i += sizeof(uint64_t))
        memcpy(array->host + i, &(uint64_t){random_bits()}, sizeof(uint64_t));
    void *device = NULL;
    assert_ok(rafter_alloc(test_queue, array->bytes, &device));
    array->device = device;
    array->view.data = array->device + MARGIN_BYTES + first * size;
}

struct array array_make(rafter_dtype dtype, int64_t rank, const int64_t *shape, int layout)
{
    struct array array = {.view = rafter_array_view(NULL, test_device, dtype, rank, shape)};
    const int64_t shift = layout & SHIFTED ? (int64_t)1 << random_below(3) : 0;
    int64_t first = shift;
    const int64_t span = shift + choose_strides(&array.view, layout, &first);
    allocate(&array, span, first);
    array.view.data = (char *)array.view.data + (layout & MISALIGNED ? 1 + random_below(3) : 0);
    return array;
}

struct array array_make_matrix(rafter_dtype dtype, int64_t rows, int64_t cols, int layout)
{
    const int64_t shape[] = {rows, cols};
    struct array array = {.view = rafter_array_view(NULL, test_device, dtype, 2, shape)};
    const int inner = layout & COLUMN_MAJOR ? 0 : 1;
    const int64_t step = layout & SPACED ? 2 + random_below(2) : 1;
    int64_t pitch = shape[inner] * step;
    if (layout & ALIGNED_LINES)
        pitch = round_up(pitch + random_below(2), 16 / (int64_t)rafter_dtype_size(dtype));
    if (layout & ODD_LINES)
        pitch = (pitch + 1) | 1;
    int64_t first = layout & ONE_ELEMENT_IN ? 1 : 0;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t stride = layout & ROWS_BROADCAST << axis ? 0 : axis == inner ? step : pitch;
        const bool reversed = layout & ROWS_REVERSED << axis;
        array.view.strides[axis] = reversed ? -stride : stride;
        first += reversed ? max64(shape[axis] - 1, 0) * stride : 0;
    }
    /* The margin alone would not show an access to the line after the last. */
    allocate(&array, (shape[1 - inner] + 1) * pitch + 1, first);
    array.view.data = (char *)array.view.data + (layout & ONE_BYTE_IN ? 1 : 0);
    return array;
}

void array_move_to_host(struct array *array)
{
    char *buffer = zeroed(array->bytes, 1);
    array->view.data = buffer + ((char *)array->view.data - array->device);
    array->view.device = RAFTER_CPU;
    rafter_free(test_queue, array->device);
    array->device = buffer;
    array->moved = true;
}

void array_free(struct array *array)
{
    if (array->moved)
        free(array->device);
    else
        rafter_free(test_queue, array->device);
    free(array->host);
}

int64_t array_offset(const struct array *array, int64_t place)
{
    const rafter_array *view = &array->view;
    int64_t offset = 0;
    for (int64_t axis = view->rank - 1; axis > 0; place /= view->shape[axis--])
        offset += place % view->shape[axis] * view->strides[axis];
    offset += place * view->strides[0];
    return ((char *)view->data - array->device) + offset * (int64_t)rafter_dtype_size(view->dtype);
}

char *array_at(const struct array *array, int64_t place)
{
    return array->host + array_offset(array, place);
}

void array_upload(const struct array *array)
{
    assert_ok(rafter_copy(test_queue, array->device, array->host, array->bytes));
}

char *array_download(const struct array *array)
{
    char *found = zeroed(array->bytes, 1);
    assert_ok(rafter_copy(test_queue, found, array->device, array->bytes));
    return found;
}
