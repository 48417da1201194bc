/* Compressing vectors, and searching them.
 *
 * A vector is stored as the label of its nearest centre, and a code for each of pq_dim pieces of
 * the residual: the number of the nearest codeword in that subspace's codebook. A piece has
 * pq_len = ceil(dim / pq_dim) values. Those past dim are padding, and count in no distance.
 *
 * An encoded row is a little-endian uint32 label, then the codes, packed from the lowest bit and
 * padded with zeros to a multiple of 4 bytes.
 *
 * A rafter_vpq is a quantiser, and the rows that were added to it. It belongs to the device of the
 * queue that made it, and works with any queue of that device. Several threads may use it at once.
 *
 * Each array is on that device or on the host. An input may have any strides. An output is
 * contiguous, starts on a multiple of 4 bytes (8 for ids), and shares no memory with another
 * argument. Vectors are float32, float16, bfloat16, int8 or uint8; one that holds a NaN or an
 * infinity gives RAFTER_ERROR_VALUE. Every call waits for its work, except an encode or a decode
 * whose arrays are all on a GPU, which a CUDA graph can therefore capture. */
#ifndef RAFTER_VPQ_H
#define RAFTER_VPQ_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rafter_vpq rafter_vpq;

typedef enum rafter_metric {
    RAFTER_METRIC_L2 = 0,            /* The squared distance; less is nearer. */
    RAFTER_METRIC_INNER_PRODUCT = 1, /* More is nearer. */
    RAFTER_METRIC_COSINE = 2         /* The same, once vectors and queries have length 1 (or 0). */
} rafter_metric;

/* Vectors that are not in memory, such as a file's. */
typedef struct rafter_row_reader {
    int64_t rows, dim;
    /* Writes a row's dim values and returns 0, or returns an errno for RAFTER_ERROR_FILE. It
     * runs on the calling thread, and is asked for rows in rising runs. During a search, it may
     * not use the rafter_vpq that is searched, except to describe it. */
    int (*read)(void *context, int64_t row, float *values);
    void *context;
} rafter_row_reader;

/* Making one */

typedef struct rafter_vpq_train_args {
    size_t struct_size;
    const rafter_array *x;           /* [rows, dim], with dim up to 8192 */
    const rafter_row_reader *reader; /* Instead of x. It gives the same result. */
    int64_t pq_dim;                  /* Up to dim. 0 means ceil(dim / 4). */
    int64_t pq_bits;                 /* From 4 to 8. 0 means 8. */
    int64_t n_centers;               /* Up to 2^20. 0 means about the square root of rows. */
    int64_t iterations;              /* Of each k-means, at most. 0 means 25. */
    uint64_t seed;
    rafter_metric metric;
    int32_t shared_codebook; /* Nonzero gives all subspaces one codebook. */
} rafter_vpq_train_args;

/* Runs k-means on a sample of the vectors, and reads no others. There must be at least one. It adds
 * no rows. */
RAFTER_API rafter_status rafter_vpq_train(const rafter_queue *queue,
                                          const rafter_vpq_train_args *args, rafter_vpq **vpq);

typedef struct rafter_vpq_create_args {
    size_t struct_size;
    const rafter_array *centers; /* float32 [n_centers, dim] */
    /* float32 [pq_dim, 2^pq_bits, pq_len], or [2^pq_bits, pq_len] if all subspaces share it */
    const rafter_array *codebooks;
    rafter_metric metric;
    int64_t pq_dim; /* 0 means the codebooks' first axis, or if shared ceil(dim / pq_len). */
} rafter_vpq_create_args;

/* Copies the caller's own quantiser. */
RAFTER_API rafter_status rafter_vpq_create(const rafter_queue *queue,
                                           const rafter_vpq_create_args *args, rafter_vpq **vpq);

/* Waits for the device. Destroy it after the last launch of any CUDA graph that captured calls on
 * it. NULL is ignored. */
RAFTER_API void rafter_vpq_destroy(rafter_vpq *vpq);

/* Looking inside */

typedef struct rafter_vpq_info {
    size_t struct_size;
    int64_t dim, pq_dim, pq_bits, pq_len, n_centers;
    int64_t row_bytes; /* Of an encoded row. */
    int64_t rows;      /* Added so far. */
    rafter_metric metric;
    int32_t shared_codebook;
    int32_t has_ids; /* Whether ids are stored. If not, each row's id is its position. */
    int32_t device;
} rafter_vpq_info;

RAFTER_API rafter_status rafter_vpq_describe(const rafter_vpq *vpq, rafter_vpq_info *info);

/* Any of the arrays may be NULL. */
typedef struct rafter_vpq_read_args {
    size_t struct_size;
    const rafter_array *centers, *codebooks; /* As rafter_vpq_create takes them */
    const rafter_array *codes;               /* uint8 [n, row_bytes] */
    const rafter_array *ids;                 /* int64 [n] */
    int64_t first;                           /* The position of the first of those n rows */
} rafter_vpq_read_args;

/* Copies out the quantiser, or some of the rows in the order that they were added. */
RAFTER_API rafter_status rafter_vpq_read(const rafter_queue *queue, const rafter_vpq *vpq,
                                         const rafter_vpq_read_args *args);

/* Encoding and decoding */

typedef struct rafter_vpq_encode_args {
    size_t struct_size;
    const rafter_array *x;     /* [n, dim] */
    const rafter_array *codes; /* uint8 [n, row_bytes] */
    void *scratch;             /* May be NULL (see Scratch in core.h). */
    size_t scratch_bytes;
} rafter_vpq_encode_args;

/* A row's bytes depend on its values, the quantiser and the kind of device alone. A row that is not
 * finite gets a valid but meaningless code, the rest are encoded, and the fault is reported: later,
 * if the call does not wait (see Queues in core.h). */
RAFTER_API rafter_status rafter_vpq_encode(const rafter_queue *queue, const rafter_vpq *vpq,
                                           const rafter_vpq_encode_args *args);

/* The scratch that rafter_vpq_encode needs for these very arguments: under 256 MiB, and none if the
 * call waits. Of the arrays' addresses only the alignment counts, and NULL counts as aligned. */
RAFTER_API rafter_status rafter_vpq_encode_scratch(const rafter_queue *queue, const rafter_vpq *vpq,
                                                   const rafter_vpq_encode_args *args,
                                                   size_t *bytes);

typedef struct rafter_vpq_decode_args {
    size_t struct_size;
    const rafter_array *codes; /* uint8 [n, row_bytes] */
    const rafter_array *out;   /* float32 [n, dim] */
} rafter_vpq_decode_args;

/* A value is its centre's plus its codeword's, added in float32. A row whose label names no centre
 * decodes to zeros, and RAFTER_ERROR_INDEX is reported as encode's fault is. */
RAFTER_API rafter_status rafter_vpq_decode(const rafter_queue *queue, const rafter_vpq *vpq,
                                           const rafter_vpq_decode_args *args);

/* Adding and searching */

typedef struct rafter_vpq_add_args {
    size_t struct_size;
    const rafter_array *x;     /* [n, dim] */
    const rafter_array *codes; /* Instead of x: uint8 [n, row_bytes] */
    const rafter_array *ids;   /* int64 [n], none of them -1. NULL means the rows' positions. */
} rafter_vpq_add_args;

/* Adds all the rows or, on any failure, none. A rafter_vpq holds fewer than 2^31. */
RAFTER_API rafter_status rafter_vpq_add(const rafter_queue *queue, rafter_vpq *vpq,
                                        const rafter_vpq_add_args *args);

typedef struct rafter_vpq_search_args {
    size_t struct_size;
    const rafter_array *queries; /* [n, dim] */
    const rafter_array *scores;  /* float32 [n, k], with k from 1 to 1024 */
    const rafter_array *ids;     /* int64 [n, k] */
    int64_t n_probes;            /* Lists to read; more than n_centers means all. 0 means 32. */
    /* NULL, or [rows, dim]: every added vector, in order. The nearest candidates by their codes are
     * then ranked and scored by these. */
    const rafter_array *refine;
    const rafter_row_reader *refine_reader; /* Instead of refine. */
    int64_t n_candidates; /* Only with refining: k to 2048. 0 means 4 k, within 64 and 2048. */
} rafter_vpq_search_args;

/* Finds each query's k nearest decoded rows, among those whose centres are its n_probes nearest.
 * They come nearest first, and equal scores in the order that the rows were added. A missing result
 * has id -1, and the score FLT_MAX for L2 or -FLT_MAX otherwise. If more than 16 rows tie for the
 * last places, within float32's rounding, a GPU may return any of them. */
RAFTER_API rafter_status rafter_vpq_search(const rafter_queue *queue, const rafter_vpq *vpq,
                                           const rafter_vpq_search_args *args);

/* Files. Each is written under another name and renamed, so a failure leaves an old one whole. */

RAFTER_API rafter_status rafter_vpq_save(const rafter_vpq *vpq, const char *path);

RAFTER_API rafter_status rafter_vpq_load(const rafter_queue *queue, const char *path,
                                         rafter_vpq **vpq);

/* Writes an index that faiss.read_index opens. */
RAFTER_API rafter_status rafter_vpq_export_faiss(const rafter_vpq *vpq, const char *path);

#ifdef __cplusplus
}
#endif

#endif
