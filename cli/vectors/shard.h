/* One file of a set: where its values lie, and what the formats share. */
#ifndef RAFTER_CLI_VECTORS_SHARD_H
#define RAFTER_CLI_VECTORS_SHARD_H

#include "../basics.h"
#include "vectors.h"

#include <inttypes.h>

enum layout {
    LAYOUT_ROWS,
    LAYOUT_COUNTED_ROWS, /* Each row follows its length. */
    LAYOUT_COLUMNS,
    LAYOUT_MEMORY
};

enum {
    LENGTH_BYTES = sizeof(int32_t),
    MAX_VALUE_BYTES = 16,
    VALUES_TO_SNIFF = 256, /* Read to tell whether a file's type is its extension's. */
    MAX_ROW_BYTES = LENGTH_BYTES + VECTORS_MAX_DIM * MAX_VALUE_BYTES
};

struct shard {
    char *path;
    bool holds_ids; /* Of neighbours, and not vectors. */
    int64_t file_bytes;
    int64_t first_row; /* In the set. */
    int64_t rows, dim;
    rafter_dtype dtype;
    int64_t value_bytes; /* Above 8 for a long double, whose dtype is float64. */
    bool big_endian;
    enum layout layout;
    int64_t offset; /* Of the first row. */
    float *values;  /* Of LAYOUT_MEMORY. */
    char note[256];
};

/* An open shard, and where to say what is wrong with it. */
struct source {
    struct shard *shard;
    int descriptor;
    struct vectors_message *message;
};

/* Each fills in a shard that has its path, its size, and the type that its extension implies. */
bool describe_vecs(const struct source *source);
bool describe_bin(const struct source *source);
bool describe_npy(const struct source *source);
bool describe_text(const struct source *source);

/* Finds where the rows go out of step, given one whose length is wrong, and returns false. */
bool refuse_ragged_vecs(const struct source *source, int64_t bad_row);

/* Returns how many values came before the first that cannot be converted. */
int64_t convert_values(const struct shard *shard, const char *from, int64_t count,
                       rafter_dtype dtype, char *to);

/* Says why the value could not be converted, and returns false. */
bool refuse_value(const struct source *source, const char *value, rafter_dtype dtype, int64_t row,
                  int64_t column);

/* Sets the message to the path and this text. */
void explain(const struct source *source, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define REFUSE(source, ...) (explain(source, __VA_ARGS__), false)

void add_note(struct shard *shard, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Sets the descriptor, which the caller closes even after a failure, and the size. */
bool open_source(struct source *source);

bool read_bytes(const struct source *source, int64_t offset, int64_t bytes, void *to);

bool check_dim(const struct source *source, int64_t dim);

/* The rows and dimension that a header claims must fill the rest of the file exactly. */
bool check_claim(const struct source *source);

/* Refuses a file of float32 whose first row, at this offset, is plainly of int32. */
bool check_not_integers(const struct source *source, int64_t offset);

#endif
