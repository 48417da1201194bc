/* Writes a search's results, in the format that the output's extension names. */
#ifndef RAFTER_CLI_NEIGHBOURS_H
#define RAFTER_CLI_NEIGHBOURS_H

#include "output.h"

enum { MAX_NEIGHBOURS = 1024 };

enum neighbours_format { NEIGHBOURS_NPY, NEIGHBOURS_IVECS, NEIGHBOURS_IBIN, NEIGHBOURS_TABLE };

/* Start it at zero. The caller commits and closes the output. */
struct neighbours {
    struct output output;
    enum neighbours_format format;
    char separator;
    int64_t k;
};

/* A NULL path is a table on standard output. */
int neighbours_open(struct neighbours *to, const char *path);

int neighbours_begin(struct neighbours *to, int64_t queries, int64_t k);

/* One query's k results. The queries come in order. */
int neighbours_write(const struct neighbours *to, int64_t query, const int64_t *ids,
                     const float *scores);

#endif
