/* What rafter bench gives each operation's benchmark, and takes from it. */
#ifndef RAFTER_CLI_BENCH_H
#define RAFTER_CLI_BENCH_H

#include "device.h"

struct bench_result {
    const char *operation;
    char name[64];
    rafter_spread seconds;
    double floor_seconds; /* What the compulsory work would take at the measured ceiling. */
};

struct bench {
    struct device device;
    rafter_bandwidth_rates ceilings;
    bool quick, as_json;
    struct bench_result *results;
    size_t result_count;
};

/* Times work from a cold cache. */
int bench_time(const struct bench *bench, rafter_status (*work)(const rafter_queue *, void *),
               void *context, rafter_spread *seconds);

/* For a result that was checked. */
int bench_report(struct bench *bench, const struct bench_result *result);

int bench_bandwidth(struct bench *bench);
int bench_index(struct bench *bench);

#endif
