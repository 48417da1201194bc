#include "output.h"

#include "../src/core/replace.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Static, for the signal handler. */
static struct replacement replacement;
static volatile sig_atomic_t holding, held_signal;

static void remove_and_stop(int number)
{
    if (holding) {
        held_signal = number;
        return;
    }
    replacement_discard(&replacement);
    signal(number, SIG_DFL);
    raise(number);
}

/* Until release_signals, a signal to stop is only noted. */
static void hold_signals(void)
{
    holding = true;
    /* The last three are how batch schedulers end a job that is out of time. */
    const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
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

static int check_replacement(const struct output *output, int error)
{
    if (error == EISDIR || error == REPLACE_NOT_REGULAR)
        return FAIL(EXIT_FAILED, "%s: cannot be written: it is not a regular file", output->name);
    errno = error;
    return error ? cannot_write(output) : EXIT_OK;
}

static int open_temporary(struct output *output)
{
    hold_signals();
    const int error = replacement_begin(&replacement, output->name);
    output->is_file = true;
    release_signals();
    TRY(check_replacement(output, error));
    /* The stream has its own descriptor, since each closes one. */
    const int descriptor = dup(replacement.descriptor);
    output->stream = descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
    if (output->stream)
        return EXIT_OK;
    const int status = cannot_write(output);
    if (descriptor >= 0)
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
    if (!output->is_file) {
        fwrite(output->held, 1, output->held_bytes, stdout); /* main checks the stream. */
        return EXIT_OK;
    }
    output->stream = NULL;
    return check_replacement(output,
                             fclose(stream) != 0 ? errno : replacement_commit(&replacement));
}

void output_close(struct output *output)
{
    if (output->stream)
        fclose(output->stream);
    if (output->is_file)
        replacement_end(&replacement);
    free(output->held);
}
