/* addmm on the tensor cores of any card from capability 8.0, by cp.async and mma.sync.
 *
 * A block owns one tile, and each warp 64 x 64 of it. Operands keep their order in shared memory,
 * and ldmatrix transposes those whose lines run across k. Bound by the tensor cores. */
#include "addmm/prefetch.cuh"
#include "addmm/run.cuh"
#include "addmm/stream.cuh"
#include "gpu/mma.cuh"

/* NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): shared memory is small. */

constexpr unsigned WARP_TILE = 64;
constexpr unsigned OPERAND_BYTES = STAGED_TILE * STEP_BYTES;
constexpr unsigned STAGE_BYTES = 2 * OPERAND_BYTES;

/* Half a step of 64 rows of x, or columns of w. The 8 from 16i + 8a, in k's piece b, are x's
 * [i][a + 2b] and w's [i][2a + b], since an instruction takes its registers in a row. */
using fragments = uint32_t[WARP_TILE / 16][4];
using warp_sums = float[WARP_TILE / 16][WARP_TILE / 8][4];

/* One operand's tile in shared memory. Its pieces are swizzled so that 8 lines hit every bank. */
template <typename T, bool ALONG_K, bool IS_X>
struct operand_tile {
    static constexpr unsigned LINE_BYTES = ALONG_K ? STEP_BYTES : STAGED_TILE * sizeof(T);
    static constexpr unsigned PIECES = LINE_BYTES / 16;

    uint32_t written, read;
    operand_stream stream;

    __device__ static uint32_t offset(unsigned line, unsigned piece)
    {
        return line * LINE_BYTES + (piece ^ (ALONG_K ? line / 2 % 4 : line % 8)) * 16;
    }

    __device__ static uint32_t read_offset(unsigned own)
    {
        const unsigned matrix = lane_id() / 8;
        const unsigned eighth = own / 8 + (IS_X ? matrix % 2 : matrix / 2);
        const unsigned piece = IS_X ? matrix / 2 : matrix % 2;
        return ALONG_K ? offset(eighth * 8 + lane_id() % 8, piece)
                       : offset(piece * 8 + lane_id() % 8, eighth);
    }

    /* The tile starts at first, and the warp's share at own within it. */
    __device__ operand_tile(const lines &source, uint32_t first, uint32_t k, unsigned own)
        : written(offset(threadIdx.x / PIECES, threadIdx.x % PIECES)), read(read_offset(own)),
          stream(operand_stream::open<T>(source, ALONG_K, first, k, threadIdx.x / PIECES,
                                         threadIdx.x % PIECES * RUN<T>, PORTABLE_THREADS / PIECES))
    {
    }

    template <bool INSIDE>
    __device__ void copy_step(uint32_t stage)
    {
        constexpr unsigned PASS_BYTES = PORTABLE_THREADS * 16;
        stream.copy_step<T, 16, OPERAND_BYTES / PASS_BYTES, INSIDE>(stage + written, PASS_BYTES);
    }

    __device__ void load(fragments &to, uint32_t stage, unsigned half) const
    {
#pragma unroll
        for (unsigned i = 0; i < WARP_TILE / 16; i++)
            load_matrices<!ALONG_K>(to[i], stage + (read ^ (ALONG_K ? half : i) * 32) +
                                               (ALONG_K ? i : half) * 16 * LINE_BYTES);
    }
};

/* The tensor cores would cut the low bits off, which biases the sums. */
__device__ inline void round_to_tf32(fragments &values)
{
#pragma unroll
    for (auto &matrices : values)
#pragma unroll
        for (uint32_t &value : matrices)
            asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(value) : "f"(__uint_as_float(value)));
}

template <typename T>
__device__ inline void multiply(warp_sums &sums, fragments &x, fragments &w)
{
    if constexpr (sizeof(T) == 4) {
        round_to_tf32(x);
        round_to_tf32(w);
    }
#pragma unroll
    for (unsigned i = 0; i < WARP_TILE / 16; i++)
#pragma unroll
        for (unsigned j = 0; j < WARP_TILE / 8; j++)
            mma<T>(sums[i][j], x[i], w[j / 2][j % 2 * 2], w[j / 2][j % 2 * 2 + 1]);
}

/* Each half of a step is multiplied while the next is read into registers. */
template <typename T, bool X_ALONG_K, bool W_ALONG_K>
__device__ inline void sum_steps(warp_sums &sums, const staged_params &params, origin tile,
                                 origin own, uint32_t memory)
{
    constexpr unsigned STEP = STEP_BYTES / sizeof(T);
    const uint32_t steps = params.schedule.steps;
    const uint32_t k = tile.split * steps * STEP;
    operand_tile<T, X_ALONG_K, true> x(params.x.lines, tile.row, k, own.row);
    operand_tile<T, W_ALONG_K, false> w(params.w.lines, tile.col, k, own.col);
    fragments xs[2];
    fragments ws[2];
    uint32_t stage = memory;
    const auto copy = [&](auto inside, uint32_t step, uint32_t to) {
        if (inside.value || step < steps) {
            x.template copy_step<inside.value>(to);
            w.template copy_step<inside.value>(to + OPERAND_BYTES);
        }
        copy_async_commit();
    };
    const auto load = [&](unsigned half) {
        x.load(xs[half], stage, half);
        w.load(ws[half], stage + OPERAND_BYTES, half);
    };
    const auto run_step = [&](auto inside, uint32_t step) {
        load(1);
        multiply<T>(sums, xs[0], ws[0]);
        copy_async_wait_groups<PORTABLE_STAGES - 2>();
        __syncthreads();
        const uint32_t spent = stage;
        stage =
            stage == memory + (PORTABLE_STAGES - 1) * STAGE_BYTES ? memory : stage + STAGE_BYTES;
        load(0);
        copy(inside, step + PORTABLE_STAGES, spent);
        multiply<T>(sums, xs[1], ws[1]);
    };
#pragma unroll 1
    for (uint32_t step = 0; step < PORTABLE_STAGES; step++)
        copy(std::false_type(), step, memory + step * STAGE_BYTES);
    copy_async_wait_groups<PORTABLE_STAGES - 1>();
    __syncthreads();
    load(0);
    /* While all that is copied lies inside the operands, the loop has no branch, and the compiler
     * hides the copies among the products. */
    const uint32_t length = X_ALONG_K ? params.x.lines.length : params.x.lines.count;
    const bool whole =
        tile.row + STAGED_TILE <= params.to.m && tile.col + STAGED_TILE <= params.to.n;
    const uint32_t whole_steps = whole ? min(steps, (length - k) / STEP) : 0;
    uint32_t step = 0;
#pragma unroll 1
    for (; step + PORTABLE_STAGES < whole_steps; step++)
        run_step(std::true_type(), step);
#pragma unroll 1
    for (; step < steps; step++)
        run_step(std::false_type(), step);
}

template <unsigned PITCH>
__device__ inline void stage_sums(float *corner, const warp_sums &sums)
{
    corner += lane_id() / 4 * PITCH + lane_id() % 4 * 2;
#pragma unroll
    for (unsigned row = 0; row < WARP_TILE; row += 8)
#pragma unroll
        for (unsigned col = 0; col < WARP_TILE; col += 8) {
            const float *pair = &sums[row / 16][col / 8][row / 8 % 2 * 2];
            *reinterpret_cast<float2 *>(corner + row * PITCH + col) = {pair[0], pair[1]};
        }
}

template <typename T>
__device__ inline void addmm_tile(const staged_params &params)
{
    constexpr bool MAY_CROSS = sizeof(T) == 2;
    constexpr unsigned PITCH = STAGED_TILE + 8;
    static_assert(sizeof(float) * STAGED_TILE * PITCH <= PORTABLE_SHARED_BYTES);
    /* NOLINTNEXTLINE(bugprone-dynamic-static-initializers) */
    extern __shared__ __align__(16) float memory[];
    const origin tile = locate(params.schedule, blockIdx.x, STAGED_TILE, STAGED_TILE);
    const origin own = {warp_id() / 2 * WARP_TILE, warp_id() % 2 * WARP_TILE, 0};
    prefetch_bias<T, STAGED_TILE, STAGED_TILE, PORTABLE_THREADS>(params.to, tile);
    warp_sums sums = {};
    with_orders<MAY_CROSS, MAY_CROSS>(params.x.along_k, params.w.along_k, [&](auto x, auto w) {
        sum_steps<T, x.value, w.value>(sums, params, tile, own, shared_address(memory));
    });
    __syncthreads();
    stage_sums<PITCH>(memory + own.row * PITCH + own.col, sums);
    __syncthreads();
    finish_strip<T, STAGED_TILE, PITCH, PORTABLE_THREADS>(params.to, tile, memory);
}

#define DEFINE_KERNEL(name, T)                                                                     \
    extern "C" __global__ void __launch_bounds__(PORTABLE_THREADS)                                 \
        addmm_portable_##name(const __grid_constant__ staged_params params)                        \
    {                                                                                              \
        addmm_tile<T>(params);                                                                     \
    }

DEFINE_KERNEL(bfloat16, __nv_bfloat16)
DEFINE_KERNEL(float16, __half)
DEFINE_KERNEL(tf32, float)

/* NOLINTEND(bugprone-implicit-widening-of-multiplication-result) */
