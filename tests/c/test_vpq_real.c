/* Error and recall on real vectors, against the figures of Faiss 1.10's "IVF64,PQ{m}x8np". */
#include "support/codes.h"

#include "vectors/vectors.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CENTERS = 64, K = 10 };

/* A sanitizer makes training far slower, and another seed would take it through no other code. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { SEEDS = 1 };
#else
enum { SEEDS = 5 };
#endif

struct data_set {
    const char *base, *queries, *truth;
    int64_t pq_dim;
    double faiss_error, faiss_recall;
};

/* The caller frees the data. */
static rafter_array load(const char *name, rafter_dtype dtype)
{
    const char *folder = getenv("RAFTER_TEST_DATA");
    if (!folder) {
        print_message("RAFTER_TEST_DATA does not name the folder of real data\n");
        skip();
    }
    char path[4096];
    snprintf(path, sizeof path, "%s/vpq/%s", folder, name);
    struct vectors_message message;
    struct vectors *set = vectors_open(&(const char *){path}, 1, &message);
    if (!set)
        fail_msg("%s", message.text);
    const struct vectors_shape shape = vectors_shape(set);
    void *data = zeroed((size_t)(shape.rows * shape.dim), rafter_dtype_size(dtype));
    if (!vectors_read(set, 0, shape.rows, dtype, data, &message))
        fail_msg("%s", message.text);
    vectors_close(set);
    return host_matrix(data, dtype, shape.rows, shape.dim);
}

static double mean_error(const struct quantiser *q, const rafter_array *base)
{
    const uint8_t *values = base->data;
    uint8_t *codes = encode_view(q, base);
    float *decoded = decode_rows(q, codes, base->shape[0]);
    double error = 0;
    for (int64_t i = 0; i < base->shape[0] * base->shape[1]; i++)
        error += pow((double)decoded[i] - values[i], 2);
    free(decoded);
    free(codes);
    return error / (double)base->shape[0];
}

static double recall_of(const struct quantiser *q, const rafter_array *queries,
                        const rafter_array *truth, const rafter_array *refine)
{
    const int64_t count = queries->shape[0];
    struct array scores = output_make(&q->spec, RAFTER_FLOAT32, count, K);
    struct array ids = output_make(&q->spec, RAFTER_INT64, count, K);
    const rafter_vpq_search_args args = {sizeof args, queries, &scores.view,
                                         &ids.view,   CENTERS, .refine = refine};
    assert_done(rafter_vpq_search(test_queue, q->vpq, &args));
    array_free(&scores);
    int64_t *found = output_take(&ids);
    const int64_t *nearest = truth->data;
    int64_t hits = 0;
    for (int64_t i = 0; i < count * K; i++)
        for (int64_t rank = 0; rank < K; rank++)
            hits += found[i] == nearest[i / K * truth->shape[1] + rank];
    free(found);
    return (double)hits / (double)(count * K);
}

static void check_data_set(struct data_set set)
{
    skip_slower_cpu_paths();
    name_case("%s", set.base);
    const rafter_array base = load(set.base, RAFTER_UINT8);
    const rafter_array queries = load(set.queries, RAFTER_UINT8);
    const rafter_array truth = load(set.truth, RAFTER_INT64);
    double error = 0;
    double recall = 0;
    double refined = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const rafter_vpq_train_args train = {sizeof train, &base, .pq_dim = set.pq_dim,
                                             .n_centers = CENTERS, .seed = seed};
        rafter_vpq *vpq = NULL;
        assert_done(rafter_vpq_train(test_queue, &train, &vpq));
        const rafter_vpq_add_args add = {sizeof add, .x = &base};
        assert_done(rafter_vpq_add(test_queue, vpq, &add));
        struct quantiser q = quantiser_adopt(vpq);
        error += mean_error(&q, &base) / (double)SEEDS;
        recall += recall_of(&q, &queries, &truth, NULL) / (double)SEEDS;
        refined += recall_of(&q, &queries, &truth, &base) / (double)SEEDS;
        quantiser_free(&q);
    }
    free(base.data);
    free(queries.data);
    free(truth.data);
    print_message("%s: error %.1f (%.4f times Faiss's), recall %.4f (Faiss %.3f), refined %.4f\n",
                  set.base, error, error / set.faiss_error, recall, set.faiss_recall, refined);
    assert_true(error <= 1.02 * set.faiss_error);
    assert_true(recall >= set.faiss_recall - 0.02);
    assert_true(refined >= 0.99);
}

SWEEP(sift_descriptors_are_kept_as_well_as_faiss_keeps_them)
{
    check_data_set((struct data_set){"sift5k_base.bvecs", "sift5k_query.bvecs",
                                     "sift5k_groundtruth.ivecs", 32, 3932.15, 0.843});
}

SWEEP(images_are_kept_as_well_as_faiss_keeps_them)
{
    check_data_set((struct data_set){"fashion4k_base.u8bin", "fashion4k_query.u8bin",
                                     "fashion4k_groundtruth.ibin", 196, 65898.26, 0.930});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sift_descriptors_are_kept_as_well_as_faiss_keeps_them),
        cmocka_unit_test(images_are_kept_as_well_as_faiss_keeps_them),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
