/* One line that shows how a long job is going, if standard error is a terminal. */
#ifndef RAFTER_CLI_PROGRESS_H
#define RAFTER_CLI_PROGRESS_H

#include <stdint.h>

/* Starts a stage. total is 0 if its length is unknown, and then only the time is shown. */
void progress_begin(const char *stage, int64_t total);

void progress_reach(int64_t done);

/* Erases the line, if there is one. */
void progress_end(void);

#endif
