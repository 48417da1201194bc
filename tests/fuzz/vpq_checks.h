/* What a .vpq file that loads must do: decode as the format says, search as a plain scan does, and
 * survive a save. */
#ifndef RAFTER_TESTS_FUZZ_VPQ_CHECKS_H
#define RAFTER_TESTS_FUZZ_VPQ_CHECKS_H

#include "fuzz.h"

#include "../../src/core/arith.h"

#include <rafter/rafter.h>

#include <float.h>
#include <math.h>

#define EXPECT_OK(call) ((call) == RAFTER_OK ? (void)0 : report(rafter_last_error()))
#define VIEW(data, dtype, ...)                                                                     \
    (rafter_array[])                                                                               \
    {                                                                                              \
        rafter_array_view(data, RAFTER_CPU, dtype, COUNT_OF(((int64_t[]){__VA_ARGS__})),           \
                          (int64_t[]){__VA_ARGS__})                                                \
    }

enum { K = 5 };

struct contents {
    rafter_vpq_info info;
    float *centers, *codebooks;
    uint8_t *codes;
    int64_t *ids;
};

static rafter_queue *queue;

static inline uint64_t number_at(const void *at, size_t width)
{
    uint64_t number = 0;
    memcpy(&number, at, width);
    return number;
}

static inline int64_t codebook_values(const rafter_vpq_info *info)
{
    return (info->shared_codebook ? 1 : info->pq_dim) * info->pq_len << info->pq_bits;
}

static inline struct contents allocate(rafter_vpq_info info)
{
    return (struct contents){info, zeroed(info.n_centers * info.dim, sizeof(float)),
                             zeroed(codebook_values(&info), sizeof(float)),
                             zeroed(info.rows * info.row_bytes, 1),
                             zeroed(info.rows, sizeof(int64_t))};
}

static inline void release(const struct contents *all)
{
    free(all->centers);
    free(all->codebooks);
    free(all->codes);
    free(all->ids);
}

static inline rafter_array codebooks_view(const struct contents *all)
{
    const rafter_vpq_info *info = &all->info;
    const int64_t shape[] = {info->pq_dim, 1 << info->pq_bits, info->pq_len};
    const int skipped = info->shared_codebook != 0;
    return rafter_array_view(all->codebooks, RAFTER_CPU, RAFTER_FLOAT32, 3 - skipped,
                             shape + skipped);
}

/* Fails for a value that is not finite, or an id of -1. */
static inline bool save(const struct contents *all, const char *path)
{
    const rafter_vpq_info *info = &all->info;
    const rafter_array codebooks = codebooks_view(all);
    const rafter_vpq_create_args create = {
        sizeof create, VIEW(all->centers, RAFTER_FLOAT32, info->n_centers, info->dim), &codebooks,
        info->metric, info->pq_dim};
    const rafter_vpq_add_args add = {
        sizeof add, .codes = VIEW(all->codes, RAFTER_UINT8, info->rows, info->row_bytes),
        .ids = info->has_ids ? VIEW(all->ids, RAFTER_INT64, info->rows) : NULL};
    rafter_vpq *vpq = NULL;
    const bool valid = rafter_vpq_create(queue, &create, &vpq) == RAFTER_OK &&
                       rafter_vpq_add(queue, vpq, &add) == RAFTER_OK;
    if (valid)
        EXPECT_OK(rafter_vpq_save(vpq, path));
    rafter_vpq_destroy(vpq);
    return valid;
}

static inline struct contents contents_of(const rafter_vpq *vpq)
{
    rafter_vpq_info info = {.struct_size = sizeof info};
    EXPECT_OK(rafter_vpq_describe(vpq, &info));
    const struct contents all = allocate(info);
    const rafter_array codebooks = codebooks_view(&all);
    const rafter_vpq_read_args args = {
        sizeof args, VIEW(all.centers, RAFTER_FLOAT32, info.n_centers, info.dim), &codebooks,
        VIEW(all.codes, RAFTER_UINT8, info.rows, info.row_bytes),
        .ids = VIEW(all.ids, RAFTER_INT64, info.rows)};
    EXPECT_OK(rafter_vpq_read(queue, vpq, &args));
    return all;
}

static inline float specified_value(const struct contents *all, int64_t row, int64_t i)
{
    const rafter_vpq_info *info = &all->info;
    const uint8_t *bytes = all->codes + row * info->row_bytes;
    const int64_t label = (int64_t)number_at(bytes, 4);
    const int64_t j = i / info->pq_len;
    const int64_t bit = j * info->pq_bits;
    const int64_t code =
        (int64_t)number_at(bytes + 4 + bit / 8, 2) >> bit % 8 & ((1 << info->pq_bits) - 1);
    const int64_t codeword = (info->shared_codebook ? 0 : j << info->pq_bits) + code;
    EXPECT(label < info->n_centers);
    return all->centers[label * info->dim + i] +
           all->codebooks[codeword * info->pq_len + i % info->pq_len];
}

/* Returns whether the values are finite, which a centre's and a codeword's sum may not be. */
static inline bool check_decode(const rafter_vpq *vpq, const struct contents *all, float *decoded)
{
    const rafter_vpq_info *info = &all->info;
    const rafter_vpq_decode_args args = {
        sizeof args, VIEW(all->codes, RAFTER_UINT8, info->rows, info->row_bytes),
        VIEW(decoded, RAFTER_FLOAT32, info->rows, info->dim)};
    EXPECT_OK(rafter_vpq_decode(queue, vpq, &args));
    bool finite = true;
    for (int64_t i = 0; i < info->rows * info->dim; i++) {
        EXPECT(decoded[i] == specified_value(all, i / info->dim, i % info->dim));
        finite &= isfinite(decoded[i]) != 0;
    }
    return finite;
}

/* A row's cost, which is less for the nearer, lies within these. */
struct bounds {
    double low, high;
};

static inline struct bounds cost_of(const rafter_vpq_info *info, const float *query,
                                    const float *row)
{
    double cost = 0;
    double size = 0;
    double squares = 0;
    double reach = 0;
    for (int64_t i = 0; i < info->dim; i++) {
        const double q = query[i];
        const double term =
            info->metric == RAFTER_METRIC_L2 ? (q - row[i]) * (q - row[i]) : -q * row[i];
        cost += term;
        size += fabs(term);
        squares += q * q;
        reach += fabsf(row[i]);
    }
    /* For cosine, the scaled query is rounded to float32, where it may underflow. */
    const bool scaled = info->metric == RAFTER_METRIC_COSINE && squares > 0;
    const double scale = scaled ? 1 / sqrt(squares) : 1;
    const double error = 4 * FLT_EPSILON * scale * size + (scaled ? FLT_MIN * reach : 0);
    return (struct bounds){scale * cost - error, scale * cost + error};
}

static inline void check_search(const rafter_vpq *vpq, const struct contents *all,
                                const float *decoded, bool finite, float *query)
{
    const rafter_vpq_info *info = &all->info;
    float scores[K];
    int64_t ids[K];
    const rafter_vpq_search_args args = {
        sizeof args, VIEW(query, RAFTER_FLOAT32, 1, info->dim), VIEW(scores, RAFTER_FLOAT32, 1, K),
        VIEW(ids, RAFTER_INT64, 1, K), .n_probes = info->n_centers};
    EXPECT_OK(rafter_vpq_search(queue, vpq, &args));
    for (int rank = 0; finite && rank < K; rank++) {
        EXPECT((ids[rank] == -1) == (rank >= info->rows));
        const float cost = info->metric == RAFTER_METRIC_L2 ? scores[rank] : -scores[rank];
        bool is_its_own = false;
        int64_t nearer = 0;
        int64_t as_near = 0;
        for (int64_t row = 0; row < info->rows; row++) {
            const struct bounds exact = cost_of(info, query, decoded + row * info->dim);
            const float low = (float)exact.low;
            const float high = (float)exact.high;
            is_its_own |= all->ids[row] == ids[rank] && low <= cost && cost <= high;
            nearer += high < cost;
            as_near += low <= cost;
        }
        EXPECT(rank >= info->rows || (is_its_own && nearer <= rank && as_near > rank));
    }
}

static inline void check_loaded(const rafter_vpq *vpq)
{
    const struct contents all = contents_of(vpq);
    const rafter_vpq_info *info = &all.info;
    float *decoded = zeroed(info->rows * info->dim, sizeof *decoded);
    const bool finite = check_decode(vpq, &all, decoded);
    check_search(vpq, &all, decoded, finite, all.centers);
    float *query = zeroed(info->dim, sizeof *query);
    for (int64_t i = 0; i < info->dim; i++)
        query[i] = (float)(i % 5) - 1.5F;
    check_search(vpq, &all, decoded, finite, query);

    EXPECT_OK(rafter_vpq_save(vpq, "saved.vpq"));
    const struct bytes saved = read_file("saved.vpq");
    EXPECT(save(&all, "copy.vpq") && file_holds("copy.vpq", saved));
    EXPECT_OK(rafter_vpq_export_faiss(vpq, "a.faiss"));
    free(saved.data);
    free(query);
    free(decoded);
    release(&all);
}

#endif
