#include "vpq/reader.h"

#include "core/error.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

rafter_status vpq_check_reader(const char *name, const rafter_row_reader *reader)
{
    if (!reader->read)
        return REFUSE("%s has no function: its read is NULL", name);
    if (reader->rows < 0)
        return REFUSE("%s has %" PRId64 " rows, which is negative", name, reader->rows);
    return RAFTER_OK;
}

rafter_status vpq_read_row(const char *name, const rafter_row_reader *reader, int64_t row,
                           float *values, bool *finite)
{
    const int error = reader->read(reader->context, row, values);
    if (error != 0) {
        errno = error;
        error_set("%s could not read row %" PRId64 ": %m", name, row);
        errno = error;
        return RAFTER_ERROR_FILE;
    }
    int finite_values = 0;
    for (int64_t i = 0; i < reader->dim; i++)
        finite_values += isfinite(values[i]) != 0;
    *finite = finite_values == reader->dim;
    return RAFTER_OK;
}

static int by_row(const void *left, const void *right)
{
    const struct row_request *a = left;
    const struct row_request *b = right;
    return (a->row > b->row) - (a->row < b->row);
}

void vpq_sort_requests(struct row_request *requests, int64_t count)
{
    qsort(requests, (size_t)count, sizeof *requests, by_row);
}
