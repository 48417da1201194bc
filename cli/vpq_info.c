/* rafter vpq info */
#include "vpq.h"

#include <inttypes.h>
#include <stdio.h>

static void print_file(const rafter_vpq_info *info, int64_t bytes)
{
    printf("rows: %" PRId64 "\n", info->rows);
    printf("dim: %" PRId64 "\n", info->dim);
    printf("metric: %s\n", metric_names[info->metric]);
    printf("centers: %" PRId64 "\n", info->n_centers);
    printf("pq-dim: %" PRId64 "\n", info->pq_dim);
    printf("pq-bits: %" PRId64 "\n", info->pq_bits);
    printf("codebook: %s\n", info->shared_codebook ? "shared" : "one per subspace");
    printf("ids: %s\n", info->has_ids ? "stored" : "positions");
    printf("row bytes: %" PRId64 "\n", info->row_bytes);
    printf("file bytes: %" PRId64 "\n", bytes);
}

/* The keys are the library's names. */
static void json_file(const rafter_vpq_info *info, int64_t bytes)
{
    struct json json = {0};
    json_open(&json, NULL, '{');
    json_integer(&json, "rows", info->rows);
    json_integer(&json, "dim", info->dim);
    json_text(&json, "metric", metric_names[info->metric]);
    json_integer(&json, "n_centers", info->n_centers);
    json_integer(&json, "pq_dim", info->pq_dim);
    json_integer(&json, "pq_bits", info->pq_bits);
    json_bool(&json, "shared_codebook", info->shared_codebook);
    json_bool(&json, "has_ids", info->has_ids);
    json_integer(&json, "row_bytes", info->row_bytes);
    json_integer(&json, "file_bytes", bytes);
    json_close(&json, '}');
}

int vpq_info_command(int argc, char **argv)
{
    bool as_json = false;
    const struct flag flags[] = {{"--json", .present = &as_json}};
    struct arguments arguments;
    TRY(parse_flags(argc, argv, flags, COUNT_OF(flags), &arguments));
    if (arguments.help)
        return print_vpq_usage();
    if (arguments.count != 1)
        return FAIL(EXIT_USAGE, "vpq info takes one FILE, but got %d", arguments.count);
    const char *path = arguments.words[0];
    struct store store = {0};
    const int status = store_load(&store, "cpu", path);
    if (status == EXIT_OK)
        (as_json ? json_file : print_file)(&store.info, file_bytes(path));
    store_close(&store);
    return status;
}
