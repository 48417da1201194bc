/* What spreading and interpolating share: a patch's dimensions, and the kernel's weights.
 *
 * A block takes its points a batch at a time. First a lane has a point, and leaves its weights in
 * shared memory. Then every thread reads those that fall on its own cells, point after point. */
#ifndef RAFTER_NUFFT_PATCH_CUH
#define RAFTER_NUFFT_PATCH_CUH

#include "nufft/cells.cuh"

/* Aligned so that it moves in the widest words that divide it. */
template <typename real, int N>
struct alignas(N * sizeof(real) % 16 == 0 ? 16
               : N % 2 == 0               ? 8
                                          : sizeof(real)) run_of {
    real items[N];
};

/* Keeps a value in a register, which ptxas would otherwise work out again in the inner loop. */
__device__ inline unsigned kept(unsigned value)
{
    return __shfl_sync(ALL_LANES, value, int(lane_id()));
}

template <typename T>
__device__ inline T *kept(T *shared)
{
    return static_cast<T *>(__cvta_shared_to_generic(kept(shared_address(shared))));
}

/* One instruction, where the compiler would take several to add each of a plane's rows anew. */
template <int BYTES, typename T>
__device__ inline T *cells_after(T *plane, uint32_t cells)
{
    T *place = nullptr;
    asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(place) : "r"(cells), "n"(BYTES), "l"(plane));
    return place;
}

template <typename real_, int DIM_, int WIDTH_>
struct patch {
    using real = real_;
    using complex = complex_of<real>;
    static constexpr int DIM = DIM_, WIDTH = WIDTH_;
    static constexpr bool SINGLE = sizeof(real) == 4;
    static constexpr patch_shape SHAPE = patch_shape_of(DIM, SINGLE, WIDTH);
    static constexpr int X = SHAPE.lanes_x, LANES_Y = SHAPE.lanes_y, ROWS = SHAPE.rows;
    static constexpr int Y = LANES_Y * ROWS, PLANES = DIM == 1 ? 1 : WIDTH;
    static constexpr int THREADS = patch_threads(SHAPE), WARPS = THREADS / WARP;
    static constexpr int COPIES = THREADS / (X * LANES_Y);
    /* Warp w finds the weights of axes w, w + WARPS and so on. */
    static constexpr int WARP_AXES = (DIM + WARPS - 1) / WARPS;
    static constexpr int FRACTION = fraction_bits(DIM);
    static constexpr int POINTS_UNROLLED = SINGLE ? 2 : 1;

    /* Hopper's tensor cores double its rate, and take several points at once. A warp then has 8 by
     * 8 cells, in the layout of multiply_doubles. */
    static constexpr bool TENSOR = ON_HOPPER && !SINGLE && DIM == 3 && ROWS == 2;

    __device__ static int warp()
    {
        return WARPS == 1 ? 0 : int(warp_id());
    }
    __device__ static int copy()
    {
        return COPIES == 1 ? 0 : int(threadIdx.x / (X * LANES_Y));
    }
    __device__ static unsigned warp_x()
    {
        return warp_id() % (X / 8) * 8;
    }
    __device__ static unsigned warp_y()
    {
        return warp_id() / (X / 8) * 8;
    }
    __device__ static unsigned lane_x()
    {
        return TENSOR ? warp_x() + lane_id() / 4 : threadIdx.x % X;
    }
    __device__ static unsigned first_row()
    {
        return TENSOR ? warp_y() + lane_id() % 4 * 2 : threadIdx.x / X % LANES_Y * ROWS;
    }

    /* The fewest registers, of those that change a multiprocessor's number of warps, that hold the
     * patch and these many besides. */
    static constexpr int registers(int besides)
    {
        constexpr int steps[] = {64, 72, 80, 96, 128, 168};
        for (const int step : steps)
            if (PLANES * ROWS * int(sizeof(complex)) / 4 + besides <= step)
                return step;
        return 255;
    }
};

/* sums[16, 8] += a[16, 4] b[4, 8], on Hopper. Lane 4g + t has a[g + 8h, t] and b[t, g], and its sum
 * [e][h] is at [g + 8h, 2t + e]. */
__device__ inline void multiply_doubles(double (&sums)[2][2], double a_low, double a_high, double b)
{
    asm volatile(
        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+d"(sums[0][0]), "+d"(sums[1][0]), "+d"(sums[0][1]), "+d"(sums[1][1])
        : "d"(a_low), "d"(a_high), "d"(b));
}

/* A point's weights. Those on x and y are padded with zeros to the patch. Its size is an odd number
 * of 16 bytes, so that lanes write theirs to different banks. */
template <typename P, typename Extra>
struct point_weights {
    using real = typename P::real;
    struct alignas(16) along_z {
        real weights[P::PLANES];
        Extra extra;
    };
    static constexpr int WORD = 16 / sizeof(real);
    static constexpr int Y_AT = P::X, Z_AT = Y_AT + (P::DIM == 3) * (P::Y + WORD - 1) / WORD * WORD;
    static constexpr int REALS = ((Z_AT / WORD + sizeof(along_z) / 16) | 1) * WORD;

    alignas(16) real reals[REALS];

    __device__ along_z &z()
    {
        return *reinterpret_cast<along_z *>(reals + Z_AT);
    }

    __device__ run_of<real, P::ROWS> rows(unsigned first) const
    {
        return *reinterpret_cast<const run_of<real, P::ROWS> *>(reals + Y_AT + first);
    }
};

/* The words of a record that this warp needs. They are loaded a batch ahead. */
template <typename P>
struct record_words {
    uint32_t high[P::WARP_AXES], low[P::WARP_AXES], last;

    __device__ void load(const pass_args &args, const uint32_t *record)
    {
        last = record[P::DIM];
#pragma unroll
        for (int i = 0; i < P::WARP_AXES; i++) {
            const int axis = min(P::warp() + i * P::WARPS, P::DIM - 1);
            high[i] = record[1 + axis];
            if constexpr (!P::SINGLE)
                low[i] = record[1 + P::DIM + (args.columns.low_bits == 32 ? axis : 0)];
        }
    }

    __device__ int plane() const
    {
        return int((last >> P::FRACTION) / (P::DIM == 1 ? P::X - P::WIDTH + 1 : 1));
    }

    __device__ unsigned cell(int i) const
    {
        const unsigned cell = high[i] >> P::FRACTION;
        return P::DIM == 1 ? cell % (P::X - P::WIDTH + 1) : cell;
    }

    /* The middle of the range that the bits stand for. */
    __device__ typename P::real offset(const pass_args &args, int i, int axis) const
    {
        constexpr int CELL = 32 - P::FRACTION;
        if constexpr (P::SINGLE) {
            return float(int32_t(high[i] << CELL ^ (1U << 31 | 1U << (CELL - 1)))) * 0x1p-31F;
        } else {
            const uint32_t bits = args.columns.low_bits;
            const uint32_t unit = 1U << (32 - bits);
            const uint32_t rest = (low[i] << axis * bits % 32 & -unit) | unit >> 1;
            const uint64_t fraction = (uint64_t(high[i]) << 32 | rest) << CELL;
            return double(int64_t(fraction ^ 1ULL << 63)) * 0x1p-63;
        }
    }
};

/* A lane past the task's end repeats its last point. */
__device__ inline const uint32_t *record_at(const pass_args &args, column_task task, uint32_t point)
{
    return args.records +
           uint64_t(task.first + min(point, task.count - 1)) * args.columns.record_words;
}

/* A weight and its mirror image share the even and the odd powers of one polynomial. If the cells
 * were unrolled in double precision, ptxas would keep every coefficient in a register throughout.
 */
template <typename P>
__device__ inline void evaluate_kernel(const pass_args &args, typename P::real offset,
                                       typename P::real *weights)
{
    using real = typename P::real;
    constexpr int TERMS = NUFFT_TERMS(P::WIDTH, P::SINGLE);
    const real square = offset * offset;
    constexpr int CELLS_UNROLLED = P::SINGLE ? P::WIDTH : 1;
#pragma unroll CELLS_UNROLLED
    for (int cell = 0; cell < (P::WIDTH + 1) / 2; cell++) {
        real sums[2];
#pragma unroll
        for (int term = 0; term < TERMS; term++) {
            const real factor =
                P::SINGLE ? args.horner.single[term][cell] : real(args.horner.wide[term][cell]);
            real &sum = sums[(TERMS - 1 - term) % 2];
            sum = term < 2 ? factor : sum * square + factor;
        }
        if (P::SINGLE && 2 * cell + 1 == P::WIDTH) {
            weights[cell] = sums[0];
        } else {
            weights[cell] = sums[0] + offset * sums[1];
            weights[P::WIDTH - 1 - cell] = sums[0] - offset * sums[1];
        }
    }
}

template <int COUNT, typename real>
__device__ inline void clear_reals(real *reals)
{
#pragma unroll
    for (int i = 0; i < COUNT; i += 16 / sizeof(real))
        *reinterpret_cast<run_of<real, 16 / sizeof(real)> *>(reals + i) = {};
}

/* Writes this warp's axes of one point. Unless PAD_X, the weights on x start the row. */
template <bool PAD_X, typename P, typename Extra>
__device__ inline void find_weights(const pass_args &args, const record_words<P> &words,
                                    point_weights<P, Extra> &point)
{
    using layout = point_weights<P, Extra>;
#pragma unroll
    for (int i = 0; i < P::WARP_AXES; i++) {
        const int axis = P::warp() + i * P::WARPS;
        if (axis >= P::DIM)
            break;
        unsigned first = axis == 0 ? 0 : layout::Z_AT;
        if (axis == 0 && PAD_X) {
            clear_reals<P::X>(point.reals);
            first = words.cell(i);
        } else if (axis == 1 && P::DIM == 3) {
            clear_reals<P::Y>(point.reals + layout::Y_AT);
            first = layout::Y_AT + words.cell(i);
        }
        /* The compiler must not take the two types of store for different memory. */
        asm volatile("" ::: "memory");
        evaluate_kernel<P>(args, words.offset(args, i, axis), point.reals + first);
    }
}

/* A round's tasks run at about the same time, and their records have the same range of positions as
 * their values. So together they bring all of those into L2, in order. That also spares a wait for
 * memory on writing a part of a sector. */
template <typename P>
__device__ inline void prefetch_values(const pass_args &args, column_task task,
                                       const typename P::complex *values)
{
    constexpr uint32_t SECTOR_VALUES = 32 / sizeof *values;
    if (args.in_rounds)
#pragma unroll 1
        for (uint32_t i = threadIdx.x * SECTOR_VALUES; i < task.count;
             i += P::THREADS * SECTOR_VALUES)
            prefetch_to_l2(values + task.first + i);
}

/* Calls run(plane, first, end) for each run of a batch's points that share a plane. Lane i has
 * point i's. */
template <typename Run>
__device__ inline void for_each_run(int plane, int count, Run run)
{
    if (int(lane_id()) >= count)
        plane = INT32_MAX;
    for (int done = 0; done < count;) {
        const int next = __shfl_sync(ALL_LANES, plane, done);
        const int end = __popc(__ballot_sync(ALL_LANES, plane <= next));
        run(next, done, end);
        done = end;
    }
}

#endif
