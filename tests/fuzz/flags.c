/* The command's flags. An input is words, one on each line.
 *
 * They are read by a table with every kind of flag, and what that gives must be in range, and read
 * the same when it is spelled again. Then rafter vpq runs them among a few small files: a failure
 * must say why and change nothing, and a success may write only what the words name. */
#include "fuzz.h"

#include "../../cli/vpq.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

enum { MAX_WORDS = 24, MAX_BYTES = 256 };

struct settings {
    bool json;
    const char *out;
    int64_t k, probes;
    struct number_list bx;
    struct arguments arguments;
};

static struct {
    const char *name;
    struct bytes contents;
} files[] = {{.name = "a.csv"}, {.name = "b.csv"}, {.name = "ids.txt"}, {.name = "x.vpq"}};

static int complaints;

void complain(const char *format, ...)
{
    char text[MAX_BYTES];
    va_list values;
    va_start(values, format);
    EXPECT(vsnprintf(text, sizeof text, format, values) > 0);
    va_end(values);
    complaints += strncmp(format, "note: ", 6) != 0;
}

/* Returns MAX_WORDS if there may be more. */
static int split(char *text, char **words)
{
    int count = 0;
    while (text && count < MAX_WORDS)
        words[count++] = strsep(&text, "\n");
    return count;
}

static int parse(int count, char **words, struct settings *to)
{
    *to = (struct settings){.out = "", .k = 10, .probes = 1, .bx = {1, {8}}};
    const struct flag flags[] = {{"--json", .present = &to->json},
                                 {"-o", .text = &to->out},
                                 {"-k", .number = &to->k, .min = -3, .max = 1024},
                                 {"--probes", .number = &to->probes},
                                 {"--bx", .list = &to->bx}};
    complaints = 0;
    const int status = parse_flags(count, words, flags, COUNT_OF(flags), &to->arguments);
    EXPECT(status == EXIT_OK ? complaints == 0 : status == EXIT_USAGE && complaints == 1);
    return status;
}

static struct bytes spell(const struct settings *settings)
{
    struct bytes text = {0};
    FILE *out = open_memstream(&text.data, &text.count);
    EXPECT(out);
    EXPECT(settings->k >= -3 && settings->k <= 1024 && settings->probes >= 1);
    EXPECT(settings->bx.count >= 1 && settings->bx.count <= MAX_LIST);
    fprintf(out, "%s%s-o=%s\n-k\n%" PRId64 "\n--probes=%" PRId64 "\n--bx",
            settings->json ? "--json\n" : "", settings->arguments.help ? "-h\n" : "", settings->out,
            settings->k, settings->probes);
    for (int i = 0; i < settings->bx.count; i++) {
        EXPECT(settings->bx.values[i] >= 1);
        fprintf(out, "%c%" PRId64, i ? ',' : '\n', settings->bx.values[i]);
    }
    fputs("\n--", out);
    for (int i = 0; i < settings->arguments.count; i++)
        fprintf(out, "\n%s", settings->arguments.words[i]);
    EXPECT(fclose(out) == 0);
    return text;
}

static void check_parser(char **words, int count)
{
    struct settings settings;
    if (parse(count, words, &settings) != EXIT_OK)
        return;
    const struct bytes first = spell(&settings);
    const struct bytes text = copy_bytes(first.data, first.count);
    if (settings.arguments.count < MAX_WORDS / 2) {
        EXPECT(parse(split(text.data, words), words, &settings) == EXIT_OK);
        const struct bytes second = spell(&settings);
        EXPECT(strcmp(first.data, second.data) == 0);
        free(second.data);
    }
    free(first.data);
    free(text.data);
}

static bool names_output(char *const *words, const char *name)
{
    for (int i = 0; words[i]; i++) {
        const size_t length = strncmp(words[i], "--faiss", 7) == 0 ? 7
                              : strncmp(words[i], "-o", 2) == 0    ? 2
                                                                   : 0;
        const char *value = words[i][length] ? words[i] + length + 1 : words[i + 1];
        if (length && value && strcmp(value, name) == 0)
            return true;
    }
    return false;
}

/* Only search writes text, and only build a .vpq. Puts the file back as it was. */
static void check_file(const char *name, bool may_be_written, const char *command)
{
    for (int i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(name, files[i].name) != 0)
            continue;
        if (file_holds(name, files[i].contents))
            return;
        EXPECT(may_be_written && strcmp(command, strstr(name, ".vpq") ? "build" : "search") == 0);
        write_file(name, files[i].contents.data, files[i].contents.count);
        return;
    }
    EXPECT(may_be_written && unlink(name) == 0);
}

static void check_command(char *const *words, int count)
{
    char *moved[MAX_WORDS];
    memcpy(moved, words, sizeof moved);
    complaints = 0;
    const int status = vpq_command(count, moved);
    EXPECT(status >= EXIT_OK && status <= EXIT_USAGE && complaints == (status != EXIT_OK));
    DIR *folder = opendir(".");
    EXPECT(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type != DT_DIR)
            check_file(entry->d_name, status == EXIT_OK && names_output(words, entry->d_name),
                       words[0]);
    closedir(folder);
    for (int i = 0; i < COUNT_OF(files); i++)
        EXPECT(access(files[i].name, F_OK) == 0);
}

static void make_files(void)
{
    static const char *const texts[] = {"1.5,2,3\n4,-5.5,6\n7,8,0.5\n", "x,y,z\n0.5,9,1\n",
                                        "2\n0\n1\n"};
    char *words[] = {"build", "a.csv", "b.csv", "-o", "x.vpq", "--pq-bits=4"};
    for (int i = 0; i < COUNT_OF(texts); i++)
        write_file(files[i].name, texts[i], strlen(texts[i]));
    EXPECT(vpq_command(COUNT_OF(words), words) == EXIT_OK);
    for (int i = 0; i < COUNT_OF(files); i++)
        files[i].contents = read_file(files[i].name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Without a slash, no word names a file in another folder. */
    if (size > MAX_BYTES || memchr(data, '/', size))
        return -1;
    if (!files[0].contents.data)
        make_files();
    char *words[MAX_WORDS] = {0};
    const struct bytes text = copy_bytes(data, size);
    const int count = split(text.data, words);
    if (count < MAX_WORDS) {
        check_command(words, count);
        check_parser(words, count);
    }
    free(text.data);
    return 0;
}
