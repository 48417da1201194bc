/* Choosing how a GPU does a product. A pure function of the problem and the device. */
#ifndef RAFTER_ADDMM_GPU_CHOICE_H
#define RAFTER_ADDMM_GPU_CHOICE_H

#include "addmm/problem.h"
#include "addmm/records.h"
#include "gpu/gpu.h"

enum engine { ENGINE_HOPPER, ENGINE_PORTABLE, ENGINE_FLOAT32, ENGINE_SHALLOW };

struct tile {
    enum engine engine;
    int rows, cols;
    bool turns; /* See gpu/product.cuh. */
    int step_bytes;
};

/* The Hopper tiles come first, in the order of HOPPER_TILES. */
#define TILE_NAME(rows, cols, turns) TILE_##rows##X##cols,
enum tile_id { HOPPER_TILES(TILE_NAME) TILE_PORTABLE, TILE_FLOAT32, TILE_SHALLOW, TILE_COUNT };
#undef TILE_NAME

extern const struct tile addmm_tiles[TILE_COUNT];

struct choice {
    enum tile_id tile;
    enum pairing pairing;
    int splits; /* Of k. At most this many are made. */
};

static inline int cluster_blocks(struct choice choice)
{
    return choice.pairing == UNPAIRED ? 1 : 2;
}

/* Whether the kernels can do the problem this way, well or not. */
bool addmm_choice_fits(const struct gpu *gpu, const struct addmm_problem *problem,
                       struct choice choice);

struct choice addmm_choose(const struct gpu *gpu, const struct addmm_problem *problem);

/* The jobs that a choice makes. */
struct job_counts {
    int64_t unit_cols, row_units, col_units, steps, splits;
};

/* How many jobs run at once. */
int64_t addmm_wave_jobs(const struct gpu *gpu, struct choice choice);

struct job_counts addmm_count_jobs(const struct addmm_problem *problem, struct choice choice);

#endif
