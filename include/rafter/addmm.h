/* A matrix product with a fused bias and activation. */
#ifndef RAFTER_ADDMM_H
#define RAFTER_ADDMM_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rafter_activation {
    RAFTER_ACTIVATION_NONE = 0,
    RAFTER_ACTIVATION_RELU = 1, /* max(z, 0) */
    RAFTER_ACTIVATION_SILU = 2, /* z / (1 + exp(-z)) */
    RAFTER_ACTIVATION_GELU = 3  /* z (1 + erf(z / sqrt 2)) / 2 */
} rafter_activation;

/* All arrays are on the queue's device and have one type: bfloat16, float16 or float32. They may
 * have any strides. m, n and k are each less than 2^31. The numbers are on the host. */
typedef struct rafter_addmm_args {
    size_t struct_size;
    const rafter_array *bias;       /* NULL, or any shape that broadcasts to [m, n], such as [n] */
    const rafter_array *x;          /* [m, k] */
    const rafter_array *w;          /* [k, n] */
    const rafter_array *out;        /* [m, n] */
    const rafter_array *preact_out; /* NULL, or [m, n] for the value before the activation */
    const double *alpha;            /* NULL means 1. If it is 0 as a float, x and w are not read. */
    const double *beta;             /* NULL means 1. If it is 0 as a float, bias is not read. */
    const int64_t *activation_cols; /* How many leading columns are activated. NULL means all. */
    rafter_activation activation;
    int32_t allow_tf32; /* Nonzero lets a GPU round float32 x and w to 11 significant bits. */
    void *scratch;      /* May be NULL (see Scratch in core.h). */
    size_t scratch_bytes;
} rafter_addmm_args;

/* out = activation(alpha x w + beta bias)
 *
 * All of it is computed in float32, and each output is rounded once. On one device, the same values
 * with the same shapes, strides, alignment and options give the same bits, whatever the number of
 * threads. bias may be the same view as out; otherwise neither an output nor the scratch may share
 * memory with any other argument.
 *
 * It does not wait for the GPU, so a CUDA graph can capture it. */
RAFTER_API rafter_status rafter_addmm(const rafter_queue *queue, const rafter_addmm_args *args);

/* The scratch that rafter_addmm needs for these very arguments, which is often none. A smaller
 * product may need more. Of the arrays' addresses only the alignment counts, up to 16 bytes, and
 * data that is NULL counts as aligned. */
RAFTER_API rafter_status rafter_addmm_scratch(const rafter_queue *queue,
                                              const rafter_addmm_args *args, size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
