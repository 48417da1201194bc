/* How finished patches leave a Hopper warpgroup.
 *
 * 16-bit values pass through the spare shared memory, as a ring of buffers for each warpgroup. With
 * each buffer goes an order for the warpgroup's assistant, who hands the buffer to the copy engine
 * and frees it. So the warps wait neither for each other nor for the fence that the engine needs.
 */
#ifndef RAFTER_ADDMM_HOPPER_STORE_CUH
#define RAFTER_ADDMM_HOPPER_STORE_CUH

#include "addmm/patch.cuh"

enum order_kind : uint32_t { STORE_PREACT, STORE_OUT, STORE_NOTHING, STOP };

struct alignas(16) store_order {
    uint32_t row, col; /* Of the part. */
    uint16_t first_patch, patches;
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

    /* The assistant's whole job. It keeps two stores in flight, if there are two buffers. */
    __device__ void serve(const hopper_params &params)
    {
        constexpr unsigned BEHIND = COUNT > 1 ? 1 : 0;
        buffer_ring oldest = *this;
        for (unsigned served = 0;; served++, advance()) {
            barrier_wait(full(), parity);
            const auto next = bit_cast<store_order>(load_shared(order()));
            if (next.kind == STOP)
                break;
            engine_fence();
#pragma unroll 1
            for (unsigned p = 0; p < next.patches; p++) {
                const origin at =
                    patch_origin<Shape>({next.row, next.col, 0}, next.first_patch + p);
                if (at.row < params.to.m && at.col < params.to.n)
                    store_box(next.kind == STORE_OUT ? params.out : params.preact, at.row, at.col,
                              data() + p * PATCH_BYTES);
            }
            commit_stores();
            wait_for_stores<BEHIND>();
            if (served + 1 > BEHIND) {
                barrier_arrive(oldest.empty());
                oldest.advance();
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

    __device__ void wait_for_buffer() const
    {
        barrier_wait(buffers.empty(), buffers.parity ^ 1);
    }

    template <unsigned COUNT>
    __device__ void stage(const float (&values)[COUNT], unsigned first) const
    {
        if (first == 0)
            wait_for_buffer();
#pragma unroll
        for (unsigned p = 0; p < COUNT / PATCH_VALUES; p++)
            stage_patch<T>(buffers.data() + own_row + (first + p) * PATCH_BYTES,
                           &values[p * PATCH_VALUES]);
    }

    __device__ void hand_over(const store_order &order)
    {
        /* Just one thread has the first row of the matrices. */
        if (own_row == 0)
            store_shared(buffers.order(), bit_cast<uint4>(order));
        barrier_arrive(buffers.full());
        buffers.advance();
    }

    /* The buffer goes once it holds BATCH patches. */
    template <unsigned BATCH, unsigned COUNT>
    __device__ void write_mapped(const float (&values)[COUNT], origin part, unsigned patch,
                                 bool final)
    {
        constexpr unsigned SLICE = COUNT / PATCH_VALUES;
        const unsigned first = BATCH == SLICE ? 0 : patch % BATCH;
        stage(values, first);
        if (first + SLICE == BATCH)
            hand_over({part.row, part.col, uint16_t(patch - first), BATCH,
                       final ? STORE_OUT : STORE_PREACT});
    }

    template <unsigned COUNT>
    __device__ void write_by_hand(const float (&values)[COUNT], const matrix &to, origin part,
                                  unsigned patch)
    {
        stage(values, 0);
        named_sync(EPILOGUE_BARRIER + consumer, WARPGROUP);
#pragma unroll 1
        for (unsigned p = 0; p < COUNT / PATCH_VALUES; p++)
            store_staged_by_hand(to, params.to.m, params.to.n, patch_origin<Shape>(part, patch + p),
                                 buffers.data() + p * PATCH_BYTES);
        hand_over({0, 0, 0, 0, STORE_NOTHING});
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
                if (is_mapped(part, final))
                    write_mapped<COUNT / PATCH_VALUES>(values, part, patch, final);
                else
                    write_by_hand(values, to, part, patch);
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
        wait_for_buffer();
        hand_over({0, 0, 0, 0, STOP});
    }
};

#endif
