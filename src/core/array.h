/* Checking array views, and naming them in errors. */
#ifndef RAFTER_CORE_ARRAY_H
#define RAFTER_CORE_ARRAY_H

#include <rafter/core.h>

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

/* Checks the type, the rank, the shape and the span of the strides. */
rafter_status array_check_layout(const rafter_array *array, struct array_name name);

/* Checks that an array with elements has data, on this device. */
rafter_status array_check_data(const rafter_array *array, struct array_name name, int device);

/* For an array whose layout was checked. */
int64_t array_elements(const rafter_array *array);

#endif
