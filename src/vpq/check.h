/* Checking the arguments that several of the public calls share. */
#ifndef RAFTER_VPQ_CHECK_H
#define RAFTER_VPQ_CHECK_H

#include <rafter/vpq.h>

/* As a dtype, any that a vector may have. */
#define ANY_VECTOR ((rafter_dtype)0)

enum { ANY_LENGTH = -1 };

enum array_use {
    ARRAY_READ,
    ARRAY_WRITTEN,
    ARRAY_PLANNED /* In a query for scratch, where it need not have data yet. */
};

struct array_rule {
    const char *name;
    enum array_use use;
    rafter_dtype dtype;
    const char *axes; /* As vpq.h names them: "[n, dim]". */
    int64_t rank;
    int64_t shape[3];
};

static inline struct array_rule vpq_codes_rule(enum array_use use, int64_t n, int64_t row_bytes)
{
    return (struct array_rule){"codes", use, RAFTER_UINT8, "[n, row_bytes]", 2, {n, row_bytes}};
}

/* Checks that an array is there, on this device or the host, and follows the rule. */
rafter_status vpq_check_array(int device, const rafter_array *array, struct array_rule rule);

/* dim may be ANY_LENGTH. */
rafter_status vpq_check_vectors(int device, const char *name, enum array_use use,
                                const rafter_array *x, int64_t dim);

/* Checks that one of two arguments is given, and not both. */
rafter_status vpq_check_either(const char *name, const void *given, const char *other_name,
                               const void *other);

/* A checked output, with row-major strides even on its axes of length 1. */
static inline rafter_array vpq_output(const rafter_array *array)
{
    return rafter_array_view(array->data, array->device, array->dtype, array->rank, array->shape);
}

#endif
