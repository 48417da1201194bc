/* What the CPU keeps of a plan, and the steps of a transform. cpu_kernels.h has the layout. */
#ifndef RAFTER_NUFFT_CPU_H
#define RAFTER_NUFFT_CPU_H

#include "nufft/backends.h"
#include "nufft/cpu_kernels.h"

struct cpu_grid {
    const struct nufft_grid *grid;
    const struct nufft_cpu_kernels *kernels;
    const struct nufft_place_kernels *places;
    struct tiling tiling;
    int64_t cell_bytes, bytes; /* Of one cell, and of all of them with their padding. */
    struct fft *fft;           /* NULL if it only spreads. */
    uint16_t stage_points;     /* That a block sums before it is moved to the totals. */
    /* In the plan's precision: the kernel's polynomials, then the corrections as k rises. */
    void *horner, *corrections[NUFFT_MAX_DIM];
};

/* One thread's work: the points of a tile, or some of those of a crowded one. */
struct task {
    int64_t tile, first, count;
};

struct cpu_points {
    const struct cpu_grid *grid;
    char *records; /* By tile. */
    int64_t count, record_bytes;
    bool weighted;
    int threads; /* Fixed here, since the size of the scratch depends on it. */
    /* Tasks that touch the same cells add to them in this order. A tile's are consecutive. */
    struct task *tasks;
    int64_t task_count;
    int64_t *last_tasks; /* Of each tile; -1 if it has no points. */
};

/* cpu_tiles.c */

void tiling_choose(const struct nufft_grid *grid, struct tiling *tiling);
int64_t tiling_count(const struct tiling *tiling);
struct box tile_box(const struct tiling *tiling, int64_t tile);

/* The cells of a patch that a block's points touch, in a tile that has this box. */
struct box block_box(const struct tiling *tiling, const struct box *tile, int block);

/* Lists the tiles whose boxes may meet this one's. Some may come twice, and it is among them. */
enum { MAX_NEIGHBOURS = 4 * 4 * 4 };
int tile_neighbours(const struct tiling *tiling, int64_t tile, int64_t *neighbours);

/* Makes the tasks of points whose tiles start at these records. starts has one more at its end. */
rafter_status tasks_make(const int64_t *starts, struct cpu_points *points);

/* cpu_points.c */

rafter_status nufft_cpu_survey(const rafter_queue *queue,
                               const struct nufft_coordinates *coordinates,
                               struct nufft_extent *extent);
rafter_status nufft_cpu_open_points(const rafter_queue *queue, void *grid_state,
                                    const struct nufft_points *given, struct nufft_part *part);
void nufft_cpu_close_points(void *state);

/* cpu_spread.c */

/* One transform's pass over its points. scratch starts on a cache line. */
struct pass {
    const struct cpu_points *points;
    struct line values;
    bool conjugate;
    void *cells;
    int threads;
    char *scratch;
};

uint16_t pass_stage_points(const struct nufft_grid *grid);

/* What a pass takes, as the bytes that parallel_for could move meanwhile. */
int64_t pass_work(const struct cpu_points *points);
int64_t pass_scratch_bytes(const struct cpu_points *points, int threads);
void pass_spread(const struct pass *pass); /* Adds to the cells. */
void pass_interpolate(const struct pass *pass);

/* cpu_modes.c */

/* One transform's array of modes. Strides are in cells, and axis 0 is the fastest. */
struct modes {
    char *data;
    int64_t stride[NUFFT_MAX_DIM];
};

int64_t corrections_count(const struct nufft_grid *grid);

/* Lays out the tables from this address, and fills them. */
void corrections_fill(struct cpu_grid *grid, char *tables);

void cells_zero(const struct cpu_grid *grid, void *cells);

/* Each corrects the modes on their way. */
void modes_to_cells(const struct cpu_grid *grid, const struct modes *modes, void *cells);
void modes_from_cells(const struct cpu_grid *grid, void *cells, const struct modes *modes);
void modes_in_place(const struct cpu_grid *grid, void *cells);

/* cpu_execute.c */

int64_t nufft_cpu_scratch_bytes(const struct nufft_parts *parts, int64_t batch, bool adjoint);
rafter_status nufft_cpu_execute(const rafter_queue *queue, const struct nufft_parts *parts,
                                const struct nufft_job *job, char *scratch);

#endif
