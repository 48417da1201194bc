/* Replacing a file all at once, and naming a file in an error. */
#ifndef RAFTER_VPQ_FILE_IO_H
#define RAFTER_VPQ_FILE_IO_H

#include <rafter/core.h>

#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files hold numbers as memory does");

struct output;

/* Has write_contents fill a temporary file, which then takes the place of the one that path leads
 * to. A failure leaves the folder as it was. */
rafter_status file_replace(const char *path,
                           void (*write_contents)(struct output *output, const void *context),
                           const void *context);

/* After a failure this does nothing, and file_replace reports it. */
void output_bytes(struct output *output, const void *data, int64_t bytes);

/* Sets the message to what errno says, and gives RAFTER_ERROR_FILE. */
rafter_status file_fail(int error);

/* Fails unless the file is a regular one. */
rafter_status file_check_regular(const struct stat *file);

/* Puts "cannot <verb> <path>" before a failure's message. It keeps errno. */
rafter_status file_name_failure(rafter_status status, const char *verb, const char *path);

#endif
