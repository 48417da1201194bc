/* The CPU's FFT of a grid, in place and on all threads.
 *
 * It is FFTW's if that can be opened, and else the built-in one. RAFTER_CPU_FFT, which is read when
 * one is made, forces "fftw" or "builtin". */
#ifndef RAFTER_NUFFT_FFT_H
#define RAFTER_NUFFT_FFT_H

#include "core/cpu.h"
#include "nufft/grid.h"

struct fft;

enum fft_direction {
    FFT_TO_MODES,   /* Only the modes' cells are wanted. The rest are left meaningless. */
    FFT_FROM_MODES, /* All but the modes' cells hold zeros. */
};

/* Cells are interleaved complex numbers of the grid's precision. strides has the cells between
 * neighbours on each of the dim axes, so rows may be padded; the last is 1. */
rafter_status fft_create(const struct nufft_grid *grid, const int64_t *strides, enum cpu_path path,
                         struct fft **fft);

/* NULL is ignored. */
void fft_destroy(struct fft *fft);

const char *fft_name(const struct fft *fft);

/* The memory that it holds. */
int64_t fft_bytes(const struct fft *fft);

int64_t fft_scratch_bytes(const struct fft *fft, int threads);

/* Any number may run at once, each with its own scratch, at any alignment. sign is 1 or -1. */
void fft_run(const struct fft *fft, int threads, void *cells, int sign,
             enum fft_direction direction, char *scratch);

#endif
