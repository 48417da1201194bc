/* Matrices as Hopper's copy engine takes them. Shared with device code. */
#ifndef RAFTER_GPU_TENSOR_MAP_H
#define RAFTER_GPU_TENSOR_MAP_H

#include <rafter/core.h>

enum {
    LINE_ALIGNMENT = 16,
    /* The engine moves boxes of lines this long. In shared memory, the 16-byte piece p of a box's
     * line l is at place p ^ l % 8, and a box starts on a multiple of 8 lines. */
    BOX_LINE_BYTES = 128,
};

#define MAX_LINE_PITCH (((int64_t)1 << 40) - LINE_ALIGNMENT)

/* count runs of length contiguous elements. data and pitch are multiples of LINE_ALIGNMENT. */
struct lines {
    char *data;
    int64_t pitch;
    uint32_t count, length;
};

struct tensor_map {
    uint64_t opaque[16];
} __attribute__((aligned(128)));

/* Needs a current context. A load reads zeros outside the matrix, and rounds 4-byte elements from
 * float32 to TF32. A store skips what is outside, but writes the whole 16 bytes that a line ends
 * in. */
rafter_status tensor_map_make(struct tensor_map *map, const struct lines *lines, int element_bytes,
                              int box_lines);

#endif
