/* What is learnt about a text file while its rows are read. */
#ifndef RAFTER_CLI_VECTORS_TABLE_H
#define RAFTER_CLI_VECTORS_TABLE_H

#include "lines.h"

struct table {
    int64_t capacity; /* In rows. */

    int header_fields;          /* Of the last line above the rows, or 0. */
    bool header_says_ids;       /* Its first name is one that ids go by. */
    bool first_name_stands_out; /* It has no number, and the next has, as in "node,f0,f1". */
    bool header_counts;         /* It is 0, 1, 2 and so on, which might also be a row. */

    int64_t claimed_rows, claimed_dim; /* By a word2vec header, or 0. */

    bool labelled;       /* The first column is not part of the vectors. */
    bool labels_guessed; /* Only because the first rows start with words. */
    int64_t numeric_labels;
    int64_t first_line, last_line; /* Of the rows. */

    bool has_point, has_comma;
    bool has_sure_mark; /* A point or a comma that cannot be separating thousands. */
};

/* Passes the lines above the first row, and decides from them and from the first rows whether the
 * first column holds labels. Sets the shard's dimension. */
bool read_heading(struct lines *lines, struct table *table);

/* With all rows read, resolves what could be read in two ways, with a note, or refuses it. */
bool settle_doubts(const struct source *source, const struct table *table, char separator);

#endif
