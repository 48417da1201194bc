#include "output.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* Static, for the signal handler. */
static char temporary[PATH_MAX + 32];
static volatile sig_atomic_t has_temporary, holding, held_signal;

static void remove_and_stop(int number)
{
    if (holding) {
        held_signal = number;
        return;
    }
    if (has_temporary)
        unlink(temporary);
    signal(number, SIG_DFL);
    raise(number);
}

/* Until release_signals, a signal to stop is only noted. */
static void hold_signals(void)
{
    holding = true;
    const int numbers[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    for (int i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], remove_and_stop) == SIG_IGN) /* As under nohup. */
            signal(numbers[i], SIG_IGN);
    /* A limit on a file's size then fails the write, as a full disk does. */
    signal(SIGXFSZ, SIG_IGN);
}

static void release_signals(void)
{
    holding = false;
    if (held_signal)
        raise(held_signal);
}

static int cannot_write(const struct output *output)
{
    return FAIL(EXIT_FAILED, "%s: cannot be written: %s", output->name, strerror(errno));
}

int check_distinct(const char *output, const char *const *inputs, int count)
{
    struct stat written;
    struct stat read;
    if (!output || stat(output, &written) != 0)
        return EXIT_OK;
    for (int i = 0; i < count; i++)
        if (stat(inputs[i], &read) == 0 && read.st_dev == written.st_dev &&
            read.st_ino == written.st_ino)
            return FAIL(EXIT_USAGE, "the output %s would replace the input %s", output, inputs[i]);
    return EXIT_OK;
}

bool has_extension(const char *path, const char *extension)
{
    const char *found = strrchr(path, '.');
    return found && strcasecmp(found, extension) == 0;
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Renaming onto a link would replace it, and realpath cannot follow one that dangles. stat has
 * found that the chain ends. Returns NULL, with errno, on failure. */
static char *follow_links(const char *name)
{
    char link[PATH_MAX];
    char *path = strdup(name);
    ssize_t length = 0;
    while (path && (length = readlink(path, link, sizeof link)) > 0) {
        char *next = NULL;
        const int kept = link[0] == '/' ? 0 : folder_length(path);
        if (asprintf(&next, "%.*s%.*s", kept, path, (int)length, link) < 0)
            next = NULL;
        free(path);
        path = next;
    }
    return path;
}

/* Sets the target, and the permissions that a plain write would leave it with. */
static int find_target(struct output *output, mode_t *mode)
{
    struct stat old;
    if (stat(output->name, &old) == 0) {
        if (!S_ISREG(old.st_mode))
            return FAIL(EXIT_FAILED, "%s: cannot be written: it is not a regular file",
                        output->name);
        /* A rename would replace a write-protected file. */
        if (access(output->name, W_OK) != 0)
            return cannot_write(output);
        *mode = old.st_mode & 0777;
    } else if (errno == ENOENT && *output->name) {
        const mode_t mask = umask(0);
        umask(mask);
        *mode = 0666 & ~mask;
    } else {
        return cannot_write(output);
    }
    output->target = follow_links(output->name);
    return output->target ? EXIT_OK : cannot_write(output);
}

static int open_temporary(struct output *output)
{
    mode_t mode = 0;
    TRY(find_target(output, &mode));
    snprintf(temporary, sizeof temporary, "%.*s.rafter-XXXXXX", folder_length(output->target),
             output->target);
    hold_signals();
    const int descriptor = mkstemp(temporary);
    has_temporary = descriptor >= 0;
    release_signals();
    if (descriptor < 0)
        return cannot_write(output);
    /* Some file systems have no permissions, and refuse this. */
    (void)fchmod(descriptor, mode);
    output->stream = fdopen(descriptor, "wb");
    if (output->stream)
        return EXIT_OK;
    const int status = cannot_write(output);
    close(descriptor);
    return status;
}

int output_open(struct output *output, const char *path)
{
    output->name = path ? path : "standard output";
    if (path)
        return open_temporary(output);
    output->stream = open_memstream(&output->held, &output->held_bytes);
    return output->stream ? EXIT_OK : cannot_write(output);
}

int check_writable(const char *path)
{
    struct output output = {0};
    const int status = output_open(&output, path);
    output_close(&output);
    return status;
}

int write_by_library(rafter_status (*write_file)(const rafter_vpq *, const char *),
                     const rafter_vpq *vpq, const char *path)
{
    hold_signals();
    const rafter_status status = write_file(vpq, path);
    release_signals();
    return checked(status);
}

int output_write(const struct output *output, const void *data, size_t bytes)
{
    return fwrite(data, 1, bytes, output->stream) == bytes ? EXIT_OK : cannot_write(output);
}

int output_npy_header(const struct output *output, const char *type, int64_t rows, int64_t columns)
{
    /* Version 1.0, padded so that the values are aligned. */
    enum { START_BYTES = 10, TEXT_BYTES = 128 - START_BYTES };
    const unsigned char start[START_BYTES] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, TEXT_BYTES, 0};
    char text[TEXT_BYTES];
    const int length =
        snprintf(text, sizeof text,
                 "{'descr': '<%s', 'fortran_order': False, 'shape': (%" PRId64 ", %" PRId64 "), }",
                 type, rows, columns);
    memset(text + length, ' ', (size_t)(TEXT_BYTES - length));
    text[TEXT_BYTES - 1] = '\n';
    TRY(output_write(output, start, sizeof start));
    return output_write(output, text, sizeof text);
}

int output_commit(struct output *output)
{
    FILE *stream = output->stream;
    if (fflush(stream) != 0 || ferror(stream))
        return cannot_write(output);
    if (!output->target) {
        fwrite(output->held, 1, output->held_bytes, stdout); /* main checks the stream. */
        return EXIT_OK;
    }
    if (fsync(fileno(stream)) != 0)
        return cannot_write(output);
    output->stream = NULL;
    if (fclose(stream) != 0 || rename(temporary, output->target) != 0)
        return cannot_write(output);
    has_temporary = false;
    return EXIT_OK;
}

void output_close(struct output *output)
{
    if (output->stream)
        fclose(output->stream);
    if (has_temporary)
        unlink(temporary);
    has_temporary = false;
    free(output->target);
    free(output->held);
}
