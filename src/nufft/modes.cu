/* Moves modes between the caller's array and the grid, and corrects them on their way.
 *
 * A thread owns a few modes. Bound by memory bandwidth. */
#include "nufft/cells.cuh"

extern "C" __global__
__launch_bounds__(MODE_THREADS) void find_corrections(const __grid_constant__ correction_args args)
{
    const int64_t k = int64_t(blockIdx.x) * MODE_THREADS + threadIdx.x;
    if (k >= args.count)
        return;
    const double correction = nufft_correction(&args.kernel, double(k) / double(args.size));
    if (args.single)
        static_cast<float *>(args.table)[k] = float(correction);
    else
        static_cast<double *>(args.table)[k] = correction;
}

template <typename real>
struct mode_place {
    int64_t mode, cell;
    real correction;
};

template <typename real>
__device__ inline mode_place<real> place_of(const mode_args &args, int64_t transform,
                                            uint64_t index)
{
    const uint64_t row = index / uint64_t(args.axes[2].count);
    const uint64_t plane = row / uint64_t(args.axes[1].count);
    const uint64_t indices[] = {plane, row - plane * args.axes[1].count,
                                index - row * args.axes[2].count};
    mode_place<real> place = {transform * args.batch_stride, transform, 1};
#pragma unroll
    for (int axis = 0; axis < NUFFT_MAX_DIM; axis++) {
        const auto &line = args.axes[axis];
        const auto i = int64_t(indices[axis]);
        const int64_t k = i - line.shift - (i >= line.wrap ? line.count : 0);
        place.mode += i * line.stride;
        place.cell = place.cell * line.size + (k < 0 ? k + line.size : k);
        if (line.corrections)
            place.correction *= static_cast<const real *>(line.corrections)[k < 0 ? -k : k];
    }
    return place;
}

template <typename real>
__device__ inline void move_modes(const mode_args &args)
{
    auto *modes = static_cast<complex_of<real> *>(args.modes);
    auto *cells = static_cast<complex_of<real> *>(args.cells);
    const int64_t transform = blockIdx.x / uint32_t(args.transform_blocks);
    const int64_t first =
        (blockIdx.x - transform * args.transform_blocks) * MODE_THREADS * MODES_EACH + threadIdx.x;
    mode_place<real> places[MODES_EACH] = {};
    complex_of<real> values[MODES_EACH] = {};
#pragma unroll
    for (int64_t i = 0; i < MODES_EACH; i++) {
        const int64_t index = first + i * MODE_THREADS;
        if (index >= args.count)
            break;
        places[i] = place_of<real>(args, transform, index);
        if (args.move != MODES_CLEAR)
            values[i] =
                *(args.move == MODES_TO_CELLS ? modes + places[i].mode : cells + places[i].cell);
    }
    const bool to_cells = args.move == MODES_TO_CELLS || args.move == MODES_IN_PLACE;
#pragma unroll
    for (int64_t i = 0; i < MODES_EACH; i++)
        if (first + i * MODE_THREADS < args.count)
            *(to_cells ? cells + places[i].cell : modes + places[i].mode) = {
                values[i].re * places[i].correction, values[i].im * places[i].correction};
}

extern "C" __global__
__launch_bounds__(MODE_THREADS) void move_single_modes(const __grid_constant__ mode_args args)
{
    move_modes<float>(args);
}

extern "C" __global__
__launch_bounds__(MODE_THREADS) void move_double_modes(const __grid_constant__ mode_args args)
{
    move_modes<double>(args);
}
