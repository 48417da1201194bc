/* Moving a caller's arrays to and from the host's own memory. */
#ifndef RAFTER_VPQ_TRANSFER_H
#define RAFTER_VPQ_TRANSFER_H

#include <rafter/core.h>

/* Copies an array of one to three axes, with any strides, to row-major memory on the host. */
rafter_status vpq_fetch(const rafter_queue *queue, const rafter_array *array, void *packed);

/* Fills a contiguous array from the host. */
rafter_status vpq_deliver(const rafter_queue *queue, const rafter_array *array, const void *packed);

#endif
