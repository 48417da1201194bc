/* A user's vector files, as a subcommand reads them: notes and faults are printed. */
#ifndef RAFTER_CLI_INPUT_H
#define RAFTER_CLI_INPUT_H

#include "cli.h"
#include "vectors/vectors.h"

/* Start it at zero, and do not move it. */
struct input {
    const char *name; /* The first file's. */
    struct vectors *set;
    int64_t rows, dim;
    rafter_row_reader reader;
    bool reader_failed;
    struct vectors_message message;
};

int input_open(struct input *input, const char *const *paths, int count);

/* For a row of neighbours' ids for each query. */
int input_open_ids(struct input *input, const char *path);

void input_close(struct input *input);

int input_read(struct input *input, int64_t first, int64_t count, rafter_dtype dtype, void *rows);

/* As checked, for a call that was given the reader, whose own message names the file. */
int input_checked(const struct input *input, rafter_status status);

/* How many rows of this size to handle at a time: from 1 to rows, or 1 if there are none. */
int64_t batch_rows(int64_t rows, int64_t row_bytes);

#endif
