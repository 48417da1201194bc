/* Drawing the training vectors. The cost follows the sample's size, not the data's. */
#include "vpq/sample.h"

#include "core/alloc.h"
#include "core/error.h"
#include "core/threads.h"
#include "vpq/reader.h"
#include "vpq/shuffle.h"
#include "vpq/values.h"

#include <errno.h>
#include <stdlib.h>

enum { TASK_ROWS = 256 };

struct draw {
    const rafter_vpq_train_args *args;
    const struct vpq_sample *sample;
    struct shuffle shuffle;
    float *values;             /* The sample, on the host. */
    _Atomic int64_t first_bad; /* The lowest row that was not finite, or INT64_MAX. */
};

static bool normalises(const struct draw *draw)
{
    return draw->args->metric == RAFTER_METRIC_COSINE;
}

static int64_t sample_bytes(const struct vpq_sample *sample)
{
    return sample->rows * sample->pitch * (int64_t)sizeof(float);
}

static rafter_status gather_on_device(const rafter_queue *queue, struct draw *draw)
{
    const struct vpq_sample *sample = draw->sample;
    int64_t *picks = host_alloc((size_t)sample->rows, sizeof *picks);
    if (!picks)
        return RAFTER_ERROR_MEMORY;
    for (int64_t i = 0; i < sample->rows; i++)
        picks[i] = shuffled(&draw->shuffle, i);
    const rafter_status status =
        vpq_backend_of(queue)->gather(queue, draw->args->x, picks, normalises(draw), sample);
    free(picks);
    return status;
}

static void finish_row(const struct draw *draw, float *values)
{
    if (normalises(draw))
        vpq_normalise(values, draw->sample->dim);
    for (int64_t i = draw->sample->dim; i < draw->sample->pitch; i++)
        values[i] = 0;
}

static void load_rows(void *context, int64_t task)
{
    struct draw *draw = context;
    const int64_t end = min64((task + 1) * TASK_ROWS, draw->sample->rows);
    for (int64_t i = task * TASK_ROWS; i < end; i++) {
        const int64_t row = shuffled(&draw->shuffle, i);
        float *values = draw->values + i * draw->sample->pitch;
        if (vpq_load_row(draw->args->x, row, values))
            finish_row(draw, values);
        else
            vpq_note_row(&draw->first_bad, row);
    }
}

static rafter_status load_from_array(struct draw *draw)
{
    parallel_for(ceil_div(draw->sample->rows, TASK_ROWS), sample_bytes(draw->sample), load_rows,
                 draw);
    return draw->first_bad == INT64_MAX ? RAFTER_OK
                                        : vpq_not_finite(FAULT_TRAIN_VALUE, draw->first_bad);
}

static rafter_status read_requests(const struct draw *draw, struct row_request *requests)
{
    const int64_t rows = draw->sample->rows;
    for (int64_t i = 0; i < rows; i++)
        requests[i] = (struct row_request){shuffled(&draw->shuffle, i), i};
    vpq_sort_requests(requests, rows);
    for (int64_t i = 0; i < rows; i++) {
        float *values = draw->values + requests[i].place * draw->sample->pitch;
        bool finite = false;
        TRY(vpq_read_row("reader", draw->args->reader, requests[i].row, values, &finite));
        if (!finite)
            return vpq_not_finite(FAULT_TRAIN_VALUE, requests[i].row);
        finish_row(draw, values);
    }
    return RAFTER_OK;
}

static void free_keeping_errno(void *data)
{
    const int error = errno;
    free(data);
    errno = error;
}

static rafter_status load_on_host(struct draw *draw)
{
    if (draw->args->x)
        return load_from_array(draw);
    struct row_request *requests = host_alloc((size_t)draw->sample->rows, sizeof *requests);
    const rafter_status status = requests ? read_requests(draw, requests) : RAFTER_ERROR_MEMORY;
    free_keeping_errno(requests);
    return status;
}

static rafter_status load_and_upload(const rafter_queue *queue, struct draw *draw)
{
    const size_t bytes = (size_t)sample_bytes(draw->sample);
    draw->values = host_alloc(bytes, 1);
    rafter_status status = draw->values ? load_on_host(draw) : RAFTER_ERROR_MEMORY;
    if (status == RAFTER_OK)
        status = rafter_copy(queue, draw->sample->values, draw->values, bytes);
    free_keeping_errno(draw->values);
    return status;
}

rafter_status vpq_draw_sample(const rafter_queue *queue, const rafter_vpq_train_args *args,
                              uint64_t *random, struct vpq_sample *sample)
{
    void *values = NULL;
    TRY(rafter_alloc(queue, (size_t)sample_bytes(sample), &values));
    sample->values = values;
    struct draw draw = {.args = args,
                        .sample = sample,
                        .shuffle =
                            shuffle_of(args->x ? args->x->shape[0] : args->reader->rows, random),
                        .first_bad = INT64_MAX};
    if (args->x && args->x->device != RAFTER_CPU)
        return gather_on_device(queue, &draw);
    if (queue_is_gpu(queue))
        return load_and_upload(queue, &draw);
    draw.values = sample->values;
    return load_on_host(&draw);
}
