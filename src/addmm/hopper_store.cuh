/* How finished patches leave a Hopper warpgroup.
 *
 * 16-bit values pass through the spare shared memory, as a ring of buffers for each warpgroup. The
 * warpgroup's assistant hands each buffer to the copy engine, and frees it. So the warps need not
 * wait for each other. */
#ifndef RAFTER_ADDMM_HOPPER_STORE_CUH
#define RAFTER_ADDMM_HOPPER_STORE_CUH

#include "addmm/patch.cuh"

enum order_kind : uint32_t { STORE_PREACT, STORE_OUT, STORE_NOTHING, STOP };

/* Tells the assistant of some patches, which fill this buffer and perhaps the next ones. */
struct alignas(16) store_order {
    uint32_t row, col; /* Of the first patch. */
    uint32_t patches;
    order_kind kind;
};

/* A place in a warpgroup's ring of buffers. It and its assistant each keep their own. */
template <typename Shape, unsigned BUFFER_PATCHES>
struct buffer_ring {
    static constexpr unsigned BYTES = BUFFER_PATCHES * PATCH_BYTES;
    static constexpr unsigned COUNT = Shape::SPARE_BYTES / CONSUMERS / BYTES;
    static constexpr unsigned NOTE_BYTES = unsigned(sizeof(store_order)) + 2 * BARRIER_BYTES;
    static_assert(CONSUMERS * COUNT * NOTE_BYTES <= Shape::NOTES_BYTES);

    uint32_t buffers, notes;
    unsigned buffer = 0;
    unsigned parity = 0;

    __device__ buffer_ring(uint32_t memory, unsigned consumer)
        : buffers(memory + Shape::SPARE + consumer * COUNT * BYTES),
          notes(memory + Shape::NOTES + consumer * COUNT * NOTE_BYTES)
    {
    }

    __device__ uint32_t data() const
    {
        return buffers + buffer * BYTES;
    }

    __device__ uint32_t order() const
    {
        return notes + buffer * NOTE_BYTES;
    }

    __device__ uint32_t full() const
    {
        return order() + sizeof(store_order);
    }

    __device__ uint32_t empty() const
    {
        return full() + BARRIER_BYTES;
    }

    __device__ void advance()
    {
        if (++buffer == COUNT) {
            buffer = 0;
            parity ^= 1;
        }
    }

    __device__ void init() const
    {
#pragma unroll
        for (unsigned i = 0; i < COUNT; i++) {
            barrier_init(full() + i * NOTE_BYTES, WARPGROUP);
            barrier_init(empty() + i * NOTE_BYTES, 1);
        }
    }

    /* Stores a buffer whose first patch is at this place, as far as end_row. */
    __device__ void store(const tensor_map &map, origin first, unsigned patches,
                          uint32_t end_row) const
    {
#pragma unroll
        for (unsigned p = 0; p < BUFFER_PATCHES; p++) {
            const origin at = patch_origin<Shape>(first, p);
            if (p < patches && at.row < end_row)
                store_box(map, at.row, at.col, data() + p * PATCH_BYTES);
        }
        commit_stores();
    }

    /* The assistant's whole job. It keeps two stores in flight, if there are two buffers. Its time
     * for a buffer bounds a short product, so it reads one order for many. */
    __device__ void serve(const hopper_params &params)
    {
        constexpr unsigned BEHIND = COUNT > 1 ? 1 : 0;
        uint32_t previous = 0;
        for (;;) {
            barrier_wait(full(), parity);
            const auto next = bit_cast<store_order>(load_shared(order()));
            if (next.kind == STOP)
                break;
            const tensor_map &map = next.kind == STORE_OUT ? params.out : params.preact;
            const uint32_t end_row = next.kind == STORE_NOTHING ? 0 : params.to.m;
#pragma unroll 1
            for (unsigned patch = 0;;) {
                store(map, patch_origin<Shape>({next.row, next.col, 0}, patch),
                      next.patches - patch, end_row);
                wait_for_stores<BEHIND>();
                if (BEHIND == 0 || previous != 0)
                    barrier_arrive(BEHIND == 0 ? empty() : previous);
                previous = empty();
                advance();
                patch += BUFFER_PATCHES;
                if (patch >= next.patches)
                    break;
                barrier_wait(full(), parity);
            }
        }
        /* The buffers must outlive the engine's reading of them. */
        wait_for_stores<0>();
    }
};

template <typename Shape, unsigned BUFFER_PATCHES>
struct patch_writer {
    using T = typename Shape::element;

    const hopper_params &params;
    const unsigned consumer;
    buffer_ring<Shape, BUFFER_PATCHES> buffers;
    const uint32_t own_row = matrix_row();

    /* Waits for a free buffer, and starts an order in it. */
    __device__ void open(const store_order &order) const
    {
        barrier_wait(buffers.empty(), buffers.parity ^ 1);
        /* Just one thread has the first row of the matrices. */
        if (own_row == 0)
            store_shared(buffers.order(), bit_cast<uint4>(order));
    }

    __device__ void open(origin first, unsigned patches, bool final) const
    {
        open({first.row, first.col, patches, final ? STORE_OUT : STORE_PREACT});
    }

    template <unsigned COUNT>
    __device__ void stage(const float (&values)[COUNT], unsigned first) const
    {
#pragma unroll
        for (unsigned p = 0; p < COUNT / PATCH_VALUES; p++)
            stage_patch<T>(buffers.data() + own_row + (first + p) * PATCH_BYTES,
                           &values[p * PATCH_VALUES]);
    }

    __device__ void hand_over()
    {
        engine_fence();
        barrier_arrive(buffers.full());
        buffers.advance();
    }

    /* Writes the next slice of an order that is open, and is for whole buffers. */
    template <unsigned COUNT>
    __device__ void write_ordered(const float (&values)[COUNT], unsigned patch)
    {
        constexpr unsigned SLICE = COUNT / PATCH_VALUES;
        const unsigned first = SLICE == BUFFER_PATCHES ? 0 : patch % BUFFER_PATCHES;
        if (first == 0)
            barrier_wait(buffers.empty(), buffers.parity ^ 1);
        stage(values, first);
        if (first + SLICE == BUFFER_PATCHES)
            hand_over();
    }

    template <unsigned COUNT>
    __device__ void write_by_hand(const float (&values)[COUNT], const matrix &to, origin part,
                                  unsigned patch)
    {
        open({0, 0, 0, STORE_NOTHING});
        stage(values, 0);
        named_sync(EPILOGUE_BARRIER + consumer, WARPGROUP);
#pragma unroll 1
        for (unsigned p = 0; p < COUNT / PATCH_VALUES; p++)
            store_staged_by_hand(to, params.to.m, params.to.n, patch_origin<Shape>(part, patch + p),
                                 buffers.data() + p * PATCH_BYTES);
        hand_over();
    }

    __device__ bool is_mapped(origin part, bool final) const
    {
        return part.col + Shape::PART_COLS <=
               (final ? params.out_mapped_cols : params.preact_mapped_cols);
    }

    /* To out if final, and else to preact; but to the partials if there are any. */
    template <unsigned COUNT>
    __device__ void write(const float (&values)[COUNT], origin part, unsigned patch, bool final)
    {
        const partials &partial = params.to.partials;
        matrix to = final ? params.to.epilogue.out : params.to.epilogue.preact;
        if constexpr (sizeof(T) == MAPPED_ELEMENT_BYTES) {
            if (!partial.data) {
                if (is_mapped(part, final)) {
                    open(patch_origin<Shape>(part, patch), COUNT / PATCH_VALUES, final);
                    stage(values, 0);
                    hand_over();
                } else {
                    write_by_hand(values, to, part, patch);
                }
                return;
            }
        }
        uint32_t cols = params.to.n;
        if (sizeof(T) == MAPPED_ELEMENT_BYTES || partial.data) {
            to = {reinterpret_cast<char *>(partial.data + part.split * partial.split_length),
                  partial.row_length * int64_t(sizeof(float)), sizeof(float)};
            cols = uint32_t(partial.row_length); /* finish.cu reads whole runs. */
        }
        /* With contiguous rows a warp writes whole sectors, so float32 needs no staging. */
        visit_slice<float, Shape, COUNT>(to, params.to.m, cols, part, patch,
                                         [&](unsigned i, float &element) { element = values[i]; });
    }

    __device__ void dismiss_assistant()
    {
        open({0, 0, 0, STOP});
        hand_over();
    }
};

#endif
