/* Guarded arrays on the back end under test, each with a twin on the host.
 *
 * On the CPU, a page that faults lies right after an array's last byte or, for one in four, right
 * before its first. A layout that asks for a worse alignment has canaries alone. */
#ifndef RAFTER_TESTS_ARRAYS_H
#define RAFTER_TESTS_ARRAYS_H

#include "guard.h"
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
    BROADCAST = 64, /* Some strides are 0, so this is for inputs. */
};

/* Layouts of a matrix, which may be combined. A line is a row, or with COLUMN_MAJOR a column. */
enum matrix_layout {
    ROW_MAJOR = 0,
    COLUMN_MAJOR = 1,
    ALIGNED_LINES = 2, /* Lines are a multiple of 16 bytes apart, with or without gaps. */
    ODD_LINES = 4,     /* Lines have gaps between them, and are an odd number of elements apart. */
    SPACED = 8,        /* There are gaps within a line too. */
    ONE_ELEMENT_IN = 16,
    ONE_BYTE_IN = 32,
    ROWS_REVERSED = 64,
    COLS_REVERSED = 128,
    ROWS_BROADCAST = 256, /* All rows are in one place, so this is for inputs. */
    COLS_BROADCAST = 512,
};

/* With either kind of layout: an axis of length 1 has a stride that overflows if it is used. */
enum { WILD_STRIDES = 1024 };

struct array {
    rafter_array view;
    char *host, *device; /* Whole buffers, with the gaps. */
    size_t bytes;
    struct guard guard;
};

/* Fills the host's twin, gaps included, with random bytes. */
struct array array_make(rafter_dtype dtype, int64_t rank, const int64_t *shape, int layout);
struct array array_make_matrix(rafter_dtype dtype, int64_t rows, int64_t cols, int layout);
/* Puts the buffer that the view points at on the host, whatever the back end. Upload afterwards. */
void array_move_to_host(struct array *array);
/* Moves it to this many bytes past a multiple of 64. Upload afterwards. */
void array_shift(struct array *array, int bytes);
/* A call's scratch: uploaded bytes, all NaN, at any alignment. */
struct array array_make_scratch(size_t bytes);
void array_free(struct array *array);

/* The element at a place in row-major order: its byte in either buffer, and the twin's. */
int64_t array_offset(const struct array *array, int64_t place);
char *array_at(const struct array *array, int64_t place);

void array_upload(const struct array *array);

/* Whether the device's buffer equals the twin. */
bool array_is_unchanged(const struct array *array);

/* The device's buffer, to be freed by the caller. */
char *array_download(const struct array *array);

#endif
