/* Replacing a file all at once. The command compiles this too, so it uses no other module. */
#ifndef RAFTER_CORE_REPLACE_H
#define RAFTER_CORE_REPLACE_H

#include <limits.h>
#include <unistd.h>

struct replacement {
    int descriptor; /* Of the temporary file, for the caller to write the new contents to. */
    int folder;
    char name[PATH_MAX]; /* In the folder, as is the temporary. */
    char temporary[48];  /* Empty unless there is one. */
};

/* These return 0 or an errno; or this, for a pipe, a socket or a device. */
enum { REPLACE_NOT_REGULAR = -1 };

/* Starts a temporary beside the file that path leads to. End it even if this fails. */
int replacement_begin(struct replacement *file, const char *path);

/* Puts the temporary in that file's place. A failure leaves the old one. */
int replacement_commit(struct replacement *file);

/* Removes the temporary, if there is one. A signal's handler may call it. */
static inline void replacement_discard(const struct replacement *file)
{
    if (file->temporary[0])
        unlinkat(file->folder, file->temporary, 0);
}

/* Discards, and closes. */
void replacement_end(struct replacement *file);

#endif
