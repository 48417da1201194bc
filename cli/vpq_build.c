/* rafter vpq build */
#include "output.h"
#include "progress.h"
#include "vpq.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The library's limits, checked here so that a message can name the file or the flag. */
enum { MAX_DIM = 8192, MAX_CENTERS = 1 << 20, MAX_ROWS = INT32_MAX };

struct build {
    const char *const *paths;
    int path_count;
    const char *out, *device;
    rafter_vpq_train_args train;
    struct input base;
    struct store store;
    void *batch;
};

static int check_shape(const struct build *job)
{
    const struct input *base = &job->base;
    if (base->dim > MAX_DIM)
        return FAIL(EXIT_FAILED, "%s: row 0 has %" PRId64 " values, but the limit is %d",
                    base->name, base->dim, MAX_DIM);
    if (base->rows > MAX_ROWS)
        return FAIL(EXIT_FAILED, "there are %" PRId64 " rows, but a file holds at most %d",
                    base->rows, MAX_ROWS);
    if (job->train.pq_dim > base->dim)
        return FAIL(EXIT_USAGE,
                    "--pq-dim is %" PRId64 ", but the rows of %s have only %" PRId64 " values",
                    job->train.pq_dim, base->name, base->dim);
    return EXIT_OK;
}

static int add_rows(struct build *job)
{
    struct input *base = &job->base;
    const rafter_dtype dtype = vectors_compact_dtype(base->set);
    const int64_t row_bytes = base->dim * (int64_t)rafter_dtype_size(dtype);
    const int64_t batch = batch_rows(base->rows, row_bytes);
    job->batch = malloc((size_t)(batch * row_bytes));
    if (!job->batch)
        return FAIL(EXIT_FAILED, "out of memory for a batch of rows");
    for (int64_t first = 0; first < base->rows; first += batch) {
        const int64_t count = least(batch, base->rows - first);
        const rafter_array x = host_matrix(job->batch, dtype, count, base->dim);
        const rafter_vpq_add_args args = {sizeof args, .x = &x};
        TRY(input_read(base, first, count, dtype, job->batch));
        TRY(checked(rafter_vpq_add(job->store.device.queue, job->store.vpq, &args)));
        progress_reach(first + count);
    }
    return store_describe(&job->store);
}

static void print_summary(const struct build *job, const struct coding_error *error)
{
    const rafter_vpq_info *info = &job->store.info;
    printf("%s: %" PRId64 " rows of %" PRId64 " values, as %" PRId64 " codes of %" PRId64
           " bits and one of %" PRId64 " centres, on %s\n",
           job->out, info->rows, info->dim, info->pq_dim, info->pq_bits, info->n_centers,
           job->store.device.id);

    int64_t before = 0;
    for (int i = 0; i < job->path_count; i++)
        before += file_bytes(job->paths[i]);
    const int64_t after = file_bytes(job->out);
    printf("size ratio: %.2f, from %" PRId64 " bytes to %" PRId64 ", of which the rows are %" PRId64
           "\n",
           (double)before / (double)after, before, after, info->rows * info->row_bytes);

    printf("mean squared error: %.6g a row", error->squared);
    if (info->metric == RAFTER_METRIC_COSINE)
        printf(" of length 1");
    if (error->variance > 0)
        printf(", %.3g%% of the variance", 100 * error->squared / error->variance);
    printf(", over %s %" PRId64 " rows\n", error->rows < info->rows ? "a sample of" : "all",
           error->rows);
}

static int build(struct build *job)
{
    struct store *store = &job->store;
    TRY(check_distinct(job->out, job->paths, job->path_count));
    /* Left without its name, as in "-o shard*.npy", -o would take the first input for it. */
    if (vectors_known_extension(job->out))
        return FAIL(EXIT_USAGE, "-o is \"%s\", which names a file of vectors: use .vpq", job->out);
    TRY(check_writable(job->out));
    TRY(device_open_capable(job->device, VPQ_CAPABILITY, &store->device));
    TRY(input_open(&job->base, job->paths, job->path_count));
    TRY(check_shape(job));

    progress_begin("training", 0);
    job->train.reader = &job->base.reader;
    TRY(input_checked(&job->base, rafter_vpq_train(store->device.queue, &job->train, &store->vpq)));
    progress_begin("encoding", job->base.rows);
    TRY(add_rows(job));
    progress_begin("measuring the error", 0);
    struct coding_error error;
    TRY(measure_error(store, &job->base, &error));
    progress_begin("saving", 0);
    TRY(write_by_library(rafter_vpq_save, store->vpq, job->out));
    progress_end();
    print_summary(job, &error);
    return EXIT_OK;
}

static int find_metric(const char *name, rafter_metric *metric)
{
    for (int i = 0; i < COUNT_OF(metric_names); i++) {
        if (strcmp(name, metric_names[i]) == 0) {
            *metric = (rafter_metric)i;
            return EXIT_OK;
        }
    }
    return FAIL(EXIT_USAGE, "--metric is \"%s\", but it must be l2, inner_product or cosine", name);
}

int vpq_build_command(int argc, char **argv)
{
    struct build job = {.train.struct_size = sizeof job.train};
    const char *metric = "l2";
    int64_t seed = 0;
    bool shared = false;
    const struct flag flags[] = {
        {"-o", .path = &job.out},
        {"--pq-dim", .number = &job.train.pq_dim},
        {"--pq-bits", .number = &job.train.pq_bits, .min = 4, .max = 8},
        {"--centers", .number = &job.train.n_centers, .min = 1, .max = MAX_CENTERS},
        {"--shared-codebook", .present = &shared},
        {"--metric", .text = &metric},
        {"--seed", .number = &seed, .min = 0, .max = INT64_MAX},
        {"--device", .text = &job.device},
    };
    struct arguments arguments;
    TRY(parse_flags(argc, argv, flags, COUNT_OF(flags), &arguments));
    if (arguments.help)
        return print_vpq_usage();
    if (arguments.count == 0 || !job.out)
        return FAIL(EXIT_USAGE, "vpq build needs files of vectors, and -o FILE");
    TRY(find_metric(metric, &job.train.metric));
    job.train.seed = (uint64_t)seed;
    job.train.shared_codebook = shared;
    job.paths = (const char *const *)arguments.words;
    job.path_count = arguments.count;

    const int status = build(&job);
    store_close(&job.store);
    input_close(&job.base);
    free(job.batch);
    return status;
}
