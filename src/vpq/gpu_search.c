/* Launches the kernels of a search, for a batch of queries at a time. */
#include "vpq/gpu.h"

#include "core/error.h"

enum {
    /* Costs are summed in float32, so a few more rows than k are scored again in double. */
    SPARE_CANDIDATES = 16,
    SCAN_BLOCKS_AT_ONCE = 2,
};

extern struct gpu_family vpq_prepare_kernels, vpq_scan_kernels, vpq_rank_kernels;

static struct gpu_kernel centers_kernel = GPU_KERNEL(vpq_prepare_kernels, "vpq_cost_centers");
static struct gpu_kernel probes_kernel = GPU_KERNEL(vpq_prepare_kernels, "vpq_choose_probes");
static struct gpu_kernel tables_kernel = GPU_KERNEL(vpq_prepare_kernels, "vpq_fill_tables");
static struct gpu_kernel scan_kernels[] = {
    GPU_KERNEL(vpq_scan_kernels, "vpq_scan_4"), GPU_KERNEL(vpq_scan_kernels, "vpq_scan_5"),
    GPU_KERNEL(vpq_scan_kernels, "vpq_scan_6"), GPU_KERNEL(vpq_scan_kernels, "vpq_scan_7"),
    GPU_KERNEL(vpq_scan_kernels, "vpq_scan_8"),
};
static struct gpu_kernel rank_kernel = GPU_KERNEL(vpq_rank_kernels, "vpq_rank");

/* Few queries are shared out, until the card is full or a block would have under a round's work. */
static int64_t parts_of(const struct gpu *gpu, const struct vpq_gpu_state *state,
                        const struct vpq_search *search, int64_t queries)
{
    const int64_t groups = state->listing.plan.groups * search->n_probes / state->model->n_centers;
    const int64_t blocks = (int64_t)gpu->multiprocessors * SCAN_BLOCKS_AT_ONCE;
    return max64(min64(blocks / queries, groups / SCAN_WARPS / SCAN_GROUPS), 1);
}

/* The bytes of each part of a query's scratch. */
struct query_bytes {
    int64_t query, center_costs, probes, probe_count, table, keys;
};

static struct query_bytes measure(const struct search_params *params)
{
    const int64_t word = sizeof(float);
    return (struct query_bytes){.query = params->model.width * word,
                                .center_costs = params->model.n_centers * word,
                                .probes = params->n_probes * (int64_t)sizeof(struct probe),
                                .probe_count = word,
                                .table = params->table_values * word,
                                .keys =
                                    (int64_t)sizeof(uint64_t) * params->parts * params->candidates};
}

static int64_t total_of(struct query_bytes bytes)
{
    return bytes.query + bytes.center_costs + bytes.probes + bytes.probe_count + bytes.table +
           bytes.keys;
}

static rafter_status find_candidates(const struct gpu_stream *stream,
                                     const struct search_params *params)
{
    const int64_t queries = params->queries.count;
    const int64_t tiles =
        ceil_div(queries, COARSE_TILE) * ceil_div(params->model.n_centers, COARSE_TILE);
    const struct gpu_grid scan = {.blocks = queries * params->parts,
                                  .threads = SCAN_THREADS,
                                  .shared_bytes = SCAN_SHARED_BYTES};
    TRY(gpu_launch(stream, &centers_kernel, grid_for(tiles, 1), params));
    TRY(gpu_launch(stream, &probes_kernel, grid_for(queries, 1), params));
    TRY(gpu_launch(stream, &tables_kernel, grid_for(queries * params->table_values, VPQ_THREADS),
                   params));
    return gpu_launch(stream, &scan_kernels[params->model.bits - VPQ_MIN_BITS], scan, params);
}

static rafter_status search_batch(const void *context, const struct batch *batch)
{
    struct search_params params = *(const struct search_params *)context;
    const struct query_bytes bytes = measure(&params);
    const int64_t queries = batch->in.shape[0];
    char *scratch = batch->scratch;
    params.queries = (struct float_rows){carve(&scratch, queries * bytes.query), params.model.width,
                                         (uint32_t)queries, params.model.width};
    params.center_costs = carve(&scratch, queries * bytes.center_costs);
    params.probes = carve(&scratch, queries * bytes.probes);
    params.probe_counts = carve(&scratch, queries * bytes.probe_count);
    params.tables = carve(&scratch, queries * bytes.table);
    params.keys = carve(&scratch, queries * bytes.keys);
    params.site = (struct fault_site){batch->faults, FAULT_REFINE_VALUE, 0};
    params.scores = batch->outs[0];
    params.ids = batch->outs[1];
    TRY(vpq_widen(batch->stream, &(struct widen_params){
                                     .from = vpq_any_rows(&batch->in),
                                     .to = params.queries,
                                     .normalise = params.normalise,
                                     .site = {batch->faults, FAULT_QUERY_VALUE, batch->first}}));
    if (params.lists.groups)
        TRY(find_candidates(batch->stream, &params));
    else
        params.parts = 0;
    return gpu_launch(batch->stream, &rank_kernel, grid_for(queries, 1), &params);
}

rafter_status vpq_gpu_search(const rafter_queue *queue, void *state, const struct vpq_rows *rows,
                             const struct vpq_search *search)
{
    (void)rows;
    struct vpq_gpu_state *own = state;
    const struct vpq_model *model = own->model;
    struct search_params params = {
        .model = own->copy,
        .lists = own->listing.lists,
        .n_probes = (uint32_t)search->n_probes,
        .k = (uint32_t)search->scores.shape[1],
        .candidates = (uint32_t)min64(
            search->n_candidates + (search->refine ? 0 : SPARE_CANDIDATES), VPQ_MAX_CANDIDATES),
        .parts = 1,
        .table_values = (uint32_t)(round_up(model->pq_dim, SPAN_STEP) * vpq_codewords(model)),
        .normalise = model->metric == RAFTER_METRIC_COSINE,
    };
    if (search->refine)
        params.refine = vpq_any_rows(search->refine);
    if (search->positions)
        params.lists.ids = NULL;
    const int64_t at_once =
        pipeline_batch_rows(search->queries.shape[0], total_of(measure(&params)));
    params.parts = (uint32_t)parts_of(&queue->stream.gpu, own, search, at_once);
    const struct batch_job job = {.in = &search->queries,
                                  .outs = {&search->scores, &search->ids},
                                  .scratch_row_bytes = total_of(measure(&params)),
                                  .run = search_batch,
                                  .context = &params};
    return pipeline_run(&own->pipeline, queue, &job);
}
