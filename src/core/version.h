/* Exchanging structs with a caller that was compiled against another version's headers. */
#ifndef RAFTER_CORE_VERSION_H
#define RAFTER_CORE_VERSION_H

#include <rafter/core.h>

/* The size that a struct had when it ended with this member. */
#define SIZE_THROUGH(type, member)                                                                 \
    (offsetof(type, member) + sizeof(__typeof__(((type *)0)->member)))

/* Copies the caller's struct; members that the caller lacks become zero.
 * first_size is the struct's size in the release that introduced it. */
rafter_status struct_read(void *own, size_t own_size, const void *caller, size_t first_size);

/* Fills the caller's struct, as far as its struct_size goes. */
rafter_status struct_write(void *caller, size_t first_size, const void *own, size_t own_size);

#endif
