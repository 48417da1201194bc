#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_MESSAGE_BYTES];

void error_set(const char *format, ...)
{
    char text[ERROR_MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    memcpy(message, text, strlen(text) + 1);
}

const char *rafter_last_error(void)
{
    return message;
}
