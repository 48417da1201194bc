/* Fourier sums at scattered points, to a given tolerance.
 *
 *   type 1, points to modes     f[k] = sum over j of c[j] exp(sign i k . x[j])
 *   type 2, modes to points     c[j] = sum over k of f[k] exp(sign i k . x[j])
 *   type 3, points to targets   f[t] = sum over j of c[j] exp(sign i s[t] . x[j])
 *
 * An axis of n modes has the integers k from -floor(n / 2) to floor((n - 1) / 2). The period is
 * then 2 pi, and any finite coordinate is folded into it. Type 3 has no period.
 *
 * Axes are in row-major order: points[0] goes with modes[0], which is an array's slowest axis. That
 * is the order of FINUFFT's Python interface, and the reverse of its C interface's.
 *
 * A plan belongs to the device of the queue that made it, and works with any queue of that device.
 * Several threads may use it at once: executions run side by side, and setting points takes turns
 * with them. Nothing may run beside its destruction.
 *
 * Every array is on that device, and may have any strides. It starts on a multiple of its real
 * type's size, or on a GPU of its element's. */
#ifndef RAFTER_NUFFT_H
#define RAFTER_NUFFT_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rafter_nufft rafter_nufft;

typedef struct rafter_nufft_create_args {
    size_t struct_size;
    int32_t type;     /* 1, 2 or 3 */
    int32_t dim;      /* 1, 2 or 3 */
    int64_t modes[3]; /* The first dim are read, except by type 3. */
    /* The relative L2 error is at most twice this, or for type 3 four times. If that cannot be met,
     * the plan does its best, which rafter_nufft_describe reports. 0 means 1e-6. */
    double tolerance;
    rafter_dtype dtype; /* Of the data: complex64 or complex128 */
    int32_t sign;       /* 1 or -1. 0 means -1 for type 2, and otherwise 1. */
    /* Nonzero orders an axis as an FFT does: k from 0 up, then the negative. Otherwise k rises. */
    int32_t fft_order;
    /* Nonzero makes type 1 only spread, and type 2 only interpolate, with a kernel whose peak is 1.
     * modes is then the grid, at least twice the kernel's width on each axis. Of n cells, cell l
     * lies at -pi + 2 pi l / n, whatever sign and fft_order are. */
    int32_t spread_only;
    /* Only with spread_only: the kernel is the one that meets the tolerance on a grid this many
     * times finer than its modes. Above 1; more than 3 counts as 3, and 0 means 2. */
    double upsampling;
} rafter_nufft_create_args;

/* Fails with RAFTER_ERROR_MEMORY if the device is too small for any grid that would do. */
RAFTER_API rafter_status rafter_nufft_create(const rafter_queue *queue,
                                             const rafter_nufft_create_args *args,
                                             rafter_nufft **plan);

/* Waits for the whole device, which spoils a graph capture that any thread has begun there. Destroy
 * it after the last launch of any CUDA graph that captured calls on it. NULL is ignored. */
RAFTER_API void rafter_nufft_destroy(rafter_nufft *plan);

/* One array for each of the dim axes, and NULL for the rest. All are float32 or all float64,
 * whichever precision the plan has. */
typedef struct rafter_nufft_set_points_args {
    size_t struct_size;
    const rafter_array *points[3];  /* x: each [n_points] */
    const rafter_array *targets[3]; /* s, for type 3 only: each [n_targets] */
} rafter_nufft_set_points_args;

/* Copies the points, in place of any earlier ones, and chooses the kernel and the grid for them. It
 * waits as rafter_nufft_destroy does, so the arrays may then change, and it ends the use of any
 * CUDA graph that captured the plan. A NaN or an infinity gives RAFTER_ERROR_VALUE, and a message
 * with its position. After any failure the plan is as it was. */
RAFTER_API rafter_status rafter_nufft_set_points(const rafter_queue *queue, rafter_nufft *plan,
                                                 const rafter_nufft_set_points_args *args);

/* Both arrays have the plan's dtype. Values at points are [n_points], at targets [n_targets], and
 * at modes [modes[0], ..., modes[dim - 1]]. For a batch, both have one more axis in front, of any
 * length. */
typedef struct rafter_nufft_execute_args {
    size_t struct_size;
    const rafter_array *in;
    const rafter_array *out; /* Shares no memory with in. */
    /* Nonzero applies the conjugate transpose, so in and out exchange their shapes. */
    int64_t adjoint;
    void *scratch; /* May be NULL (see Scratch in core.h). */
    size_t scratch_bytes;
} rafter_nufft_execute_args;

/* A sum of no terms is 0. On a GPU it never waits, so a CUDA graph can capture it. */
RAFTER_API rafter_status rafter_nufft_execute(const rafter_queue *queue, const rafter_nufft *plan,
                                              const rafter_nufft_execute_args *args);

/* The scratch that rafter_nufft_execute needs for these very arguments and the present points. The
 * arrays' addresses do not count, and may be NULL. */
RAFTER_API rafter_status rafter_nufft_execute_scratch(const rafter_queue *queue,
                                                      const rafter_nufft *plan,
                                                      const rafter_nufft_execute_args *args,
                                                      size_t *bytes);

/* The kernel and the grid depend on the points. Until there are some, they are those for one point
 * a mode, or for type 3 one point and one target. */
typedef struct rafter_nufft_info {
    size_t struct_size;
    double tolerance;      /* The one that is met: as asked, or else the best that can be. */
    double upsampling;     /* That the kernel is made for. The grid is at least so much finer. */
    int64_t grid[3];       /* Cells on each axis; 1 past dim. */
    int64_t n_points;      /* -1 until points are set. */
    int64_t n_targets;     /* 0 except for type 3. */
    int64_t plan_bytes;    /* That the plan holds on its device. */
    int64_t scratch_bytes; /* That one transform takes besides: enough for either direction. */
    int32_t kernel_width;  /* In cells, from 2 to 16. */
    int32_t device;
    char fft[16]; /* "fftw", "builtin" or "cufft"; empty while the plan has no use for one. */
} rafter_nufft_info;

RAFTER_API rafter_status rafter_nufft_describe(const rafter_nufft *plan, rafter_nufft_info *info);

#ifdef __cplusplus
}
#endif

#endif
