/* Drawing the training vectors. */
#ifndef RAFTER_VPQ_SAMPLE_H
#define RAFTER_VPQ_SAMPLE_H

#include "vpq/backends.h"

/* Allocates sample->values and fills it with distinct rows of x or the reader, in a random order,
 * so that its first rows are a fair sample too. The caller frees it, even after a failure. */
rafter_status vpq_draw_sample(const rafter_queue *queue, const rafter_vpq_train_args *args,
                              uint64_t *random, struct vpq_sample *sample);

#endif
