/* Reads a subcommand's arguments. */
#ifndef RAFTER_CLI_FLAGS_H
#define RAFTER_CLI_FLAGS_H

#include "cli.h"

enum { MAX_LIST = 64 };

struct number_list {
    int count;
    int64_t values[MAX_LIST];
};

/* One of the pointers is set. A value comes as "--name value" or "--name=value". */
struct flag {
    const char *name;
    bool *present;
    const char **text;
    int64_t *number;          /* At least 1, unless max is set. */
    struct number_list *list; /* Numbers of at least 1, between commas. */
    int64_t min, max;         /* Of number. */
};

struct arguments {
    bool help;
    int count; /* Of the words that are no flags. */
    char **words;
};

/* Moves the words that are no flags to the front of argv. */
int parse_flags(int argc, char **argv, const struct flag *flags, int flag_count,
                struct arguments *arguments);

#endif
