/* Reports what a device's memory delivers. */
#ifndef RAFTER_CLI_CEILINGS_H
#define RAFTER_CLI_CEILINGS_H

#include "device.h"

void print_ceilings(const struct device *device, const rafter_bandwidth_rates *rates);
void json_ceilings(struct json *json, const struct device *device,
                   const rafter_bandwidth_rates *rates);

/* From the slowest to the fastest, as a fraction of the median. */
static inline double relative_spread(rafter_measurement measured)
{
    return (measured.max - measured.min) / measured.median;
}

#endif
