/* The lines above a text file's rows: a title, column names, or word2vec's counts. */
#include "table.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS_TO_PEEK = 16 };

static bool is_digits(const struct field *field)
{
    return field->length > 0 && strspn(field->text, "0123456789") == (size_t)field->length;
}

static bool is_word(const struct field *field)
{
    return !field->is_number && field->length > 0;
}

static bool is_all_words(const struct lines *lines)
{
    for (int i = 0; i < lines->count; i++)
        if (lines->fields[i].is_number)
            return false;
    return true;
}

/* A "#" with only numbers after it is a word and its vector. */
static bool is_comment(const struct lines *lines)
{
    bool words = false;
    for (int i = 1; i < lines->count; i++)
        words |= !lines->fields[i].is_number;
    return words && lines->text[0] == '#' && lines->text[1] == ' ';
}

static bool counts_up(const struct field *fields, int count, int first_value)
{
    for (int i = 0; i < count; i++)
        if (!is_digits(&fields[i]) || fields[i].value != (float)(first_value + i))
            return false;
    return count >= 2;
}

/* pandas numbers the columns that have no names. */
static bool is_numbered_header(const struct lines *lines, struct table *table)
{
    if (lines->separator == ' ' || table->names.count == lines->count)
        return false;
    const struct names names = read_names(lines);
    const struct field *fields = lines->fields + names.ids_before;
    const int count = names.count - names.ids_before - names.ids_after;
    if (count < names.count)
        return counts_up(fields, count, 0) || counts_up(fields, count, 1);
    table->header_counts = counts_up(fields, count, 0) ||
                           (!fields[0].is_number && counts_up(fields + 1, count - 1, 0));
    return table->header_counts;
}

/* Two whole numbers are word2vec's counts if a longer line follows, and otherwise a row. */
static bool read_word2vec_counts(struct lines *lines, struct table *table)
{
    const struct field *fields = lines->fields;
    if (lines->separator != ' ' || lines->count != 2 || !is_digits(&fields[0]) ||
        !is_digits(&fields[1]))
        return true;
    const int64_t rows = strtoll(fields[0].text, NULL, 10);
    const int64_t dim = strtoll(fields[1].text, NULL, 10);
    if (!lines_next(lines))
        return false;
    if (lines->count <= 2 || dim == 0)
        return lines_restart(lines) && lines_next(lines);
    table->claimed_rows = rows;
    table->claimed_dim = dim;
    return true;
}

static bool skip_headers(struct lines *lines, struct table *table)
{
    int64_t skipped = 0;
    for (bool last = false; !last && lines->count > 0; skipped++) {
        last = is_numbered_header(lines, table);
        if (!last && !is_all_words(lines) && !is_comment(lines))
            break;
        table->names = read_names(lines);
        free(table->header);
        table->header = strdup(lines->text);
        if (!table->header)
            return REFUSE(lines->source, "out of memory");
        if (!lines_next(lines))
            return false;
    }
    if (skipped > 0)
        add_note(lines->source->shard, "skipped %" PRId64 " header line%s", skipped,
                 skipped == 1 ? "" : "s");
    return true;
}

/* The first word may read as a number, as "2010", "null" and some hexadecimal ids do. So the rows
 * after it have a say. It comes back to the present line. */
static bool peek_for_words(struct lines *lines, bool *mostly_words)
{
    const int64_t first = lines->number;
    int balance = 0;
    for (int row = 0; row < ROWS_TO_PEEK && lines->count > 0; row++) {
        balance += is_word(&lines->fields[0]) ? 1 : -1;
        if (!lines_next(lines))
            return false;
    }
    *mostly_words = balance > 0;
    bool ok = lines_restart(lines);
    while (ok && lines->number < first)
        ok = lines_next(lines);
    return ok;
}

/* R names every column but that of the rows' names, which it quotes even if they are numbers. */
static bool has_row_names(const struct lines *lines, const struct names *names)
{
    return names->count > 0 && names->count == lines->count - 1 && lines->fields[0].is_quoted &&
           (names->ids_before > 0 || !lines->fields[1].is_quoted);
}

/* The present line is the first row. */
static bool find_labels(struct lines *lines, struct table *table)
{
    struct names *names = &table->names;
    if (has_row_names(lines, names)) {
        table->labels = 1 + names->ids_before;
        names->id_among_values += names->id_among_values > 0;
        return true;
    }
    bool starts_with_word = is_word(&lines->fields[0]);
    if (!starts_with_word && !peek_for_words(lines, &starts_with_word))
        return false;
    /* Above numbers alone, a header that is one name short may be over either end. */
    if (lines->separator != ' ' && names->count > 1 && names->count != lines->count &&
        !(starts_with_word && names->count == lines->count - 1))
        return REFUSE(lines->source, "line %" PRId64 " has %d fields, but the header has %d",
                      lines->number, lines->count, names->count);
    if (names->count != lines->count)
        *names = (struct names){0};
    table->labels = table->claimed_dim ? 1 : names->ids_before;
    table->labels_guessed = table->labels == 0 && starts_with_word;
    table->labels += table->labels_guessed;
    return true;
}

static void note_skipped(struct shard *shard, const char *end, int columns)
{
    if (columns == 1)
        add_note(shard, "skipped the %s column, as ids", end);
    else if (columns > 1)
        add_note(shard, "skipped the %s %d columns, as ids", end, columns);
}

bool read_heading(struct lines *lines, struct table *table)
{
    const struct source *source = lines->source;
    struct shard *shard = source->shard;
    if (!lines_next(lines) || !read_word2vec_counts(lines, table) ||
        (table->claimed_dim == 0 && !skip_headers(lines, table)))
        return false;
    if (lines->count == 0)
        return REFUSE(source, "has no rows of numbers between commas, semicolons, tabs or spaces");
    table->first_line = lines->number;
    if (!find_labels(lines, table))
        return false;

    const struct names *names = &table->names;
    shard->dim =
        table->claimed_dim ? table->claimed_dim : lines->count - table->labels - names->ids_after;
    if (shard->dim > VECTORS_MAX_DIM)
        return REFUSE(source, "line %" PRId64 " has more than %d values", lines->number,
                      VECTORS_MAX_DIM);
    note_skipped(shard, "first", table->labels);
    note_skipped(shard, "last", names->ids_after);
    if (names->id_among_values)
        add_note(shard, "kept field %d, though it is named like ids", names->id_among_values);
    return check_dim(source, shard->dim);
}
