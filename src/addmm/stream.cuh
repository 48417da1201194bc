/* One thread's share of copying an operand's tile to shared memory, a step of k at a time. */
#ifndef RAFTER_ADDMM_STREAM_CUH
#define RAFTER_ADDMM_STREAM_CUH

#include "addmm/records.h"
#include "gpu/device.cuh"

/* The block's threads cover whole lines of the step, in pieces. A thread copies the same piece of
 * every lines_apart-th line. What lies outside the operand arrives as zeros. */
struct operand_stream {
    const char *from;
    int64_t jump, advance;
    int lines_left, items_left;
    int lines_apart, lines_in_step, items_in_step;

    /* The thread's first piece is at this line and item of the tile's first step. */
    template <typename T>
    __device__ static operand_stream open(const lines &all, bool along_k, uint32_t first,
                                          uint32_t k, uint32_t line, uint32_t item, int lines_apart)
    {
        constexpr int STEP = STEP_BYTES / sizeof(T);
        line += along_k ? first : k;
        item += along_k ? k : first;
        return {all.data + line * all.pitch + item * sizeof(T),
                lines_apart * all.pitch,
                STEP * (along_k ? int64_t(sizeof(T)) : all.pitch),
                int(all.count - line),
                int(all.length - item),
                lines_apart,
                along_k ? 0 : STEP,
                along_k ? STEP : 0};
    }

    /* Starts the copies of a step, to places to_apart bytes apart, and moves to the next.
     * INSIDE says that no edge of the operand is near. */
    template <typename T, int PIECE_BYTES, int COPIES, bool INSIDE = false>
    __device__ void copy_step(uint32_t to, unsigned to_apart)
    {
        constexpr int ITEMS = PIECE_BYTES / sizeof(T);
        const char *place = from;
        if (INSIDE || (items_left >= ITEMS && lines_left > (COPIES - 1) * lines_apart)) {
#pragma unroll
            for (int i = 0; i < COPIES; i++, place += jump)
                copy_async_padded<PIECE_BYTES>(to + i * to_apart, place, PIECE_BYTES);
        } else {
            const unsigned bytes = max(0, min(items_left, ITEMS)) * sizeof(T);
#pragma unroll 1
            for (int i = 0; i < COPIES; i++, place += jump)
                copy_async_padded<PIECE_BYTES>(to + i * to_apart, place,
                                               i * lines_apart < lines_left ? bytes : 0);
        }
        from += advance;
        lines_left -= lines_in_step;
        items_left -= items_in_step;
    }
};

#endif
