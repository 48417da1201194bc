/* Functions of libraries that are found at run time. */
#ifndef RAFTER_CORE_SYMBOL_H
#define RAFTER_CORE_SYMBOL_H

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

/* Sets the function pointer at function, to NULL if the library lacks the symbol. ISO C has no cast
 * from what dlsym returns. */
static inline bool bind_symbol(void *library, const char *symbol, void *function)
{
    void *address = dlsym(library, symbol);
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

#endif
