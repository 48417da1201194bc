/* The three ways in which a bias reaches a Hopper warpgroup: see enum bias_route. */
#ifndef RAFTER_ADDMM_HOPPER_BIAS_CUH
#define RAFTER_ADDMM_HOPPER_BIAS_CUH

#include "addmm/patch.cuh"

/* What is still to be done to a sum: it is scaled, and its column's shift is added. */
template <unsigned BLOCKS>
struct affine_map {
    float scale;
    float shifts[BLOCKS][2];
};

template <typename Shape>
struct bias_reader {
    using T = typename Shape::element;
    static constexpr bool HAS_RING = sizeof(T) == MAPPED_ELEMENT_BYTES;
    static constexpr bool HAS_BY_HAND = Shape::ROWS * Shape::PART_COLS <= BY_HAND_BIAS_AREA;
    /* In the ring, the tile is a box for each block of columns. */
    static constexpr unsigned BOXES = Shape::COLS / PATCH_COLS;
    static constexpr unsigned BOX_BYTES = Shape::ROWS * BOX_LINE_BYTES;
    static constexpr unsigned BOXES_IN_SLOT = Shape::SLOT_BYTES / BOX_BYTES;
    static constexpr unsigned SLOTS = (BOXES + BOXES_IN_SLOT - 1) / BOXES_IN_SLOT;
    static_assert(SLOTS < Shape::SLOTS);

    const hopper_params &params;
    T row[Shape::BLOCKS][2] = {};

    __device__ unsigned ring_slots() const
    {
        return HAS_RING && params.bias_route == BIAS_RING ? SLOTS : 0;
    }

    __device__ void prefetch_for_ring(origin tile) const
    {
#pragma unroll 1
        for (unsigned box = 0; ring_slots() > 0 && box < BOXES; box++)
            prefetch_box(params.bias, tile.row, tile.col + box * PATCH_COLS);
    }

    __device__ void fill_ring(ring<Shape> &slots, origin tile, bool loads) const
    {
#pragma unroll 1
        for (unsigned slot = 0; slot < ring_slots(); slot++, slots.advance()) {
            const unsigned first = slot * BOXES_IN_SLOT;
            const unsigned boxes = loads ? min(BOXES_IN_SLOT, BOXES - first) : 0;
            slots.wait_until_empty();
            barrier_expect(slots.full(), boxes * BOX_BYTES);
#pragma unroll 1
            for (unsigned box = 0; box < boxes; box++)
                load_box(slots.data() + box * BOX_BYTES, params.bias, tile.row,
                         tile.col + (first + box) * PATCH_COLS, slots.full());
        }
    }

    /* Starts the loads that the product will hide. */
    __device__ void begin(origin part)
    {
        const matrix &bias = params.to.epilogue.bias;
        const uint32_t first = thread_corner(part).col;
        const char *place = bias.data + first * bias.col_stride;
        const int cols = params.bias_route == BIAS_ROW ? int(params.to.n - first) : 0;
#pragma unroll
        for (int i = 0; i < 2 * Shape::BLOCKS; i++) {
            const int col = i / 2 * int(PATCH_COLS) + i % 2 * 8;
            row[i / 2][i % 2] =
                col < cols ? *reinterpret_cast<const T *>(place + col * bias.col_stride) : T();
        }
    }

    /* A pass of its own, since the next tile's loads wait for these slots. */
    __device__ void add_from_ring(typename Shape::sums &sums, ring<Shape> &slots,
                                  unsigned first_box) const
    {
        const epilogue &spec = params.to.epilogue;
        const uint32_t own_row = matrix_row();
#pragma unroll
        for (unsigned block = 0; block < Shape::BLOCKS; block++) {
            ring<Shape> place = slots;
            place.skip((first_box + block) / BOXES_IN_SLOT);
            const uint32_t box = place.data() + (first_box + block) % BOXES_IN_SLOT * BOX_BYTES;
#pragma unroll
            for (unsigned group = 0; group < Shape::ROWS / 16; group++) {
                uint32_t pairs[4];
                load_matrices<true>(pairs, box + own_row + group * GROUP_BYTES);
#pragma unroll
                for (unsigned i = 0; i < 8; i++) {
                    float &sum = sums[block][8 * group + i];
                    sum = fmaf(spec.beta, unpack_pair<T>(pairs[i / 2], i % 2), spec.alpha * sum);
                }
            }
        }
        /* Every lane's loads must be done before the engine may overwrite the slots. */
        engine_fence();
        __syncwarp();
#pragma unroll
        for (unsigned slot = 0; slot < SLOTS; slot++, slots.advance())
            slots.release();
    }

    /* Deals with alpha and with any bias but one that goes by hand. */
    __device__ affine_map<Shape::BLOCKS> apply(typename Shape::sums &sums, ring<Shape> &slots,
                                               unsigned consumer) const
    {
        affine_map<Shape::BLOCKS> rest = {params.to.epilogue.alpha, {}};
        if constexpr (HAS_RING) {
            if (params.bias_route == BIAS_RING) {
                add_from_ring(sums, slots, Shape::TURNS ? 0 : consumer * Shape::BLOCKS);
                rest.scale = 1;
            }
        }
#pragma unroll
        for (unsigned i = 0; i < 2 * Shape::BLOCKS; i++)
            if (params.bias_route == BIAS_ROW)
                rest.shifts[i / 2][i % 2] = params.to.epilogue.beta * float(row[i / 2][i % 2]);
        return rest;
    }

    /* Each element gets a register of its own, since packing them would wait for the loads. */
    template <unsigned COUNT>
    __device__ void load_by_hand(uint32_t (&bits)[COUNT], origin part, unsigned patch) const
    {
        using item = word<sizeof(T)>;
        visit_slice<item, Shape, COUNT>(
            params.to.epilogue.bias, params.to.m, params.to.n, part, patch,
            [&](unsigned i, const item &element) { bits[i] = element; });
    }

    template <unsigned COUNT>
    __device__ void add_loaded(float (&values)[COUNT], const uint32_t (&bits)[COUNT]) const
    {
#pragma unroll
        for (unsigned i = 0; i < COUNT; i++)
            values[i] = fmaf(params.to.epilogue.beta, float(bit_cast<T>(word<sizeof(T)>(bits[i]))),
                             values[i]);
    }
};

#endif
