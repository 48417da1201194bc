/* NVIDIA's cuFFT, opened at first use. The declarations follow its ABI. */
#ifndef RAFTER_NUFFT_CUFFT_H
#define RAFTER_NUFFT_CUFFT_H

#include <rafter/core.h>

enum {
    CUFFT_ALLOC_FAILED = 2,
    CUFFT_MISSING_DEPENDENCY = 0x11,
    CUFFT_NVRTC_FAILURE = 0x12,
    CUFFT_NVJITLINK_FAILURE = 0x13,

    CUFFT_C2C = 0x29,
    CUFFT_Z2Z = 0x69,
};

#define CUFFT_FUNCTIONS(X)                                                                         \
    X(cufftCreate, (int *plan))                                                                    \
    X(cufftDestroy, (int plan))                                                                    \
    X(cufftSetAutoAllocation, (int plan, int allocates))                                           \
    X(cufftMakePlanMany64,                                                                         \
      (int plan, int rank, int64_t *sizes, int64_t *in_sizes, int64_t in_stride,                   \
       int64_t in_distance, int64_t *out_sizes, int64_t out_stride, int64_t out_distance,          \
       int type, int64_t batch, size_t *work_bytes))                                               \
    X(cufftSetStream, (int plan, void *stream))                                                    \
    X(cufftSetWorkArea, (int plan, void *work))                                                    \
    X(cufftExecC2C, (int plan, void *in, void *out, int sign))                                     \
    X(cufftExecZ2Z, (int plan, void *in, void *out, int sign))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration. */
#define CUFFT_POINTER(name, parameters) int(*name) parameters;
extern struct cufft {
    CUFFT_FUNCTIONS(CUFFT_POINTER)
} cufft;

/* After a failure it looks again, since a framework may have loaded cuFFT meanwhile. */
rafter_status cufft_open(void);

rafter_status cufft_check(int result, const char *function);

#define CUFFT(name, ...) cufft_check(cufft.name(__VA_ARGS__), #name)

#endif
