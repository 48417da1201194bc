/* Noting a fault in the queue's record. */
#ifndef RAFTER_GPU_FAULT_CUH
#define RAFTER_GPU_FAULT_CUH

#include "core/fault.h"

/* The first fault stays until the host reports it; later ones are dropped. */
__device__ inline void note_fault(fault_record *record, const fault &found)
{
    /* The record is across the bus, where reads overlap but atomics go one at a time. */
    if (*static_cast<volatile uint32_t *>(&record->claimed) || atomicExch(&record->claimed, 1))
        return;
    record->fault = found;
    __threadfence_system();
    *static_cast<volatile uint32_t *>(&record->ready) = 1;
}

#endif
