/* Failing with a message, and passing a failure on. */
#ifndef RAFTER_CORE_ERROR_H
#define RAFTER_CORE_ERROR_H

#include <rafter/core.h>

enum { ERROR_MESSAGE_BYTES = 512 };

/* Sets this thread's message. The arguments may include the present message. */
void error_set(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define FAIL(status, ...) (error_set(__VA_ARGS__), (status))
#define REFUSE(...) FAIL(RAFTER_ERROR_ARGUMENT, __VA_ARGS__)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const rafter_status status_ = (call);                                                      \
        if (status_ != RAFTER_OK)                                                                  \
            return status_;                                                                        \
    } while (0)

#define REQUIRE(pointer)                                                                           \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return REFUSE("%s is NULL", #pointer);                                                 \
    } while (0)

#endif
