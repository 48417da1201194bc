/* What rafter bench gives each operation's benchmark, and takes from it. */
#ifndef RAFTER_CLI_BENCH_H
#define RAFTER_CLI_BENCH_H

#include "device.h"

struct bench_result {
    const char *operation;
    char name[64];
    rafter_measurement seconds;
    double floor_seconds; /* What the compulsory work would take at the measured ceiling. */
    double bytes;         /* That must move. */
    double operations;    /* For the roofline. docs/bandwidth.md says what counts. */
    bool are_flops;       /* The operations are a product's, so their rate is worth printing. */
};

struct bench {
    struct device device;
    rafter_bandwidth_rates ceilings;
    double arithmetic_ceiling; /* Flops a second; 0 until addmm has run. */
    bool quick, as_json;
    bool by_name; /* The user named the operations to run. */
    struct bench_result *results;
    size_t result_count;
};

/* Of a contiguous array. */
static inline size_t bytes_of(const rafter_array *array)
{
    return (size_t)(array->shape[0] * array->strides[0]) * rafter_dtype_size(array->dtype);
}

/* A contiguous array on the device, whose data the caller frees. */
int bench_allocate(const struct bench *bench, rafter_dtype dtype, int64_t rank,
                   const int64_t *shape, rafter_array *array);

/* Times work from a cold cache. */
int bench_time(const struct bench *bench, rafter_status (*work)(const rafter_queue *, void *),
               void *context, rafter_measurement *seconds);

/* For a result that was checked. */
int bench_report(struct bench *bench, const struct bench_result *result);

/* Gives the library's reason why the device lacks an operation, and fails if it was named. */
int bench_unavailable(const struct bench *bench, const char *operation);

int bench_bandwidth(struct bench *bench);
int bench_index(struct bench *bench);
int bench_addmm(struct bench *bench);
int bench_vpq(struct bench *bench);
int bench_nufft(struct bench *bench);

#endif
