/* rafter vpq search */
#include "neighbours.h"
#include "progress.h"
#include "vpq.h"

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
    struct input queries, truth, base;
    struct neighbours results;
    float *values, *scores;
    int64_t *ids, *true_ids;
    int64_t wanted, found; /* Of the true neighbours, so far. */
};

static bool writes_results(const struct search *job)
{
    return job->out || !job->truth_path;
}

/* How many of each query's true neighbours count. */
static int64_t true_k(const struct search *job)
{
    return least(job->k, job->truth.dim);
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

static int read_truth(struct search *job, int64_t query)
{
    return input_read(&job->truth, query, 1, RAFTER_INT64, job->true_ids);
}

/* Reads it all, so that another set's truth is refused before the search. */
static int open_truth(struct search *job)
{
    const rafter_vpq_info *info = &job->store.info;
    struct input *truth = &job->truth;
    TRY(input_open(truth, &job->truth_path, 1));
    if (truth->rows != job->queries.rows)
        return FAIL(EXIT_FAILED, "%s: has %" PRId64 " rows, but %s has %" PRId64 " queries",
                    truth->name, truth->rows, job->queries.name, job->queries.rows);
    job->true_ids = malloc((size_t)truth->dim * sizeof *job->true_ids);
    if (!job->true_ids)
        return FAIL(EXIT_FAILED, "out of memory for the true neighbours");
    for (int64_t query = 0; query < truth->rows; query++) {
        TRY(read_truth(job, query));
        for (int64_t i = 0; i < true_k(job); i++) {
            const int64_t id = job->true_ids[i];
            if (!info->has_ids && (id < -1 || id >= info->rows))
                return FAIL(EXIT_FAILED,
                            "%s: row %" PRId64 " has the id %" PRId64 ", but %s has %" PRId64
                            " rows",
                            truth->name, query, id, job->path, info->rows);
            job->wanted += id != -1;
        }
    }
    return job->wanted ? EXIT_OK : FAIL(EXIT_FAILED, "%s: every id is -1", truth->name);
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
    return job->truth_path ? open_truth(job) : EXIT_OK;
}

static int compare_ids(const void *a, const void *b)
{
    const int64_t first = *(const int64_t *)a;
    const int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* Sorts the ids. */
static int count_found(struct search *job, int64_t query, int64_t *ids)
{
    TRY(read_truth(job, query));
    qsort(ids, (size_t)job->k, sizeof *ids, compare_ids);
    for (int64_t i = 0; i < true_k(job); i++)
        job->found += job->true_ids[i] != -1 &&
                      bsearch(&job->true_ids[i], ids, (size_t)job->k, sizeof *ids, compare_ids);
    return EXIT_OK;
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
            TRY(count_found(job, first + i, row));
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
        printf("recall %" PRId64 "@%" PRId64 ": %.4f, over %" PRId64 " queries\n", true_k(job),
               job->k, (double)job->found / (double)job->wanted, job->queries.rows);
    return EXIT_OK;
}

static void release(struct search *job)
{
    output_close(&job->results.output);
    store_close(&job->store);
    input_close(&job->queries);
    input_close(&job->truth);
    input_close(&job->base);
    free(job->values);
    free(job->scores);
    free(job->ids);
    free(job->true_ids);
}

int vpq_search_command(int argc, char **argv)
{
    struct search job = {.k = 10};
    const char *refine = NULL;
    const struct flag flags[] = {
        {"-k", .number = &job.k, .min = 1, .max = MAX_NEIGHBOURS},
        {"--probes", .number = &job.probes},
        {"--truth", .text = &job.truth_path},
        {"--refine", .text = &refine},
        {"-o", .text = &job.out},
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
