#include "grid.h"

#include "numbers.h"

/* number_load is too slow to call for each element. */
static const float *values_of(rafter_dtype dtype)
{
    static float tables[2][1 << 16];
    if (dtype == RAFTER_FLOAT32)
        return NULL;
    float *table = tables[dtype == RAFTER_FLOAT16];
    if (table[1] == 0)
        for (int bits = 0; bits < 1 << 16; bits++)
            table[bits] = (float)number_load(dtype, (const char *)&(uint16_t){(uint16_t)bits});
    return table;
}

struct grid grid_of(const struct array *array, char *buffer)
{
    const rafter_array *view = &array->view;
    struct grid grid = {.values = values_of(view->dtype)};
    grid.data = buffer + ((char *)view->data - array->device);
    for (int64_t axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] > 1)
            grid.strides[axis + 2 - view->rank] =
                view->strides[axis] * (int64_t)rafter_dtype_size(view->dtype);
    return grid;
}
