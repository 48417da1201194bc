/* Moving a caller's arrays to and from the host's own memory. */
#ifndef RAFTER_VPQ_TRANSFER_H
#define RAFTER_VPQ_TRANSFER_H

#include <rafter/vpq.h>

#include <stdbool.h>

/* Copies an array of one to three axes, with any strides, to row-major memory on the host. */
rafter_status vpq_fetch(const rafter_queue *queue, const rafter_array *array, void *packed);

/* Fills a contiguous array from the host. */
rafter_status vpq_deliver(const rafter_queue *queue, const rafter_array *array, const void *packed);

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
