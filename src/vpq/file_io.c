#include "vpq/file_io.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"
#include "core/replace.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 256 << 10, /* Makes a system call cheap beside its copy, and stays in L2. */
    MAX_SHOWN_PATH = ERROR_MESSAGE_BYTES / 2, /* The rest is for the cause. */
};

struct output {
    struct replacement file;
    int error; /* Of the first step that failed. */
    int64_t buffered;
    char buffer[BUFFER_BYTES];
};

rafter_status file_fail(int error)
{
    const bool special = error == REPLACE_NOT_REGULAR;
    error_set("%s",
              special ? "it is a pipe, a socket or a device, not a regular file" : strerror(error));
    errno = special ? EINVAL : error;
    return RAFTER_ERROR_FILE;
}

rafter_status file_check_regular(const struct stat *file)
{
    if (S_ISREG(file->st_mode))
        return RAFTER_OK;
    return file_fail(S_ISDIR(file->st_mode) ? EISDIR : REPLACE_NOT_REGULAR);
}

rafter_status file_name_failure(rafter_status status, const char *verb, const char *path)
{
    if (status == RAFTER_OK)
        return status;
    const int error = errno;
    const char *shown = path + max64((int64_t)strlen(path) - MAX_SHOWN_PATH, 0);
    while (shown > path && (*shown & 0xc0) == 0x80) /* Inside a UTF-8 character. */
        shown++;
    error_set("cannot %s %s%s: %s", verb, shown > path ? "..." : "", *path ? shown : "\"\"",
              rafter_last_error());
    errno = error;
    return status;
}

static void write_all(struct output *output, const char *data, int64_t bytes)
{
    while (bytes > 0 && !output->error) {
        const ssize_t written = write(output->file.descriptor, data, (size_t)bytes);
        if (written > 0) {
            data += written;
            bytes -= written;
        } else if (written == 0 || errno != EINTR) {
            output->error = written == 0 ? EIO : errno;
        }
    }
}

static void flush(struct output *output)
{
    write_all(output, output->buffer, output->buffered);
    output->buffered = 0;
}

void output_bytes(struct output *output, const void *data, int64_t bytes)
{
    if (output->buffered + bytes > BUFFER_BYTES)
        flush(output);
    if (bytes > BUFFER_BYTES) {
        write_all(output, data, bytes);
    } else if (bytes > 0) {
        memcpy(output->buffer + output->buffered, data, (size_t)bytes);
        output->buffered += bytes;
    }
}

rafter_status file_replace(const char *path,
                           void (*write_contents)(struct output *output, const void *context),
                           const void *context)
{
    struct output *output = host_alloc(1, sizeof *output);
    if (!output)
        return file_name_failure(RAFTER_ERROR_MEMORY, "write", path);
    output->buffered = 0;
    output->error = replacement_begin(&output->file, path);
    if (!output->error) {
        write_contents(output, context);
        flush(output);
    }
    const int error = output->error ? output->error : replacement_commit(&output->file);
    replacement_end(&output->file);
    free(output);
    return error ? file_name_failure(file_fail(error), "write", path) : RAFTER_OK;
}
