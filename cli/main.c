#include "flags.h"
#include "progress.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct command commands[] = {
    {"info", "show each device, and the code that runs on it", info_command},
    {"bandwidth", "measure what a device's memory delivers", bandwidth_command},
    {"bench", "check and time each operation against the device's ceilings", bench_command},
    {"vpq", "compress files of vectors, and search them", vpq_command},
};

void complain(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    progress_end();
    fflush(stdout);
    fputs("rafter: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
}

static int usage(FILE *to, int status)
{
    fputs("usage: rafter COMMAND [--help] ...\n       rafter --version\n\n", to);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-10s %s\n", commands[i].name, commands[i].summary);
    return status;
}

static int run(int argc, char **argv)
{
    if (argc < 2)
        return usage(stderr, EXIT_USAGE);
    if (asks_for_help(argv[1]))
        return usage(stdout, EXIT_OK);
    if (strcmp(argv[1], "--version") == 0) {
        printf("rafter %s\n", rafter_version());
        return EXIT_OK;
    }
    const struct command *command = find_command(commands, COUNT_OF(commands), argv[1]);
    if (command)
        return command->run(argc - 2, argv + 2);
    complain("there is no command called \"%s\"", argv[1]);
    return usage(stderr, EXIT_USAGE);
}

int main(int argc, char **argv)
{
    const int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return FAIL(EXIT_FAILED, "cannot write the output: %s", strerror(errno));
    return status;
}
