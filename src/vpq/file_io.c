/* A file's new contents go to a temporary in its folder, reach the disk, and are then renamed. So
 * at any moment, a power cut included, the name leads to all of the old or all of the new. */
#include "vpq/file_io.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 256 << 10, /* Makes a system call cheap beside its copy, and stays in L2. */
    MAX_LINKS = 40,           /* As many as Linux follows. */
    MAX_SHOWN_PATH = ERROR_MESSAGE_BYTES / 2, /* The rest is for the cause. */
};

struct output {
    int folder, descriptor; /* Or -1. */
    char name[PATH_MAX];    /* In the folder, as is the temporary. */
    char temporary[48];     /* Empty unless there is one. */
    int error;              /* The errno of the first write that failed. */
    int64_t buffered;
    char buffer[BUFFER_BYTES];
};

rafter_status file_fail(int error)
{
    error_set("%s", strerror(error));
    errno = error;
    return RAFTER_ERROR_FILE;
}

rafter_status file_check_regular(const struct stat *file)
{
    if (S_ISREG(file->st_mode))
        return RAFTER_OK;
    if (S_ISDIR(file->st_mode))
        return file_fail(EISDIR);
    error_set("it is a pipe, a socket or a device, not a regular file");
    errno = EINVAL;
    return RAFTER_ERROR_FILE;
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

/* Moves to a path's folder, from the present one, and keeps its last part. It changes the path. */
static rafter_status enter_folder(struct output *output, char *path)
{
    char *slash = strrchr(path, '/');
    char *name = slash ? slash + 1 : path;
    if (!*name)
        return file_fail(ENOENT);
    memcpy(output->name, name, strlen(name) + 1);
    *name = 0;
    const int from = output->folder;
    const int folder =
        openat(from < 0 ? AT_FDCWD : from, slash ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return file_fail(errno);
    if (from >= 0)
        close(from);
    output->folder = folder;
    return RAFTER_OK;
}

/* Renaming onto a symbolic link would replace the link. realpath cannot follow one that dangles. */
static rafter_status follow_links(struct output *output, const char *path)
{
    char next[PATH_MAX];
    if (snprintf(next, sizeof next, "%s", path) >= PATH_MAX)
        return file_fail(ENAMETOOLONG);
    for (int links = 0; links <= MAX_LINKS; links++) {
        TRY(enter_folder(output, next));
        const ssize_t length = readlinkat(output->folder, output->name, next, sizeof next - 1);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT ? RAFTER_OK : file_fail(errno);
        next[length] = 0;
    }
    return file_fail(ELOOP);
}

static rafter_status create_temporary(struct output *output, mode_t mode)
{
    unsigned serial = 0; /* Passes over the names of other threads, and of killed processes. */
    char name[sizeof output->temporary];
    do {
        snprintf(name, sizeof name, ".rafter-%d-%u.tmp", getpid(), serial++);
        output->descriptor =
            openat(output->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (output->descriptor < 0 && (errno == EEXIST || errno == EINTR));
    if (output->descriptor < 0)
        return file_fail(errno);
    memcpy(output->temporary, name, sizeof name);
    return RAFTER_OK;
}

/* As far as the process and the file system allow. Another group gets no more than everyone. */
static void copy_permissions(int descriptor, const struct stat *old)
{
    const bool same_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
                            fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    const mode_t group = same_group ? S_IRWXG : (old->st_mode & S_IRWXO) << 3;
    fchmod(descriptor, old->st_mode & (S_IRWXU | group | S_IRWXO));
}

static rafter_status begin(struct output *output, const char *path)
{
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT)
        return file_fail(errno);
    if (exists)
        TRY(file_check_regular(&old));
    TRY(follow_links(output, path));
    if (!exists)
        return create_temporary(output, 0666);
    /* A rename asks only the folder's permission, and would replace a write-protected file. */
    if (faccessat(output->folder, output->name, W_OK, AT_EACCESS) != 0)
        return file_fail(errno);
    TRY(create_temporary(output, 0600));
    copy_permissions(output->descriptor, &old);
    return RAFTER_OK;
}

static void write_all(struct output *output, const char *data, int64_t bytes)
{
    while (bytes > 0 && !output->error) {
        const ssize_t written = write(output->descriptor, data, (size_t)bytes);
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

/* Makes the rename last. It has happened, so this cannot be a failure that left the old file. */
static void sync_folder(int folder)
{
    const int readable = openat(folder, ".", O_RDONLY | O_CLOEXEC);
    if (readable >= 0) {
        fsync(readable);
        close(readable);
    }
}

static rafter_status finish(struct output *output)
{
    flush(output);
    if (output->error)
        return file_fail(output->error);
    while (fsync(output->descriptor) != 0 && errno != EINVAL) /* Some file systems have none. */
        if (errno != EINTR)
            return file_fail(errno);
    const int descriptor = output->descriptor;
    output->descriptor = -1;
    if (close(descriptor) != 0 ||
        renameat(output->folder, output->temporary, output->folder, output->name) != 0)
        return file_fail(errno);
    output->temporary[0] = 0;
    sync_folder(output->folder);
    return RAFTER_OK;
}

static void release(struct output *output)
{
    const int error = errno;
    if (output->descriptor >= 0)
        close(output->descriptor);
    if (output->folder >= 0) {
        if (output->temporary[0])
            unlinkat(output->folder, output->temporary, 0);
        close(output->folder);
    }
    free(output);
    errno = error;
}

rafter_status file_replace(const char *path,
                           void (*write_contents)(struct output *output, const void *context),
                           const void *context)
{
    struct output *output = host_alloc(1, sizeof *output);
    if (!output)
        return file_name_failure(RAFTER_ERROR_MEMORY, "write", path);
    memset(output, 0, offsetof(struct output, buffer));
    output->folder = output->descriptor = -1;
    rafter_status status = begin(output, path);
    if (status == RAFTER_OK) {
        write_contents(output, context);
        status = finish(output);
    }
    release(output);
    return file_name_failure(status, "write", path);
}
