/* The GPU back end's state, and its calls. */
#ifndef RAFTER_VPQ_GPU_H
#define RAFTER_VPQ_GPU_H

#include "vpq/backends.h"
#include "vpq/gpu_pipeline.h"
#include "vpq/gpu_steps.h"
#include "vpq/search_records.h"

/* The added rows on the device. */
struct listing {
    struct vpq_lists plan;
    struct buffer groups, slots, ids, chains;
    struct device_lists lists;
};

struct vpq_gpu_state {
    const struct vpq_model *model;
    void *tables;
    struct device_model copy;
    struct center_table centers;
    struct book_table books;
    struct pipeline pipeline;
    struct listing listing;
};

int64_t vpq_gpu_encode_scratch(const rafter_queue *queue, const void *state, const rafter_array *x,
                               const rafter_array *codes);
rafter_status vpq_gpu_encode(const rafter_queue *queue, void *state, const rafter_array *x,
                             const rafter_array *codes, void *given, size_t given_bytes);
rafter_status vpq_gpu_decode(const rafter_queue *queue, void *state, const rafter_array *codes,
                             const rafter_array *out);

rafter_status vpq_gpu_update_lists(const rafter_queue *queue, void *state,
                                   const struct vpq_rows *rows);
void listing_free(const struct gpu_stream *stream, struct listing *listing);

rafter_status vpq_gpu_search(const rafter_queue *queue, void *state, const struct vpq_rows *rows,
                             const struct vpq_search *search);

rafter_status vpq_gpu_gather(const rafter_queue *queue, const rafter_array *x, const int64_t *picks,
                             bool normalise, const struct vpq_sample *sample);
rafter_status vpq_gpu_kmeans_open(const rafter_queue *queue, const struct vpq_kmeans *kmeans,
                                  void **opened);
void vpq_gpu_kmeans_close(void *opened);
rafter_status vpq_gpu_kmeans_tally(void *opened, const float *means, double *sums,
                                   struct vpq_cluster *clusters);
rafter_status vpq_gpu_kmeans_fetch(void *opened, const int64_t *points, int64_t count,
                                   float *values);
rafter_status vpq_gpu_kmeans_subtract(void *opened, const float *means);

#endif
