/* Adds points to the grid, with no atomics in shared memory.
 *
 * A thread owns a few cells of each plane of the patch, in registers, and adds every point of the
 * task to them. A plane that the points have left behind is added to the grid by atomics. Bound by
 * arithmetic where the points are dense, and by L2's atomics where they are not. */
#ifndef RAFTER_NUFFT_SPREAD_CUH
#define RAFTER_NUFFT_SPREAD_CUH

#include "nufft/patch.cuh"

/* Atomics under a predicate, for which the compiler would make a branch. */
#define ADD_IF(instruction, wanted, ...)                                                           \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p red.global.add." instruction            \
                 "; }" ::"r"(unsigned(wanted)),                                                    \
                 __VA_ARGS__)

__device__ inline void add_if(bool wanted, const float *to, float term)
{
    ADD_IF("f32 [%1], %2", wanted, "l"(to), "f"(term));
}

__device__ inline void add_if(bool wanted, const double *to, double term)
{
    ADD_IF("f64 [%1], %2", wanted, "l"(to), "d"(term));
}

/* Hopper only. */
__device__ inline void add_pair_if(bool wanted, const float *to, const float *terms)
{
    ADD_IF("v2.f32 [%1], {%2, %3}", wanted, "l"(to), "f"(terms[0]), "f"(terms[1]));
}

template <typename P>
struct spreader {
    using real = typename P::real;
    using complex = typename P::complex;
    using weights = point_weights<P, complex>;

    /* An atomic should cover whole sectors. Where none adds a complex number, a thread therefore
     * has the same part of two cells, in place of both parts of one. */
    static constexpr bool WHOLE_CELLS = P::SINGLE && ON_HOPPER;
    static constexpr int SECOND_X = WHOLE_CELLS ? 0 : P::TENSOR ? 4 : P::X / 2;
    /* Equal terms round the same way each time, so a float sums few before it starts again. */
    static constexpr int LONGEST_SUM = 48 * P::COPIES;

    real sums[P::PLANES][P::ROWS][2] = {};
    int plane = 0, terms = 0;
    const unsigned x = kept(WHOLE_CELLS ? P::lane_x() : first_real() / 2);
    const unsigned part = WHOLE_CELLS ? 0 : kept(first_real() % 2);
    const unsigned y_at = kept(P::TENSOR ? P::warp_y() + lane_id() / 4 : P::first_row());
    real *cells;
    tile_place place;
    uint32_t rows[P::ROWS], across[2];

    __device__ static unsigned first_real()
    {
        return P::lane_x() + (P::TENSOR ? P::warp_x() : 0);
    }

    __device__ spreader(const pass_args &args, column_task task, uint32_t transform)
    {
        const bool side = task.side != NO_SIDE;
        const int64_t first =
            side ? (int64_t(transform) * args.side_count + task.side) * args.columns.side_cells
                 : transform * args.columns.cells;
        cells = static_cast<real *>(side ? args.sides : args.cells) + 2 * first + part;
        place =
            side ? tile_place::on_side(args.columns) : tile_place::on_grid(args.columns, task.tile);
#pragma unroll
        for (int row = 0; row < P::ROWS; row++)
            rows[row] = P::DIM == 3 ? place.row_at(P::first_row() + row) : 0;
#pragma unroll
        for (int half = 0; half < 2; half++)
            across[half] = P::DIM == 1 ? x + half * SECOND_X : place.cell_at(x + half * SECOND_X);
    }

    __device__ void weigh_on_x(weights &point, real (&line)[2]) const
    {
        const complex &value = point.z().extra;
        line[0] = point.reals[x] * (WHOLE_CELLS ? value.re : (&value.re)[part]);
        line[1] = point.reals[x + SECOND_X] * (WHOLE_CELLS ? value.im : (&value.re)[part]);
    }

    __device__ void add_four(weights *batch, int first, int end)
    {
        const int own = first + int(lane_id() % 4);
        weights &point = batch[min(own, end - 1)];
        const auto z = point.z();
        const real y = own < end ? point.reals[weights::Y_AT + y_at] : 0;
        real line[2];
        weigh_on_x(point, line);
#pragma unroll
        for (int k = 0; k < P::PLANES; k++)
            multiply_doubles(sums[k], line[0], line[1], y * z.weights[k]);
    }

    __device__ void add_one(weights &point)
    {
        const auto &z = point.z();
        real line[2];
        weigh_on_x(point, line);
        run_of<real, P::ROWS> y = {1};
        if constexpr (P::DIM == 3)
            y = point.rows(y_at);
#pragma unroll
        for (int k = 0; k < P::PLANES; k++)
#pragma unroll
            for (int row = 0; row < P::ROWS; row++)
#pragma unroll
                for (int half = 0; half < 2; half++)
                    sums[k][row][half] +=
                        line[half] * y.items[row] * (P::DIM == 1 ? 1 : z.weights[k]);
    }

    __device__ void add(weights *batch, int first, int end)
    {
        if constexpr (P::TENSOR) {
#pragma unroll 1
            for (int i = first; i < end; i += 4)
                add_four(batch, i, end);
        } else {
#pragma unroll P::POINTS_UNROLLED
            for (int i = first + P::copy(); i < end; i += P::COPIES)
                add_one(batch[i]);
        }
    }

    __device__ real *cell_at(int at, int row, int half) const
    {
        if constexpr (P::DIM == 1)
            return cells + 2 * place.on_line(at, across[half]);
        else
            return cells_after<sizeof(complex)>(cells + 2 * place.plane_at(at),
                                                rows[row] + across[half]);
    }

    __device__ void flush_row(int at, int row)
    {
        real(&pair)[2] = sums[0][row];
#pragma unroll
        for (int distance = P::X; distance < P::X * P::COPIES; distance *= 2)
#pragma unroll
            for (real &sum : pair)
                sum += __shfl_xor_sync(ALL_LANES, sum, distance);
        const bool first = P::copy() == 0;
        if constexpr (WHOLE_CELLS) {
            add_pair_if(first && (pair[0] != 0 || pair[1] != 0), cell_at(at, row, 0), pair);
        } else {
#pragma unroll
            for (int half = 0; half < 2; half++)
                add_if(first && pair[half] != 0, cell_at(at, row, half), pair[half]);
        }
    }

    /* Adds the patch's first planes to the grid, and moves the others up. */
    __device__ void flush(int planes)
    {
#pragma unroll 1
        for (int at = plane; at < plane + planes; at++)
#pragma unroll
            for (int row = 0; row < P::ROWS; row++) {
                flush_row(at, row);
#pragma unroll
                for (int k = 0; k < P::PLANES; k++)
#pragma unroll
                    for (int half = 0; half < 2; half++)
                        sums[k][row][half] = k + 1 < P::PLANES ? sums[k + 1][row][half] : 0;
            }
    }

    __device__ void move_to(int next, int points)
    {
        const bool full = P::SINGLE && terms >= LONGEST_SUM;
        if (next != plane || full) {
            flush(full ? P::PLANES : min(next - plane, P::PLANES));
            plane = next;
            terms = 0;
        }
        terms += points;
    }
};

template <typename P>
__device__ inline void spread(const pass_args &args)
{
    using complex = typename P::complex;
    __shared__ typename spreader<P>::weights memory[WARP];
    auto *batch = kept(memory);
    const uint32_t transform = blockIdx.x / args.task_count;
    const column_task task = args.tasks[blockIdx.x % args.task_count];
    if (task.count == 0)
        return;
    const complex *values = static_cast<complex *>(args.values) + transform * args.batch_stride;
    prefetch_values<P>(args, task, values);
    const bool has_values = P::warp() == P::WARPS - 1;

    /* A value's address is in its record, so that word is loaded two batches ahead. */
    record_words<P> words;
    uint32_t position = *record_at(args, task, lane_id());
    complex value = {};
    const auto load = [&](uint32_t point) {
        words.load(args, record_at(args, task, point));
        if (has_values) {
            value = values[position * args.value_stride];
            position = *record_at(args, task, point + WARP);
        }
    };
    load(lane_id());
    spreader<P> patch(args, task, transform);
    patch.plane = __shfl_sync(ALL_LANES, words.plane(), 0);
    for (uint32_t first = 0; first < task.count; first += WARP) {
        const uint32_t point = first + lane_id();
        const int plane = words.plane();
        find_weights<true>(args, words, batch[lane_id()]);
        if (has_values && args.weights && point < task.count)
            value = value.times(static_cast<const complex *>(args.weights)[task.first + point],
                                args.conjugate);
        if (has_values)
            batch[lane_id()].z().extra = value;
        if (first + WARP < task.count)
            load(point + WARP);
        __syncthreads();
        for_each_run(plane, int(min(WARP, task.count - first)), [&](int next, int from, int end) {
            patch.move_to(next, end - from);
            patch.add(batch, from, end);
        });
        __syncthreads();
    }
    patch.flush(P::PLANES);
}

#endif
