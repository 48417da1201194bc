/* A fault in the data that only the running kernel can see. Shared with device code. */
#ifndef RAFTER_CORE_FAULT_H
#define RAFTER_CORE_FAULT_H

#include <rafter/core.h>

enum fault_kind {
    FAULT_NONE,
    FAULT_SELECT_INDEX,
    FAULT_ADD_INDEX,
    /* In these, position is a row. */
    FAULT_TRAIN_VALUE,
    FAULT_ENCODE_VALUE,
    FAULT_QUERY_VALUE,
    FAULT_REFINE_VALUE,
    FAULT_DECODE_LABEL,
};

struct fault {
    int64_t kind;
    int64_t group, position, value, limit;
};

/* A queue's record, in host memory that the GPU can write. Atomics do not hold across the bus, so
 * each counter has one side that writes it. The record is free while all three are equal. */
struct fault_record {
    uint32_t claimed;  /* The GPU thread that advances this fills in the fault, */
    uint32_t ready;    /* and then advances this. */
    uint32_t reported; /* The host advances this. */
    struct fault fault;
};

/* Turns a fault into a status and a message. */
rafter_status fault_report(const struct fault *fault);

#endif
