/* One pass of an FFT: each line along one axis is copied into a tile, transformed and copied out.
 */
#ifndef RAFTER_NUFFT_FFT_PASS_H
#define RAFTER_NUFFT_FFT_PASS_H

#include "nufft/fft_lines.h"

/* The cells of an axis that count: its first head, and its last tail. */
struct fft_span {
    int64_t length, head, tail;
};

/* The cells between neighbours along a line, between lines, and between planes of lines. */
struct fft_strides {
    int64_t cell, line, plane;
};

/* What a pass multiplies cell k of line j by: exp(sign 2 pi i j k / n), for a long FFT of n cells.
 */
struct fft_twist {
    char *lanes;           /* A tile of the factors of the first lines, for the sign -1. */
    double *coarse, *fine; /* Roots of unity: at multiples of 2^fine_bits, and below it. */
    int fine_bits;
};

struct fft_pass {
    const struct fft_lines *transform;
    struct fft_span read;    /* Of a line. The rest are taken as zero. */
    struct fft_span written; /* Of a line. */
    struct fft_span lines, planes;
    struct fft_strides from, to;
    const struct fft_twist *twist; /* Or NULL. It needs tiles with contiguous rows. */
};

int64_t fft_pass_scratch_bytes(const struct fft_engine *engine, const struct fft_pass *pass,
                               int threads);

/* scratch starts on a cache line. */
void fft_pass_run(const struct fft_engine *engine, const struct fft_pass *pass, int threads,
                  const char *from, char *to, int sign, char *scratch);

#endif
