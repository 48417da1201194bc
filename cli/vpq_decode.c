/* rafter vpq decode. It runs on the CPU, since the disk bounds it. */
#include "output.h"
#include "progress.h"
#include "vpq.h"

#include <inttypes.h>
#include <stdlib.h>

struct decode {
    struct store store;
    struct output output;
    void *codes;
    float *values;
};

static int write_rows(struct decode *job)
{
    const rafter_vpq_info *info = &job->store.info;
    const int64_t value_bytes = info->dim * (int64_t)sizeof(float);
    const int64_t batch = batch_rows(info->rows, value_bytes);
    job->codes = malloc((size_t)(batch * info->row_bytes));
    job->values = malloc((size_t)(batch * value_bytes));
    if (!job->codes || !job->values)
        return FAIL(EXIT_FAILED, "out of memory for a batch of rows");
    TRY(output_npy_header(&job->output, "f4", info->rows, info->dim));
    for (int64_t first = 0; first < info->rows; first += batch) {
        const int64_t count = least(batch, info->rows - first);
        TRY(store_read(&job->store, first, count, job->codes));
        TRY(store_decode(&job->store, job->codes, count, job->values));
        TRY(output_write(&job->output, job->values, (size_t)(count * value_bytes)));
        progress_reach(first + count);
    }
    return output_commit(&job->output);
}

static int decode(struct decode *job, const char *path, const char *out)
{
    const rafter_vpq_info *info = &job->store.info;
    TRY(check_distinct(out, &path, 1));
    if (!has_extension(out, ".npy"))
        return FAIL(EXIT_USAGE, "-o is \"%s\", but vpq decode writes a .npy file", out);
    TRY(output_open(&job->output, out));
    TRY(store_load(&job->store, "cpu", path));
    progress_begin("decoding", info->rows);
    TRY(write_rows(job));
    progress_end();
    if (info->has_ids)
        complain("note: the rows are in the order that they were added, without their ids");
    printf("%s: %" PRId64 " rows of %" PRId64 " float32 values\n", out, info->rows, info->dim);
    return EXIT_OK;
}

int vpq_decode_command(int argc, char **argv)
{
    const char *out = NULL;
    const struct flag flags[] = {{"-o", .path = &out}};
    struct arguments arguments;
    TRY(parse_flags(argc, argv, flags, COUNT_OF(flags), &arguments));
    if (arguments.help)
        return print_vpq_usage();
    if (arguments.count != 1)
        return FAIL(EXIT_USAGE, "vpq decode takes one FILE, but got %d", arguments.count);
    if (!out)
        return FAIL(EXIT_USAGE, "vpq decode needs -o OUT.npy");
    struct decode job = {0};
    const int status = decode(&job, arguments.words[0], out);
    output_close(&job.output);
    store_close(&job.store);
    free(job.codes);
    free(job.values);
    return status;
}
