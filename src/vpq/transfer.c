#include "vpq/transfer.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/array.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

enum {
    AXES = 3,
    /* Strided memory leaves a GPU with its gaps, in pieces that span no more than this. */
    STAGE_BYTES = 8 << 20,
};

/* Part of an array, and where it goes. Steps are in bytes. */
struct block {
    const char *from;
    char *to;
    int64_t element;
    int64_t shape[AXES], from_steps[AXES], to_steps[AXES];
};

static int64_t element_of(const rafter_array *array)
{
    return (int64_t)rafter_dtype_size(array->dtype);
}

static struct block block_of(const rafter_array *array, void *packed)
{
    struct block block = {
        .from = array->data, .to = packed, .element = element_of(array), .shape = {1, 1, 1}};
    const int64_t missing = AXES - array->rank;
    for (int axis = 0; axis < array->rank; axis++) {
        block.shape[missing + axis] = array->shape[axis];
        block.from_steps[missing + axis] = array_stride_bytes(array, axis);
    }
    int64_t step = block.element;
    for (int axis = AXES - 1; axis >= 0; axis--) {
        block.to_steps[axis] = step;
        step *= block.shape[axis];
    }
    return block;
}

static void pack(const struct block *block)
{
    const int64_t run = block->from_steps[2] == block->element ? block->shape[2] : 1;
    for (int64_t i = 0; i < block->shape[0]; i++)
        for (int64_t j = 0; j < block->shape[1]; j++) {
            const char *from = block->from + i * block->from_steps[0] + j * block->from_steps[1];
            char *to = block->to + i * block->to_steps[0] + j * block->to_steps[1];
            for (int64_t k = 0; k < block->shape[2]; k += run)
                memcpy(to + k * block->element, from + k * block->from_steps[2],
                       (size_t)(run * block->element));
        }
}

static int64_t reach_of(const struct block *block, int axis)
{
    return (block->shape[axis] - 1) * block->from_steps[axis];
}

static int64_t span_of(const struct block *block)
{
    int64_t span = block->element;
    for (int axis = 0; axis < AXES; axis++)
        span += abs64(reach_of(block, axis));
    return span;
}

/* The shape of pieces that fit the stage. Halving the longest step first brings the fewest gaps. */
static struct block largest_piece(struct block piece)
{
    while (span_of(&piece) > STAGE_BYTES) {
        int widest = -1;
        for (int axis = 0; axis < AXES; axis++)
            if (piece.shape[axis] > 1 &&
                (widest < 0 || abs64(piece.from_steps[axis]) > abs64(piece.from_steps[widest])))
                widest = axis;
        piece.shape[max64(widest, 0)] = ceil_div(piece.shape[max64(widest, 0)], 2);
    }
    return piece;
}

static rafter_status fetch_piece(const rafter_queue *queue, struct block piece,
                                 const int64_t *shape, const int64_t *at, char *stage)
{
    int64_t lowest = 0;
    for (int axis = 0; axis < AXES; axis++) {
        piece.from += at[axis] * piece.from_steps[axis];
        piece.to += at[axis] * piece.to_steps[axis];
        piece.shape[axis] = min64(shape[axis], piece.shape[axis] - at[axis]);
        lowest += min64(reach_of(&piece, axis), 0);
    }
    TRY(rafter_copy(queue, stage, piece.from + lowest, (size_t)span_of(&piece)));
    piece.from = stage - lowest;
    pack(&piece);
    return RAFTER_OK;
}

static rafter_status fetch_pieces(const rafter_queue *queue, const struct block *whole,
                                  const int64_t *shape, char *stage)
{
    for (int64_t i = 0; i < whole->shape[0]; i += shape[0])
        for (int64_t j = 0; j < whole->shape[1]; j += shape[1])
            for (int64_t k = 0; k < whole->shape[2]; k += shape[2])
                TRY(fetch_piece(queue, *whole, shape, (int64_t[]){i, j, k}, stage));
    return RAFTER_OK;
}

static rafter_status copy_whole(const rafter_queue *queue, const rafter_array *array, void *to,
                                const void *from)
{
    const size_t bytes = (size_t)(array_elements(array) * element_of(array));
    if (array->device != RAFTER_CPU)
        return rafter_copy(queue, to, from, bytes);
    if (bytes > 0)
        memcpy(to, from, bytes);
    return RAFTER_OK;
}

rafter_status vpq_fetch(const rafter_queue *queue, const rafter_array *array, void *packed)
{
    if (array_elements(array) == 0 || array_is_contiguous(array))
        return copy_whole(queue, array, packed, array->data);
    const struct block whole = block_of(array, packed);
    if (array->device == RAFTER_CPU) {
        pack(&whole);
        return RAFTER_OK;
    }
    const struct block piece = largest_piece(whole);
    char *stage = host_alloc((size_t)span_of(&piece), 1);
    const rafter_status status =
        stage ? fetch_pieces(queue, &whole, piece.shape, stage) : RAFTER_ERROR_MEMORY;
    free(stage);
    return status;
}

rafter_status vpq_deliver(const rafter_queue *queue, const rafter_array *array, const void *packed)
{
    return copy_whole(queue, array, array->data, packed);
}
