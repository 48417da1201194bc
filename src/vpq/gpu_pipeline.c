#include "vpq/gpu_pipeline.h"

#include "core/array.h"
#include "core/error.h"
#include "core/threads.h"
#include "vpq/gpu_steps.h"
#include "vpq/values.h"

#include <string.h>

enum {
    /* Of a lane. Copies this long run at the bus's full speed. */
    COPY_BUDGET = 16 << 20,
    SCRATCH_BUDGET = 96 << 20,
    PIECE_BYTES = 256 << 10, /* What one thread packs or unpacks at a time. */
};

rafter_status buffer_reserve(const struct gpu_stream *stream, enum gpu_memory kind,
                             struct buffer *buffer, int64_t bytes, int64_t kept)
{
    if (bytes <= buffer->bytes)
        return RAFTER_OK;
    if (kept == 0) {
        gpu_free(stream, kind, buffer->data);
        *buffer = (struct buffer){0};
    }
    /* Growing by a share keeps the copies of many small additions linear. */
    bytes = max64(bytes, kept + kept / 4);
    void *data = NULL;
    TRY(gpu_alloc(stream, kind, (size_t)bytes, &data));
    const rafter_status status =
        kept > 0 ? gpu_copy(stream, data, buffer->data, (size_t)kept) : RAFTER_OK;
    gpu_free(stream, kind, status == RAFTER_OK ? buffer->data : data);
    if (status == RAFTER_OK)
        *buffer = (struct buffer){data, bytes};
    return status;
}

rafter_status pipeline_open(struct pipeline *pipeline, const struct gpu *gpu)
{
    *pipeline = (struct pipeline){.lock = PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; i < LANES; i++)
        TRY(gpu_stream_create(gpu, &pipeline->lanes[i].stream));
    void *record = NULL;
    TRY(gpu_alloc(&pipeline->lanes[0].stream, GPU_PINNED_MEMORY, sizeof *pipeline->faults,
                  &record));
    pipeline->faults = record;
    return RAFTER_OK;
}

void pipeline_close(struct pipeline *pipeline)
{
    gpu_free(&pipeline->lanes[0].stream, GPU_PINNED_MEMORY, pipeline->faults);
    for (int i = 0; i < LANES; i++) {
        const struct lane *lane = &pipeline->lanes[i];
        gpu_free(&lane->stream, GPU_PINNED_MEMORY, lane->host.data);
        gpu_free(&lane->stream, GPU_DEVICE_MEMORY, lane->device.data);
        gpu_stream_destroy(&lane->stream);
    }
}

int64_t pipeline_batch_rows(int64_t rows, int64_t scratch_row_bytes)
{
    return batch_rows(rows, max64(scratch_row_bytes, 1), SCRATCH_BUDGET);
}

static int64_t row_bytes(const rafter_array *matrix)
{
    return matrix->shape[1] * (int64_t)rafter_dtype_size(matrix->dtype);
}

static int64_t copied_row_bytes(const rafter_array *matrix)
{
    return matrix && matrix->device == RAFTER_CPU ? row_bytes(matrix) : 0;
}

/* A job's batches, and where their parts lie in a lane's two buffers. */
struct layout {
    const struct batch_job *job;
    struct fault_record *faults;
    int64_t rows, batches;
    int64_t outs[JOB_OUTPUTS], scratch; /* The input is first. */
};

static struct layout lay_out(const struct batch_job *job)
{
    const int64_t total = job->in->shape[0];
    int64_t copied = copied_row_bytes(job->in);
    for (int i = 0; i < JOB_OUTPUTS; i++)
        copied += copied_row_bytes(job->outs[i]);
    struct layout layout = {.job = job,
                            .rows = min64(batch_rows(total, max64(copied, 1), COPY_BUDGET),
                                          pipeline_batch_rows(total, job->scratch_row_bytes))};
    layout.batches = ceil_div(total, layout.rows);
    layout.scratch = round_up(layout.rows * copied_row_bytes(job->in), SCRATCH_ALIGNMENT);
    for (int i = 0; i < JOB_OUTPUTS; i++) {
        layout.outs[i] = layout.scratch;
        layout.scratch += round_up(layout.rows * copied_row_bytes(job->outs[i]), SCRATCH_ALIGNMENT);
    }
    return layout;
}

static int64_t rows_in(const struct layout *layout, int64_t batch)
{
    return min64(layout->rows, layout->job->in->shape[0] - batch * layout->rows);
}

/* Between rows of a matrix and a page-locked buffer. */
struct transfer {
    rafter_array rows;
    char *packed;
    bool packing;
    int64_t piece_rows;
};

static void move_piece(void *context, int64_t piece)
{
    const struct transfer *transfer = context;
    const int64_t bytes = row_bytes(&transfer->rows);
    const int64_t first = piece * transfer->piece_rows;
    const int64_t count = min64(transfer->piece_rows, transfer->rows.shape[0] - first);
    char *packed = transfer->packed + first * bytes;
    if (!transfer->packing)
        memcpy((char *)transfer->rows.data + first * bytes, packed, (size_t)(count * bytes));
    else if (array_is_contiguous(&transfer->rows))
        memcpy(packed, (char *)transfer->rows.data + first * bytes, (size_t)(count * bytes));
    else
        vpq_pack_rows(&transfer->rows, first, count, packed);
}

static void move_rows(struct transfer transfer)
{
    const int64_t bytes = row_bytes(&transfer.rows);
    transfer.piece_rows = ceil_div(PIECE_BYTES, bytes);
    parallel_for(ceil_div(transfer.rows.shape[0], transfer.piece_rows),
                 2 * transfer.rows.shape[0] * bytes, move_piece, &transfer);
}

/* Moves rows from the host to the start of a lane's buffer, and makes the view follow. */
static rafter_status send_rows(const struct lane *lane, rafter_array *rows)
{
    const size_t bytes = (size_t)(rows->shape[0] * row_bytes(rows));
    const bool direct =
        array_is_contiguous(rows) && gpu_is_pinned(&lane->stream.gpu, rows->data, bytes);
    if (!direct)
        move_rows((struct transfer){.rows = *rows, .packed = lane->host.data, .packing = true});
    TRY(gpu_copy(&lane->stream, lane->device.data, direct ? rows->data : lane->host.data, bytes));
    rows->data = lane->device.data;
    rows->device = lane->stream.gpu.ordinal;
    rows->strides[0] = rows->shape[1];
    rows->strides[1] = 1;
    return RAFTER_OK;
}

static rafter_status start_batch(const struct layout *layout, const struct lane *lane,
                                 int64_t number)
{
    const struct batch_job *job = layout->job;
    const int64_t first = number * layout->rows;
    const int64_t rows = rows_in(layout, number);
    struct batch batch = {.stream = &lane->stream,
                          .faults = layout->faults,
                          .first = first,
                          .in = array_slice(job->in, first, rows),
                          .scratch = lane->device.data + layout->scratch};
    if (copied_row_bytes(job->in) > 0)
        TRY(send_rows(lane, &batch.in));
    for (int i = 0; i < JOB_OUTPUTS && job->outs[i]; i++)
        batch.outs[i] = copied_row_bytes(job->outs[i]) > 0
                            ? lane->device.data + layout->outs[i]
                            : (char *)job->outs[i]->data + first * row_bytes(job->outs[i]);
    TRY(job->run(job->context, &batch));
    for (int i = 0; i < JOB_OUTPUTS; i++)
        if (copied_row_bytes(job->outs[i]) > 0)
            TRY(gpu_copy(&lane->stream, lane->host.data + layout->outs[i], batch.outs[i],
                         (size_t)(rows * row_bytes(job->outs[i]))));
    return RAFTER_OK;
}

static rafter_status finish_batch(const struct layout *layout, const struct lane *lane,
                                  int64_t number)
{
    TRY(gpu_wait(&lane->stream));
    for (int i = 0; i < JOB_OUTPUTS; i++) {
        const rafter_array *out = layout->job->outs[i];
        if (copied_row_bytes(out) > 0)
            move_rows((struct transfer){
                .rows = array_slice(out, number * layout->rows, rows_in(layout, number)),
                .packed = lane->host.data + layout->outs[i]});
    }
    return RAFTER_OK;
}

static rafter_status run_batches(struct lane *lanes, const struct gpu *gpu,
                                 const struct layout *layout)
{
    const int64_t device_bytes =
        layout->scratch + layout->rows * layout->job->scratch_row_bytes + SCRATCH_GAPS;
    for (int i = 0; i < min64(layout->batches, LANES); i++) {
        lanes[i].stream.gpu = *gpu; /* It may have another path. */
        TRY(buffer_reserve(&lanes[i].stream, GPU_PINNED_MEMORY, &lanes[i].host, layout->scratch,
                           0));
        TRY(buffer_reserve(&lanes[i].stream, GPU_DEVICE_MEMORY, &lanes[i].device, device_bytes, 0));
    }
    for (int64_t number = 0; number < layout->batches + LANES; number++) {
        if (number >= LANES)
            TRY(finish_batch(layout, &lanes[number % LANES], number - LANES));
        if (number < layout->batches)
            TRY(start_batch(layout, &lanes[number % LANES], number));
    }
    return RAFTER_OK;
}

rafter_status pipeline_run(struct pipeline *pipeline, const rafter_queue *queue,
                           const struct batch_job *job)
{
    struct layout layout = lay_out(job);
    layout.faults = pipeline->faults;
    TRY(rafter_queue_wait(queue));
    pthread_mutex_lock(&pipeline->lock);
    *pipeline->faults = (struct fault_record){0};
    rafter_status status = run_batches(pipeline->lanes, &queue->stream.gpu, &layout);
    if (status == RAFTER_OK)
        status = fault_report(&pipeline->faults->fault);
    else /* The caller may free its arrays as soon as this returns. */
        for (int i = 0; i < LANES; i++)
            gpu_drain(&pipeline->lanes[i].stream);
    pthread_mutex_unlock(&pipeline->lock);
    return status;
}
