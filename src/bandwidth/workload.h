/* The sweep's input, and the sums that it must give. */
#ifndef RAFTER_BANDWIDTH_WORKLOAD_H
#define RAFTER_BANDWIDTH_WORKLOAD_H

#include "bandwidth/jobs.h"

#include <stdbool.h>

/* A repeats after this many elements. It is prime, so that no usual stride lines up with it. */
enum { WORKLOAD_PERIOD = 65521 };

struct workload {
    char period[WORKLOAD_PERIOD * sizeof(double)];
    /* The sum of a column, by where in the period the column starts. */
    char sums[WORKLOAD_PERIOD * sizeof(double)];
    bool summed[WORKLOAD_PERIOD];
};

/* Draws a period of random elements, and writes the B that the job must then give. */
void workload_make(const struct reduce_job *job, struct workload *workload, char *expected);

#endif
