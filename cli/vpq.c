/* rafter vpq, and its subcommands info and export */
#include "vpq.h"

#include "output.h"
#include "progress.h"

#include <inttypes.h>
#include <string.h>

static const char synopsis[] =
    "usage: rafter vpq build BASE... -o FILE [--pq-dim N] [--pq-bits N] [--centers N]\n"
    "                        [--shared-codebook] [--metric M] [--seed N] [--device D]\n"
    "       rafter vpq search FILE QUERIES [-k N] [--probes N] [--truth FILE]\n"
    "                         [--refine BASE...] [-o FILE] [--device D]\n"
    "       rafter vpq decode FILE -o OUT.npy\n"
    "       rafter vpq info FILE\n"
    "       rafter vpq export FILE --faiss OUT\n";

static const char details[] =
    "\nbuild compresses vectors into a .vpq file. A row's id is its position, from 0.\n"
    "  BASE               .fvecs .bvecs .ivecs .fbin .u8bin .i8bin .ibin .npy,\n"
    "                     or text: .csv .tsv .txt .vec. Several files are one set.\n"
    "  --pq-dim           codes in a row; a quarter of the dimension by default\n"
    "  --pq-bits          bits in a code, from 4 to 8; 8 by default\n"
    "  --centers          about the square root of the number of rows by default\n"
    "  --shared-codebook  give all subspaces one codebook\n"
    "  --metric           l2 (the default), inner_product or cosine\n"
    "  --seed             of the training; 0 by default\n"
    "  --device           cuda, cuda:N or cpu; the best device if it is left out\n"
    "\nsearch finds each query's nearest rows, and prints them unless given -o or --truth.\n"
    "  -k                 neighbours to find, up to 1024; 10 by default\n"
    "  --probes           centres whose rows are read; 32 by default\n"
    "  --truth            each query's true neighbours, nearest first: prints the recall\n"
    "  --refine           rank the best candidates by the files that build was given\n"
    "  -o                 .npy, .ivecs or .ibin for ids; .csv, .tsv or .txt for scores too\n"
    "\ndecode writes the rows as float32, info describes a file, and export writes an index\n"
    "that faiss.read_index opens.\n";

int print_vpq_usage(void)
{
    printf("%s%s", synopsis, details);
    return EXIT_OK;
}

static int describe(struct store *store, const char *path)
{
    TRY(store_load(store, "cpu", path));
    const rafter_vpq_info *info = &store->info;
    printf("rows: %" PRId64 "\n", info->rows);
    printf("dim: %" PRId64 "\n", info->dim);
    printf("metric: %s\n", metric_names[info->metric]);
    printf("centers: %" PRId64 "\n", info->n_centers);
    printf("pq-dim: %" PRId64 "\n", info->pq_dim);
    printf("pq-bits: %" PRId64 "\n", info->pq_bits);
    printf("codebook: %s\n", info->shared_codebook ? "shared" : "one per subspace");
    printf("ids: %s\n", info->has_ids ? "stored" : "positions");
    printf("row bytes: %" PRId64 "\n", info->row_bytes);
    printf("file bytes: %" PRId64 "\n", file_bytes(path));
    return EXIT_OK;
}

static int vpq_info_command(int argc, char **argv)
{
    struct arguments arguments;
    TRY(parse_flags(argc, argv, NULL, 0, &arguments));
    if (arguments.help)
        return print_vpq_usage();
    if (arguments.count != 1)
        return FAIL(EXIT_USAGE, "vpq info takes one FILE, but got %d", arguments.count);
    struct store store = {0};
    const int status = describe(&store, arguments.words[0]);
    store_close(&store);
    return status;
}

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

static int vpq_export_command(int argc, char **argv)
{
    const char *faiss = NULL;
    const struct flag flags[] = {{"--faiss", .text = &faiss}};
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

int vpq_command(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(int argc, char **argv);
    } commands[] = {{"build", vpq_build_command},
                    {"search", vpq_search_command},
                    {"decode", vpq_decode_command},
                    {"info", vpq_info_command},
                    {"export", vpq_export_command}};
    if (argc > 0) {
        if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
            return print_vpq_usage();
        for (int i = 0; i < COUNT_OF(commands); i++)
            if (strcmp(argv[0], commands[i].name) == 0)
                return commands[i].run(argc - 1, argv + 1);
        complain("vpq has no command called \"%s\"", argv[0]);
    }
    fputs(synopsis, stderr);
    return EXIT_USAGE;
}
