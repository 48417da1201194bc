/* The CPU's state, and the functions of vpq_cpu. */
#ifndef RAFTER_VPQ_CPU_H
#define RAFTER_VPQ_CPU_H

#include "vpq/backends.h"
#include "vpq/cpu_books.h"
#include "vpq/cpu_centers.h"

#include <string.h>

/* Lengths that bound the rounding errors in a list's scores. */
struct list_extent {
    double center, offset; /* Of the centre, and of the centre less the centres' origin. */
    double reach;          /* Of the longest residual. */
};

struct cpu_state {
    const struct vpq_model *model;
    char *memory; /* Of all the parts whose size is fixed. */
    struct cpu_centers centers;
    struct cpu_books books;
    float *columns; /* The model's books, each transposed, times the model's scale. */
    struct list_extent *extents;
    struct vpq_lists lists;
    char *groups;
    int64_t group_room;
};

static inline const struct vpq_cpu_kernels *kernels_of(const rafter_queue *queue)
{
    return CPU_TABLE_FOR(vpq_cpu_kernels, queue->cpu_path);
}

static inline int64_t group_bytes(const struct vpq_model *model)
{
    return (int64_t)sizeof(struct group) + model->pq_dim * GROUP_ROWS;
}

static inline struct group *group_at(const struct cpu_state *state, int64_t number)
{
    return (struct group *)(state->groups + number * group_bytes(state->model));
}

/* Reads an encoded row's codes in order. */
struct code_reader {
    const char *next;
    uint64_t held;
    int count, bits;
};

static inline struct code_reader read_codes(const void *row, int64_t pq_bits)
{
    return (struct code_reader){.next = (const char *)row + sizeof(uint32_t), .bits = (int)pq_bits};
}

static inline int64_t next_code(struct code_reader *reader)
{
    if (reader->count < reader->bits) {
        uint32_t word = 0;
        memcpy(&word, reader->next, sizeof word);
        reader->next += sizeof word;
        reader->held |= (uint64_t)word << reader->count;
        reader->count += 32;
    }
    const uint64_t code = reader->held & ((1U << reader->bits) - 1);
    reader->held >>= reader->bits;
    reader->count -= reader->bits;
    return (int64_t)code;
}

/* Gives zeros and false if the row's label names no centre. The row may have any alignment. */
bool vpq_cpu_decode_row(const struct vpq_model *model, const void *row, float *values);

rafter_status vpq_cpu_encode(const rafter_queue *queue, void *state, const rafter_array *x,
                             const rafter_array *codes, void *given, size_t given_bytes);
rafter_status vpq_cpu_decode(const rafter_queue *queue, void *state, const rafter_array *codes,
                             const rafter_array *out);

rafter_status vpq_cpu_update_lists(const rafter_queue *queue, void *state,
                                   const struct vpq_rows *rows);
rafter_status vpq_cpu_search(const rafter_queue *queue, void *state, const struct vpq_rows *rows,
                             const struct vpq_search *search);

rafter_status vpq_cpu_kmeans_open(const rafter_queue *queue, const struct vpq_kmeans *kmeans,
                                  void **run);
void vpq_cpu_kmeans_close(void *run);
rafter_status vpq_cpu_kmeans_tally(void *opened, const float *means, double *sums,
                                   struct vpq_cluster *clusters);
rafter_status vpq_cpu_kmeans_fetch(void *run, const int64_t *points, int64_t count, float *values);
rafter_status vpq_cpu_kmeans_subtract(void *opened, const float *means);

#endif
