/* A rafter_nufft. */
#ifndef RAFTER_NUFFT_PLAN_H
#define RAFTER_NUFFT_PLAN_H

#include "core/lock.h"
#include "nufft/design.h"

/* What setting points replaces. */
struct nufft_setting {
    /* On the heap, since the back end keeps its address. Its kernel is designed as it is opened. */
    struct nufft_grid *grid;
    struct nufft_parts parts; /* None is open if there is nothing to sum. */
    const char *fft;
    double tolerance;
    int64_t n_points, n_targets;
};

struct rafter_nufft {
    int device;
    const struct nufft_backend *backend;
    struct nufft_problem problem;
    struct lock lock; /* On the setting. */
    struct nufft_setting setting;
};

/* The lock is the one part of a const plan that changes. */
void nufft_lock_to_read(const rafter_nufft *plan);
void nufft_unlock(const rafter_nufft *plan);

#endif
