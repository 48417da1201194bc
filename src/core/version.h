/* Exchanging structs with a caller that was compiled against another version's headers. */
#ifndef RAFTER_CORE_VERSION_H
#define RAFTER_CORE_VERSION_H

#include <rafter/core.h>

/* The size that a struct had when it ended with this member. */
#define SIZE_THROUGH(type, member)                                                                 \
    (offsetof(type, member) + sizeof(__typeof__(((type *)0)->member)))

/* Copies the caller's arguments, or refuses NULL. Members that the caller lacks become zero.
 * first_size is the struct's size in the release that introduced it. */
rafter_status struct_read(void *own, size_t own_size, const void *args, size_t first_size);

/* last is the member that ended the struct in that release, whatever has been added since. */
#define READ_ARGS(own, args, last)                                                                 \
    struct_read(own, sizeof *(own), args, SIZE_THROUGH(__typeof__(*(own)), last))

/* Fills the caller's struct, as far as its struct_size goes. */
rafter_status struct_write(void *caller, size_t first_size, const void *own, size_t own_size);

#endif
