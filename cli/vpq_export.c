/* rafter vpq export */
#include "output.h"
#include "progress.h"
#include "vpq.h"

#include <inttypes.h>

static int export(struct store *store, const char *path, const char *faiss)
{
    TRY(check_distinct(faiss, &path, 1));
    /* Left without its name, as in "--faiss *.vpq", the flag would take another file for it. */
    if (vectors_known_extension(faiss) || has_extension(faiss, ".vpq"))
        return FAIL(EXIT_USAGE,
                    "--faiss is \"%s\", which names a .vpq file or a file of vectors: use .faiss",
                    faiss);
    TRY(check_writable(faiss));
    TRY(store_load(store, "cpu", path));
    progress_begin("exporting", 0);
    TRY(write_by_library(rafter_vpq_export_faiss, store->vpq, faiss));
    progress_end();
    printf("%s: a Faiss index of %" PRId64 " rows\n", faiss, store->info.rows);
    return EXIT_OK;
}

int vpq_export_command(int argc, char **argv)
{
    const char *faiss = NULL;
    const struct flag flags[] = {{"--faiss", .path = &faiss}};
    struct arguments arguments;
    TRY(parse_flags(argc, argv, flags, COUNT_OF(flags), &arguments));
    if (arguments.help)
        return print_vpq_usage();
    if (arguments.count != 1)
        return FAIL(EXIT_USAGE, "vpq export takes one FILE, but got %d", arguments.count);
    if (!faiss)
        return FAIL(EXIT_USAGE, "vpq export needs --faiss OUT");
    struct store store = {0};
    const int status = export(&store, arguments.words[0], faiss);
    store_close(&store);
    return status;
}
