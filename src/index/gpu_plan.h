/* How an add runs on a GPU: pure functions of the problem and the device. */
#ifndef RAFTER_INDEX_GPU_PLAN_H
#define RAFTER_INDEX_GPU_PLAN_H

#include "index/backends.h"

/* What becomes of the rows that no index names. */
enum rest_rows {
    REST_KEPT,
    REST_ZEROED,      /* By the blocks that sum their neighbours. */
    REST_ZEROED_FIRST /* With all the others, by a launch of its own. */
};

struct sum_tiling {
    int64_t chunk_bytes, chunks;
    int64_t tile_weight, tiles;
};

/* Offsets are into the group's share of the scratch, which starts with its entries. */
struct add_plan {
    enum rest_rows rest;
    struct sum_tiling tiling;
    int sort_passes;
    int64_t digit_counts_at, arrivals_at, partials_at, scratch_bytes;
};

struct sum_tiling tile_sum(int64_t row_bytes, int64_t entries, int64_t zeroed_rows);

struct add_plan plan_add(const struct index_group *group, bool accumulate);

enum sort_method { SORT_IN_BLOCK, SORT_IN_CLUSTER, SORT_IN_LAUNCHES };

int64_t sort_tile_entries(const struct gpu *gpu);

enum sort_method choose_sort(const struct gpu *gpu, int64_t entries);

/* The blocks in a cluster, for one launch that sorts these tables. */
int choose_cluster(const struct gpu *gpu, int64_t tables, int64_t most_entries);

#endif
