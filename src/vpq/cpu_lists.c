/* Copying new rows into their lists' groups, in the form that a scan reads. */
#include "vpq/cpu.h"

#include "core/alloc.h"
#include "core/error.h"
#include "core/threads.h"

#include <math.h>
#include <stdlib.h>

enum { TASK_ROWS = 1024 };

struct listing {
    struct cpu_state *state;
    const struct vpq_rows *rows;
    int64_t first;
    uint32_t *slots;
    float *squares; /* Of each new row's residual, times the model's scale. */
};

/* With q and c taken from the origin, |q - c - w|^2 = |q - c|^2 + (|w|^2 + 2 c . w) - 2 q . w. */
static void list_row(const struct listing *job, int64_t position)
{
    const struct vpq_model *model = job->state->model;
    const uint32_t *row = job->rows->codes + position * job->rows->words;
    const uint32_t slot = job->slots[position - job->first];
    const float *center = model->centers + row[0] * model->dim;
    const float *origin = job->state->centers.origin;
    struct group *group = group_at(job->state, slot / GROUP_ROWS);
    struct code_reader reader = read_codes(row, model->pq_bits);
    double squares = 0;
    double product = 0;
    for (int64_t j = 0, first = 0; j < model->pq_dim; j++, first += model->pq_len) {
        const int64_t code = next_code(&reader);
        const float *codeword = model->books + j * model->book_stride + code * model->pq_len;
        group->codes[j][slot % GROUP_ROWS] = (uint8_t)code;
        for (int64_t i = 0; i < min64(model->pq_len, model->dim - first); i++) {
            squares += (double)codeword[i] * codeword[i];
            product += ((double)center[first + i] - origin[first + i]) * codeword[i];
        }
    }
    const double unit = (double)model->scale * model->scale;
    group->terms[slot % GROUP_ROWS] =
        model->metric == RAFTER_METRIC_L2 ? (float)((squares + 2 * product) * unit) : 0;
    group->positions[slot % GROUP_ROWS] = (uint32_t)position;
    job->squares[position - job->first] = (float)(squares * unit + 0x1p-120);
}

static void list_block(void *context, int64_t task)
{
    const struct listing *job = context;
    const int64_t first = job->first + task * TASK_ROWS;
    for (int64_t position = first; position < min64(first + TASK_ROWS, job->rows->count);
         position++)
        list_row(job, position);
}

static void extend_reaches(const struct listing *job)
{
    const struct vpq_rows *rows = job->rows;
    for (int64_t position = job->first; position < rows->count; position++) {
        struct list_extent *extent = &job->state->extents[rows->codes[position * rows->words]];
        const double length =
            sqrt((double)job->squares[position - job->first]) / job->state->model->scale;
        extent->reach = length > extent->reach ? length : extent->reach;
    }
}

/* New groups are zeroed, since a scan reads the codes of empty slots. */
static rafter_status add_groups(struct cpu_state *state, int64_t total)
{
    const size_t bytes = (size_t)group_bytes(state->model);
    const int64_t old = state->lists.groups;
    if (total > state->group_room) {
        const int64_t room = max64(total, state->group_room + state->group_room / 2);
        char *groups = host_alloc((size_t)room, bytes);
        if (!groups)
            return RAFTER_ERROR_MEMORY;
        if (old > 0)
            memcpy(groups, state->groups, (size_t)old * bytes);
        free(state->groups);
        state->groups = groups;
        state->group_room = room;
    }
    memset(group_at(state, old), 0, (size_t)(total - old) * bytes);
    return RAFTER_OK;
}

static rafter_status list_rows(struct listing *job)
{
    struct cpu_state *state = job->state;
    const int64_t count = job->rows->count - job->first;
    struct vpq_lists made = {0};
    TRY(vpq_lists_extend(&state->lists, state->model->n_centers, job->rows, &made, job->slots));
    const rafter_status status = add_groups(state, made.groups);
    if (status != RAFTER_OK) {
        vpq_lists_free(&made);
        return status;
    }
    parallel_for(ceil_div(count, TASK_ROWS), count * state->model->dim * (int64_t)sizeof(float),
                 list_block, job);
    extend_reaches(job);
    vpq_lists_free(&state->lists);
    state->lists = made;
    return RAFTER_OK;
}

rafter_status vpq_cpu_update_lists(const rafter_queue *queue, void *state,
                                   const struct vpq_rows *rows)
{
    (void)queue;
    struct listing job = {.state = state, .rows = rows};
    job.first = job.state->lists.rows;
    job.slots = host_alloc((size_t)(rows->count - job.first), sizeof *job.slots);
    job.squares = host_alloc((size_t)(rows->count - job.first), sizeof *job.squares);
    const rafter_status status = job.slots && job.squares ? list_rows(&job) : RAFTER_ERROR_MEMORY;
    free(job.slots);
    free(job.squares);
    return status;
}
