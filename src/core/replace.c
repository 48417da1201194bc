/* A file's new contents go to a temporary in its folder, reach the disk, and are then renamed. So
 * at any moment, a power cut included, the name leads to all of the old or all of the new. */
#include "replace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 }; /* As many as Linux follows. */

/* Moves to a path's folder, from the present one, and keeps its last part. It changes the path. */
static int enter_folder(struct replacement *file, char *path)
{
    char *slash = strrchr(path, '/');
    char *name = slash ? slash + 1 : path;
    if (!*name)
        return ENOENT;
    memcpy(file->name, name, strlen(name) + 1);
    *name = 0;
    const int from = file->folder;
    const int folder =
        openat(from < 0 ? AT_FDCWD : from, slash ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return errno;
    if (from >= 0)
        close(from);
    file->folder = folder;
    return 0;
}

/* Renaming onto a symbolic link would replace the link. realpath cannot follow one that dangles. */
static int follow_links(struct replacement *file, const char *path)
{
    char next[PATH_MAX];
    if (snprintf(next, sizeof next, "%s", path) >= PATH_MAX)
        return ENAMETOOLONG;
    for (int links = 0; links <= MAX_LINKS; links++) {
        const int error = enter_folder(file, next);
        if (error)
            return error;
        const ssize_t length = readlinkat(file->folder, file->name, next, sizeof next - 1);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT ? 0 : errno;
        next[length] = 0;
    }
    return ELOOP;
}

static int create_temporary(struct replacement *file, mode_t mode)
{
    unsigned serial = 0; /* Passes over the names of other threads, and of killed processes. */
    char name[sizeof file->temporary];
    do {
        snprintf(name, sizeof name, ".rafter-%d-%u.tmp", getpid(), serial++);
        file->descriptor =
            openat(file->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (file->descriptor < 0 && (errno == EEXIST || errno == EINTR));
    if (file->descriptor < 0)
        return errno;
    memcpy(file->temporary, name, sizeof name);
    return 0;
}

/* As far as the process and the file system allow. Another group gets no more than everyone. */
static void copy_permissions(int descriptor, const struct stat *old)
{
    const bool same_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
                            fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    const mode_t group = same_group ? S_IRWXG : (old->st_mode & S_IRWXO) << 3;
    fchmod(descriptor, old->st_mode & (S_IRWXU | group | S_IRWXO));
}

int replacement_begin(struct replacement *file, const char *path)
{
    *file = (struct replacement){.descriptor = -1, .folder = -1};
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT)
        return errno;
    if (exists && !S_ISREG(old.st_mode))
        return S_ISDIR(old.st_mode) ? EISDIR : REPLACE_NOT_REGULAR;
    int error = follow_links(file, path);
    if (error)
        return error;
    if (!exists)
        return create_temporary(file, 0666);
    /* A rename asks only the folder's permission, and would replace a write-protected file. */
    if (faccessat(file->folder, file->name, W_OK, AT_EACCESS) != 0)
        return errno;
    error = create_temporary(file, 0600);
    if (!error)
        copy_permissions(file->descriptor, &old);
    return error;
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

int replacement_commit(struct replacement *file)
{
    while (fsync(file->descriptor) != 0 && errno != EINVAL) /* Some file systems have none. */
        if (errno != EINTR)
            return errno;
    const int descriptor = file->descriptor;
    file->descriptor = -1;
    if (close(descriptor) != 0 ||
        renameat(file->folder, file->temporary, file->folder, file->name) != 0)
        return errno;
    file->temporary[0] = 0;
    sync_folder(file->folder);
    return 0;
}

void replacement_end(struct replacement *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    replacement_discard(file);
    file->temporary[0] = 0;
    if (file->folder >= 0)
        close(file->folder);
}
