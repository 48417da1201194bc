/* The measurements behind the public calls, which have checked the arguments. */
#ifndef RAFTER_BANDWIDTH_MEASURE_H
#define RAFTER_BANDWIDTH_MEASURE_H

#include <rafter/bandwidth.h>

#include "bandwidth/backends.h"

/* Times each repeat, with no warm-up. */
rafter_status bandwidth_time(const rafter_queue *queue, const rafter_time_args *args,
                             rafter_measurement *seconds);

rafter_status bandwidth_ceilings(const rafter_queue *queue, int64_t bytes,
                                 rafter_bandwidth_rates *rates);

rafter_status bandwidth_sweep(const rafter_queue *queue, const rafter_bandwidth_sweep_args *args);

static inline rafter_measurement rate_of(double bytes, rafter_measurement seconds)
{
    return (rafter_measurement){bytes / seconds.median, bytes / seconds.max, bytes / seconds.min};
}

#endif
