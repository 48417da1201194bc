/* vpq on a GPU: the device's copy of a quantiser, and the table of calls. */
#include "vpq/gpu.h"

#include "core/alloc.h"
#include "core/error.h"

#include <math.h>
#include <stdlib.h>

/* A search's costs are squares in float32. So this brings a typical codeword value near 1, or lower
 * to leave room for the largest values, but never so low that typical squares vanish. */
static float search_scale(const struct vpq_model *model, int64_t book_values)
{
    enum { MOST_RAISED = 40, MOST_LOWERED = 50 };
    int64_t exponents = 0;
    int64_t counted = 0;
    for (int64_t i = 0; i < book_values; i++)
        if (model->books[i] != 0) {
            exponents += ilogbf(model->books[i]);
            counted++;
        }
    float largest = 1;
    for (int64_t i = 0; i < model->n_centers * model->dim; i++)
        largest = fabsf(model->centers[i]) > largest ? fabsf(model->centers[i]) : largest;
    const int64_t least = ilogbf(model->scale);
    const int64_t wanted = counted > 0 ? -exponents / counted : least + MOST_RAISED / 2;
    const int64_t most = min64(max64(least + MOST_RAISED, wanted - MOST_LOWERED),
                               VPQ_MAX_EXPONENT - 1 - ilogbf(largest));
    return ldexpf(1, (int)max64(least, min64(wanted, most)));
}

static rafter_status upload(const struct gpu_stream *stream, struct vpq_gpu_state *state)
{
    const struct vpq_model *model = state->model;
    const int64_t count = vpq_distinct_books(model);
    const int64_t plain_bytes =
        count * vpq_codewords(model) * model->pq_len * (int64_t)sizeof(float);
    state->books = book_table_plan(count, vpq_codewords(model), model->pq_len, true);
    const int64_t center_bytes = center_table_bytes(model->n_centers, model->dim);
    const int64_t book_bytes = book_table_bytes(&state->books);
    TRY(gpu_alloc(stream, GPU_DEVICE_MEMORY, (size_t)(center_bytes + book_bytes + plain_bytes),
                  &state->tables));
    char *centers = state->tables;
    char *books = centers + center_bytes;
    char *plain = books + book_bytes;
    TRY(center_table_make(stream, model->centers, model->n_centers, model->dim, centers,
                          &state->centers));
    TRY(book_table_make(stream, model->books, vpq_codewords(model), books, &state->books));
    TRY(gpu_copy_and_wait(stream, plain, model->books, (size_t)plain_bytes));
    state->copy = (struct device_model){
        .centers = state->centers.centers,
        .mean = state->centers.mean,
        .books = (float *)plain,
        .dim = (uint32_t)model->dim,
        .width = state->centers.width,
        .n_centers = (uint32_t)model->n_centers,
        .pq_dim = (uint32_t)model->pq_dim,
        .len = (uint32_t)model->pq_len,
        .bits = (uint32_t)model->pq_bits,
        .book_stride = (uint32_t)model->book_stride,
        .scale = search_scale(model, plain_bytes / (int64_t)sizeof(float)),
        .l2 = model->metric == RAFTER_METRIC_L2,
    };
    return RAFTER_OK;
}

/* The queue that opened it may be gone. Freeing device memory waits for all streams. */
static void close_state(void *opened)
{
    struct vpq_gpu_state *state = opened;
    const struct gpu_stream *stream = &state->pipeline.lanes[0].stream;
    gpu_free(stream, GPU_DEVICE_MEMORY, state->tables);
    listing_free(stream, &state->listing);
    pipeline_close(&state->pipeline);
    free(state);
}

static rafter_status open_state(const rafter_queue *queue, const struct vpq_model *model,
                                void **opened)
{
    TRY(gpu_require_ampere(&queue->stream.gpu, "vpq"));
    struct vpq_gpu_state *state = host_alloc(1, sizeof *state);
    if (!state)
        return RAFTER_ERROR_MEMORY;
    *state = (struct vpq_gpu_state){.model = model};
    rafter_status status = pipeline_open(&state->pipeline, &queue->stream.gpu);
    if (status == RAFTER_OK)
        status = upload(&state->pipeline.lanes[0].stream, state);
    if (status == RAFTER_OK)
        *opened = state;
    else
        close_state(state);
    return status;
}

const struct vpq_backend vpq_gpu = {
    .open = open_state,
    .close = close_state,
    .encode_scratch = vpq_gpu_encode_scratch,
    .encode = vpq_gpu_encode,
    .decode = vpq_gpu_decode,
    .update_lists = vpq_gpu_update_lists,
    .search = vpq_gpu_search,
    .gather = vpq_gpu_gather,
    .kmeans_open = vpq_gpu_kmeans_open,
    .kmeans_close = vpq_gpu_kmeans_close,
    .kmeans_tally = vpq_gpu_kmeans_tally,
    .kmeans_fetch = vpq_gpu_kmeans_fetch,
    .kmeans_subtract = vpq_gpu_kmeans_subtract,
};
