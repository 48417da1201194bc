/* The spreading kernel, nearly a prolate spheroidal wave function, with a peak of 1. Shared with
 * device code.
 *
 * A point at u, in cells, touches the width cells from first = ceil(u - width / 2). Cell first + i
 * gets the weight p_i(offset), where offset = 2 (first - u) + width - 1 lies in [-1, 1]. */
#ifndef RAFTER_NUFFT_KERNEL_H
#define RAFTER_NUFFT_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define NUFFT_SHARED static __host__ __device__ __forceinline__
#else
#define NUFFT_SHARED static inline
#endif

enum {
    NUFFT_MIN_WIDTH = 2,
    NUFFT_MAX_WIDTH = 16, /* In either precision. */
    NUFFT_MAX_TERMS = 16,
    NUFFT_SPECTRUM_TERMS = 20,
};

/* The coefficients of each polynomial: a constant in a kernel that is compiled for one width. */
#define NUFFT_TERMS(width, single)                                                                 \
    ((single) && (width) > 7 ? 9 : (width) > 13 ? 14 : (width) + ((width) < 6) + ((width) < 12))

struct nufft_kernel {
    /* By Horner's rule, p_i = horner[0][i], and then p_i = p_i * offset + horner[t][i] for each
     * later t below NUFFT_TERMS. Columns from width on are zero. The kernel is even, so
     * p_i(offset) = p_(width-1-i)(-offset). Single precision rounds these to float. */
    double horner[NUFFT_MAX_TERMS][NUFFT_MAX_WIDTH];
    /* The kernel's Fourier transform: a Chebyshev series in 2 (2 upsampling frequency)^2 - 1. */
    double spectrum[NUFFT_SPECTRUM_TERMS];
    double upsampling;
    int64_t width;
};

/* One over the kernel's Fourier transform, at a frequency in cycles a cell of at most
 * 1 / (2 upsampling). Mode k of an axis of n cells has the frequency k / n. */
NUFFT_SHARED double nufft_correction(const struct nufft_kernel *kernel, double frequency)
{
    const double share = 2 * kernel->upsampling * frequency;
    const double y = 2 * share * share - 1;
    double next = 0;
    double after = 0;
    for (int term = NUFFT_SPECTRUM_TERMS - 1; term > 0; term--) {
        const double sum = 2 * y * next + (kernel->spectrum[term] - after);
        after = next;
        next = sum;
    }
    return 1 / (y * next + (kernel->spectrum[0] - after));
}

void nufft_kernel_design(int width, double upsampling, bool single, struct nufft_kernel *kernel);

#endif
