/* Choosing the kernel and the grid: a pure function of the problem and the device's costs. */
#ifndef RAFTER_NUFFT_DESIGN_H
#define RAFTER_NUFFT_DESIGN_H

#include "nufft/backends.h"
#include "nufft/forced.h"

struct nufft_problem {
    rafter_nufft_create_args args; /* Checked, with its defaults filled in and modes 1 past dim. */
    struct nufft_forced forced;
    struct nufft_costs costs;
    int64_t memory_bytes; /* The device's. */
};

/* What a design needs to know of the points, and of type 3's targets. */
struct nufft_cloud {
    int64_t count;
    struct nufft_extent extent;
};

struct nufft_design {
    struct nufft_grid grid; /* Of its kernel, only the width and the upsampling are set. */
    struct nufft_mapping points, targets;
    double tolerance; /* That it meets. */
};

/* Finds the quickest design that meets the tolerance, and fits the device's memory. */
rafter_status nufft_design(const struct nufft_problem *problem, const struct nufft_cloud *points,
                           const struct nufft_cloud *targets, struct nufft_design *design);

#endif
