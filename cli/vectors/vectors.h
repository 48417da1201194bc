/* Reads users' vector files: one file, or many shards as one set of rows.
 *
 * Nothing here prints or exits. A call that fails says why in the caller's message, naming the file
 * and the place in it: a row, counted from 0 as ids are, or a line of text, counted from 1. */
#ifndef RAFTER_CLI_VECTORS_H
#define RAFTER_CLI_VECTORS_H

#include <rafter/rafter.h>

#include <stdbool.h>

enum { VECTORS_MAX_DIM = 65536 };

struct vectors_message {
    char text[4608]; /* The longest path, and a sentence. */
};

struct vectors_shape {
    int64_t rows, dim;  /* Both at least 1. */
    rafter_dtype dtype; /* As stored. float32 for text, and for shards of different types. */
};

/* One thread at a time may use a set. It holds at most one file open. */
struct vectors;

bool vectors_known_extension(const char *path);

/* The extension, in any case, gives each file's format. Returns NULL on failure. The values of a
 * binary file are not checked until they are read. Text is parsed here, and kept as float32. */
struct vectors *vectors_open(const char *const *paths, int64_t count,
                             struct vectors_message *message);

/* The same for a file with a row of neighbours' ids for each query. No column of text is then
 * skipped for its looks alone. */
struct vectors *vectors_open_ids(const char *path, struct vectors_message *message);

struct vectors_shape vectors_shape(const struct vectors *set);

int64_t vectors_file_rows(const struct vectors *set, int64_t file);

/* What was skipped or assumed in one of the files, which the user should be told. May be "". */
const char *vectors_note(const struct vectors *set, int64_t file);

/* The set's own type if that is int8, uint8 or float16, and otherwise float32. */
rafter_dtype vectors_compact_dtype(const struct vectors *set);

/* Writes count * dim values, row after row. dtype is float32, the compact type, or int64, which
 * refuses what is not a whole number. A failure may leave part of the rows written. */
bool vectors_read(struct vectors *set, int64_t first, int64_t count, rafter_dtype dtype, void *rows,
                  struct vectors_message *message);

/* set may be NULL. */
void vectors_close(struct vectors *set);

#endif
