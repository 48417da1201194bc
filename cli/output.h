/* A subcommand's one output, which appears whole or not at all. */
#ifndef RAFTER_CLI_OUTPUT_H
#define RAFTER_CLI_OUTPUT_H

#include "cli.h"

#include <stdio.h>

/* Start it at zero. */
struct output {
    const char *name;
    FILE *stream;
    bool is_file;
    char *held; /* What standard output will get. */
    size_t held_bytes;
};

/* Fails if the output, which may be NULL, is one of these inputs under any name. */
int check_distinct(const char *output, const char *const *inputs, int count);

/* Fails if output_open would, for a file that the library is to write. */
int check_writable(const char *path);

/* Only the library knows its temporary file's name, so a signal to stop waits for the write. */
int write_by_library(rafter_status (*write_file)(const rafter_vpq *, const char *),
                     const rafter_vpq *vpq, const char *path);

/* Starts a temporary file beside path, which a signal to stop removes. NULL is standard output. */
int output_open(struct output *output, const char *path);

int output_write(const struct output *output, const void *data, size_t bytes);

/* Starts a .npy file of little-endian values, such as "f4". */
int output_npy_header(const struct output *output, const char *type, int64_t rows, int64_t columns);

/* Puts the output in its place. */
int output_commit(struct output *output);

/* Drops what was not committed. */
void output_close(struct output *output);

#endif
