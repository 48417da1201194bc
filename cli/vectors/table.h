/* What is learnt about a text file while its rows are read. */
#ifndef RAFTER_CLI_VECTORS_TABLE_H
#define RAFTER_CLI_VECTORS_TABLE_H

#include "lines.h"

struct names {
    int count;
    int ids_before, ids_after; /* Columns at each end whose names are ones that ids go by. */
    int id_among_values;       /* The first other such column, from 1, or 0. */
    bool first_stands_out;     /* It has no number, and the next has, as in "node,f0,f1". */
};

struct table {
    int64_t capacity; /* In rows. */

    char *header;       /* The last line above the rows, or NULL. The caller frees it. */
    struct names names; /* Of the header. All zero unless it has one for each column. */
    bool header_counts; /* It is 0, 1, 2 and so on, which might also be a row. */

    int64_t claimed_rows, claimed_dim; /* By a word2vec header, or 0. */

    int labels;          /* Columns before the values. */
    bool labels_guessed; /* Only because the first rows start with words. */
    int64_t numeric_labels;
    bool last_label_is_number;
    int64_t first_line, last_line; /* Of the rows. */

    bool has_point, has_comma;
    bool has_unmarked;  /* A value with neither, past the first column. */
    bool has_sure_mark; /* A point or a comma that cannot be separating thousands. */
};

/* Takes the present line for a header. */
struct names read_names(const struct lines *lines);

/* Passes the lines above the first row, and decides from them and from the first rows which
 * columns hold labels. Sets the shard's dimension. */
bool read_heading(struct lines *lines, struct table *table);

/* With all rows read, resolves what could be read in two ways, with a note, or refuses it. */
bool settle_doubts(const struct source *source, const struct table *table, char separator);

#endif
