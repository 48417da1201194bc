/* Complex cells, and where a tile's patches lie on the grid. */
#ifndef RAFTER_NUFFT_CELLS_CUH
#define RAFTER_NUFFT_CELLS_CUH

#include "gpu/device.cuh"
#include "nufft/columns.h"

template <typename real>
struct alignas(2 * sizeof(real)) complex_of {
    real re, im;

    __device__ void add(complex_of value, real weight)
    {
        re += value.re * weight;
        im += value.im * weight;
    }

    __device__ complex_of times(complex_of other, bool conjugate) const
    {
        const real other_im = conjugate ? -other.im : other.im;
        return {re * other.re - im * other_im, re * other_im + im * other.re};
    }
};

/* A patch may be wider than a small grid. Nothing touches its far cells, so any place will do. */
__device__ inline int64_t wrapped(int64_t cell, int64_t size)
{
    return cell < size ? cell : min(cell - size, size - 1);
}

/* Cell [plane, y, x] of a tile is at plane_at(plane) + row_at(y) + cell_at(x), or in one dimension
 * at on_line(plane, x). */
struct tile_place {
    int64_t cells;
    uint32_t x, y, z, size_x, size_y, size_z, plane_cells;

    __device__ static tile_place on_grid(const columns &all, uint32_t tile)
    {
        const uint32_t row = tile / all.across_x;
        return {all.cells,
                tile % all.across_x * all.column_x,
                row % all.across_y * all.column_y,
                row / all.across_y * all.tile_planes,
                all.size_x,
                all.size_y,
                all.size_z,
                all.plane_cells};
    }

    __device__ static tile_place on_side(const columns &all)
    {
        return {all.side_cells, 0,           0,         0,
                all.patch_x,    all.patch_y, INT32_MAX, all.patch_x * all.patch_y};
    }

    __device__ int64_t on_line(uint32_t plane, uint32_t cell) const
    {
        return wrapped(int64_t(uint64_t(z + plane) * plane_cells + cell), cells);
    }

    /* For a plane that a point touches. The difference is the greater until it stops wrapping. */
    __device__ uint64_t plane_at(uint32_t plane) const
    {
        return uint64_t(min(z + plane, z + plane - size_z)) * plane_cells;
    }

    __device__ uint32_t row_at(uint32_t row) const
    {
        return uint32_t(wrapped(int64_t(y) + row, size_y)) * size_x;
    }

    __device__ uint32_t cell_at(uint32_t cell) const
    {
        return uint32_t(wrapped(int64_t(x) + cell, size_x));
    }
};

#endif
