/* Reads the command line: which subcommand it names, and that one's arguments. */
#ifndef RAFTER_CLI_FLAGS_H
#define RAFTER_CLI_FLAGS_H

#include "cli.h"

struct command {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
};

/* NULL if none has this name. */
const struct command *find_command(const struct command *commands, int count, const char *name);

bool asks_for_help(const char *word);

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
    const char **path;        /* Start it at NULL. It may not be empty, or be given twice. */
    int64_t *number;          /* At least 1, unless max is set. */
    struct number_list *list; /* Numbers of at least 1, between commas. */
    int64_t min, max;         /* Of number. */
};

struct arguments {
    bool help;
    int count; /* Of the words that are no flags. */
    char **words;
};

/* Moves the words that are no flags to the front of argv. No word after "--" is a flag. */
int parse_flags(int argc, char **argv, const struct flag *flags, int flag_count,
                struct arguments *arguments);

#endif
