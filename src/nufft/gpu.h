/* What a GPU keeps of a plan, and the steps of a transform. columns.h has the layout. */
#ifndef RAFTER_NUFFT_GPU_H
#define RAFTER_NUFFT_GPU_H

#include "gpu/launch.h"
#include "nufft/backends.h"
#include "nufft/columns.h"

/* Each part of a block of memory starts on a multiple of this, which cuFFT is quickest with. */
enum { PART_ALIGNMENT = 256 };

struct gpu_fft;

struct gpu_cells {
    const struct nufft_grid *grid;
    struct gpu gpu;
    struct columns columns;
    int64_t cell_bytes;
    int64_t group;       /* Transforms of a batch that run together, each with its own grid. */
    struct gpu_fft *fft; /* NULL if it only spreads, and then it has no corrections. */
    char *tables;
    const void *corrections[NUFFT_MAX_DIM];
};

struct gpu_points {
    struct gpu gpu;
    char *memory;
    uint32_t *records;
    void *weights;
    struct column_task *tasks;
    struct crowd *crowds;
    uint32_t task_count, rounds;
    struct crowd_totals totals;
};

/* gpu_choice.c: pure functions of the problem and the device. */

void nufft_gpu_costs(const rafter_queue *queue, int type, int dim, bool single,
                     struct nufft_costs *costs);
rafter_status columns_choose(const struct nufft_grid *grid, struct columns *columns);
/* For transforms that each have these many bytes of cells. */
int64_t group_choose(const struct gpu *gpu, int64_t grid_bytes);

struct sharing {
    int64_t rounds, round_points;
    int64_t task_points, plane_points, direct_tasks, side_tasks; /* As in task_args. */
};

struct sharing sharing_choose(const struct gpu *gpu, const struct nufft_grid *grid, int64_t points);

/* gpu_fft.c */

rafter_status gpu_fft_create(const struct gpu_cells *cells, struct gpu_fft **fft);
void gpu_fft_destroy(struct gpu_fft *fft);
int64_t gpu_fft_work_bytes(const struct gpu_fft *fft, int64_t transforms);

struct gpu_fft_job {
    char *cells, *work;
    int64_t transforms;
    int sign;
    bool to_modes; /* Only the modes' cells are wanted. Otherwise, all others are zero. */
};

rafter_status gpu_fft_run(const struct gpu_stream *stream, struct gpu_fft *fft,
                          const struct gpu_fft_job *job);

/* gpu_points.c */

rafter_status nufft_gpu_survey(const rafter_queue *queue,
                               const struct nufft_coordinates *coordinates,
                               struct nufft_extent *extent);
rafter_status nufft_gpu_open_points(const rafter_queue *queue, void *grid_state,
                                    const struct nufft_points *given, struct nufft_part *part);
void nufft_gpu_close_points(void *state);

/* gpu_execute.c */

int64_t nufft_gpu_scratch_bytes(const struct nufft_parts *parts, int64_t batch, bool adjoint);
rafter_status nufft_gpu_execute(const rafter_queue *queue, const struct nufft_parts *parts,
                                const struct nufft_job *job, char *scratch);
rafter_status nufft_gpu_clear(const rafter_queue *queue, const rafter_array *out);

#endif
