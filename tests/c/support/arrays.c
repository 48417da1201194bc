#include "arrays.h"

#include <stdlib.h>
#include <string.h>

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
        if (layout & BROADCAST && random_below(2)) {
            view->strides[order[i]] = 0;
            continue;
        }
        view->strides[order[i]] = reversed ? -span : span;
        *first += reversed ? (length - 1) * span : 0;
        span *= length + (layout & PADDED ? (int64_t)1 << random_below(view->rank > 2 ? 1 : 4) : 0);
    }
    return span;
}

/* The elements from the start of the buffer to the end of the last one. */
static int64_t end_of(const rafter_array *view, int64_t first)
{
    int64_t end = first + 1;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] == 0)
            return first;
        end += max64(view->strides[axis], 0) * (view->shape[axis] - 1);
    }
    return end;
}

/* Gives the view a new buffer, in place of the one that it points into. */
static void place_buffer(struct array *array, bool on_host, int place)
{
    const ptrdiff_t first_byte = (char *)array->view.data - array->device;
    guard_free(&array->guard);
    array->guard = guard_make(on_host, array->bytes, place);
    array->device = array->guard.data;
    array->view.data = array->device + first_byte;
}

/* Makes both buffers, for span elements, and points the view at the one numbered first. */
static void allocate(struct array *array, int layout, int64_t span, int64_t first, int shift)
{
    rafter_array *view = &array->view;
    const int64_t size = (int64_t)rafter_dtype_size(view->dtype);
    const bool on_host = test_device == RAFTER_CPU;
    const int place = random_below(4) > 0 && shift == 0 && on_host ? AGAINST_THE_NEXT_PAGE : shift;
    array->bytes = (size_t)((place == AGAINST_THE_NEXT_PAGE ? end_of(view, first) : span) * size);
    const size_t words = (size_t)ceil_div(span * size, sizeof(uint64_t));
    array->host = zeroed(words, sizeof(uint64_t));
    for (size_t i = 0; i < words; i++)
        memcpy(array->host + i * sizeof(uint64_t), &(uint64_t){random_bits()}, sizeof(uint64_t));
    array->guard = guard_make(on_host, array->bytes, place);
    array->device = array->guard.data;
    view->data = array->device + first * size;
    for (int axis = 0; axis < view->rank && layout & WILD_STRIDES; axis++)
        if (view->shape[axis] == 1)
            view->strides[axis] = random_below(2) ? INT64_MAX : INT64_MIN;
}

struct array array_make(rafter_dtype dtype, int64_t rank, const int64_t *shape, int layout)
{
    struct array array = {.view = rafter_array_view(NULL, test_device, dtype, rank, shape)};
    int shift = layout & SHIFTED ? (int)rafter_dtype_size(dtype) << random_below(3) : 0;
    shift += layout & MISALIGNED ? 1 + (int)random_below(3) : 0;
    int64_t first = 0;
    const int64_t span = choose_strides(&array.view, layout, &first);
    allocate(&array, layout, span, first, shift);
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
    int64_t first = 0;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t stride = layout & ROWS_BROADCAST << axis ? 0 : axis == inner ? step : pitch;
        const bool reversed = layout & ROWS_REVERSED << axis;
        array.view.strides[axis] = reversed ? -stride : stride;
        first += reversed ? max64(shape[axis] - 1, 0) * stride : 0;
    }
    /* A canary alone would not show an access to the line after the last. */
    allocate(&array, layout, (shape[1 - inner] + 1) * pitch, first,
             (layout & ONE_ELEMENT_IN ? (int)rafter_dtype_size(dtype) : 0) +
                 (layout & ONE_BYTE_IN ? 1 : 0));
    return array;
}

void array_move_to_host(struct array *array)
{
    if (!array->guard.on_host)
        place_buffer(array, true, (int)((uintptr_t)array->device % 64));
    array->view.device = RAFTER_CPU;
}

void array_shift(struct array *array, int bytes)
{
    place_buffer(array, array->guard.on_host, bytes);
}

struct array array_make_scratch(size_t bytes)
{
    const struct array array = array_make(RAFTER_UINT8, 1, (int64_t[]){(int64_t)bytes},
                                          random_below(3) ? CONTIGUOUS : SHIFTED | MISALIGNED);
    memset(array.host, 0xff, array.bytes);
    array_upload(&array);
    return array;
}

void array_free(struct array *array)
{
    guard_free(&array->guard);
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

bool array_is_unchanged(const struct array *array)
{
    char *found = array_download(array);
    const bool same = memcmp(found, array->host, array->bytes) == 0;
    free(found);
    return same;
}

char *array_download(const struct array *array)
{
    char *found = zeroed(array->bytes, 1);
    assert_ok(rafter_copy(test_queue, found, array->device, array->bytes));
    return found;
}
