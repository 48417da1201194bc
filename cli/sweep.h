/* TVM's workload over a product of launch shapes. */
#ifndef RAFTER_CLI_SWEEP_H
#define RAFTER_CLI_SWEEP_H

#include "flags.h"

struct sweep {
    rafter_bandwidth_sweep_args args;
    struct number_list bx, tx, vec;
    const rafter_bandwidth_shape *best; /* NULL if every shape was skipped. */
};

/* With TVM's defaults. */
struct sweep default_sweep(void);

/* The caller frees args.shapes, even if this fails. */
int run_sweep(const rafter_queue *queue, struct sweep *sweep);

/* Of A and B together. */
int64_t sweep_bytes(const struct sweep *sweep);

#endif
