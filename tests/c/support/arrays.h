/* Arrays on the back end under test, each with a twin on the host. */
#ifndef RAFTER_TESTS_ARRAYS_H
#define RAFTER_TESTS_ARRAYS_H

#include "harness.h"

/* Layouts may be combined. */
enum layout {
    CONTIGUOUS = 0,
    PADDED = 1,     /* Each axis is a slice of a longer one. */
    TRANSPOSED = 2, /* The axes are in a random order. */
    REVERSED = 4,   /* Some strides are negative. */
    SHIFTED = 8,    /* It starts a few elements in. */
    MISALIGNED = 16,
    ALL_LAYOUTS = 32,
};

struct array {
    rafter_array view;
    char *host, *device; /* Whole buffers, with the gaps and a margin on each side. */
    size_t bytes;
};

/* Fills the host's twin, gaps included, with random bytes. */
struct array array_make(rafter_dtype dtype, int64_t rank, const int64_t *shape, int layout);
void array_free(struct array *array);

/* The element at a place in row-major order: its byte in either buffer, and the twin's. */
int64_t array_offset(const struct array *array, int64_t place);
char *array_at(const struct array *array, int64_t place);

void array_upload(const struct array *array);

/* The device's buffer, to be freed by the caller. */
char *array_download(const struct array *array);

#endif
