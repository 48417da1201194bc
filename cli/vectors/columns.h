/* Reads rows from a file that is stored column after column. */
#ifndef RAFTER_CLI_VECTORS_COLUMNS_H
#define RAFTER_CLI_VECTORS_COLUMNS_H

#include "shard.h"

/* The same stretch of every column. Start it at zero, and free its values. */
struct window {
    const struct shard *shard;
    int64_t first, rows;
    char *values;
};

/* Writes the rows one after another, with their values as they are stored. */
bool gather_rows(const struct source *source, struct window *window, int64_t first, int64_t count,
                 char *to);

#endif
