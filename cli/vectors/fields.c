/* Splits a line into fields and reads their numbers, whatever the process's locale. */
#include "lines.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The largest double, printed in full, fits. */
enum { MAX_NUMBER_BYTES = 512 };

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool marks_missing_value(const char *text)
{
    static const char *const marks[] = {"NA", "N/A", "#N/A", "NULL", "null", "None"};
    for (int i = 0; i < COUNT_OF(marks); i++)
        if (strcmp(text, marks[i]) == 0)
            return true;
    return false;
}

static void parse_number(const struct lines *lines, struct field *field)
{
    char text[MAX_NUMBER_BYTES];
    if (field->length == 0 || field->length >= MAX_NUMBER_BYTES)
        return;
    memcpy(text, field->text, (size_t)field->length);
    text[field->length] = '\0';
    field->has_point = strchr(text, '.');
    char *comma = strchr(text, ',');
    if (comma) {
        field->has_comma = true;
        *comma = '.';
    }
    char *end;
    field->value = strtof_l(text, &end, lines->c_locale);
    /* strtof takes hexadecimal, which in these files is an id. */
    field->is_number = *end == '\0' && !strpbrk(text, "xX");
    if (!field->is_number && marks_missing_value(text)) {
        field->is_number = true;
        field->value = NAN;
    }
}

static void add_field(struct lines *lines, const char *start, const char *end)
{
    while (start < end && is_blank(*start))
        start++;
    while (end > start && is_blank(end[-1]))
        end--;
    struct field *field = &lines->fields[lines->count++];
    *field = (struct field){.text = start, .length = (int)(end - start)};
    parse_number(lines, field);
}

static const char *skip_padding(const struct lines *lines, const char *at)
{
    while (*at == ' ' || (*at == '\t' && lines->separator != '\t'))
        at++;
    return at;
}

/* NULL unless quotes enclose the whole field: in a vocabulary, a lone quote is a word. */
static const char *closing_quote(const struct lines *lines, const char *start)
{
    if (*start != '"')
        return NULL;
    const char *quote = strchr(start + 1, '"');
    while (quote && quote[1] == '"')
        quote = strchr(quote + 2, '"');
    if (!quote)
        return NULL;
    const char *after = skip_padding(lines, quote + 1);
    const bool separated = lines->separator == ' ' ? after > quote + 1 : *after == lines->separator;
    return separated || *after == '\0' ? quote : NULL;
}

void split_fields(struct lines *lines)
{
    const char stops[] = {lines->separator, lines->separator == ' ' ? '\t' : '\0', '\0'};
    lines->count = 0;
    for (const char *at = skip_padding(lines, lines->text); *at && lines->count < MAX_FIELDS;) {
        const char *quote = closing_quote(lines, at);
        const char *end = quote ? quote : at;
        end += strcspn(end, stops);
        add_field(lines, quote ? at + 1 : at, quote ? quote : end);
        lines->fields[lines->count - 1].is_quoted = quote;
        at = *end ? skip_padding(lines, end + 1) : end;
    }
    /* A spreadsheet pads each line to the width of the widest. */
    while (lines->count > 0 && lines->count < MAX_FIELDS &&
           lines->fields[lines->count - 1].length == 0)
        lines->count--;
}
