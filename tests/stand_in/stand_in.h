/* A stand-in for NVIDIA's driver and cuFFT, which needs no GPU, and what a test controls of it.
 *
 * It keeps account of all that it hands out, and refuses what the driver's documentation forbids.
 * Work is done at once and in order. Kernels do not run, so device memory holds what was copied
 * there, and otherwise zeros. Its addresses are never used twice, and the host cannot read them.
 *
 * It has each of these cards, or those that STAND_IN_CARDS names, as in "T4 A100". It supports
 * CUDA 13.0, or STAND_IN_VERSION, as in 12040. */
#ifndef RAFTER_STAND_IN_H
#define RAFTER_STAND_IN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* SLICE is a small share of an H100, as a virtual machine or MPS gives. */
enum stand_in_card { H100, A100, A10, L4, T4, V100, RTX5090, SLICE, CARDS };

/* The library exports one, as stand_in_controls. */
struct stand_in {
    /* If set, each call asks this first, and fails with any result but 0. A call that gives
     * something back still does so, as a real one does when it reports an earlier kernel's error.
     */
    int (*result_of)(const char *call);
    /* If set, this is given each valid launch, and may do the kernel's work. */
    void (*run_kernel)(const char *name, const void *parameter);
    int64_t taken_bytes; /* Of each card's memory, by other programs. */

    _Atomic int64_t misuses; /* Calls that were invalid. Each is described on standard error. */
    /* Blocks of memory, streams, events and FFT plans, and pools that keep free memory. */
    int64_t (*count_held)(void);
    /* Whether the calling thread has no current context, and the capture mode that it began with.
     */
    bool (*thread_is_clean)(void);
    /* Where the host can reach a device address. NULL if it is not one. */
    void *(*contents)(const void *address);
};

#endif
