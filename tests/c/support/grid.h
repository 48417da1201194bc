/* Fast access to the elements of a matrix of floats, or of what broadcasts to one. */
#ifndef RAFTER_TESTS_GRID_H
#define RAFTER_TESTS_GRID_H

#include "arrays.h"

#include <string.h>

/* An array's elements in one copy of its buffer. Strides are in bytes, and 0 where it broadcasts.
 */
struct grid {
    char *data;
    int64_t strides[2];
    const float *values; /* Of each bit pattern of a 16-bit type. NULL for float32. */
};

struct grid grid_of(const struct array *array, char *buffer);

static inline char *grid_at(const struct grid *grid, int64_t row, int64_t col)
{
    return grid->data + row * grid->strides[0] + col * grid->strides[1];
}

static inline void grid_store(const struct grid *grid, int64_t row, int64_t col, const void *from)
{
    if (grid->values)
        memcpy(grid_at(grid, row, col), from, sizeof(uint16_t));
    else
        memcpy(grid_at(grid, row, col), from, sizeof(float));
}

static inline double grid_load(const struct grid *grid, int64_t row, int64_t col)
{
    if (grid->values) {
        uint16_t bits;
        memcpy(&bits, grid_at(grid, row, col), sizeof bits);
        return grid->values[bits];
    }
    float value;
    memcpy(&value, grid_at(grid, row, col), sizeof value);
    return value;
}

/* Enough rows that threads do not queue for their next task. */
static inline int64_t rows_per_task(int64_t cols)
{
    return ceil_div(1024, max64(cols, 1));
}

#endif
