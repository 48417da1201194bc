/* Encoding: a task takes a block of rows from their values to their words. */
#include "vpq/cpu.h"

#include "core/error.h"
#include "core/half.h"
#include "vpq/values.h"

/* Whole tiles for the centres, and whole batches for the codewords. */
enum { TASK_ROWS = 3 * BATCH_POINTS };

struct encoding {
    const struct vpq_cpu_kernels *kernels;
    const struct cpu_state *state;
    const rafter_array *x;
    uint32_t *words;
    _Atomic int64_t first_fault;
};

struct encoder {
    struct center_finder finder;
    int64_t pitch;
    float *values; /* Rows, and then their residuals, with zeros in their padding. */
    float *columns, *buffer;
    uint8_t (*codes)[BATCH_POINTS]; /* [pq_dim] */
};

/* Floats between rows whose columns are read: an odd number of lines uses all the cache's sets. */
static int64_t spread_pitch(int64_t floats)
{
    const int64_t line = CACHE_LINE_BYTES / sizeof(float);
    return (ceil_div(floats, line) | 1) * line;
}

static struct encoder lay_out(const struct encoding *job, struct arena *arena)
{
    const struct vpq_model *model = job->state->model;
    const int64_t rows = min64(job->x->shape[0], TASK_ROWS);
    struct encoder encoder = {
        .finder = vpq_center_finder(job->kernels, &job->state->centers, arena, rows),
        .pitch = spread_pitch(model->pq_dim * model->pq_len)};
    TAKE(arena, encoder.values, round_up(rows, BATCH_POINTS) * encoder.pitch);
    TAKE(arena, encoder.columns, BATCH_POINTS * model->pq_dim * model->pq_len);
    TAKE(arena, encoder.buffer, BATCH_POINTS * model->pq_len);
    TAKE(arena, encoder.codes, model->pq_dim);
    return encoder;
}

static void measure(const void *context, struct arena *arena)
{
    lay_out(context, arena);
}

static void load_rows(struct encoding *job, const struct encoder *encoder, int64_t first,
                      int64_t count)
{
    const struct vpq_model *model = job->state->model;
    for (int64_t row = 0; row < round_up(count, BATCH_POINTS); row++) {
        float *values = encoder->values + row * encoder->pitch;
        int64_t loaded = row < count ? model->dim : 0;
        if (row < count && !vpq_load_row(job->x, first + row, values)) {
            vpq_note_row(&job->first_fault, first + row);
            loaded = 0;
        }
        memset(values + loaded, 0, (size_t)(encoder->pitch - loaded) * sizeof *values);
        if (model->metric == RAFTER_METRIC_COSINE)
            vpq_normalise(values, loaded);
    }
}

static void pack_row(const struct vpq_model *model, uint32_t label, const uint8_t *codes,
                     uint32_t *restrict words)
{
    *words++ = label;
    uint64_t held = 0;
    int64_t bits = 0;
    for (int64_t j = 0; j < model->pq_dim; j++) {
        held |= (uint64_t)codes[j * BATCH_POINTS] << bits;
        bits += model->pq_bits;
        if (bits >= 32) {
            *words++ = (uint32_t)held;
            held >>= 32;
            bits -= 32;
        }
    }
    if (bits > 0)
        *words = (uint32_t)held;
}

/* A residual that would overflow is the largest float, so that some codeword is nearest. */
static void subtract(float *restrict values, const float *center, int64_t dim)
{
    for (int64_t i = 0; i < dim; i++) {
        /* The bits of an infinity are one more than those of the largest float. */
        const uint32_t bits = float_bits(values[i] - center[i]);
        values[i] = bits_float(bits - ((bits & 0x7fffffff) == 0x7f800000));
    }
}

static void encode_batch(const struct encoding *job, const struct encoder *encoder, float *values,
                         const uint32_t *labels, int64_t first, int64_t count)
{
    const struct vpq_model *model = job->state->model;
    const int64_t words = vpq_row_words(model->pq_dim, model->pq_bits);
    for (int64_t row = 0; row < count; row++)
        subtract(values + row * encoder->pitch, model->centers + labels[row] * model->dim,
                 model->dim);
    job->kernels->transpose_batch(values, encoder->pitch, model->pq_dim * model->pq_len,
                                  encoder->columns);
    for (int64_t j = 0; j < model->pq_dim; j++) {
        const struct batch batch = {.count = count,
                                    .points = values + j * model->pq_len,
                                    .pitch = encoder->pitch,
                                    .columns = encoder->columns + j * model->pq_len * BATCH_POINTS,
                                    .buffer = encoder->buffer};
        vpq_code_batch(job->kernels, &job->state->books, j, &batch, encoder->codes[j]);
    }
    for (int64_t row = 0; row < count; row++)
        pack_row(model, labels[row], (const uint8_t *)encoder->codes + row,
                 job->words + (first + row) * words);
}

static void encode_block(void *context, struct arena *arena, int64_t task)
{
    struct encoding *job = context;
    struct encoder encoder = lay_out(job, arena);
    const int64_t first = task * TASK_ROWS;
    const int64_t count = min64(TASK_ROWS, job->x->shape[0] - first);
    uint32_t labels[TASK_ROWS];
    load_rows(job, &encoder, first, count);
    vpq_label_rows(&encoder.finder, encoder.values, encoder.pitch, count, labels);
    for (int64_t row = 0; row < count; row += BATCH_POINTS)
        encode_batch(job, &encoder, encoder.values + row * encoder.pitch, labels + row, first + row,
                     min64(BATCH_POINTS, count - row));
}

rafter_status vpq_cpu_encode(const rafter_queue *queue, void *state, const rafter_array *x,
                             const rafter_array *codes, void *given, size_t given_bytes)
{
    (void)given, (void)given_bytes;
    const int64_t rows = x->shape[0];
    struct encoding job = {kernels_of(queue), state, x, codes->data, rows};
    const struct vpq_model *model = job.state->model;
    const int64_t row_work = (model->n_centers + vpq_codewords(model)) * model->dim;
    TRY(vpq_run_tasks(&(struct vpq_tasks){
        ceil_div(rows, TASK_ROWS), (double)rows * (double)row_work, &job, measure, encode_block}));
    if (job.first_fault == rows)
        return RAFTER_OK;
    return vpq_not_finite(FAULT_ENCODE_VALUE, job.first_fault);
}
