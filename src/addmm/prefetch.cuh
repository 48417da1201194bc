/* Fetching a tile of the bias into L2 while its product runs. */
#ifndef RAFTER_ADDMM_PREFETCH_CUH
#define RAFTER_ADDMM_PREFETCH_CUH

#include "addmm/records.h"
#include "gpu/device.cuh"
#include "gpu/schedule.cuh"

/* Called by THREADS consecutive threads. */
template <typename T, unsigned ROWS, unsigned COLS, unsigned THREADS>
__device__ inline void prefetch_bias(const destination &to, origin tile)
{
    constexpr unsigned LINE = 128 / sizeof(T);
    const matrix &bias = to.epilogue.bias;
    if (!bias.data || bias.col_stride != sizeof(T))
        return;
    const uint32_t last_col = min(tile.col + COLS, to.n) - 1;
    const uint32_t end = min(tile.row + (bias.row_stride == 0 ? 1 : ROWS), to.m);
#pragma unroll 1
    for (uint32_t row = tile.row + threadIdx.x % THREADS; row < end; row += THREADS)
#pragma unroll
        for (unsigned col = 0; col <= COLS; col += LINE)
            prefetch_to_l2(bias.data + row * bias.row_stride +
                           min(tile.col + col, last_col) * sizeof(T));
}

#endif
