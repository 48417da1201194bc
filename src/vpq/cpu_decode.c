/* Decoding. Bound by the memory that it writes. */
#include "vpq/cpu.h"

#include "core/error.h"
#include "core/simd.h"
#include "vpq/values.h"

#include <string.h>

enum {
    TASK_VALUES = 1 << 15,
    /* Writing a value takes about as long as this many multiply-adds. */
    VALUE_WORK = 32,
};

INLINE void add(int64_t len, const float *center, const float *codeword, float *restrict values)
{
    for (int64_t i = 0; i < len; i++)
        values[i] = center[i] + codeword[i];
}

INLINE void add_codewords(int64_t len, const struct vpq_model *model, const void *row,
                          const float *center, float *restrict values)
{
    struct code_reader reader = read_codes(row, model->pq_bits);
    const float *book = model->books;
    int64_t first = 0;
    for (; first + len <= model->dim; first += len, book += model->book_stride)
        add(len, center + first, book + next_code(&reader) * len, values + first);
    if (first < model->dim)
        add(model->dim - first, center + first, book + next_code(&reader) * len, values + first);
}

static uint32_t label_of(const void *row)
{
    uint32_t label = 0;
    memcpy(&label, row, sizeof label);
    return label;
}

bool vpq_cpu_decode_row(const struct vpq_model *model, const void *row, float *values)
{
    if (label_of(row) >= model->n_centers) {
        memset(values, 0, (size_t)model->dim * sizeof *values);
        return false;
    }
    const float *center = model->centers + label_of(row) * model->dim;
    /* A constant length needs no loop. */
    if (model->pq_len == 2)
        add_codewords(2, model, row, center, values);
    else if (model->pq_len == 4)
        add_codewords(4, model, row, center, values);
    else
        add_codewords(model->pq_len, model, row, center, values);
    return true;
}

struct decoding {
    const struct vpq_model *model;
    const rafter_array *codes;
    float *out;
    int64_t task_rows;
    _Atomic int64_t first_fault;
};

static void *take_row(const struct decoding *job, struct arena *arena)
{
    return vpq_arena_take(arena, job->codes->shape[1], 1);
}

static void measure(const void *context, struct arena *arena)
{
    take_row(context, arena);
}

static void decode_block(void *context, struct arena *arena, int64_t task)
{
    struct decoding *job = context;
    void *packed = take_row(job, arena);
    const int64_t end = min64((task + 1) * job->task_rows, job->codes->shape[0]);
    for (int64_t row = task * job->task_rows; row < end; row++) {
        vpq_pack_rows(job->codes, row, 1, packed);
        if (!vpq_cpu_decode_row(job->model, packed, job->out + row * job->model->dim))
            vpq_note_row(&job->first_fault, row);
    }
}

static rafter_status report_label(const struct decoding *job)
{
    rafter_array labels = *job->codes;
    uint32_t label = 0;
    labels.shape[1] = sizeof label;
    vpq_pack_rows(&labels, job->first_fault, 1, &label);
    return fault_report(&(struct fault){.kind = FAULT_DECODE_LABEL,
                                        .position = job->first_fault,
                                        .value = label,
                                        .limit = job->model->n_centers});
}

rafter_status vpq_cpu_decode(const rafter_queue *queue, void *state, const rafter_array *codes,
                             const rafter_array *out)
{
    (void)queue;
    const struct vpq_model *model = ((const struct cpu_state *)state)->model;
    const int64_t rows = codes->shape[0];
    struct decoding job = {model, codes, out->data, TASK_VALUES / model->dim, rows};
    TRY(vpq_run_tasks(&(struct vpq_tasks){ceil_div(rows, job.task_rows),
                                          (double)(rows * model->dim * VALUE_WORK), &job, measure,
                                          decode_block}));
    return job.first_fault == rows ? RAFTER_OK : report_label(&job);
}
