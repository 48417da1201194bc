/* Sums the grid around each point.
 *
 * A thread holds a few cells of each plane of the patch, in registers, and sums them over z and its
 * rows for every point of the task. Those parts meet in shared memory, where they are weighed on x.
 * Bound by arithmetic where the points are dense, and by L2 where they are not. */
#ifndef RAFTER_NUFFT_INTERPOLATE_CUH
#define RAFTER_NUFFT_INTERPOLATE_CUH

#include "nufft/patch.cuh"

constexpr int lowest_bit(int bits)
{
    return bits & -bits;
}

constexpr int highest_bit(int bits)
{
    return bits == lowest_bit(bits) ? bits : highest_bit(bits - lowest_bit(bits));
}

template <typename P>
struct interpolator {
    using real = typename P::real;
    using complex = typename P::complex;
    using weights = point_weights<P, unsigned>; /* With the point's first x. */

    /* A point has a part for each x that it touches, from each of these many lanes or warps on y.
     */
    static constexpr int PART_ROWS = P::TENSOR ? P::Y / 8 : P::LANES_Y;
    static constexpr int PLANE_BYTES = P::THREADS * P::ROWS * sizeof(complex);
    /* Planes that are on their way. */
    static constexpr int AHEAD = PLANE_BYTES <= 1024 ? 4 : 2;
    /* A batch is as many points as fit in the shared memory that any card gives a block. */
    static constexpr int FITTING = ((48 << 10) - AHEAD * PLANE_BYTES) /
                                   (sizeof(weights) + sizeof(complex) * PART_ROWS * (P::WIDTH + 1));
    static constexpr int BATCH = FITTING >= 32 ? 32 : FITTING >= 16 ? 16 : 8;
    /* These many threads sum a point's parts: a power of two, so that they are in one warp. */
    static constexpr int SHARES = lowest_bit(PART_ROWS | highest_bit(P::THREADS / BATCH));
    static constexpr int SHARE_ROWS = PART_ROWS / SHARES, SHARE_PITCH = SHARE_ROWS * P::WIDTH | 1;

    struct shared {
        weights batch[BATCH];
        complex parts[BATCH][SHARES][SHARE_PITCH];
        complex coming[AHEAD][P::ROWS][P::THREADS]; /* Each warp's are its own. */
    };

    complex held[P::PLANES][P::ROWS] = {};
    int plane = INT32_MIN / 2, end;
    const unsigned x = kept(P::lane_x()), y_at = kept(P::first_row());
    shared &memory;
    complex *fetched, *coming, *own_parts;
    const complex *cells;
    tile_place place;
    uint32_t rows[P::ROWS];

    __device__ interpolator(const pass_args &args, column_task task, uint32_t transform,
                            shared &memory_)
        : memory(*kept(&memory_)),
          cells(static_cast<complex *>(args.cells) + transform * args.columns.cells),
          place(tile_place::on_grid(args.columns, task.tile))
    {
        record_words<P> last;
        last.load(args, record_at(args, task, task.count));
        end = last.plane() + P::PLANES;
        const unsigned part_row = P::first_row() / (P::Y / PART_ROWS);
        own_parts =
            kept(memory_.parts[0][part_row / SHARE_ROWS] + part_row % SHARE_ROWS * P::WIDTH);
        fetched = coming = kept(memory_.coming[0][0] + threadIdx.x);
        unsigned from_x = x;
        unsigned from_y = y_at;
        if constexpr (P::TENSOR) {
            /* Neighbours on x are four lanes apart, so a lane fetches another's cells. */
            const auto slot = [&](unsigned cell, unsigned row) {
                return kept(memory_.coming[0][0] + warp_id() * WARP + row * 8 + (cell ^ 2 * row));
            };
            fetched = slot(lane_id() % 8, lane_id() / 8);
            coming = slot(lane_id() / 4, lane_id() % 4);
            from_x = P::warp_x() + lane_id() % 8;
            from_y = P::warp_y() + lane_id() / 8 * 2;
        }
#pragma unroll
        for (int row = 0; row < P::ROWS; row++)
            rows[row] = (P::DIM == 3 ? place.row_at(from_y + row) : 0) +
                        (P::DIM > 1 ? place.cell_at(from_x) : 0);
    }

    __device__ static unsigned slot_of(unsigned at, int row)
    {
        return (at % AHEAD * P::ROWS + row) * P::THREADS;
    }

    __device__ void fetch(int at)
    {
        constexpr bool ASYNC = HAS_COPY_ASYNC<sizeof(complex)>;
        const complex *from =
            P::DIM == 1 ? cells + place.on_line(at, x) : cells + place.plane_at(at);
        if (at < end) {
#pragma unroll
            for (int row = 0; row < P::ROWS; row++)
                if constexpr (ASYNC)
                    copy_async<sizeof(complex)>(fetched + slot_of(at, row),
                                                cells_after<sizeof(complex)>(from, rows[row]));
                else
                    fetched[slot_of(at, row)] = from[rows[row]];
        }
        if constexpr (ASYNC)
            copy_async_commit();
    }

    /* Between fetching and reading a slot, in either order. */
    __device__ static void order_lanes()
    {
        if constexpr (P::TENSOR)
            __syncwarp();
        asm volatile("" ::: "memory");
    }

    __device__ void move_to(int next)
    {
        if (next > plane + P::PLANES + AHEAD) {
            copy_async_wait();
            order_lanes();
            plane = next - P::PLANES;
#pragma unroll 1
            for (int at = next; at < next + AHEAD; at++)
                fetch(at);
        }
#pragma unroll 1
        for (; plane < next; plane++) {
            const int at = plane + P::PLANES;
            if constexpr (HAS_COPY_ASYNC<sizeof(complex)>)
                copy_async_wait_groups<AHEAD - 1>();
            order_lanes();
#pragma unroll
            for (int k = 0; k < P::PLANES; k++)
#pragma unroll
                for (int row = 0; row < P::ROWS; row++)
                    held[k][row] = k + 1 < P::PLANES ? held[k + 1][row] : coming[slot_of(at, row)];
            order_lanes();
            fetch(at + AHEAD);
        }
    }

    __device__ void put_part(int point, unsigned first_x, complex part)
    {
        const unsigned cell = x - first_x;
        if (cell < P::WIDTH)
            own_parts[point * SHARES * SHARE_PITCH + cell] = part;
    }

    __device__ void sum_eight(int first, int end_point)
    {
        weights &point = memory.batch[min(first + int(lane_id() / 4), end_point - 1)];
        const auto z = point.z();
        const auto y = point.rows(y_at);
        real sums[2][2] = {};
#pragma unroll
        for (int k = 0; k < P::PLANES; k++)
#pragma unroll
            for (int row = 0; row < P::ROWS; row++)
                multiply_doubles(sums, held[k][row].re, held[k][row].im,
                                 y.items[row] * z.weights[k]);
#pragma unroll
        for (int e = 0; e < 2; e++) {
            const int own = first + int(lane_id() % 4) * 2 + e;
            if (own < end_point)
                put_part(own, memory.batch[own].z().extra, {sums[e][0], sums[e][1]});
        }
    }

    __device__ void sum_one(int point)
    {
        const auto z = memory.batch[point].z();
        run_of<real, P::ROWS> y = {1};
        if constexpr (P::DIM == 3)
            y = memory.batch[point].rows(y_at);
        complex part;
#pragma unroll
        for (int row = 0; row < P::ROWS; row++) {
            complex line = held[0][row];
            if constexpr (P::DIM > 1)
                line = {line.re * z.weights[0], line.im * z.weights[0]};
#pragma unroll
            for (int k = 1; k < P::PLANES; k++)
                line.add(held[k][row], z.weights[k]);
            if (row == 0)
                part = {line.re * y.items[0], line.im * y.items[0]};
            else
                part.add(line, y.items[row]);
        }
        put_part(point, z.extra, part);
    }

    __device__ void sum(int first, int end_point)
    {
        if constexpr (P::TENSOR) {
#pragma unroll 1
            for (int i = first; i < end_point; i += 8)
                sum_eight(i, end_point);
        } else {
#pragma unroll P::POINTS_UNROLLED
            for (int i = first + P::copy(); i < end_point; i += P::COPIES)
                sum_one(i);
        }
    }

    /* All of a point's threads get its sum. */
    __device__ complex sum_parts(int point, bool present) const
    {
        complex sum = {};
        const complex *parts = memory.parts[present ? point : 0][threadIdx.x % SHARES];
#pragma unroll
        for (int cell = 0; cell < P::WIDTH; cell++) {
            complex line = parts[cell];
#pragma unroll
            for (int row = 1; row < SHARE_ROWS; row++)
                line.add(parts[row * P::WIDTH + cell], 1);
            sum.add(line, memory.batch[present ? point : 0].reals[cell]);
        }
        return {lanes_sum(sum.re, SHARES), lanes_sum(sum.im, SHARES)};
    }
};

template <typename P>
__device__ inline void interpolate(const pass_args &args)
{
    using complex = typename P::complex;
    using I = interpolator<P>;
    __shared__ typename I::shared memory;
    const uint32_t transform = blockIdx.x / args.task_count;
    const column_task task = args.tasks[blockIdx.x % args.task_count];
    if (task.count == 0)
        return;
    complex *values = static_cast<complex *>(args.values) + transform * args.batch_stride;
    prefetch_values<P>(args, task, values);
    const uint32_t own = threadIdx.x / I::SHARES;

    record_words<P> words;
    words.load(args, record_at(args, task, lane_id()));
    I patch(args, task, transform, memory);
    for (uint32_t first = 0; first < task.count; first += I::BATCH) {
        const uint32_t count = min(I::BATCH, task.count - first);
        const uint32_t position = *record_at(args, task, first + own);
        const int plane = words.plane();
        if (lane_id() < I::BATCH) {
            find_weights<false>(args, words, memory.batch[lane_id()]);
            if (P::warp() == 0)
                memory.batch[lane_id()].z().extra = words.cell(0);
        }
        words.load(args, record_at(args, task, first + I::BATCH + lane_id()));
        __syncthreads();
        for_each_run(plane, int(count), [&](int next, int from, int end) {
            patch.move_to(next);
            patch.sum(from, end);
        });
        __syncthreads();
        complex sum = {};
        if (P::warp() * WARP < I::BATCH * I::SHARES)
            sum = patch.sum_parts(int(own), own < count);
        if (own < count && threadIdx.x % I::SHARES == 0) {
            if (args.weights)
                sum =
                    sum.times(static_cast<const complex *>(args.weights)[task.first + first + own],
                              args.conjugate);
            values[position * args.value_stride] = sum;
        }
        __syncthreads();
    }
}

#endif
