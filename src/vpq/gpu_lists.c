/* Keeps the device's lists up with the added rows. */
#include "vpq/gpu.h"

#include "core/alloc.h"
#include "core/error.h"

#include <stdlib.h>

extern struct gpu_family vpq_prepare_kernels;

static struct gpu_kernel list_kernel = GPU_KERNEL(vpq_prepare_kernels, "vpq_list_rows");

void listing_free(const struct gpu_stream *stream, struct listing *listing)
{
    gpu_free(stream, GPU_DEVICE_MEMORY, listing->groups.data);
    gpu_free(stream, GPU_DEVICE_MEMORY, listing->slots.data);
    gpu_free(stream, GPU_DEVICE_MEMORY, listing->ids.data);
    gpu_free(stream, GPU_DEVICE_MEMORY, listing->chains.data);
    vpq_lists_free(&listing->plan);
}

/* Makes the buffer hold count items, of which it has the first kept already. NULL leaves the others
 * all ones. */
static rafter_status append(const struct gpu_stream *stream, struct buffer *buffer, int64_t kept,
                            int64_t count, int64_t item_bytes, const void *items)
{
    TRY(buffer_reserve(stream, GPU_DEVICE_MEMORY, buffer, count * item_bytes, kept * item_bytes));
    char *to = buffer->data + kept * item_bytes;
    const size_t bytes = (size_t)((count - kept) * item_bytes);
    if (bytes == 0)
        return RAFTER_OK;
    return items ? gpu_copy_and_wait(stream, to, items, bytes) : gpu_fill(stream, to, 0xff, bytes);
}

static rafter_status list_batch(const void *context, const struct batch *batch)
{
    struct list_params params = *(const struct list_params *)context;
    params.codes = batch->in.data;
    params.first += (uint32_t)batch->first;
    params.rows = (uint32_t)batch->in.shape[0];
    return gpu_launch(batch->stream, &list_kernel, grid_for(params.rows, VPQ_WARPS), &params);
}

/* No search runs until an update succeeds, so after a failure only what the old plan counts has to
 * be right: the next update writes all the rest again. */
static rafter_status upload(const rafter_queue *queue, struct vpq_gpu_state *state,
                            const struct vpq_rows *rows, const struct vpq_lists *plan,
                            const uint32_t *slots)
{
    const struct gpu_stream *stream = &queue->stream;
    struct listing *listing = &state->listing;
    const int64_t first = listing->plan.rows;
    const int64_t first_id = listing->lists.ids ? first : 0;
    const int64_t lines = LINE_LABEL + rows->words;
    const int64_t starts = state->model->n_centers + 1;
    const int64_t word_bytes = sizeof(uint32_t);
    TRY(append(stream, &listing->groups, listing->plan.groups, plan->groups,
               lines * GROUP_ROWS * word_bytes, NULL));
    TRY(append(stream, &listing->slots, first, rows->count, word_bytes, slots));
    if (rows->ids)
        TRY(append(stream, &listing->ids, first_id, rows->count, sizeof *rows->ids,
                   rows->ids + first_id));
    TRY(append(stream, &listing->chains, 0, starts, word_bytes, plan->starts));
    TRY(append(stream, &listing->chains, starts, starts + plan->groups, word_bytes, plan->members));
    uint32_t *chains = (uint32_t *)listing->chains.data;
    const struct list_params params = {.model = state->copy,
                                       .lists = {(uint32_t *)listing->groups.data,
                                                 (uint32_t *)listing->slots.data,
                                                 rows->ids ? (int64_t *)listing->ids.data : NULL,
                                                 chains, chains + starts, (uint32_t)lines},
                                       .first = (uint32_t)first};
    const rafter_array codes = {.data = rows->codes + first * rows->words,
                                .dtype = RAFTER_INT32,
                                .device = RAFTER_CPU,
                                .rank = 2,
                                .shape = {rows->count - first, rows->words},
                                .strides = {rows->words, 1}};
    TRY(pipeline_run(&state->pipeline, queue,
                     &(struct batch_job){.in = &codes, .run = list_batch, .context = &params}));
    listing->lists = params.lists;
    return RAFTER_OK;
}

rafter_status vpq_gpu_update_lists(const rafter_queue *queue, void *state,
                                   const struct vpq_rows *rows)
{
    struct vpq_gpu_state *own = state;
    struct vpq_lists *plan = &own->listing.plan;
    struct vpq_lists made = {0};
    uint32_t *slots = host_alloc((size_t)(rows->count - plan->rows), sizeof *slots);
    rafter_status status = slots ? vpq_lists_extend(plan, own->model->n_centers, rows, &made, slots)
                                 : RAFTER_ERROR_MEMORY;
    if (status == RAFTER_OK)
        status = upload(queue, own, rows, &made, slots);
    vpq_lists_free(status == RAFTER_OK ? plan : &made);
    if (status == RAFTER_OK)
        *plan = made;
    else /* A fill that is still on its way could undo the next update. */
        gpu_drain(&queue->stream);
    free(slots);
    return status;
}
