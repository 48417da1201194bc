#include "core/version.h"

#include "core/error.h"

#include <string.h>

const char *rafter_version(void)
{
    return RAFTER_VERSION;
}

static rafter_status caller_size(const void *caller, size_t first_size, size_t *size)
{
    /* No struct comes near this, so a larger value was never set. */
    const size_t implausible = 4096;
    memcpy(size, caller, sizeof *size);
    if (*size < first_size || *size > implausible)
        return REFUSE("struct_size is %zu: set it to the struct's sizeof, which is at least %zu",
                      *size, first_size);
    return RAFTER_OK;
}

rafter_status struct_read(void *own, size_t own_size, const void *args, size_t first_size)
{
    REQUIRE(args);
    size_t size = 0;
    TRY(caller_size(args, first_size, &size));
    for (size_t i = own_size; i < size; i++)
        if (((const char *)args)[i] != 0)
            return REFUSE("the arguments set an option that Rafter %s does not have: upgrade it",
                          RAFTER_VERSION);
    memset(own, 0, own_size);
    memcpy(own, args, size < own_size ? size : own_size);
    return RAFTER_OK;
}

rafter_status struct_write(void *caller, size_t first_size, const void *own, size_t own_size)
{
    size_t size = 0;
    TRY(caller_size(caller, first_size, &size));
    memset(caller, 0, size);
    memcpy(caller, own, size < own_size ? size : own_size);
    memcpy(caller, &size, sizeof size);
    return RAFTER_OK;
}
