/* What the CPU and the GPU each provide. grid.h says what a transform's steps are.
 *
 * Arguments have been checked, and arrays are on the queue's device. Every call but execute and
 * clear waits for its work. A call that fails leaves nothing to close. */
#ifndef RAFTER_NUFFT_BACKENDS_H
#define RAFTER_NUFFT_BACKENDS_H

#include "nufft/grid.h"
#include "queue/queue.h"

/* What one transform takes, in any one unit of time. Only the ratios matter. */
struct nufft_costs {
    double point[NUFFT_MAX_WIDTH + 1]; /* To spread or interpolate one, by the kernel's width. */
    double touch[NUFFT_MAX_WIDTH + 1]; /* For each cell that any point touches, likewise. */
    double cell;                       /* To zero, correct and copy one. */
    double fft;                        /* For each cell, and each factor of 2 in their number. */
    double power_of_two_gain;          /* The share of that saved where every length is one. */
};

/* At least one point. The axes are all float32 or all float64, with any strides. */
struct nufft_coordinates {
    rafter_array axes[NUFFT_MAX_DIM]; /* [count] */
    int64_t count;
    int dim;
};

struct nufft_extent {
    double low[NUFFT_MAX_DIM], high[NUFFT_MAX_DIM];
    /* The first position on each axis that is not finite, or -1. If there is one, low and high mean
     * nothing. */
    int64_t bad[NUFFT_MAX_DIM];
};

struct nufft_points {
    struct nufft_coordinates coordinates; /* Finite. */
    struct nufft_extent extent;
    struct nufft_mapping mapping;
};

/* A back end's own state, and the memory that it holds on the device. */
struct nufft_part {
    void *state;
    int64_t bytes;
};

struct nufft_parts {
    struct nufft_part grid, points, targets; /* targets.state is NULL except for type 3. */
};

/* Neither array is empty, and each has its batch axis: [batch, count] or [batch, modes...]. */
struct nufft_job {
    rafter_array in, out;
    bool adjoint;
};

struct nufft_backend {
    void (*costs)(const rafter_queue *queue, int type, int dim, bool single,
                  struct nufft_costs *costs);
    rafter_status (*survey)(const rafter_queue *queue, const struct nufft_coordinates *coordinates,
                            struct nufft_extent *extent);

    /* What does not depend on the points: the FFT's plan, and tables of corrections. grid outlives
     * it, and new points keep it if they need the same grid. *fft names the FFT, or is left. */
    rafter_status (*open_grid)(const rafter_queue *queue, const struct nufft_grid *grid,
                               struct nufft_part *part, const char **fft);
    void (*close_grid)(void *state);

    /* Copies points or targets, in the form and order that suit it. The grid outlives it. Nothing
     * else runs on the plan meanwhile. */
    rafter_status (*open_points)(const rafter_queue *queue, void *grid_state,
                                 const struct nufft_points *points, struct nufft_part *part);
    void (*close_points)(void *state);

    /* For the working grids and all else that execute needs, whatever the arrays' strides. */
    int64_t (*scratch_bytes)(const struct nufft_parts *parts, int64_t batch, bool adjoint);
    /* Any number may run at once on the same parts. scratch starts on a multiple of
     * SCRATCH_ALIGNMENT, and holds anything. */
    rafter_status (*execute)(const rafter_queue *queue, const struct nufft_parts *parts,
                             const struct nufft_job *job, char *scratch);
    /* Zeroes an array like a job's out, for a sum of no terms. */
    rafter_status (*clear)(const rafter_queue *queue, const rafter_array *out);
};

extern const struct nufft_backend nufft_cpu, nufft_gpu;

static inline const struct nufft_backend *nufft_backend_of(const rafter_queue *queue)
{
    return queue_is_gpu(queue) ? &nufft_gpu : &nufft_cpu;
}

#endif
