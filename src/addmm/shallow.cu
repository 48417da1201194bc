/* addmm for 16-bit operands, if k is at most SHALLOW_K and every run of the epilogue is whole. The
 * operands' lines need only start on 4 bytes.
 *
 * Such a product is over so soon that a launch to repack it would be much of its time. A block
 * copies all that its tile needs at once. A warp then keeps 32 columns of w in registers, shuffled
 * so that a thread's sums are whole runs of the output. Bound by latency, and by memory if the
 * output is large. */
#include "addmm/prefetch.cuh"
#include "addmm/run.cuh"
#include "gpu/mma.cuh"

/* NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): shared memory is small. */

constexpr unsigned WARP_ROWS = 64;
constexpr unsigned WARP_COLS = 32;
constexpr unsigned DEPTHS = SHALLOW_K / 16;
constexpr unsigned ITEM_BYTES = 2;
/* After each line, so that 8 lines hit every bank. */
constexpr unsigned PADDING_BYTES = 16;
constexpr unsigned OPERAND_BYTES = STAGED_TILE * (SHALLOW_K * ITEM_BYTES + PADDING_BYTES);

__shared__ uint4 operand_memory[2][OPERAND_BYTES / sizeof(uint4)];

/* 16 x 16 items, as mma.cuh takes them. */
using fragment = uint32_t[4];

/* One operand's tile in shared memory. */
template <bool ALONG_K, bool IS_X>
struct shallow_tile {
    static constexpr unsigned LINES = ALONG_K ? unsigned(STAGED_TILE) : SHALLOW_K;
    static constexpr unsigned LINE_ITEMS = STAGED_TILE * SHALLOW_K / LINES;
    static constexpr unsigned PITCH = LINE_ITEMS * ITEM_BYTES + PADDING_BYTES;

    uint32_t memory;

    /* Of a row of x, or a column of w. Among 32 of those, 8q + 2j + e stands at 8j + 2q + e. */
    __device__ static unsigned place_of(unsigned own)
    {
        return IS_X ? own : (own & ~30U) | (own & 6) << 2 | (own & 24) >> 2;
    }

    __device__ uint32_t at(unsigned place, unsigned k) const
    {
        return memory + (ALONG_K ? place * PITCH + k * ITEM_BYTES : k * PITCH + place * ITEM_BYTES);
    }

    /* Starts the copies. A thread has a pair of items in some lines, and what is absent is zero. */
    __device__ void fill(const lines &source, uint32_t first) const
    {
        constexpr unsigned APART = SHALLOW_THREADS / (LINE_ITEMS / 2);
        const unsigned line = threadIdx.x / (LINE_ITEMS / 2);
        const unsigned item = threadIdx.x % (LINE_ITEMS / 2) * 2;
        const uint32_t source_line = line + (ALONG_K ? first : 0);
        const uint32_t source_item = item + (ALONG_K ? 0 : first);
        const int lines_left = source_item < source.length ? int(source.count - source_line) : 0;
        const char *from =
            source.data + source_line * source.pitch + size_t(source_item) * ITEM_BYTES;
        const uint32_t to = ALONG_K ? at(place_of(line), item) : at(place_of(item), line);
        const auto place = [&](unsigned next) {
            return to + (ALONG_K ? place_of(next) : next) * PITCH;
        };
        if (source_item + 1 == source.length) {
#pragma unroll 1
            for (unsigned next = 0; next < LINES; next += APART, from += APART * source.pitch)
                copy_async_padded<SHALLOW_ALIGNMENT>(place(next), from,
                                                     int(next) < lines_left ? ITEM_BYTES : 0);
            return;
        }
#pragma unroll
        for (unsigned next = 0; next < LINES; next += APART, from += APART * source.pitch)
            copy_async_or_zero(place(next), from, int(next) < lines_left);
    }

    /* The 16 places from this one, at each depth of k. */
    __device__ void load(fragment (&to)[DEPTHS], unsigned first) const
    {
        const unsigned matrix = lane_id() / 8;
        const unsigned place = first + (IS_X ? matrix % 2 : matrix / 2) * 8;
        const unsigned k = (IS_X ? matrix / 2 : matrix % 2) * 8;
        const uint32_t own = at(place, k) + lane_id() % 8 * PITCH;
#pragma unroll
        for (unsigned depth = 0; depth < DEPTHS; depth++)
            load_matrices<!ALONG_K>(to[depth], own + 16 * depth * (ALONG_K ? ITEM_BYTES : PITCH));
    }
};

/* Calls body with an operand's tile. */
template <bool IS_X, typename Body>
__device__ inline void with_tile(const staged_params &params, Body body)
{
    const uint32_t memory = shared_address(operand_memory[IS_X]);
    if ((IS_X ? params.x : params.w).along_k)
        body(shallow_tile<true, IS_X>{memory});
    else
        body(shallow_tile<false, IS_X>{memory});
}

/* Lane 4g + q gets the runs at column 8q of rows g and g + 8. */
template <typename T>
__device__ inline void multiply(run_sums<T> (&runs)[2], const fragment (&x)[DEPTHS],
                                const fragment (&w)[2][DEPTHS])
{
#pragma unroll
    for (unsigned j = 0; j < 4; j++) {
        float sums[4] = {};
#pragma unroll
        for (unsigned depth = 0; depth < DEPTHS; depth++)
            mma<T>(sums, x[depth], w[j / 2][depth][j % 2 * 2], w[j / 2][depth][j % 2 * 2 + 1]);
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            runs[i / 2].items[2 * j + i % 2] = sums[i];
    }
}

/* A warp's share of the tile, which starts at own within it. */
template <typename T>
__device__ inline void finish_share(const staged_params &params, origin tile, origin own)
{
    const destination &to = params.to;
    const unsigned end = min(own.row + WARP_ROWS, to.m - tile.row);
    const uint32_t col = tile.col + own.col + lane_id() % 4 * RUN<T>;
    fragment w[2][DEPTHS];
    with_tile<false>(params, [&](auto operand) {
        operand.load(w[0], own.col);
        operand.load(w[1], own.col + 16);
    });
#pragma unroll 1
    for (unsigned row = own.row; row < end; row += 16) {
        fragment x[DEPTHS];
        run_sums<T> runs[2];
        with_tile<true>(params, [&](auto operand) { operand.load(x, row); });
        multiply<T>(runs, x, w);
#pragma unroll
        for (unsigned half = 0; half < 2; half++) {
            const origin at = {tile.row + row + 8 * half + lane_id() / 4, col, 0};
            if (at.row < to.m && at.col < to.n)
                finish_run<T, true>(to, at, runs[half], load_bias<T, true>(to, at));
        }
    }
}

template <typename T>
__device__ inline void addmm_shallow(const staged_params &params)
{
    const destination &to = params.to;
    const origin tile = locate(params.schedule, blockIdx.x, STAGED_TILE, STAGED_TILE);
    wait_for_previous_kernel();
    let_next_kernel_start();
    with_tile<true>(params, [&](auto x) { x.fill(params.x.lines, tile.row); });
    with_tile<false>(params, [&](auto w) { w.fill(params.w.lines, tile.col); });
    prefetch_bias<T, STAGED_TILE, STAGED_TILE, SHALLOW_THREADS>(to, tile);
    /* A narrow tile leaves warps idle, and this shares those out among the schedulers. */
    constexpr unsigned DOWN = STAGED_TILE / WARP_ROWS;
    const origin own = {warp_id() % DOWN * WARP_ROWS, warp_id() / DOWN * WARP_COLS, 0};
    copy_async_wait();
    __syncthreads();
    if (tile.col + own.col < to.n)
        finish_share<T>(params, tile, own);
}

#define DEFINE_KERNEL(name, T)                                                                     \
    extern "C" __global__ void __launch_bounds__(SHALLOW_THREADS, ON_HOPPER ? 3 : 2)               \
        addmm_shallow_##name(const __grid_constant__ staged_params params)                         \
    {                                                                                              \
        addmm_shallow<T>(params);                                                                  \
    }

DEFINE_KERNEL(bfloat16, __nv_bfloat16)
DEFINE_KERNEL(float16, __half)

/* NOLINTEND(bugprone-implicit-widening-of-multiplication-result) */
