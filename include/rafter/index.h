/* Grouped row gather, and its backward pass.
 *
 * A call takes count groups. A group is a table, a vector of int32 or int64 indices, and one row
 * for each index; a row is everything past an array's first axis. Groups may differ in every
 * respect. All arrays are on the queue's device. An output must not share memory with an input or
 * with another output.
 *
 * An index outside [0, rows of its table) touches no memory: its row reads as zeros and adds
 * nothing. The rest of the work is done, and RAFTER_ERROR_INDEX is reported: by the call itself on
 * the CPU, and later on a GPU (see Queues in core.h). But if a table with no rows has indices, the
 * call fails at once with that status, and does nothing.
 *
 * Neither call waits for the GPU, so a CUDA graph can capture them. */
#ifndef RAFTER_INDEX_H
#define RAFTER_INDEX_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rafter_group_index_select_args {
    size_t struct_size;
    int64_t count;
    const rafter_array *tables;  /* count of [rows, ...], of any type */
    const rafter_array *indices; /* count of [n] */
    const rafter_array *out;     /* count of [n, ...], each of its table's type */
} rafter_group_index_select_args;

/* out[g][i] = tables[g][indices[g][i]] */
RAFTER_API rafter_status rafter_group_index_select(const rafter_queue *queue,
                                                   const rafter_group_index_select_args *args);

typedef struct rafter_group_index_add_args {
    size_t struct_size;
    int64_t count;
    const rafter_array *grads;   /* count of [n, ...]: float64, float32, float16 or bfloat16 */
    const rafter_array *indices; /* count of [n], with n < 2^31 */
    const rafter_array *out;     /* count of [rows, ...], of its grads' type, with rows < 2^31 */
    int64_t accumulate;          /* Nonzero adds to out, and leaves unnamed rows alone. */
    void *scratch;               /* May be NULL (see Scratch in core.h). */
    size_t scratch_bytes;
} rafter_group_index_add_args;

/* out[g][r] = the sum of grads[g][i] over all i with indices[g][i] == r
 *
 * Sums are kept in float32 (float64 for float64) and rounded once. The same input gives the same
 * bits on the same device, whatever the strides, the other groups and the number of threads. */
RAFTER_API rafter_status rafter_group_index_add(const rafter_queue *queue,
                                                const rafter_group_index_add_args *args);

/* The scratch that rafter_group_index_add needs. It depends on the shapes, the types and
 * accumulate alone, so the views' data may be NULL. */
RAFTER_API rafter_status rafter_group_index_add_scratch(const rafter_queue *queue,
                                                        const rafter_group_index_add_args *args,
                                                        size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
