/* CSV, TSV, word2vec and GloVe text, parsed once into memory as float32.
 *
 * Rows of text have no fixed place, and what a column is may only be clear at the end. */
#include "table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SHOWN_BYTES = 40 };

static bool make_room(const struct source *source, struct table *table)
{
    struct shard *shard = source->shard;
    if (shard->rows < table->capacity)
        return true;
    table->capacity += table->capacity / 2 + 1;
    float *values =
        reallocarray(shard->values, (size_t)table->capacity, (size_t)shard->dim * sizeof(float));
    if (!values)
        return REFUSE(source, "out of memory at row %" PRId64 "; a binary file would be streamed",
                      shard->rows);
    shard->values = values;
    return true;
}

/* As in 12,345 or 12.345. */
static bool may_group_thousands(const struct field *field)
{
    const char *digits = field->text + strspn(field->text, "+-");
    const size_t before = strspn(digits, "0123456789");
    return before >= 1 && before <= 3 && digits[0] != '0' &&
           digits + before + 4 == field->text + field->length &&
           strspn(digits + before + 1, "0123456789") == 3;
}

static bool take_value(const struct lines *lines, struct table *table, int place, float *to)
{
    const struct field *field = &lines->fields[place];
    if (field->length == 0)
        return REFUSE(lines->source, "line %" PRId64 " has no value in field %d", lines->number,
                      place + 1);
    if (!field->is_number || !isfinite(field->value))
        return REFUSE(
            lines->source, "line %" PRId64 " has \"%.*s\" in field %d, which is %s", lines->number,
            field->length < MAX_SHOWN_BYTES ? field->length : MAX_SHOWN_BYTES, field->text,
            place + 1,
            field->is_number && isinf(field->value) ? "too large for float32" : "not a number");
    table->has_point |= field->has_point;
    table->has_comma |= field->has_comma;
    table->has_unmarked |= place > 0 && !field->has_point && !field->has_comma;
    if (!table->has_sure_mark && (field->has_point || field->has_comma))
        table->has_sure_mark = !may_group_thousands(field);
    *to = field->value;
    return true;
}

/* Some of GloVe's words have spaces in them. */
static int label_fields(const struct lines *lines, const struct table *table, int end)
{
    int count = table->labels;
    if (count > 0 && lines->separator == ' ')
        while (end - count > lines->source->shard->dim && !lines->fields[count].is_number)
            count++;
    return count;
}

static bool take_row(const struct lines *lines, struct table *table)
{
    const struct source *source = lines->source;
    struct shard *shard = source->shard;
    const int end = lines->count - table->names.ids_after;
    const int first = label_fields(lines, table, end);
    /* Appending to a file leaves one, and a numbered header would pass for a row. */
    if (table->header && strcmp(lines->text, table->header) == 0)
        return REFUSE(source, "line %" PRId64 " repeats the header; remove it", lines->number);
    if (lines->count == MAX_FIELDS)
        return REFUSE(source, "line %" PRId64 " has more than %d values", lines->number,
                      VECTORS_MAX_DIM);
    if (end - first != shard->dim)
        return REFUSE(source, "line %" PRId64 " has %d values, but %s %" PRId64, lines->number,
                      end > first ? end - first : 0,
                      shard->rows ? "earlier rows have" : "the header claims", shard->dim);
    if (!make_room(source, table))
        return false;
    float *row = shard->values + shard->rows++ * shard->dim;
    for (int i = first; i < end; i++)
        if (!take_value(lines, table, i, &row[i - first]))
            return false;
    table->last_line = lines->number;
    table->last_label_is_number = table->labels > 0 && lines->fields[0].is_number;
    table->numeric_labels += table->last_label_is_number;
    return true;
}

bool describe_text(const struct source *source)
{
    struct lines lines;
    struct table table = {0};
    source->shard->layout = LAYOUT_MEMORY;
    bool ok = lines_open(&lines, source) && read_heading(&lines, &table);
    while (ok && lines.count > 0)
        ok = take_row(&lines, &table) && lines_next(&lines);
    if (lines.empty_rows > 0)
        add_note(source->shard, "skipped %" PRId64 " empty row%s", lines.empty_rows,
                 lines.empty_rows == 1 ? "" : "s");
    ok = ok && settle_doubts(source, &table, lines.separator);
    lines_close(&lines);
    free(table.header);
    return ok;
}
