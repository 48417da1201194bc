/* Encoding and decoding on a GPU. Arrays that are all there need no pipeline, and no waiting. */
#include "vpq/gpu.h"

#include "core/array.h"
#include "core/error.h"

enum {
    SCRATCH_BUDGET = 224 << 20,
    DECODE_BATCH_ROWS = 1 << 30,
};

extern struct gpu_family vpq_convert_kernels;

static struct gpu_kernel decode_kernel = GPU_KERNEL(vpq_convert_kernels, "vpq_decode");

struct codec {
    const struct vpq_gpu_state *state;
    bool widens;
};

static bool is_on_device(const rafter_array *in, const rafter_array *out)
{
    return in->device != RAFTER_CPU && out->device != RAFTER_CPU;
}

static struct codec encoder(const struct vpq_gpu_state *state, const rafter_array *x)
{
    return (struct codec){state,
                          state->model->metric == RAFTER_METRIC_COSINE || !vpq_is_float_rows(x)};
}

static int64_t encode_row_bytes(const rafter_queue *queue, const struct codec *codec)
{
    const struct center_table *centers = &codec->state->centers;
    return (codec->widens ? centers->width * (int64_t)sizeof(float) : 0) +
           (int64_t)sizeof(uint32_t) +
           vpq_assign_row_bytes(&queue->stream.gpu, centers->count, centers->width);
}

static rafter_status encode_batch(const void *context, const struct batch *batch)
{
    const struct codec *codec = context;
    const struct vpq_gpu_state *state = codec->state;
    const struct vpq_model *model = state->model;
    const struct any_rows given = vpq_any_rows(&batch->in);
    const int64_t rows = batch->in.shape[0];
    char *scratch = batch->scratch;
    struct float_rows x = {batch->in.data, (uint32_t)(given.row_step / (int64_t)sizeof(float)),
                           (uint32_t)rows, state->centers.width};
    if (codec->widens) {
        x.values = carve(&scratch, rows * x.width * (int64_t)sizeof(float));
        x.pitch = x.width;
        TRY(vpq_widen(batch->stream,
                      &(struct widen_params){.from = given,
                                             .to = x,
                                             .normalise = model->metric == RAFTER_METRIC_COSINE}));
    }
    uint32_t *labels = carve(&scratch, rows * (int64_t)sizeof *labels);
    const struct fault_site site = {batch->faults, FAULT_ENCODE_VALUE, batch->first};
    TRY(vpq_assign(batch->stream, &state->centers, x, labels, site, scratch));
    return vpq_code(batch->stream, (struct coder_params){.x = x,
                                                         .centers = state->centers.centers,
                                                         .labels = labels,
                                                         .table = state->books,
                                                         .pq_dim = (uint32_t)model->pq_dim,
                                                         .bits = (uint32_t)model->pq_bits,
                                                         .row_words = (uint32_t)vpq_row_words(
                                                             model->pq_dim, model->pq_bits),
                                                         .out = batch->outs[0]});
}

static rafter_status decode_batch(const void *context, const struct batch *batch)
{
    const struct codec *codec = context;
    const struct decode_params params = {.model = codec->state->copy,
                                         .codes = vpq_any_rows(&batch->in),
                                         .out = batch->outs[0],
                                         .rows = (uint32_t)batch->in.shape[0],
                                         .site = {batch->faults, FAULT_DECODE_LABEL, batch->first}};
    return gpu_launch(batch->stream, &decode_kernel, grid_for(params.rows, VPQ_WARPS), &params);
}

static rafter_status enqueue(const rafter_queue *queue, const struct batch_job *job, int64_t rows,
                             const struct scratch *scratch)
{
    const rafter_array *out = job->outs[0];
    const int64_t out_bytes = out->shape[1] * (int64_t)rafter_dtype_size(out->dtype);
    for (int64_t first = 0; first < out->shape[0]; first += rows) {
        const struct batch batch = {
            .stream = &queue->stream,
            .faults = queue->faults,
            .first = first,
            .in = array_slice(job->in, first, min64(rows, out->shape[0] - first)),
            .outs = {(char *)out->data + first * out_bytes},
            .scratch = scratch->data};
        TRY(job->run(job->context, &batch));
    }
    return RAFTER_OK;
}

int64_t vpq_gpu_encode_scratch(const rafter_queue *queue, const void *state, const rafter_array *x,
                               const rafter_array *codes)
{
    if (!is_on_device(x, codes))
        return 0;
    const struct codec codec = encoder(state, x);
    const int64_t row_bytes = encode_row_bytes(queue, &codec);
    return batch_rows(x->shape[0], row_bytes, SCRATCH_BUDGET) * row_bytes + SCRATCH_GAPS;
}

rafter_status vpq_gpu_encode(const rafter_queue *queue, void *state, const rafter_array *x,
                             const rafter_array *codes, void *given, size_t given_bytes)
{
    const struct codec codec = encoder(state, x);
    const struct batch_job job = {
        x, {codes}, encode_row_bytes(queue, &codec), encode_batch, &codec};
    if (!is_on_device(x, codes))
        return pipeline_run(&((struct vpq_gpu_state *)state)->pipeline, queue, &job);
    struct scratch scratch;
    TRY(scratch_acquire(queue, given, given_bytes,
                        (size_t)vpq_gpu_encode_scratch(queue, state, x, codes), &scratch));
    const rafter_status status = enqueue(
        queue, &job, batch_rows(x->shape[0], job.scratch_row_bytes, SCRATCH_BUDGET), &scratch);
    scratch_release(queue, &scratch);
    return status;
}

rafter_status vpq_gpu_decode(const rafter_queue *queue, void *state, const rafter_array *codes,
                             const rafter_array *out)
{
    const struct codec codec = {.state = state};
    const struct batch_job job = {codes, {out}, 0, decode_batch, &codec};
    if (!is_on_device(codes, out))
        return pipeline_run(&((struct vpq_gpu_state *)state)->pipeline, queue, &job);
    return enqueue(queue, &job, DECODE_BATCH_ROWS, &(struct scratch){0});
}
