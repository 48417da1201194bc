#include "scratch.h"

#include "harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = "/tmp/rafter-test-XXXXXX";

int enter_scratch(void **state __attribute__((unused)))
{
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int kind __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
    return remove(path);
}

int leave_scratch(void **state __attribute__((unused)))
{
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, int mode, const void *bytes, size_t count)
{
    const int descriptor = open(name, O_WRONLY | O_CREAT | mode, 0600);
    if (descriptor < 0) {
        fail_msg("cannot create %s", name);
        return;
    }
    assert_int_equal(write(descriptor, bytes, count), count);
    close(descriptor);
}

void write_file(const char *name, const void *bytes, size_t count)
{
    put(name, O_TRUNC, bytes, count);
}

void append_file(const char *name, const void *bytes, size_t count)
{
    put(name, O_APPEND, bytes, count);
}
