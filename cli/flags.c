#include "flags.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const struct command *find_command(const struct command *commands, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* Reads a number of at least min, and the spaces after it. Returns where it ends, or NULL. */
static const char *read_number(const char *text, int64_t min, int64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return errno || end == text || *number < min ? NULL : end + strspn(end, " ");
}

static int read_list(const struct flag *flag, const char *value)
{
    struct number_list *list = flag->list;
    list->count = 0;
    for (const char *at = value;; at++) {
        if (list->count == MAX_LIST)
            return FAIL(EXIT_USAGE, "%s takes at most %d numbers", flag->name, MAX_LIST);
        at = read_number(at, 1, &list->values[list->count++]);
        if (!at || (*at && *at != ','))
            return FAIL(EXIT_USAGE,
                        "%s is \"%s\", but it must be whole numbers of at least 1, such as 8,16,32",
                        flag->name, value);
        if (!*at)
            return EXIT_OK;
    }
}

/* Were the last to win, the file that it displaced would be neither used nor guarded. */
static int read_path(const struct flag *flag, const char *value)
{
    if (!*value)
        return FAIL(EXIT_USAGE, "%s needs a file's name, but got an empty one", flag->name);
    if (*flag->path)
        return FAIL(EXIT_USAGE, "%s may be given only once, but got \"%s\" and \"%s\"", flag->name,
                    *flag->path, value);
    *flag->path = value;
    return EXIT_OK;
}

static int read_value(const struct flag *flag, const char *value)
{
    if (flag->path)
        return read_path(flag, value);
    if (flag->text) {
        *flag->text = value;
        return EXIT_OK;
    }
    if (flag->list)
        return read_list(flag, value);
    const char *end = read_number(value, flag->max ? flag->min : 1, flag->number);
    if (flag->max && (!end || *end || *flag->number > flag->max))
        return FAIL(EXIT_USAGE,
                    "%s is \"%s\", but it must be a whole number from %" PRId64 " to %" PRId64,
                    flag->name, value, flag->min, flag->max);
    if (!end || *end)
        return FAIL(EXIT_USAGE, "%s is \"%s\", but it must be a whole number of at least 1",
                    flag->name, value);
    return EXIT_OK;
}

static const struct flag *find_flag(const struct flag *flags, int count, const char *word)
{
    const size_t length = strcspn(word, "=");
    for (int i = 0; i < count; i++)
        if (strlen(flags[i].name) == length && strncmp(flags[i].name, word, length) == 0)
            return &flags[i];
    return NULL;
}

/* A negative number is a value. */
static bool is_flag(const char *word)
{
    return word[0] == '-' && !isdigit((unsigned char)word[1]);
}

int parse_flags(int argc, char **argv, const struct flag *flags, int flag_count,
                struct arguments *arguments)
{
    *arguments = (struct arguments){.words = argv};
    bool flags_ended = false;
    for (int i = 0; i < argc; i++) {
        char *word = argv[i];
        const char *attached = strchr(word, '=');
        const struct flag *flag = find_flag(flags, flag_count, word);
        if (flags_ended || word[0] != '-')
            argv[arguments->count++] = word;
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else if (asks_for_help(word))
            arguments->help = true;
        else if (!flag)
            return FAIL(EXIT_USAGE, "there is no flag %s here: --help lists them", word);
        else if (flag->present && attached)
            return FAIL(EXIT_USAGE, "%s takes no value", flag->name);
        else if (flag->present)
            *flag->present = true;
        else if (!attached && (i + 1 == argc || is_flag(argv[i + 1])))
            return FAIL(EXIT_USAGE, "%s needs a value", flag->name);
        else
            TRY(read_value(flag, attached ? attached + 1 : argv[++i]));
    }
    return EXIT_OK;
}
