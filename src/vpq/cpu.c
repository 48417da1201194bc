/* The CPU's forms of a quantiser, and its table of functions. */
#include "vpq/cpu.h"

#include "core/alloc.h"
#include "vpq/exact.h"

#include <math.h>
#include <stdlib.h>

static void lay_out(struct cpu_state *state, struct arena *arena)
{
    const struct vpq_model *model = state->model;
    const int64_t books = vpq_distinct_books(model);
    vpq_centers_lay_out(&state->centers, arena, model->n_centers, model->dim);
    vpq_books_lay_out(&state->books, arena, books, vpq_codewords(model), model->pq_len);
    TAKE(arena, state->columns, books * vpq_codewords(model) * model->pq_len);
    TAKE(arena, state->extents, model->n_centers);
}

static void prepare_search(struct cpu_state *state)
{
    const struct vpq_model *model = state->model;
    const int64_t codewords = vpq_codewords(model);
    const int64_t len = model->pq_len;
    for (int64_t book = 0; book < state->books.count; book++)
        for (int64_t c = 0; c < codewords; c++)
            for (int64_t i = 0; i < len; i++)
                state->columns[(book * len + i) * codewords + c] =
                    model->books[(book * codewords + c) * len + i] * model->scale;
    for (int64_t center = 0; center < model->n_centers; center++) {
        const float *values = model->centers + center * model->dim;
        state->extents[center] = (struct list_extent){
            .center = sqrt(vpq_dot(values, values, model->dim)),
            .offset = sqrt(vpq_distance(values, state->centers.origin, model->dim))};
    }
}

static rafter_status open_state(const rafter_queue *queue, const struct vpq_model *model,
                                void **opened)
{
    (void)queue;
    struct cpu_state made = {.model = model};
    struct arena arena = {0};
    lay_out(&made, &arena);
    made.memory = host_alloc((size_t)arena.used, 1);
    struct cpu_state *state = made.memory ? host_alloc(1, sizeof *state) : NULL;
    if (!state) {
        free(made.memory);
        return RAFTER_ERROR_MEMORY;
    }
    *state = made;
    lay_out(state, &(struct arena){state->memory, 0});
    vpq_centers_set(&state->centers, model->centers);
    vpq_books_set(&state->books, model->books);
    prepare_search(state);
    *opened = state;
    return RAFTER_OK;
}

static void close_state(void *opened)
{
    struct cpu_state *state = opened;
    vpq_lists_free(&state->lists);
    free(state->groups);
    free(state->memory);
    free(state);
}

static int64_t encode_scratch(const rafter_queue *queue, const void *state, const rafter_array *x,
                              const rafter_array *codes)
{
    (void)queue, (void)state, (void)x, (void)codes;
    return 0;
}

const struct vpq_backend vpq_cpu = {
    .open = open_state,
    .close = close_state,
    .encode_scratch = encode_scratch,
    .encode = vpq_cpu_encode,
    .decode = vpq_cpu_decode,
    .update_lists = vpq_cpu_update_lists,
    .search = vpq_cpu_search,
    .kmeans_open = vpq_cpu_kmeans_open,
    .kmeans_close = vpq_cpu_kmeans_close,
    .kmeans_tally = vpq_cpu_kmeans_tally,
    .kmeans_fetch = vpq_cpu_kmeans_fetch,
    .kmeans_subtract = vpq_cpu_kmeans_subtract,
};
