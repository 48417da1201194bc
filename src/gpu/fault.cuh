/* Noting a fault in the queue's record. */
#ifndef RAFTER_GPU_FAULT_CUH
#define RAFTER_GPU_FAULT_CUH

#include "core/fault.h"

/* The first fault stays until the host reports it; later ones are dropped. */
__device__ inline void note_fault(fault_record *record, const fault &found)
{
    volatile fault_record *seen = record;
    const uint32_t reported = seen->reported;
    /* The record is across the bus, where reads overlap but atomics go one at a time. */
    if (seen->claimed != reported ||
        atomicCAS(&record->claimed, reported, reported + 1) != reported)
        return;
    record->fault = found;
    __threadfence_system();
    seen->ready = reported + 1;
}

#endif
