/* Packs each lane's codes into its encoded row.
 *
 * Codes are gathered in a register, and leave a word at a time. A warp's words wait in shared
 * memory until each row has 8, so that neighbouring lanes store neighbouring words, and L2 gets a
 * few requests in place of 32. */
#ifndef RAFTER_VPQ_WRITER_CUH
#define RAFTER_VPQ_WRITER_CUH

#include "gpu/device.cuh"
#include "vpq/records.h"

/* A build may have each lane store its own bytes, to measure that: see RAFTER_VPQ_BYTE_WRITES. */
#ifdef VPQ_BYTE_WRITES
constexpr bool BY_BYTES = true;
#else
constexpr bool BY_BYTES = false;
#endif

struct code_writer {
    const coder_params &params;
    uint32_t *outbox;
    uint32_t row;
    uint32_t sent, waiting = 0; /* Words of the row. */
    uint32_t pending = 0, filled = 0;

    /* The codes begin with this subspace's, on a word. */
    __device__ code_writer(const coder_params &given, void *block_memory, uint32_t own_row,
                           uint32_t subspace, uint32_t label)
        : params(given), outbox(static_cast<uint32_t *>(block_memory) +
                                size_t(warp_id() * OUTBOX_WORDS * OUTBOX_PITCH)),
          row(own_row), sent(subspace == 0 ? 0 : 1 + subspace * given.bits / 32)
    {
        if (subspace == 0)
            post(label);
    }

    __device__ uint32_t *place(uint32_t of_row, uint32_t word) const
    {
        return params.out + uint64_t(of_row) * params.row_words + word;
    }

    __device__ void send()
    {
        const unsigned word = lane_id() % OUTBOX_WORDS;
        __syncwarp();
#pragma unroll 2
        for (unsigned lane = lane_id() / OUTBOX_WORDS; lane < WARP; lane += WARP / OUTBOX_WORDS)
            if (word < waiting && row - lane_id() + lane < params.x.count)
                *place(row - lane_id() + lane, sent + word) = outbox[word * OUTBOX_PITCH + lane];
        __syncwarp();
        sent += waiting;
        waiting = 0;
    }

    __device__ void post(uint32_t word)
    {
        if constexpr (BY_BYTES) {
            if (row < params.x.count)
                store_bytewise(reinterpret_cast<char *>(place(row, sent)), word);
            sent++;
        } else {
            outbox[waiting * OUTBOX_PITCH + lane_id()] = word;
            if (++waiting == OUTBOX_WORDS)
                send();
        }
    }

    __device__ void put(uint32_t code)
    {
        pending |= code << filled;
        filled += params.bits;
        if (filled >= 32) {
            filled -= 32;
            post(pending);
            pending = code >> (params.bits - filled);
        }
    }

    __device__ void finish()
    {
        if (filled > 0)
            post(pending);
        if (waiting > 0)
            send();
    }
};

#endif
