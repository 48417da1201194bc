/* Made-up quantisers, vectors to suit them, and arrays to pass those in. */
#ifndef RAFTER_TESTS_QUANTISERS_H
#define RAFTER_TESTS_QUANTISERS_H

#include "arrays.h"
#include "sweep.h"

#include <inttypes.h>

enum cloud {
    NORMAL,      /* Half of the rows lie around a centre, and half anywhere. */
    TIGHT,       /* Residuals and codewords are contrast times smaller than the centres. */
    NESTED,      /* So are the distances between the centres of each of five groups. */
    TWINS,       /* Centres and codewords are copies of a few, moved by 1 / contrast. */
    FAR_ROWS,    /* Some rows, and some single values, are up to contrast times larger. */
    FAR_MEANS,   /* One centre, and one codeword of each book, are contrast times larger. */
    LATTICE,     /* Small whole numbers, so that distances tie exactly. */
    BOUNDARIES,  /* Rows lie almost midway between two centres, or between two codewords. */
    FLAT,        /* Codewords have only a first value, or all values equal. */
    SINGLE_POINT /* Every centre is the offset, and every codeword is zero. */
};

/* Members left at zero mean 8 bits, L2, float32 on the device, and a scale that suits the type. */
struct vpq_case {
    int64_t rows, dim, pq_dim, centers, bits;
    bool shared;
    rafter_metric metric;
    enum cloud cloud;
    double scale, offset, contrast;
    rafter_dtype dtype;
    int layout; /* Of the input: an enum matrix_layout. */
    bool input_on_host, output_on_host;
    bool output_shifted; /* Aligned no better than it must be. */
    bool own_scratch;
};

#define SHAPE(rows_, dim_, pq_dim_, centers_)                                                      \
    .rows = (rows_), .dim = (dim_), .pq_dim = (pq_dim_), .centers = (centers_)

struct quantiser {
    struct vpq_case spec;
    int64_t pq_len, codewords, row_bytes;
    float *centers, *codebooks; /* A made-up codebook's padding is not zero. */
    rafter_vpq *vpq;
};

extern const rafter_dtype vector_types[5];

void name_vpq_case(const struct vpq_case *spec);

/* Starts a case, and seeds the random numbers from its shape. */
struct quantiser quantiser_make(struct vpq_case spec);

/* Another rafter_vpq of the same centres and codebooks. */
rafter_status quantiser_create(const struct quantiser *q, const rafter_queue *queue,
                               rafter_vpq **vpq);

/* Takes over a quantiser that the library made. */
struct quantiser quantiser_adopt(rafter_vpq *vpq);
void quantiser_free(struct quantiser *q);

static inline const float *codeword_of(const struct quantiser *q, int64_t subspace, int64_t code)
{
    return q->codebooks + ((q->spec.shared ? 0 : subspace * q->codewords) + code) * q->pq_len;
}

/* A subspace's values that are not padding. */
static inline int64_t piece_length(const struct quantiser *q, int64_t subspace)
{
    return max64(0, min64(q->pq_len, q->spec.dim - subspace * q->pq_len));
}

/* Bell-shaped, with mean 0 and variance 1. */
double random_normal(void);

void draw_quantiser(struct quantiser *q);

/* Rows whose values the case's type holds exactly. The caller frees them. */
float *draw_rows(const struct quantiser *q, int64_t rows);

/* An uploaded input of the case's dim, type, layout and place, with NaN between its values. */
struct array vectors_make(const struct vpq_case *spec, const float *values, int64_t rows);

/* An uploaded input that holds these elements. */
struct array input_make(rafter_dtype dtype, const void *elements, int64_t rows, int64_t cols,
                        int layout, bool on_host);

/* An uploaded output in the case's place, full of random bytes. */
struct array output_make(const struct vpq_case *spec, rafter_dtype dtype, int64_t rows,
                         int64_t cols);

/* Frees an output and gives its elements. Complains if a byte around them changed. */
void *output_take(struct array *output);

static inline rafter_array host_matrix(const void *data, rafter_dtype dtype, int64_t rows,
                                       int64_t cols)
{
    return rafter_array_view((void *)data, RAFTER_CPU, dtype, 2, (int64_t[]){rows, cols});
}

static inline rafter_array rows_of(rafter_array array, int64_t first, int64_t count)
{
    array.data =
        (char *)array.data + first * array.strides[0] * (int64_t)rafter_dtype_size(array.dtype);
    array.shape[0] = count;
    return array;
}

#endif
