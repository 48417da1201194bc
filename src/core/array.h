/* Checking array views, naming them in errors, and reading their layout. */
#ifndef RAFTER_CORE_ARRAY_H
#define RAFTER_CORE_ARRAY_H

#include <rafter/core.h>

#include <stdbool.h>

/* No array may span more, so sums and small multiples of sizes cannot overflow. */
#define ARRAY_MAX_BYTES ((int64_t)1 << 48)

/* An argument, or an item of one: "x" when item is negative, else "tables[3]". */
struct array_name {
    const char *argument;
    int64_t item;
};

/* Text for an error message, returned by value so that it can be used in an argument list. */
struct text {
    char chars[192];
};

struct text name_text(struct array_name name);
struct text shape_text(const rafter_array *array);
struct text device_text(int device);

/* Refuses NULL, and checks the type, the rank, the shape and the span of the strides. */
rafter_status array_check_layout(const rafter_array *array, struct array_name name);

/* Checks that an array with elements has data, on this device. */
rafter_status array_check_data(const rafter_array *array, struct array_name name, int device);

/* The rest are for an array whose layout was checked. */

int64_t array_elements(const rafter_array *array);

/* 0 for an axis of length 0 or 1. Its stride may be anything, and must neither overflow nor count
 * against alignment. */
int64_t array_stride_bytes(const rafter_array *array, int64_t axis);

/* Whether it is row-major, with no gaps. */
bool array_is_contiguous(const rafter_array *array);

/* A view of count items of the first axis. */
rafter_array array_slice(const rafter_array *array, int64_t first, int64_t count);

#endif
