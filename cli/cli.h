/* The subcommands, and how they fail. Each returns the process's exit status. */
#ifndef RAFTER_CLI_H
#define RAFTER_CLI_H

#include "basics.h"

#include <rafter/rafter.h>

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* Arguments start after the subcommand's name. */
int info_command(int argc, char **argv);
int bandwidth_command(int argc, char **argv);
int bench_command(int argc, char **argv);
int vpq_command(int argc, char **argv);

/* Prints "rafter: " and a line to standard error. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define FAIL(status, ...) (complain(__VA_ARGS__), (status))

/* Returns from the caller if a step fails. */
#define TRY(step)                                                                                  \
    do {                                                                                           \
        const int status_ = (step);                                                                \
        if (status_ != EXIT_OK)                                                                    \
            return status_;                                                                        \
    } while (0)

/* Makes a step of a library call, printing its message if it failed. */
static inline int checked(rafter_status status)
{
    if (status == RAFTER_OK)
        return EXIT_OK;
    return FAIL(status == RAFTER_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILED, "%s",
                rafter_last_error());
}

#endif
