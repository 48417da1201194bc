/* File access, messages and size checks for every format. */
#include "shard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void explain(const struct source *source, const char *format, ...)
{
    char *text = source->message->text;
    const size_t used = (size_t)sprintf(text, "%.4096s: ", source->shard->path);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof source->message->text - used, format, arguments);
    va_end(arguments);
}

void add_note(struct shard *shard, const char *format, ...)
{
    size_t used = strlen(shard->note);
    if (used > 0) {
        snprintf(shard->note + used, sizeof shard->note - used, "; ");
        used = strlen(shard->note);
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(shard->note + used, sizeof shard->note - used, format, arguments);
    va_end(arguments);
}

bool open_source(struct source *source)
{
    struct shard *shard = source->shard;
    struct stat status;
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    source->descriptor = open(shard->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source->descriptor < 0 || fstat(source->descriptor, &status) != 0)
        return REFUSE(source, "cannot be opened: %s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return REFUSE(source, "is a directory; name the files in it");
    if (!S_ISREG(status.st_mode))
        return REFUSE(source, "is not a regular file");
    if (shard->file_bytes != 0 && shard->file_bytes != status.st_size)
        return REFUSE(source, "changed size while it was being read");
    if (status.st_size == 0)
        return REFUSE(source, "is empty");
    shard->file_bytes = status.st_size;
    return true;
}

bool read_bytes(const struct source *source, int64_t offset, int64_t bytes, void *to)
{
    if (bytes > source->shard->file_bytes - offset)
        return REFUSE(source, "is truncated: it has only %" PRId64 " bytes",
                      source->shard->file_bytes);
    for (int64_t done = 0; done < bytes;) {
        const ssize_t got =
            pread(source->descriptor, (char *)to + done, (size_t)(bytes - done), offset + done);
        if (got == 0)
            return REFUSE(source, "changed size while it was being read");
        if (got > 0)
            done += got;
        else if (errno != EINTR)
            return REFUSE(source, "cannot be read: %s", strerror(errno));
    }
    return true;
}

bool check_dim(const struct source *source, int64_t dim)
{
    if (dim < 1 || dim > VECTORS_MAX_DIM)
        return REFUSE(source, "row 0 has %" PRId64 " values, but a row needs from 1 to %d", dim,
                      VECTORS_MAX_DIM);
    return true;
}

bool check_claim(const struct source *source)
{
    const struct shard *shard = source->shard;
    if (shard->rows == 0)
        return REFUSE(source, "has no rows");
    if (!check_dim(source, shard->dim))
        return false;
    /* Dividing the size, where multiplying the claim could overflow. */
    const int64_t row_bytes = shard->dim * shard->value_bytes;
    const int64_t held = shard->file_bytes - shard->offset;
    if (shard->rows > held / row_bytes && shard->layout == LAYOUT_COLUMNS)
        return REFUSE(source,
                      "the header claims %" PRId64 " rows of %" PRId64
                      " values, but the file is truncated at row %" PRId64 " of column %" PRId64,
                      shard->rows, shard->dim, held / shard->value_bytes % shard->rows,
                      held / shard->value_bytes / shard->rows);
    if (shard->rows > held / row_bytes)
        return REFUSE(source,
                      "the header claims %" PRId64 " rows of %" PRId64
                      " values, but the file is truncated at row %" PRId64,
                      shard->rows, shard->dim, held / row_bytes);
    if (held > shard->rows * row_bytes)
        return REFUSE(source,
                      "the header claims %" PRId64 " rows of %" PRId64 " values, but %" PRId64
                      " more bytes follow them",
                      shard->rows, shard->dim, held - shard->rows * row_bytes);
    return true;
}

/* As float32, a small positive integer is subnormal. A negative one is a NaN, and refused later. */
bool check_not_integers(const struct source *source, int64_t offset)
{
    if (source->shard->dtype != RAFTER_FLOAT32)
        return true;
    uint32_t values[VALUES_TO_SNIFF] = {0};
    const int64_t count = least(source->shard->dim, VALUES_TO_SNIFF);
    if (!read_bytes(source, offset, count * (int64_t)sizeof *values, values))
        return false;
    uint32_t bits = 0;
    for (int64_t i = 0; i < count; i++)
        bits |= values[i];
    return bits == 0 || bits >= 1 << 23 ||
           REFUSE(source, "seems to hold int32 values, but its extension means float32");
}
