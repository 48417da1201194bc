/* rafter vpq search */
#include "neighbours.h"
#include "progress.h"
#include "vpq.h"
#include "vpq_truth.h"

#include <inttypes.h>
#include <stdlib.h>

#define REFINE_ADVICE                                                                              \
    "after one --refine, name every file that it was built from, in the same order"

/* Of a batch. A CPU takes fewer, so that its progress shows. */
enum { GPU_QUERIES = 16384, CPU_QUERIES = 1024 };

struct search {
    const char *path, *query_path, *truth_path, *out, *device;
    const char **base_paths;
    int base_count;
    int64_t k, probes;

    struct store store;
    struct input queries, base;
    struct truth truth;
    struct neighbours results;
    float *values, *scores;
    int64_t *ids;
};

static bool writes_results(const struct search *job)
{
    return job->out || !job->truth_path;
}

static int check_dim(const struct search *job, const struct input *input)
{
    if (input->dim == job->store.info.dim)
        return EXIT_OK;
    return FAIL(EXIT_FAILED, "%s: row 0 has %" PRId64 " values, but the rows of %s have %" PRId64,
                input->name, input->dim, job->path, job->store.info.dim);
}

/* A candidate is scored by the row at its position, so files in another order would mislead. */
static int check_order(struct search *job)
{
    int64_t first = 0;
    for (int file = 0; file < job->base_count; file++) {
        const int64_t rows = vectors_file_rows(job->base.set, file);
        bool match = false;
        TRY(match_rows(&job->store, &job->base, first, rows, &match));
        if (!match)
            return FAIL(EXIT_FAILED,
                        "%s: does not match rows %" PRId64 " to %" PRId64 " of %s: " REFINE_ADVICE,
                        job->base_paths[file], first, first + rows - 1, job->path);
        first += rows;
    }
    return EXIT_OK;
}

static int open_base(struct search *job)
{
    TRY(input_open(&job->base, job->base_paths, job->base_count));
    TRY(check_dim(job, &job->base));
    if (job->base.rows == job->store.info.rows)
        return check_order(job);
    return FAIL(EXIT_FAILED,
                "%s: --refine has %" PRId64 " rows in all, but %s has %" PRId64 ": " REFINE_ADVICE,
                job->base.name, job->base.rows, job->path, job->store.info.rows);
}

static int open_files(struct search *job)
{
    const char *inputs[] = {job->path, job->query_path, job->truth_path};
    TRY(check_distinct(job->out, inputs, job->truth_path ? 3 : 2));
    TRY(check_distinct(job->out, job->base_paths, job->base_count));
    if (writes_results(job))
        TRY(neighbours_open(&job->results, job->out));
    TRY(input_open(&job->queries, &job->query_path, 1));
    TRY(store_load(&job->store, job->device, job->path));
    TRY(check_dim(job, &job->queries));
    if (job->base_count > 0)
        TRY(open_base(job));
    if (!job->truth_path)
        return EXIT_OK;
    TRY(truth_open(&job->truth, job->truth_path, &job->queries, job->k));
    return truth_check(&job->truth, &job->store.info, job->path);
}

static int search_batch(struct search *job, int64_t first, int64_t count)
{
    const rafter_array queries = host_matrix(job->values, RAFTER_FLOAT32, count, job->queries.dim);
    const rafter_array scores = host_matrix(job->scores, RAFTER_FLOAT32, count, job->k);
    const rafter_array ids = host_matrix(job->ids, RAFTER_INT64, count, job->k);
    const rafter_vpq_search_args args = {
        sizeof args, &queries,    &scores,
        &ids,        job->probes, .refine_reader = job->base.set ? &job->base.reader : NULL};
    TRY(input_read(&job->queries, first, count, RAFTER_FLOAT32, job->values));
    TRY(input_checked(&job->base,
                      rafter_vpq_search(job->store.device.queue, job->store.vpq, &args)));
    for (int64_t i = 0; i < count; i++) {
        int64_t *row = job->ids + i * job->k;
        if (writes_results(job))
            TRY(neighbours_write(&job->results, first + i, row, job->scores + i * job->k));
        if (job->truth_path)
            TRY(truth_count(&job->truth, first + i, row));
    }
    return EXIT_OK;
}

static int search_all(struct search *job)
{
    const int64_t rows = job->queries.rows;
    const int64_t value_bytes = job->queries.dim * (int64_t)sizeof *job->values;
    const int64_t result_bytes = job->k * (int64_t)(sizeof *job->scores + sizeof *job->ids);
    const int64_t batch = least(batch_rows(rows, value_bytes + result_bytes),
                                job->store.device.number == RAFTER_CPU ? CPU_QUERIES : GPU_QUERIES);
    job->values = malloc((size_t)(batch * value_bytes));
    job->scores = malloc((size_t)(batch * job->k) * sizeof *job->scores);
    job->ids = malloc((size_t)(batch * job->k) * sizeof *job->ids);
    if (!job->values || !job->scores || !job->ids)
        return FAIL(EXIT_FAILED, "out of memory for a batch of queries");
    progress_begin("searching", rows);
    for (int64_t first = 0; first < rows; first += batch) {
        progress_reach(first);
        TRY(search_batch(job, first, least(batch, rows - first)));
    }
    progress_end();
    return EXIT_OK;
}

static int search(struct search *job)
{
    TRY(open_files(job));
    if (writes_results(job))
        TRY(neighbours_begin(&job->results, job->queries.rows, job->k));
    TRY(search_all(job));
    if (writes_results(job))
        TRY(output_commit(&job->results.output));
    if (job->out)
        printf("%s: the %" PRId64 " nearest rows to each of %" PRId64 " queries, on %s\n", job->out,
               job->k, job->queries.rows, job->store.device.id);
    if (job->truth_path)
        truth_print_recall(&job->truth);
    return EXIT_OK;
}

static void release(struct search *job)
{
    output_close(&job->results.output);
    store_close(&job->store);
    input_close(&job->queries);
    truth_close(&job->truth);
    input_close(&job->base);
    free(job->values);
    free(job->scores);
    free(job->ids);
}

int vpq_search_command(int argc, char **argv)
{
    struct search job = {.k = 10};
    const char *refine = NULL;
    const struct flag flags[] = {
        {"-k", .number = &job.k, .min = 1, .max = MAX_NEIGHBOURS},
        {"--probes", .number = &job.probes},
        {"--truth", .path = &job.truth_path},
        {"--refine", .path = &refine},
        {"-o", .path = &job.out},
        {"--device", .text = &job.device},
    };
    struct arguments arguments;
    TRY(parse_flags(argc, argv, flags, COUNT_OF(flags), &arguments));
    if (arguments.help)
        return print_vpq_usage();
    if (arguments.count < 2 || (arguments.count > 2 && !refine))
        return FAIL(EXIT_USAGE, "vpq search takes two files, FILE and QUERIES, but got %d",
                    arguments.count);
    job.path = arguments.words[0];
    job.query_path = arguments.words[1];
    if (refine) {
        /* The flag took the first shard, and the words after QUERIES are the others. */
        job.base_paths = (const char **)arguments.words + 1;
        job.base_paths[0] = refine;
        job.base_count = arguments.count - 1;
    }
    const int status = search(&job);
    release(&job);
    return status;
}
