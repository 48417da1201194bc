/* The epilogue, for a thread that holds the sums of a run: 16 bytes of one output row. */
#ifndef RAFTER_ADDMM_RUN_CUH
#define RAFTER_ADDMM_RUN_CUH

#include "addmm/activation.cuh"
#include "addmm/records.h"
#include "gpu/schedule.cuh"
#include "gpu/vector.cuh"

template <typename T>
constexpr unsigned RUN = RUN_BYTES / sizeof(T);

template <typename T>
using run_of = vector<T, RUN<T>>;

template <typename T>
using run_sums = vector<float, RUN<T>>;

/* Whether every run that starts at this column is one aligned word. */
template <typename T>
__device__ inline bool runs_are_whole(const matrix &where, uint32_t col, uint32_t n)
{
    return where.col_stride == sizeof(T) && col + RUN<T> <= n &&
           (uintptr_t(where.data) | where.row_stride) % RUN_BYTES == 0;
}

/* A run's place in one matrix. WHOLE says that runs_are_whole is known to hold. */
template <typename T, bool WHOLE>
struct run_place {
    char *first;
    int64_t stride;
    unsigned count;

    __device__ run_place(const matrix &where, origin at, uint32_t n)
        : first(where.data + at.row * where.row_stride + at.col * where.col_stride),
          stride(where.col_stride), count(min(n - at.col, RUN<T>))
    {
    }

    __device__ bool is_whole() const
    {
        return WHOLE ||
               (stride == sizeof(T) && count == RUN<T> && uintptr_t(first) % RUN_BYTES == 0);
    }

    __device__ uint4 load() const
    {
        if (!is_whole())
            return bit_cast<uint4>(gather<T, RUN<T>>(first, stride, count));
        return *reinterpret_cast<const uint4 *>(first);
    }

    __device__ void store(const run_sums<T> &values) const
    {
        const run_of<T> run = values.template rounded<T>();
        if (is_whole())
            *reinterpret_cast<uint4 *>(first) = bit_cast<uint4>(run);
        else
            scatter(first, stride, count, run);
    }
};

template <typename T, bool WHOLE = false>
__device__ inline run_of<T> load_bias(const destination &to, origin at)
{
    /* As a word, or the compiler would choose each item. */
    uint4 word = {};
    if (to.epilogue.bias.data)
        word = run_place<T, WHOLE>(to.epilogue.bias, at, to.n).load();
    return bit_cast<run_of<T>>(word);
}

template <typename T, bool WHOLE = false>
__device__ inline void finish_run(const destination &to, origin at, run_sums<T> values,
                                  const run_of<T> &bias)
{
    const epilogue &spec = to.epilogue;
#pragma unroll
    for (unsigned i = 0; i < RUN<T>; i++)
        values.items[i] = fmaf(spec.alpha, values.items[i], spec.beta * float(bias.items[i]));
    if (spec.preact.data)
        run_place<T, WHOLE>(spec.preact, at, to.n).store(values);
    if (at.row < spec.active_rows && at.col < spec.active_cols)
        activate(spec.activation, values.items,
                 [&](unsigned i) { return at.col + i < spec.active_cols; });
    run_place<T, WHOLE>(spec.out, at, to.n).store(values);
}

template <typename T>
__device__ inline run_sums<T> *partial_run(const partials &partial, origin at)
{
    return reinterpret_cast<run_sums<T> *>(partial.data + at.split * partial.split_length +
                                           at.row * partial.row_length + at.col);
}

/* Finishes the runs in every APART-th row, from at to end. The loads of BATCH of them overlap. */
template <typename T, bool WHOLE, unsigned BATCH, unsigned APART, unsigned PITCH>
__device__ inline void finish_runs(const destination &to, origin at, uint32_t end,
                                   const float *sums)
{
    constexpr size_t NEXT = size_t(APART) * PITCH;
#pragma unroll 1
    for (; at.row < end; at.row += BATCH * APART, sums += BATCH * NEXT) {
        run_of<T> biases[BATCH];
        run_sums<T> values[BATCH];
#pragma unroll
        for (unsigned i = 0; i < BATCH; i++) {
            biases[i] = load_bias<T, WHOLE>(to, {min(at.row + i * APART, end - 1), at.col, 0});
            values[i] = *reinterpret_cast<const run_sums<T> *>(sums + i * NEXT);
        }
#pragma unroll
        for (unsigned i = 0; i < BATCH; i++) {
            const origin run = {at.row + i * APART, at.col, at.split};
            if (!WHOLE && to.partials.data)
                *partial_run<T>(to.partials, run) = values[i];
            else if (run.row < end)
                finish_run<T, WHOLE>(to, run, values[i], biases[i]);
        }
    }
}

/* A block sends ROWS rows of its tile, whose sums are in shared memory, to their destination. */
template <typename T, unsigned ROWS, unsigned PITCH, unsigned THREADS>
__device__ inline void finish_strip(const destination &to, origin strip, const float *sums)
{
    constexpr unsigned RUNS = STAGED_TILE / RUN<T>;
    const unsigned row = threadIdx.x / RUNS;
    const unsigned col = threadIdx.x % RUNS * RUN<T>;
    const origin at = {strip.row + row, strip.col + col, strip.split};
    const uint32_t end = min(strip.row + ROWS, to.m);
    const auto whole = [&](const matrix &where) {
        return !where.data || runs_are_whole<T>(where, at.col, to.n);
    };
    sums += row * PITCH + col;
    if (at.col >= to.n)
        return;
    if (!to.partials.data && whole(to.epilogue.out) && whole(to.epilogue.preact) &&
        whole(to.epilogue.bias))
        finish_runs<T, true, 4, THREADS / RUNS, PITCH>(to, at, end, sums);
    else
        finish_runs<T, false, 1, THREADS / RUNS, PITCH>(to, at, end, sums);
}

#endif
