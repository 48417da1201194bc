/* Launches the kernels that find each row's nearest centre. */
#include "vpq/gpu_steps.h"

#include "core/error.h"

extern struct gpu_family vpq_convert_kernels, vpq_hopper_kernels, vpq_portable_kernels,
    vpq_settle_kernels, vpq_fine_kernels;

static struct gpu_kernel narrow_kernel = GPU_KERNEL(vpq_convert_kernels, "vpq_narrow");
static struct gpu_kernel sweep_kernels[] = {
    GPU_KERNEL(vpq_hopper_kernels, "vpq_sweep_32"),
    GPU_KERNEL(vpq_hopper_kernels, "vpq_sweep_64"),
    GPU_KERNEL(vpq_hopper_kernels, "vpq_sweep_96"),
    GPU_KERNEL(vpq_hopper_kernels, "vpq_sweep_128"),
};
static struct gpu_kernel product_kernel = GPU_KERNEL(vpq_hopper_kernels, "vpq_score_product");
static struct gpu_kernel portable_kernel = GPU_KERNEL(vpq_portable_kernels, "vpq_score_portable");
static struct gpu_kernel settle_kernel = GPU_KERNEL(vpq_settle_kernels, "vpq_settle");
static struct gpu_kernel fine_kernel = GPU_KERNEL(vpq_fine_kernels, "vpq_score_finely");
static struct gpu_kernel hard_kernel = GPU_KERNEL(vpq_settle_kernels, "vpq_settle_hard");

enum scorer { SCORER_SWEEP, SCORER_PRODUCT, SCORER_PORTABLE };

static enum scorer choose_scorer(const struct gpu *gpu, int64_t dim)
{
    if (gpu->path != GPU_HOPPER)
        return SCORER_PORTABLE;
    return dim <= SWEEP_MAX_WIDTH ? SCORER_SWEEP : SCORER_PRODUCT;
}

static uint32_t part_centers(enum scorer scorer)
{
    return scorer == SCORER_PRODUCT ? PRODUCT_CENTERS : LONGEST_PART;
}

static int64_t halves_bytes(enum scorer scorer, int64_t dim)
{
    return scorer == SCORER_SWEEP ? 0 : round_up(dim, DEPTH_STEP) * (int64_t)sizeof(uint16_t);
}

static int64_t leads_bytes(enum scorer scorer, int64_t centers)
{
    return ceil_div(centers, part_centers(scorer)) * ROW_THREADS * (int64_t)sizeof(struct lead);
}

int64_t vpq_assign_row_bytes(const struct gpu *gpu, int64_t centers, int64_t dim)
{
    const enum scorer scorer = choose_scorer(gpu, dim);
    return halves_bytes(scorer, dim) + leads_bytes(scorer, centers) +
           (int64_t)(sizeof(float) + sizeof(struct hard_row));
}

static struct operand operand_of(const uint16_t *halves, int64_t rows, uint32_t depth)
{
    return (struct operand){
        {(char *)halves, depth * (int64_t)sizeof *halves, (uint32_t)rows, depth}, true};
}

static rafter_status launch_sweep(const struct gpu_stream *stream,
                                  const struct assign_params *assign)
{
    const struct gpu_grid grid = {
        .blocks = min64(ceil_div(assign->x.count, SWEEP_ROWS), stream->gpu.multiprocessors),
        .threads = SWEEP_THREADS,
        .shared_bytes = HOPPER_SHARED_BYTES};
    return gpu_launch(stream, &sweep_kernels[(assign->x.width - 1) / SWEEP_WIDTH_STEP], grid,
                      assign);
}

/* A pair of blocks shares a tile of centres. A band of rows stays in L2 while all the centres pass.
 */
static rafter_status launch_product(const struct gpu_stream *stream,
                                    const struct assign_params *assign)
{
    enum { PAIR = 2, PAIR_ROWS = PAIR * PRODUCT_ROWS, BAND_UNITS = 8 };
    const int64_t units = ceil_div(assign->x.count, PAIR_ROWS);
    const int64_t wave = stream->gpu.multiprocessors / PAIR;
    struct product_params params = {
        .product = {.schedule = schedule_make(assign->parts, units, min64(units, BAND_UNITS), 1,
                                              assign->table.depth / DEPTH_STEP, wave),
                    .pairing = SHARING_X},
        .assign = *assign};
    const struct operand centers = operand_of(
        assign->table.halves, (int64_t)assign->parts * PRODUCT_CENTERS, assign->table.depth);
    const struct operand rows = operand_of(assign->halves, assign->x.count, assign->table.depth);
    TRY(IN_CONTEXT(&stream->gpu,
                   hopper_product_map(&params.product, &centers, &rows, sizeof(uint16_t),
                                      PRODUCT_CENTERS, PRODUCT_ROWS)));
    const struct gpu_grid grid = {.blocks = min64(params.product.schedule.jobs, wave) * PAIR,
                                  .threads = HOPPER_PRODUCT_THREADS,
                                  .shared_bytes = HOPPER_SHARED_BYTES,
                                  .cluster = PAIR};
    return gpu_launch(stream, &product_kernel, grid, &params);
}

static rafter_status score(const struct gpu_stream *stream, enum scorer scorer,
                           const struct assign_params *params)
{
    if (scorer == SCORER_SWEEP)
        return launch_sweep(stream, params);
    TRY(gpu_launch(stream, &narrow_kernel,
                   grid_for(params->x.count, VPQ_THREADS / (DEPTH_STEP / 4)), params));
    if (scorer == SCORER_PRODUCT)
        return launch_product(stream, params);
    return gpu_launch(stream, &portable_kernel,
                      grid_for(ceil_div(params->x.count, VPQ_THREADS) * params->parts, 1), params);
}

/* Only the device knows how many rows are hard, so their kernels fill it once, and loop. */
static rafter_status settle(const struct gpu_stream *stream, const struct assign_params *params)
{
    const int64_t processors = stream->gpu.multiprocessors;
    TRY(gpu_launch(stream, &settle_kernel,
                   grid_for(params->x.count, (int64_t)VPQ_WARPS * params->warp_rows), params));
    if (params->x.count >= LEAST_RESCORED)
        TRY(gpu_launch(stream, &fine_kernel, grid_for(processors, 1), params));
    const int64_t blocks = min64(params->x.count, processors * HARD_BLOCKS_AT_ONCE);
    return gpu_launch(stream, &hard_kernel, grid_for(blocks, 1), params);
}

rafter_status vpq_assign(const struct gpu_stream *stream, const struct center_table *table,
                         struct float_rows x, uint32_t *labels, struct fault_site site,
                         char *scratch)
{
    const enum scorer scorer = choose_scorer(&stream->gpu, table->width);
    struct assign_params params = {.x = x,
                                   .table = *table,
                                   .part_centers = part_centers(scorer),
                                   .parts = (uint32_t)ceil_div(table->count, part_centers(scorer)),
                                   .site = site};
    /* A warp takes its doubtful rows one at a time, and long ones are both slow and often in doubt.
     */
    params.warp_rows = table->width <= SWEEP_MAX_WIDTH ? 32 : 8;
    params.labels = labels;
    params.halves = carve(&scratch, x.count * halves_bytes(scorer, table->width));
    params.leads = carve(&scratch, x.count * leads_bytes(scorer, table->count));
    params.lengths = carve(&scratch, x.count * (int64_t)sizeof(float));
    params.hard = carve(&scratch, x.count * (int64_t)sizeof *params.hard);
    params.hard_count = carve(&scratch, sizeof *params.hard_count);
    TRY(gpu_fill(stream, params.hard_count, 0, sizeof *params.hard_count));
    TRY(score(stream, scorer, &params));
    return settle(stream, &params);
}
