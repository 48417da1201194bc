/* What the CPU and the GPU each provide.
 *
 * Arguments have been checked, and hold at least one row. An array is on the host or on the queue's
 * device. A call waits, and reports its own faults, unless vpq.h says that it does not. */
#ifndef RAFTER_VPQ_BACKENDS_H
#define RAFTER_VPQ_BACKENDS_H

#include "queue/queue.h"
#include "vpq/lists.h"

struct vpq_search {
    rafter_array queries;
    rafter_array scores, ids; /* [n, k], with k up to VPQ_MAX_CANDIDATES */
    int64_t n_probes;         /* Up to n_centers. */
    /* NULL, or on the queue's GPU. Vectors on the host are refine.c's work. */
    const rafter_array *refine;
    int64_t n_candidates; /* k, unless there is refine. */
    bool positions;       /* Whether to write the rows' positions in place of their ids. */
};

/* Training vectors on the queue's device, from rafter_alloc: finite, and of length 1 for cosine. */
struct vpq_sample {
    float *values;
    int64_t rows, dim;
    int64_t pitch; /* dim rounded up to a multiple of 4. The values past dim are zero. */
};

/* One or many k-means over the sample's first rows. Point row * pieces + j is that row's len values
 * from j * len on, with zeros past dim. Each piece has a book of means, unless they share one. */
struct vpq_kmeans {
    struct vpq_sample sample;
    int64_t pieces, len;
    int64_t means; /* In a book. */
    bool shared;
    /* Whether the means are codewords, of which there are 2^pq_bits. Otherwise they are centres,
     * and a row is one piece. */
    bool codewords;
};

static inline int64_t vpq_book_count(const struct vpq_kmeans *kmeans)
{
    return kmeans->shared ? 1 : kmeans->pieces;
}

/* Of the points that are nearest to one mean. */
struct vpq_cluster {
    int64_t count;
    int64_t farthest; /* The point, if there are any. */
    double reach;     /* Its squared distance. */
    double error;     /* The sum of the squared distances. */
};

struct vpq_backend {
    /* state is the back end's own copy of the quantiser, and its lists. model outlives it. */
    rafter_status (*open)(const rafter_queue *queue, const struct vpq_model *model, void **state);
    void (*close)(void *state);

    /* Any number of these may run at once, beside any other call. */
    int64_t (*encode_scratch)(const rafter_queue *queue, const void *state, const rafter_array *x,
                              const rafter_array *codes);
    rafter_status (*encode)(const rafter_queue *queue, void *state, const rafter_array *x,
                            const rafter_array *codes, void *given, size_t given_bytes);
    rafter_status (*decode)(const rafter_queue *queue, void *state, const rafter_array *codes,
                            const rafter_array *out);

    /* Lists the rows that are new since the last call; there are some. A failure changes nothing.
     * No search and no other update runs beside it. */
    rafter_status (*update_lists)(const rafter_queue *queue, void *state,
                                  const struct vpq_rows *rows);
    /* All the rows are listed, and there may be none. Any number may run at once. */
    rafter_status (*search)(const rafter_queue *queue, void *state, const struct vpq_rows *rows,
                            const struct vpq_search *search);

    /* GPUs only: fills a sample from these rows of x, which is on the GPU. */
    rafter_status (*gather)(const rafter_queue *queue, const rafter_array *x, const int64_t *picks,
                            bool normalise, const struct vpq_sample *sample);

    /* kmeans outlives run. Means, sums, clusters, points and values are on the host. */
    rafter_status (*kmeans_open)(const rafter_queue *queue, const struct vpq_kmeans *kmeans,
                                 void **run);
    void (*kmeans_close)(void *run);
    /* Gives each point to its nearest mean. sums has the shape of means, [books, means, len], and
     * gets the sum of point - mean, which is exactly 0 where every point equals the mean. */
    rafter_status (*kmeans_tally)(void *run, const float *means, double *sums,
                                  struct vpq_cluster *clusters);
    rafter_status (*kmeans_fetch)(void *run, const int64_t *points, int64_t count, float *values);
    /* For centres: replaces each of the sample's rows by its residual. It ends the run's use. */
    rafter_status (*kmeans_subtract)(void *run, const float *means);
};

extern const struct vpq_backend vpq_cpu, vpq_gpu;

static inline const struct vpq_backend *vpq_backend_of(const rafter_queue *queue)
{
    return queue_is_gpu(queue) ? &vpq_gpu : &vpq_cpu;
}

#endif
