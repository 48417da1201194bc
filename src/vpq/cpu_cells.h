/* A sample's points, piece by piece, in cells of BATCH_POINTS.
 *
 * Short points are copied so that a cell's lie close together. Few codewords can then be nearest to
 * any of them, on every pass of k-means. Long points gain nothing by that, and stay where they are.
 */
#ifndef RAFTER_VPQ_CPU_CELLS_H
#define RAFTER_VPQ_CPU_CELLS_H

#include "vpq/backends.h"
#include "vpq/cpu_kernels.h"
#include "vpq/cpu_tasks.h"

struct cpu_cells {
    const struct vpq_kmeans *kmeans;
    int64_t count; /* Of each piece. */
    /* For short points: */
    float *points;  /* [pieces, count, BATCH_POINTS, len] */
    uint32_t *rows; /* [pieces, count, BATCH_POINTS] */
    float *boxes;   /* [pieces, count, 2, len] */
};

struct cell {
    int64_t count;
    const float *points; /* [BATCH_POINTS, len] */
    const uint32_t *rows;
    const float *box; /* The least of each value and then the greatest, or NULL. */
};

/* Where a cell of long points is put together. */
struct cell_room {
    float *points;
    uint32_t rows[BATCH_POINTS];
};

void vpq_cells_lay_out(struct cpu_cells *cells, struct arena *arena,
                       const struct vpq_kmeans *kmeans);

rafter_status vpq_cells_fill(struct cpu_cells *cells);

struct cell vpq_cell_at(const struct cpu_cells *cells, int64_t piece, int64_t number,
                        struct cell_room *room);

void vpq_copy_point(const struct vpq_kmeans *kmeans, int64_t row, int64_t piece, float *to);

#endif
