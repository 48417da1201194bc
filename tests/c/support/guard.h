/* Buffers that show any access outside them.
 *
 * On the host, one end of a buffer lies against a page that faults. Every other end, on a GPU too,
 * has a canary: bytes that read as NaN, and that must be whole when the buffer is freed. */
#ifndef RAFTER_TESTS_GUARD_H
#define RAFTER_TESTS_GUARD_H

#include <stdbool.h>
#include <stddef.h>

/* A place is this, or how many bytes past a multiple of 64 the buffer starts. Place 0 on the host
 * is against the page before. */
enum { AGAINST_THE_NEXT_PAGE = -1 };

struct guard {
    char *data, *block;
    char *canaries[2]; /* Before and after, or NULL where a page faults. */
    size_t bytes, block_bytes;
    bool on_host;
};

/* On the host, or on the GPU under test. */
struct guard guard_make(bool on_host, size_t bytes, int place);

/* Whether nothing has written to the canaries. */
bool guard_is_whole(const struct guard *guard);

/* Fails the test unless it is whole. One of all zeros is ignored. */
void guard_free(const struct guard *guard);

#endif
