/* What a header's names say of the columns under them. */
#include "table.h"

#include <string.h>
#include <strings.h>

/* As in doc_id, "item id" and userId, but not centroid or CENTROID. */
static bool ends_in_id(const char *name, size_t length)
{
    if (length < 3 || strncasecmp(name + length - 2, "id", 2) != 0)
        return false;
    const char before = name[length - 3];
    return strchr("_-. ", before) || (name[length - 2] == 'I' && before >= 'a' && before <= 'z');
}

/* pandas leaves its index unnamed, and after round trips calls it "Unnamed: 0" or "Unnamed: 0.1".
 */
static bool is_saved_index(const char *name, size_t length)
{
    static const char start[] = "Unnamed: 0";
    return length >= sizeof start - 1 && strncasecmp(name, start, sizeof start - 1) == 0;
}

/* As in nn1_id, which among neighbours is a column of values. */
static bool is_numbered(const char *name, size_t length)
{
    return strcspn(name, "0123456789") < length;
}

static bool names_ids(const struct field *field, bool holds_ids)
{
    static const char *const names[] = {
        "",    "id",    "ids",   "idx", "index", "key",   "name", "label",  "word", "token",
        "row", "rowid", "docid", "uid", "pk",    "query", "qid",  "target", "class"};
    const size_t marker = field->length > 0 ? strspn(field->text, "# ") : 0;
    if (marker > (size_t)field->length)
        return true;
    const char *name = field->text + marker;
    const size_t length = (size_t)field->length - marker;
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && strncasecmp(name, names[i], length) == 0)
            return true;
    return (ends_in_id(name, length) && !(holds_ids && is_numbered(name, length))) ||
           is_saved_index(name, length);
}

static bool ends_in_digit(const struct field *field)
{
    return field->length > 0 && strchr("0123456789", field->text[field->length - 1]);
}

struct names read_names(const struct lines *lines)
{
    /* numpy.savetxt starts its header with "# ". */
    const int marker = lines->separator == ' ' && lines->count > 1 &&
                       lines->fields[0].length == 1 && lines->fields[0].text[0] == '#';
    const struct field *fields = lines->fields + marker;
    const bool holds_ids = lines->source->shard->holds_ids;
    struct names names = {.count = lines->count - marker};
    names.first_stands_out =
        names.count > 1 && !ends_in_digit(&fields[0]) && ends_in_digit(&fields[1]);
    while (names.ids_before < names.count && names_ids(&fields[names.ids_before], holds_ids))
        names.ids_before++;
    if (names.ids_before == names.count) {
        /* As in "query_id,doc_id": the values themselves are ids. */
        names.ids_before = names.count > 1;
        return names;
    }
    if (holds_ids)
        return names;
    while (names_ids(&fields[names.count - 1 - names.ids_after], holds_ids))
        names.ids_after++;
    for (int i = names.ids_before; i < names.count - names.ids_after && !names.id_among_values; i++)
        if (names_ids(&fields[i], holds_ids))
            names.id_among_values = i + 1;
    return names;
}
