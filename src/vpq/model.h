/* A quantiser, as the host holds it. */
#ifndef RAFTER_VPQ_MODEL_H
#define RAFTER_VPQ_MODEL_H

#include <rafter/vpq.h>

#include <stdbool.h>

enum {
    VPQ_MAX_DIM = 8192,
    VPQ_MIN_BITS = 4,
    VPQ_MAX_BITS = 8,
    VPQ_MAX_CENTERS = 1 << 20,
    VPQ_MAX_K = 1024,
    VPQ_MAX_CANDIDATES = 2048,
    VPQ_MAX_ROWS = INT32_MAX,
    VPQ_DEFAULT_PROBES = 32,
    /* 2 to this power, and its reciprocal, are normal floats, and two such have a finite sum. */
    VPQ_MAX_EXPONENT = 126,
};

struct vpq_model {
    int64_t dim, pq_dim, pq_bits, pq_len, n_centers;
    rafter_metric metric;
    bool shared;
    float *centers;   /* [n_centers, dim] */
    float *codebooks; /* [shared ? 1 : pq_dim, 2^pq_bits, pq_len], as trained or given */

    /* The rest is derived. */

    /* Subspace j's codebook is at books + j * book_stride, with zeros in its padding. The stride is
     * 0 if the codebook is shared and there is no padding. */
    float *books;
    int64_t book_stride;
    float *mean; /* [dim], of the centres */
    /* A power of two that brings the largest |centre - mean| or |codeword| value near 1, so that
     * squares of scaled differences stay in range. No scaled centre overflows. */
    float scale;
};

static inline int64_t vpq_codewords(const struct vpq_model *model)
{
    return (int64_t)1 << model->pq_bits;
}

static inline int64_t vpq_codebook_values(const struct vpq_model *model)
{
    return (model->shared ? 1 : model->pq_dim) * vpq_codewords(model) * model->pq_len;
}

/* How many codebooks there are at books, which padding can make more than were given. */
static inline int64_t vpq_distinct_books(const struct vpq_model *model)
{
    return model->book_stride ? model->pq_dim : 1;
}

/* The words of an encoded row, with its label. */
static inline int64_t vpq_row_words(int64_t pq_dim, int64_t pq_bits)
{
    return 1 + (pq_dim * pq_bits + 31) / 32;
}

/* Checks dim, pq_dim, pq_bits, n_centers and metric, and sets pq_len. It allocates nothing. */
rafter_status vpq_model_check(struct vpq_model *model);

/* Allocates a checked model's centers and codebooks. */
rafter_status vpq_model_alloc(struct vpq_model *model);

/* Checks that those are finite, and derives the rest. */
rafter_status vpq_model_finish(struct vpq_model *model);

/* At any stage, if the pointers started as NULL. */
void vpq_model_free(struct vpq_model *model);

#endif
