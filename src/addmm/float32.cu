/* addmm in true float32, by fused multiply-adds.
 *
 * A block owns one tile, and each thread a grid of 4 x 4 squares in it. In shared memory both
 * operands run across k; those that do not are transposed as they are copied. Bound by the rate at
 * which instructions issue, so nearly all of them are multiply-adds. */
#include "addmm/prefetch.cuh"
#include "addmm/run.cuh"
#include "addmm/stream.cuh"

/* NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): shared memory is small. */

constexpr unsigned STEP = STEP_BYTES / sizeof(float);
constexpr unsigned OPERAND_FLOATS = STEP * FLOAT32_PITCH;
constexpr unsigned STAGE_FLOATS = 2 * OPERAND_FLOATS;

/* A warp's lanes cover 16 rows by 32 columns with one square each, and do so 2 by 2 times. */
constexpr unsigned OWN = 8;
constexpr unsigned ROWS_APART = 16;
constexpr unsigned COLS_APART = 32;

using thread_sums = float[OWN][OWN];

struct operand_tile {
    bool along_k;
    uint32_t written;
    operand_stream stream;

    __device__ operand_tile(const operand &source, uint32_t first, uint32_t k)
        : along_k(source.along_k)
    {
        const unsigned pieces = along_k ? STEP : STAGED_TILE / 4;
        const unsigned line = threadIdx.x / pieces;
        const unsigned item = threadIdx.x % pieces * (along_k ? 1 : 4);
        written = (along_k ? item * FLOAT32_PITCH + line : line * FLOAT32_PITCH + item) * 4;
        stream = operand_stream::open<float>(source.lines, along_k, first, k, line, item,
                                             int(FLOAT32_THREADS / pieces));
    }

    __device__ void copy_step(const float *stage)
    {
        constexpr unsigned ITEMS = STEP * STAGED_TILE / FLOAT32_THREADS;
        const uint32_t to = shared_address(stage) + written;
        if (along_k)
            stream.copy_step<float, 4, ITEMS>(to, FLOAT32_THREADS / STEP * 4);
        else
            stream.copy_step<float, 16, ITEMS / 4>(to, FLOAT32_THREADS / (STAGED_TILE / 4) *
                                                           FLOAT32_PITCH * 4);
    }
};

/* A thread's values of x and w at one k. */
struct factors {
    vector<float, 4> x[2], w[2];

    __device__ void load(const float *line, origin own)
    {
#pragma unroll
        for (unsigned i = 0; i < 2; i++) {
            x[i] = *reinterpret_cast<const vector<float, 4> *>(line + own.row + i * ROWS_APART);
            w[i] = *reinterpret_cast<const vector<float, 4> *>(line + OPERAND_FLOATS + own.col +
                                                               i * COLS_APART);
        }
    }

    /* Going to and fro keeps one operand in the register file's reuse cache at every turn. */
    __device__ void multiply(thread_sums &sums) const
    {
#pragma unroll
        for (unsigned i = 0; i < OWN; i++)
#pragma unroll
            for (unsigned turn = 0; turn < OWN; turn++) {
                const unsigned j = i % 2 ? OWN - 1 - turn : turn;
                sums[i][j] = fmaf(x[i / 4].items[i % 4], w[j / 4].items[j % 4], sums[i][j]);
            }
    }
};

/* Each k is multiplied while the next is read into registers. */
__device__ inline void sum_steps(thread_sums &sums, const staged_params &params, origin tile,
                                 origin own, const float *memory)
{
    const uint32_t steps = params.schedule.steps;
    operand_tile x(params.x, tile.row, tile.split * steps * STEP);
    operand_tile w(params.w, tile.col, tile.split * steps * STEP);
    const auto copy = [&](uint32_t step, const float *to) {
        if (step < steps) {
            x.copy_step(to);
            w.copy_step(to + OPERAND_FLOATS);
        }
        copy_async_commit();
    };
#pragma unroll 1
    for (uint32_t step = 0; step < FLOAT32_STAGES; step++)
        copy(step, memory + step * STAGE_FLOATS);
    copy_async_wait_groups<FLOAT32_STAGES - 1>();
    __syncthreads();
    /* In a thin product, the warps that are outside the output only copy. */
    const bool busy =
        __any_sync(ALL_LANES, tile.row + own.row < params.to.m && tile.col + own.col < params.to.n);
    const float *stage = memory;
    factors even;
    factors odd;
    even.load(stage, own);
#pragma unroll 1
    for (uint32_t step = 0; step < steps; step++) {
        if (busy) {
#pragma unroll
            for (unsigned k = 0; k < STEP - 2; k += 2) {
                odd.load(stage + (k + 1) * FLOAT32_PITCH, own);
                even.multiply(sums);
                even.load(stage + (k + 2) * FLOAT32_PITCH, own);
                odd.multiply(sums);
            }
        }
        odd.load(stage + (STEP - 1) * FLOAT32_PITCH, own);
        even.multiply(sums);
        copy_async_wait_groups<FLOAT32_STAGES - 2>();
        __syncthreads();
        copy(step + FLOAT32_STAGES, stage);
        stage =
            stage == memory + (FLOAT32_STAGES - 1) * STAGE_FLOATS ? memory : stage + STAGE_FLOATS;
        even.load(stage, own);
        odd.multiply(sums);
    }
}

__device__ inline void stage_sums(float *corner, const thread_sums &sums)
{
#pragma unroll
    for (unsigned i = 0; i < OWN; i++)
#pragma unroll
        for (unsigned j = 0; j < OWN; j += 4) {
            float *place =
                corner + (i / 4 * ROWS_APART + i % 4) * FLOAT32_PITCH + j / 4 * COLS_APART;
            *reinterpret_cast<float4 *>(place) = {sums[i][j], sums[i][j + 1], sums[i][j + 2],
                                                  sums[i][j + 3]};
        }
}

extern "C" __global__ void __launch_bounds__(FLOAT32_THREADS, STAGED_BLOCKS_AT_ONCE)
    addmm_float32(const __grid_constant__ staged_params params)
{
    constexpr unsigned STRIP = STAGED_TILE / 2;
    static_assert(sizeof(float) * STRIP * FLOAT32_PITCH <= FLOAT32_SHARED_BYTES);
    /* NOLINTNEXTLINE(bugprone-dynamic-static-initializers) */
    extern __shared__ __align__(16) float memory[];
    const origin tile = locate(params.schedule, blockIdx.x, STAGED_TILE, STAGED_TILE);
    /* Neighbouring lanes share an operand, which halves the cycles of a 16-byte load. */
    const origin own = {warp_id() / 2 * 2 * ROWS_APART + (lane_id() / 16 * 2 + lane_id() % 2) * 4,
                        warp_id() % 2 * 2 * COLS_APART + lane_id() / 2 % 8 * 4, 0};
    wait_for_previous_kernel();
    prefetch_bias<float, STAGED_TILE, STAGED_TILE, FLOAT32_THREADS>(params.to, tile);
    thread_sums sums = {};
    sum_steps(sums, params, tile, own, memory);
#pragma unroll 1
    for (unsigned strip = 0; strip < STAGED_TILE; strip += STRIP) {
        __syncthreads();
        if (own.row / STRIP * STRIP == strip)
            stage_sums(memory + own.row % STRIP * FLOAT32_PITCH + own.col, sums);
        __syncthreads();
        finish_strip<float, STRIP, FLOAT32_PITCH, FLOAT32_THREADS>(
            params.to, {tile.row + strip, tile.col, tile.split}, memory);
    }
}

/* NOLINTEND(bugprone-implicit-widening-of-multiplication-result) */
