/* The shared memory of gpu/product.cuh: a ring of slots, each with a step of w and of x. */
#ifndef RAFTER_GPU_RING_CUH
#define RAFTER_GPU_RING_CUH

#include "gpu/hopper.cuh"
#include "gpu/product.h"
#include "gpu/wgmma.cuh"

constexpr unsigned PRODUCERS = 2;
constexpr unsigned CONSUMERS = 2;

/* Shared memory holds the slots, the spare bytes, the ring's barriers and the notes. The spare
 * bytes, at least RESERVED of them, and the notes are the epilogue's. */
template <typename T, unsigned ROWS_, unsigned COLS_, bool TURNS_, unsigned RESERVED>
struct product_shape {
    using element = T;
    static constexpr unsigned ROWS = ROWS_;
    static constexpr unsigned COLS = COLS_;
    static constexpr bool TURNS = TURNS_;
    static constexpr unsigned PART_COLS = TURNS ? COLS : COLS / CONSUMERS;
    static constexpr unsigned BLOCKS = PART_COLS / WGMMA_BLOCK;
    static constexpr unsigned STEP = BOX_LINE_BYTES / sizeof(T);
    static constexpr bool W_MAY_CROSS = sizeof(T) == 2;
    static constexpr bool X_MAY_CROSS = W_MAY_CROSS && ROWS % CROSSING_BOX_ITEMS == 0;
    static constexpr unsigned W_BYTES = COLS * BOX_LINE_BYTES;
    static constexpr unsigned SLOT_BYTES = W_BYTES + ROWS * BOX_LINE_BYTES;
    static constexpr unsigned NOTES_BYTES = 512;
    static constexpr unsigned BARRIERS_BYTES = 512;
    static constexpr unsigned NOTES = HOPPER_SHARED_BYTES - NOTES_BYTES;
    static constexpr unsigned BARRIERS = NOTES - BARRIERS_BYTES;
    static constexpr unsigned SLOTS = (BARRIERS - RESERVED) / SLOT_BYTES;
    static constexpr unsigned SPARE = SLOTS * SLOT_BYTES;
    static constexpr unsigned SPARE_BYTES = BARRIERS - SPARE;
    static_assert(2 * SLOTS * BARRIER_BYTES <= BARRIERS_BYTES);
    using sums = float[BLOCKS][ROWS / 2];
};

/* The shuffle keeps the address in a register. Otherwise each use derives it again, slowly. */
__device__ inline uint32_t product_memory()
{
    /* NOLINTNEXTLINE(bugprone-dynamic-static-initializers) */
    extern __shared__ __align__(1024) char product_bytes[];
    return __shfl_sync(ALL_LANES, shared_address(product_bytes), 0);
}

/* A place in the ring. Each producer and consumer keeps its own. */
template <typename Shape>
struct ring {
    uint32_t memory;
    unsigned blocks; /* In the cluster. A slot is refilled once all of them have released it. */
    unsigned slot = 0;
    unsigned parity = 0;

    __device__ uint32_t data() const
    {
        return memory + slot * Shape::SLOT_BYTES;
    }

    __device__ uint32_t full() const
    {
        return memory + Shape::BARRIERS + slot * BARRIER_BYTES;
    }

    __device__ uint32_t empty() const
    {
        return full() + Shape::SLOTS * BARRIER_BYTES;
    }

    __device__ void advance()
    {
        if (++slot == Shape::SLOTS) {
            slot = 0;
            parity ^= 1;
        }
    }

    __device__ void skip(uint32_t slots)
    {
        parity ^= (slot + slots) / Shape::SLOTS % 2;
        slot = (slot + slots) % Shape::SLOTS;
    }

    __device__ void init() const
    {
        constexpr unsigned READERS = (Shape::TURNS ? 1 : CONSUMERS) * (WARPGROUP / WARP);
#pragma unroll
        for (unsigned i = 0; i < Shape::SLOTS; i++) {
            barrier_init(full() + i * BARRIER_BYTES, PRODUCERS);
            barrier_init(empty() + i * BARRIER_BYTES, blocks * READERS);
        }
    }

    __device__ void wait_until_empty() const
    {
        barrier_wait(empty(), parity ^ 1);
    }

    __device__ void wait_until_full() const
    {
        barrier_wait(full(), parity);
    }

    /* Called by whole warps. */
    __device__ void release() const
    {
        if (lane_id() < blocks)
            barrier_arrive(empty(), lane_id());
    }
};

#endif
