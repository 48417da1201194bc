/* addmm on Hopper's tensor cores: the epilogue that goes with gpu/product.cuh's main loop.
 *
 * A warpgroup finishes its sums a slice at a time. A slice gets its bias and activation in
 * registers, and leaves through a small buffer. A full bias comes through the operands' ring, so it
 * needs no buffer or barrier of its own. Bound by the power that the tensor cores may draw, or by
 * memory where k is short. */
#include "addmm/activation.cuh"
#include "addmm/hopper_bias.cuh"
#include "addmm/hopper_store.cuh"

template <typename T, unsigned ROWS, unsigned COLS, bool TURNS>
struct addmm_epilogue {
    static constexpr bool MAPPED = sizeof(T) == MAPPED_ELEMENT_BYTES;
    static constexpr unsigned PATCHES =
        ROWS / PATCH_ROWS * (COLS / PATCH_COLS) / (TURNS ? 1 : CONSUMERS);
    /* The patches in a slice. Two share the cost of its barriers, but past 10 in all their buffers
     * would cost the ring a slot. */
    static constexpr unsigned SLICE = PATCHES > 1 && PATCHES <= 10 ? 2 : 1;
    static constexpr unsigned GENERAL_SLICE =
        PATCHES * PATCH_ROWS * PATCH_COLS <= TWO_PATCH_AREA ? SLICE : 1;
    static constexpr unsigned BUFFER_PATCHES = USE_SUBTILING ? SLICE : PATCHES;
    static constexpr unsigned LEAST_BUFFERS = !MAPPED ? 0 : USE_SUBTILING ? 2 : 1;

    using shape = product_shape<T, ROWS, COLS, TURNS,
                                CONSUMERS * LEAST_BUFFERS * BUFFER_PATCHES * PATCH_BYTES>;
    using sums_type = typename shape::sums;
    using map_type = affine_map<shape::BLOCKS>;

    const hopper_params &params;
    bias_reader<shape> bias;
    patch_writer<shape, BUFFER_PATCHES> writer;

    __device__ addmm_epilogue(const hopper_params &given, uint32_t memory, unsigned consumer)
        : params(given), bias{given}, writer{given, consumer, {memory, consumer}}
    {
    }

    __device__ void init() const
    {
        if constexpr (MAPPED)
            writer.buffers.init();
    }

    __device__ void assist()
    {
        if constexpr (MAPPED) {
            if (params.bias_route == BIAS_RING)
                prefetch_map(params.bias);
            if (params.out_mapped_cols > 0)
                prefetch_map(params.out);
            writer.buffers.serve(params);
        }
    }

    __device__ unsigned extra_slots() const
    {
        return bias.ring_slots();
    }

    __device__ void prefetch(origin tile) const
    {
        bias.prefetch_for_ring(tile);
    }

    __device__ void produce(ring<shape> &slots, origin tile, bool of_x) const
    {
        bias.fill_ring(slots, tile, of_x);
    }

    __device__ void begin(origin part)
    {
        bias.begin(part);
    }

    /* Registers cannot be indexed, so this branches to the code for the slice at patch. In return
     * an activation can be in a loop. Unrolled, it would take microseconds to fetch from memory. */
    template <unsigned LOW, unsigned HIGH, unsigned COUNT>
    __device__ static void take(float (&values)[COUNT], const sums_type &sums, const map_type &map,
                                unsigned patch)
    {
        constexpr unsigned MIDDLE = (LOW + HIGH) / 2;
        if constexpr (MIDDLE == LOW) {
#pragma unroll
            for (unsigned i = 0; i < COUNT; i++) {
                const unsigned own = (LOW * COUNT + i) / PATCH_VALUES;
                const unsigned block = own % shape::BLOCKS;
                values[i] = fmaf(sums[block][own / shape::BLOCKS * PATCH_VALUES + i % PATCH_VALUES],
                                 map.scale, map.shifts[block][value_half(i)]);
                /* Or the compiler would compute every slice, and select. */
                asm volatile("" : "+f"(values[i]));
            }
        } else if (patch < MIDDLE * COUNT / PATCH_VALUES) {
            take<LOW, MIDDLE>(values, sums, map, patch);
        } else {
            take<MIDDLE, HIGH>(values, sums, map, patch);
        }
    }

    template <unsigned UNROLL, typename Function>
    __device__ void write_part(const sums_type &sums, const map_type &map, origin part, bool final,
                               Function function)
    {
        const int active_cols = int(params.to.epilogue.active_cols - thread_corner(part).col);
        writer.open(part, PATCHES, final);
#pragma unroll UNROLL
        for (unsigned patch = 0; patch < PATCHES; patch += SLICE) {
            float values[SLICE * PATCH_VALUES];
            take<0, PATCHES / SLICE>(values, sums, map, patch);
#pragma unroll
            for (unsigned i = 0; i < SLICE * PATCH_VALUES; i++) {
                const unsigned block = (patch + i / PATCH_VALUES) % shape::BLOCKS;
                const float result = function(values[i]);
                if (int(block * PATCH_COLS + 8 * value_half(i)) < active_cols)
                    values[i] = result;
            }
            writer.write_ordered(values, patch);
        }
    }

    /* A warp is nearly alone on its scheduler, and stalls at each branch. So the usual case has
     * passes of its own: the outputs are mapped, the bias is dealt with, and all rows are alike. */
    __device__ void finish_usual(const sums_type &sums, const map_type &map, origin part,
                                 bool active)
    {
#pragma unroll 1
        for (unsigned final = !params.to.epilogue.preact.data; final < (active ? 1 : 2); final++)
            write_part<PATCHES>(sums, map, part, final, [](float z) { return z; });
        if (active)
            with_activation(params.to.epilogue.activation,
                            [&](auto function) { write_part<1>(sums, map, part, true, function); });
    }

    template <unsigned COUNT>
    __device__ void activate_slice(float (&values)[COUNT], origin part, unsigned patch) const
    {
        const epilogue &spec = params.to.epilogue;
        int rows[GENERAL_SLICE][2];
#pragma unroll
        for (unsigned i = 0; i < 2 * GENERAL_SLICE; i++) {
            const origin corner = thread_corner(patch_origin<shape>(part, patch + i / 2));
            rows[i / 2][i % 2] =
                corner.col + i % 2 * 8 < spec.active_cols ? int(spec.active_rows - corner.row) : 0;
        }
        activate(spec.activation, values, [&](unsigned i) {
            return int(value_row(i)) < rows[i / PATCH_VALUES][value_half(i)];
        });
    }

    /* A bias that goes by hand is loaded a slice ahead, so the loop then starts a slice early. */
    __device__ void finish_general(const sums_type &sums, const map_type &map, origin part,
                                   bool active)
    {
        constexpr int STRIDE = GENERAL_SLICE;
        const bool by_hand = bias.HAS_BY_HAND && params.bias_route == BIAS_BY_HAND;
        const auto exists = [&](int patch) {
            return patch < int(PATCHES) && patch_origin<shape>(part, patch).row < params.to.m;
        };
        uint32_t loaded[GENERAL_SLICE * PATCH_VALUES] = {};
#pragma unroll 1
        for (int patch = by_hand ? -STRIDE : 0; patch < 0 || exists(patch); patch += STRIDE) {
            float values[GENERAL_SLICE * PATCH_VALUES];
            take<0, PATCHES / GENERAL_SLICE>(values, sums, map, max(patch, 0));
            if (by_hand)
                bias.add_loaded(values, loaded);
            if (by_hand && exists(patch + STRIDE))
                bias.load_by_hand(loaded, part, patch + STRIDE);
#pragma unroll 1
            for (unsigned final = !params.to.epilogue.preact.data; patch >= 0 && final < 2;
                 final++) {
                if (final && active)
                    activate_slice(values, part, patch);
                writer.write(values, part, patch, final);
            }
        }
    }

    __device__ void finish(sums_type &sums, origin part, ring<shape> &slots)
    {
        const epilogue &spec = params.to.epilogue;
        const map_type map = bias.apply(sums, slots, writer.consumer);
        const bool active = part.row < spec.active_rows && part.col < spec.active_cols;
        if constexpr (MAPPED) {
            if (params.bias_route != BIAS_BY_HAND && writer.is_mapped(part, true) &&
                (!spec.preact.data || writer.is_mapped(part, false)) &&
                (!active || min(part.row + ROWS, params.to.m) <= spec.active_rows)) {
                finish_usual(sums, map, part, active);
                return;
            }
        }
        finish_general(sums, map, part, active);
    }

    __device__ void end()
    {
        if constexpr (MAPPED)
            writer.dismiss_assistant();
    }
};

#define DEFINE_KERNEL(name, T, rows, cols, turns)                                                  \
    extern "C" __global__ void __launch_bounds__(HOPPER_PRODUCT_THREADS, 1)                        \
        addmm_##name##_##rows##x##cols(const __grid_constant__ hopper_params params)               \
    {                                                                                              \
        using tail = addmm_epilogue<T, rows, cols, bool(turns)>;                                   \
        run_product<tail::shape, tail>(params.product, params);                                    \
    }

#define DEFINE_KERNELS(rows, cols, turns)                                                          \
    DEFINE_KERNEL(bfloat16, __nv_bfloat16, rows, cols, turns)                                      \
    DEFINE_KERNEL(float16, __half, rows, cols, turns)                                              \
    DEFINE_KERNEL(tf32, float, rows, cols, turns)

HOPPER_TILES(DEFINE_KERNELS)
