/* rafter vpq: its help, and the way to its subcommands. */
#include "vpq.h"

#include <stdio.h>

static const char synopsis[] =
    "usage: rafter vpq build BASE... -o FILE [--pq-dim N] [--pq-bits N] [--centers N]\n"
    "                        [--shared-codebook] [--metric M] [--seed N] [--device D]\n"
    "       rafter vpq search FILE QUERIES [-k N] [--probes N] [--truth FILE]\n"
    "                         [--refine BASE...] [-o FILE] [--device D]\n"
    "       rafter vpq decode FILE -o OUT.npy\n"
    "       rafter vpq info FILE [--json]\n"
    "       rafter vpq export FILE --faiss OUT\n";

static const char details[] =
    "\nbuild compresses vectors into a .vpq file. A row's id is its position, from 0.\n"
    "  BASE               .fvecs .bvecs .ivecs .fbin .u8bin .i8bin .ibin .npy,\n"
    "                     or text: .csv .tsv .txt .vec. Several files are one set.\n"
    "  --pq-dim           codes in a row; a quarter of the dimension by default\n"
    "  --pq-bits          bits in a code, from 4 to 8; 8 by default\n"
    "  --centers          up to 2^20; about the square root of the rows by default\n"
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
    "  --device           as for build\n"
    "\ndecode writes the rows as float32, in the order that they were added.\n"
    "\ninfo checks a file, and prints its shape and settings.\n"
    "  --json             print everything as JSON\n"
    "\nexport writes an index that faiss.read_index opens.\n";

int print_vpq_usage(void)
{
    printf("%s%s", synopsis, details);
    return EXIT_OK;
}

int vpq_command(int argc, char **argv)
{
    static const struct command commands[] = {
        {"build", .run = vpq_build_command},   {"search", .run = vpq_search_command},
        {"decode", .run = vpq_decode_command}, {"info", .run = vpq_info_command},
        {"export", .run = vpq_export_command},
    };
    if (argc > 0) {
        if (asks_for_help(argv[0]))
            return print_vpq_usage();
        const struct command *command = find_command(commands, COUNT_OF(commands), argv[0]);
        if (command)
            return command->run(argc - 1, argv + 1);
        complain("vpq has no command called \"%s\"", argv[0]);
    }
    fputs(synopsis, stderr);
    return EXIT_USAGE;
}
