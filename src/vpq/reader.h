/* Taking vectors from a caller's rafter_row_reader. */
#ifndef RAFTER_VPQ_READER_H
#define RAFTER_VPQ_READER_H

#include <rafter/vpq.h>

#include <stdbool.h>

rafter_status vpq_check_reader(const char *name, const rafter_row_reader *reader);

/* Asks a reader for a row. If it fails, errno is what it returned. */
rafter_status vpq_read_row(const char *name, const rafter_row_reader *reader, int64_t row,
                           float *values, bool *finite);

/* A row that is wanted, and the place that wants it. */
struct row_request {
    int64_t row, place;
};

/* Puts requests in the rising order that a reader is promised. */
void vpq_sort_requests(struct row_request *requests, int64_t count);

#endif
