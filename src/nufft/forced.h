/* Making a plan with choices that are otherwise the cost model's, so that tests reach them all. */
#ifndef RAFTER_NUFFT_FORCED_H
#define RAFTER_NUFFT_FORCED_H

#include <rafter/nufft.h>

/* 0 leaves a choice free. */
struct nufft_forced {
    int width; /* The plan then reports the tolerance that this meets, whatever was asked. */
    double upsampling; /* From 1.25 to 3. */
};

rafter_status nufft_create_forced(const rafter_queue *queue, const rafter_nufft_create_args *args,
                                  struct nufft_forced forced, rafter_nufft **plan);

#endif
