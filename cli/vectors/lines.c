/* Reads lines that end in LF, CRLF or CR, and chooses the separator of their fields. */
#include "lines.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LINE_BYTES = 64 * VECTORS_MAX_DIM,
    VOTING_LINES = 16 /* Enough for the rows to outvote a title and a header. */
};

static bool refill(struct lines *lines)
{
    const int64_t left = lines->source->shard->file_bytes - lines->offset;
    const int64_t offset = lines->offset;
    lines->filled = least(left, sizeof lines->block);
    lines->offset += lines->filled;
    lines->used = 0;
    return read_bytes(lines->source, offset, lines->filled, lines->block);
}

bool lines_restart(struct lines *lines)
{
    lines->offset = lines->number = lines->empty_rows = 0;
    lines->last_byte = '\0';
    if (!refill(lines))
        return false;
    if (memcmp(lines->block, "\xff\xfe", 2) == 0 || memcmp(lines->block, "\xfe\xff", 2) == 0)
        return REFUSE(lines->source, "is UTF-16 text; save it as UTF-8");
    return true;
}

static bool at_end(const struct lines *lines)
{
    return lines->used == lines->filled && lines->offset == lines->source->shard->file_bytes;
}

static bool read_line(struct lines *lines)
{
    lines->number++;
    for (lines->length = 0; !at_end(lines);) {
        if (lines->used == lines->filled && !refill(lines))
            return false;
        const char byte = lines->block[lines->used++];
        const bool ends_crlf = byte == '\n' && lines->last_byte == '\r';
        lines->last_byte = byte;
        if (ends_crlf)
            continue;
        if (byte == '\n' || byte == '\r')
            break;
        if (byte == '\0')
            return REFUSE(lines->source,
                          "line %" PRId64 " has a zero byte, so it is not UTF-8 text",
                          lines->number);
        if (lines->length == MAX_LINE_BYTES)
            return REFUSE(lines->source, "line %" PRId64 " is longer than %d bytes", lines->number,
                          MAX_LINE_BYTES);
        lines->text[lines->length++] = byte;
        /* Where files were joined, a byte-order mark starts a later line too. */
        if (lines->length == 3 && memcmp(lines->text, "\xef\xbb\xbf", 3) == 0)
            lines->length = 0;
    }
    lines->text[lines->length] = '\0';
    return true;
}

/* The first field may be a label, so it does not count. An empty field does, so that a gap between
 * tabs is reported and not closed up. */
static int splitting_score(struct lines *lines)
{
    split_fields(lines);
    if (lines->count < 2)
        return 0;
    /* A tab after a comma is only padding. */
    const struct field *first = &lines->fields[0];
    if (lines->separator == '\t' && first->length > 1 && first->text[first->length - 1] == ',' &&
        first->text[first->length] == '\t')
        return 0;
    int numbers = 0;
    for (int i = 1; i < lines->count; i++)
        numbers += lines->fields[i].is_number || lines->fields[i].length == 0;
    return numbers == 0 ? 0 : numbers == lines->count - 1 ? 2 : 1;
}

/* In this order, as decimal commas may lie between tabs or semicolons, and spaces around any. */
static const char separators[] = "\t;, ";

/* Returns a place in separators, or -1 if none of them gives numbers. */
static int best_separator(struct lines *lines)
{
    int best = -1;
    int best_score = 0;
    for (int i = 0; separators[i] && best_score < 2; i++) {
        lines->separator = separators[i];
        const int score = splitting_score(lines);
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

/* A later line breaks a tie, since it is likelier to be a row. */
static bool choose_separator(struct lines *lines)
{
    int votes[sizeof separators] = {0};
    int most = 0;
    char chosen = ',';
    for (int voters = 0; voters < VOTING_LINES && !at_end(lines);) {
        if (!read_line(lines))
            return false;
        const int best = best_separator(lines);
        voters += best >= 0;
        if (best >= 0 && ++votes[best] >= most) {
            most = votes[best];
            chosen = separators[best];
        }
    }
    lines->separator = chosen;
    return true;
}

bool lines_open(struct lines *lines, const struct source *source)
{
    const int64_t bytes = source->shard->file_bytes;
    *lines = (struct lines){.source = source};
    lines->c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    lines->text = malloc((size_t)least(bytes, MAX_LINE_BYTES) + 1);
    lines->fields = malloc((size_t)least(bytes, MAX_FIELDS) * sizeof *lines->fields);
    if (!lines->c_locale || !lines->text || !lines->fields)
        return REFUSE(source, "out of memory");
    return lines_restart(lines) && choose_separator(lines) && lines_restart(lines);
}

void lines_close(struct lines *lines)
{
    if (lines->c_locale)
        freelocale(lines->c_locale);
    free(lines->text);
    free(lines->fields);
}

bool lines_next(struct lines *lines)
{
    for (lines->count = 0; lines->count == 0 && !at_end(lines);) {
        if (!read_line(lines))
            return false;
        split_fields(lines);
        lines->empty_rows +=
            lines->count == 0 && lines->separator != ' ' && strchr(lines->text, lines->separator);
    }
    return true;
}
