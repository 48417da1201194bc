/* Small helpers that the subcommands share with the readers of vectors. */
#ifndef RAFTER_CLI_BASICS_H
#define RAFTER_CLI_BASICS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* In any case. */
static inline bool has_extension(const char *path, const char *extension)
{
    const char *found = strrchr(path, '.');
    return found && strcasecmp(found, extension) == 0;
}

#endif
