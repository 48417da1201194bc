/* FFTW, opened at first use. Each precision is a library of its own. */
#ifndef RAFTER_NUFFT_FFTW_H
#define RAFTER_NUFFT_FFTW_H

#include "nufft/fft_lines.h"

/* FFTW's fftw_iodim64. Strides are in complex numbers. */
struct fftw_axis {
    ptrdiff_t length, in_stride, out_stride;
};

struct fftw {
    void *(*plan)(int rank, const struct fftw_axis *axes, int batch_rank,
                  const struct fftw_axis *batch_axes, void *in, void *out, int sign,
                  unsigned flags);
    void (*execute)(void *plan, void *in, void *out);
    void (*destroy_plan)(void *plan);
};

/* NULL if it is missing, or cannot be made safe for threads. */
const struct fftw *fftw_find(bool single);

const char *fftw_file(bool single);

/* Plans the transform of one tile into another, with the sign -1. */
rafter_status fftw_plan_tile(const struct fftw *fftw, int64_t lanes, struct fft_lines *lines);

#endif
