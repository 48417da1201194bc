/* The lines above a text file's rows: a title, column names, or word2vec's counts. */
#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { ROWS_TO_PEEK = 16 };

static bool is_digits(const struct field *field)
{
    return field->length > 0 && strspn(field->text, "0123456789") == (size_t)field->length;
}

/* As in doc_id, "item id" and userId, but not centroid or CENTROID. */
static bool ends_in_id(const char *name, size_t length)
{
    if (length < 3 || strncasecmp(name + length - 2, "id", 2) != 0)
        return false;
    const char before = name[length - 3];
    return strchr("_-. ", before) || (name[length - 2] == 'I' && before >= 'a' && before <= 'z');
}

static bool names_ids(const struct field *field)
{
    /* pandas leaves its index unnamed, and calls it "Unnamed: 0" after a round trip. */
    static const char *const names[] = {"",      "id",    "ids",  "idx",   "index",      "key",
                                        "name",  "label", "word", "token", "unnamed: 0", "row",
                                        "rowid", "docid", "uid",  "pk"};
    const size_t marker = field->length > 0 ? strspn(field->text, "# ") : 0;
    if (marker > (size_t)field->length)
        return true;
    const char *name = field->text + marker;
    const size_t length = (size_t)field->length - marker;
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (strlen(names[i]) == length && strncasecmp(name, names[i], length) == 0)
            return true;
    return ends_in_id(name, length);
}

static bool ends_in_digit(const struct field *field)
{
    return field->length > 0 && strchr("0123456789", field->text[field->length - 1]);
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

static bool counts_up(const struct lines *lines, int first_field, int first_value)
{
    for (int i = first_field; i < lines->count; i++) {
        const struct field *field = &lines->fields[i];
        if (!is_digits(field) || field->value != (float)(first_value + i - first_field))
            return false;
    }
    return lines->count - first_field >= 2;
}

/* pandas numbers the columns that have no names. */
static bool is_numbered_header(const struct lines *lines, struct table *table)
{
    if (lines->separator == ' ' || table->header_fields == lines->count)
        return false;
    if (names_ids(&lines->fields[0]))
        return counts_up(lines, 1, 0) || counts_up(lines, 1, 1);
    table->header_counts =
        counts_up(lines, 0, 0) || (!lines->fields[0].is_number && counts_up(lines, 1, 0));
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
        /* numpy.savetxt starts its header with "# ". */
        const int marker = lines->separator == ' ' && lines->count > 1 &&
                           lines->fields[0].length == 1 && lines->fields[0].text[0] == '#';
        table->header_fields = lines->count - marker;
        table->header_says_ids = names_ids(&lines->fields[marker]);
        table->first_name_stands_out = table->header_fields > 1 &&
                                       !ends_in_digit(&lines->fields[marker]) &&
                                       ends_in_digit(&lines->fields[marker + 1]);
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

bool read_heading(struct lines *lines, struct table *table)
{
    const struct source *source = lines->source;
    if (!lines_next(lines) || !read_word2vec_counts(lines, table) ||
        (table->claimed_dim == 0 && !skip_headers(lines, table)))
        return false;
    if (lines->count == 0)
        return REFUSE(source, "has no rows of numbers");

    table->first_line = lines->number;
    bool starts_with_word = is_word(&lines->fields[0]);
    if (!starts_with_word && !peek_for_words(lines, &starts_with_word))
        return false;
    const bool delimited = lines->separator != ' ';
    /* One name short may be R's way of marking row names, or a last column that is empty. */
    if (delimited && table->header_fields > 1 && table->header_fields != lines->count &&
        !(starts_with_word && table->header_fields == lines->count - 1))
        return REFUSE(source, "line %" PRId64 " has %d fields, but the header has %d",
                      lines->number, lines->count, table->header_fields);
    if (table->header_fields != lines->count)
        table->header_fields = 0;

    const bool declared = table->claimed_dim || (table->header_fields && table->header_says_ids);
    table->labelled = declared || starts_with_word;
    table->labels_guessed = table->labelled && !declared;
    source->shard->dim = table->claimed_dim ? table->claimed_dim : lines->count - table->labelled;
    if (source->shard->dim > VECTORS_MAX_DIM)
        return REFUSE(source, "line %" PRId64 " has more than %d values", lines->number,
                      VECTORS_MAX_DIM);
    if (table->labelled)
        add_note(source->shard, "skipped the first column, as ids");
    return check_dim(source, source->shard->dim);
}
