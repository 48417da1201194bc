#include "sweep.h"

#include <stdio.h>
#include <string.h>

/* A kernel that is wrong everywhere must not bury the other tests' reports. */
enum { CASES_DESCRIBED = 3, CASES_NAMED = 8 };

static char case_name[400];
static bool case_failed;
static int cases_begun, cases_failed;

void run_sweep(void (*cases)(void))
{
    name_case("unnamed");
    cases_begun = cases_failed = 0;
    cases();
    if (cases_failed)
        fail_msg("%d of %d cases were wrong", cases_failed, cases_begun);
}

void name_case(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(case_name, sizeof case_name, format, arguments);
    va_end(arguments);
    case_failed = false;
    cases_begun++;
}

void extend_case_name(const char *format, ...)
{
    const size_t length = strlen(case_name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(case_name + length, sizeof case_name - length, format, arguments);
    va_end(arguments);
}

void complain(const char *format, ...)
{
    if (!case_failed && ++cases_failed <= CASES_NAMED)
        print_error("WRONG: %s\n", case_name);
    case_failed = true;
    if (cases_failed > CASES_DESCRIBED)
        return;
    char text[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    print_error("  %s\n", text);
}

void check_done(rafter_status status, const char *file, int line)
{
    if (status != RAFTER_OK)
        print_error("STOPPED: %s\n", case_name);
    check_status(status, RAFTER_OK, "", file, line);
}
