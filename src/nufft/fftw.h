/* FFTW, opened at first use. Each precision is a library of its own. */
#ifndef RAFTER_NUFFT_FFTW_H
#define RAFTER_NUFFT_FFTW_H

#include "nufft/fft_lines.h"

enum { FFTW_FORWARD = -1, FFTW_DESTROY_INPUT = 1, FFTW_ESTIMATE = 1 << 6 };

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
    char *(*describe_plan)(void *plan); /* The caller frees it. */
};

/* NULL if it is missing, or cannot be made safe for threads. */
const struct fftw *fftw_find(bool single);

const char *fftw_file(bool single);

/* Whether other code has told the planner to use threads. Every plan then starts FFTW's own beside
 * Rafter's, and in a forked child waits for ever for those of the parent. */
bool fftw_uses_threads(const struct fftw *fftw);

/* Plans the transform of one tile into another, with the sign -1. */
rafter_status fftw_plan_tile(const struct fftw *fftw, int64_t lanes, struct fft_lines *lines);

#endif
