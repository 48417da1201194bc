/* A temporary folder for the files that tests write. */
#ifndef RAFTER_TESTS_SCRATCH_H
#define RAFTER_TESTS_SCRATCH_H

#include <stddef.h>

/* A group's setup and teardown. Between them, the folder is the working directory. */
int enter_scratch(void **state);
int leave_scratch(void **state);

void write_file(const char *name, const void *bytes, size_t count);
void append_file(const char *name, const void *bytes, size_t count);

#endif
