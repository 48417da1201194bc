/* Cuts a text file into lines, and lines into fields. */
#ifndef RAFTER_CLI_VECTORS_LINES_H
#define RAFTER_CLI_VECTORS_LINES_H

#include "shard.h"

#include <locale.h>

struct field {
    const char *text; /* Without its quotes and outer spaces. Not terminated. */
    int length;
    bool is_number; /* So is a mark for a missing value, such as NA, whose value is NaN. */
    bool is_quoted, has_comma, has_point;
    float value;
};

struct lines {
    const struct source *source;
    locale_t c_locale;
    int64_t number; /* Of the current line, from 1. */
    char separator; /* A space stands for any run of spaces and tabs. */
    struct field *fields;
    int count;          /* Of fields. 0 at the end of the file. */
    int64_t empty_rows; /* Lines so far that had only separators. */
    char *text;
    int length;
    int64_t offset, filled, used;
    char last_byte;
    char block[1 << 14];
};

/* Starts before the first line, with the separator chosen. Close it even after a failure. */
bool lines_open(struct lines *lines, const struct source *source);
void lines_close(struct lines *lines);

/* Goes back to before the first line. */
bool lines_restart(struct lines *lines);

/* Moves to the next line that is not blank or only separators, and splits it. */
bool lines_next(struct lines *lines);

/* Sets the fields, up to the last that is not empty. Stops after MAX_FIELDS, which is more than any
 * row may have. */
void split_fields(struct lines *lines);

enum { MAX_FIELDS = VECTORS_MAX_DIM + 2 };

#endif
