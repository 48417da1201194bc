/* Packs tables into launch lists (records.h), and launches each list as it fills. */
#ifndef RAFTER_INDEX_GPU_LIST_H
#define RAFTER_INDEX_GPU_LIST_H

#include "gpu/launch.h"
#include "index/backends.h"

/* A kernel, and the size of list that it is compiled for. */
struct list_kernel {
    struct gpu_kernel kernel;
    size_t list_bytes;
};

/* What to launch. The kernels are one kernel, compiled for rising sizes of list. */
struct list_job {
    struct list_kernel *kernels;
    int kernel_count;
    int threads, shared_bytes, cluster, pass;
    bool overlaps; /* It may start while the list's previous launch still runs. */
    size_t record_bytes;
};

struct launch_list {
    const rafter_queue *queue;
    struct list_job job;
    bool launched;
    int count, axis_count;
    int64_t blocks;
    uint32_t first_block[LIST_MAX_TABLES];
    struct row_axis axes[LIST_MAX_TABLES];
    char records[LARGE_LIST_BYTES];
};

void list_init(struct launch_list *list, const rafter_queue *queue);

/* Launches what the list holds, and starts on another job. */
rafter_status list_begin(struct launch_list *list, struct list_job job);

/* If the record starts with a row_map, axes are its group's; otherwise they are NULL. */
rafter_status list_add(struct launch_list *list, void *record, const struct row_axis *axes,
                       int64_t blocks);

rafter_status list_launch(struct launch_list *list);

/* The widest piece, up to 16 bytes, that every address in the group is a multiple of. */
int widest_piece(const struct index_group *group);

/* Cuts the group's rows into pieces, and those into chunks of chunk_bytes. */
struct row_map map_rows(const struct index_group *group, int piece_bytes, int64_t chunk_bytes);

/* The size of the fewest equal chunks, of at most limit bytes, that cover a row. */
int64_t chunk_bytes_for(int64_t row_bytes, int64_t limit);

#endif
