/* Adds a crowded tile's side grids to the grid.
 *
 * A thread owns one part of one cell, and sums it over the side grids with a correction for what
 * each addition rounds away. Bound by the latency of memory. */
#include "nufft/cells.cuh"

template <typename real>
__device__ inline void add_crowds(const pass_args &args)
{
    const columns &all = args.columns;
    const uint32_t side_reals = 2 * all.side_cells;
    const uint32_t crowd_blocks = (side_reals + POINT_THREADS - 1) / POINT_THREADS;
    const uint32_t part = blockIdx.x % crowd_blocks * POINT_THREADS + threadIdx.x;
    const crowd own = args.crowds[blockIdx.x / crowd_blocks % args.crowd_count];
    const int64_t transform = blockIdx.x / crowd_blocks / args.crowd_count;
    if (part >= side_reals)
        return;
    const real *sides = static_cast<const real *>(args.sides) +
                        (transform * args.side_count + own.first_side) * side_reals + part;
    real sum = 0;
    real excess = 0;
#pragma unroll 16
    for (int64_t side = 0; side < own.sides; side++) {
        const real term = sides[side * side_reals] - excess;
        const real next = sum + term;
        excess = (next - sum) - term;
        sum = next;
    }
    if (sum == 0)
        return;
    const tile_place place = tile_place::on_grid(all, own.tile);
    const uint32_t x = part / 2 % all.patch_x;
    const uint32_t row = part / 2 / all.patch_x;
    const int64_t cell = all.dim == 1 ? place.on_line(row, x)
                                      : int64_t(place.plane_at(row / all.patch_y)) +
                                            place.row_at(row % all.patch_y) + place.cell_at(x);
    atomicAdd(static_cast<real *>(args.cells) + 2 * (transform * all.cells + cell) + part % 2, sum);
}

extern "C" __global__
__launch_bounds__(POINT_THREADS) void add_single_crowds(const __grid_constant__ pass_args args)
{
    add_crowds<float>(args);
}

extern "C" __global__
__launch_bounds__(POINT_THREADS) void add_double_crowds(const __grid_constant__ pass_args args)
{
    add_crowds<double>(args);
}
