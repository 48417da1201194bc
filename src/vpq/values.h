/* Reading vectors on the host. */
#ifndef RAFTER_VPQ_VALUES_H
#define RAFTER_VPQ_VALUES_H

#include "core/fault.h"

#include <stdbool.h>

/* Converts a row of a matrix of vectors on the host. Returns whether all of it is finite. */
bool vpq_load_row(const rafter_array *x, int64_t row, float *values);

/* Keeps the lowest of the rows that threads note, so that an error does not depend on timing. */
void vpq_note_row(_Atomic int64_t *lowest, int64_t row);

static inline rafter_status vpq_not_finite(enum fault_kind kind, int64_t row)
{
    return fault_report(&(struct fault){.kind = kind, .position = row});
}

/* Scales finite values to length 1, unless all are zero. Their squares need not be in range. */
void vpq_normalise(float *values, int64_t dim);

/* Copies rows of a matrix on the host, of any type, next to each other. */
void vpq_pack_rows(const rafter_array *matrix, int64_t first, int64_t count, void *packed);

#endif
