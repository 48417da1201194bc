/* Launches hopper.cu, portable.cu, float32.cu and shallow.cu. */
#include "addmm/gpu.h"

#include "core/arith.h"
#include "core/error.h"
#include "gpu/launch.h"

#include <inttypes.h>

extern struct gpu_family addmm_hopper_kernels, addmm_portable_kernels, addmm_float32_kernels,
    addmm_shallow_kernels;

#define HOPPER_KERNELS(rows, cols, turns)                                                          \
    {GPU_KERNEL(addmm_hopper_kernels, "addmm_bfloat16_" #rows "x" #cols),                          \
     GPU_KERNEL(addmm_hopper_kernels, "addmm_float16_" #rows "x" #cols),                           \
     GPU_KERNEL(addmm_hopper_kernels, "addmm_tf32_" #rows "x" #cols)},
static struct gpu_kernel hopper_kernels[][3] = {HOPPER_TILES(HOPPER_KERNELS)};

static struct gpu_kernel portable_kernels[] = {
    GPU_KERNEL(addmm_portable_kernels, "addmm_portable_bfloat16"),
    GPU_KERNEL(addmm_portable_kernels, "addmm_portable_float16"),
    GPU_KERNEL(addmm_portable_kernels, "addmm_portable_tf32"),
};

static struct gpu_kernel float32_kernel = GPU_KERNEL(addmm_float32_kernels, "addmm_float32");

static struct gpu_kernel shallow_kernels[] = {
    GPU_KERNEL(addmm_shallow_kernels, "addmm_shallow_bfloat16"),
    GPU_KERNEL(addmm_shallow_kernels, "addmm_shallow_float16"),
};

/* A band's part of w should stay in L2 while all the rows pass. If k is too long for that, the jobs
 * that run together should at least cover a square. */
static int64_t band_of(const struct gpu *gpu, const struct job_counts *counts, int step_bytes)
{
    enum { SQUARE_COLS = 2048, SHARE_OF_L2 = 6 };
    const int64_t cols = gpu->l2_bytes / SHARE_OF_L2 / (counts->steps * step_bytes);
    const int64_t widest = max64(cols, SQUARE_COLS) / counts->unit_cols;
    return ceil_div(counts->col_units, ceil_div(counts->col_units, widest));
}

static rafter_status map_output(struct tensor_map *map, uint32_t *mapped_cols, struct matrix output,
                                const struct destination *to, int element_bytes)
{
    struct lines lines;
    if (!is_mappable(output, to->m, to->n, element_bytes, &lines))
        return RAFTER_OK;
    /* The engine would write past a row that ends inside 16 bytes. */
    *mapped_cols = to->n % (LINE_ALIGNMENT / MAPPED_ELEMENT_BYTES) == 0 ? UINT32_MAX : to->n;
    return tensor_map_make(map, &lines, element_bytes, PATCH_ROWS);
}

/* The engine copies a repacked line's zeros faster than it makes its own. */
static struct operand padded(const struct source *source, int element_bytes)
{
    struct operand operand = source->operand;
    if (source->scratch_bytes > 0)
        operand.lines.length = (uint32_t)(operand.lines.pitch / element_bytes);
    return operand;
}

static rafter_status make_maps(struct hopper_params *params, const struct plan *plan,
                               int element_bytes)
{
    const struct tile *tile = &addmm_tiles[plan->choice.tile];
    const struct destination *to = &params->to;
    struct lines bias;
    params->bias_route = route_bias(to->epilogue.bias, to->m, to->n, element_bytes, &bias);
    if (params->bias_route == BIAS_RING)
        TRY(tensor_map_make(&params->bias, &bias, element_bytes, tile->rows));
    TRY(map_output(&params->preact, &params->preact_mapped_cols, to->epilogue.preact, to,
                   element_bytes));
    TRY(map_output(&params->out, &params->out_mapped_cols, to->epilogue.out, to, element_bytes));
    const struct operand x = padded(&plan->x, element_bytes);
    const struct operand w = padded(&plan->w, element_bytes);
    return hopper_product_map(&params->product, &x, &w, element_bytes, tile->rows, tile->cols);
}

static rafter_status launch_hopper(const struct gpu_stream *stream, rafter_dtype dtype,
                                   const struct plan *plan, struct schedule schedule,
                                   const struct destination *to)
{
    struct hopper_params params = {
        .product = {.schedule = schedule, .pairing = plan->choice.pairing}, .to = *to};
    TRY(IN_CONTEXT(&stream->gpu, make_maps(&params, plan, (int)rafter_dtype_size(dtype))));
    const int cluster = cluster_blocks(plan->choice);
    const struct gpu_grid grid = {
        .blocks = min64(schedule.jobs, schedule.wave.value) * cluster,
        .threads = HOPPER_PRODUCT_THREADS,
        .shared_bytes = HOPPER_SHARED_BYTES,
        .cluster = cluster,
        .early = true,
    };
    return gpu_launch(stream, &hopper_kernels[plan->choice.tile][kernel_index(dtype)], grid,
                      &params);
}

rafter_status addmm_launch_product(const struct gpu_stream *stream, rafter_dtype dtype,
                                   const struct plan *plan, const struct destination *to)
{
    const struct tile *tile = &addmm_tiles[plan->choice.tile];
    const struct job_counts *counts = &plan->counts;
    const int64_t jobs = counts->row_units * counts->col_units * counts->splits;
    if (jobs > GPU_MAX_BLOCKS)
        return REFUSE("out has %" PRId64 " tiles, but a GPU takes fewer than 2^31", jobs);
    const struct schedule schedule = schedule_make(
        counts->row_units, counts->col_units, band_of(&stream->gpu, counts, tile->step_bytes),
        counts->splits, counts->steps, addmm_wave_jobs(&stream->gpu, plan->choice));
    if (tile->engine == ENGINE_HOPPER)
        return launch_hopper(stream, dtype, plan, schedule, to);
    const struct staged_params params = {plan->x.operand, plan->w.operand, schedule, *to};
    if (tile->engine == ENGINE_SHALLOW) {
        const struct gpu_grid grid = {.blocks = jobs, .threads = SHALLOW_THREADS, .early = true};
        return gpu_launch(stream, &shallow_kernels[kernel_index(dtype)], grid, &params);
    }
    if (tile->engine == ENGINE_PORTABLE) {
        const struct gpu_grid grid = {
            .blocks = jobs, .threads = PORTABLE_THREADS, .shared_bytes = PORTABLE_SHARED_BYTES};
        return gpu_launch(stream, &portable_kernels[kernel_index(dtype)], grid, &params);
    }
    const struct gpu_grid grid = {.blocks = jobs,
                                  .threads = FLOAT32_THREADS,
                                  .shared_bytes = FLOAT32_SHARED_BYTES,
                                  .early = true};
    return gpu_launch(stream, &float32_kernel, grid, &params);
}
