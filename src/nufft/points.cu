/* Surveys the caller's points, sorts them into records, and shares them among tasks.
 *
 * It is a counting sort, in which a thread owns a point. Lanes with the same key share one atomic,
 * so a crowd does not queue. Bound by the scattered writes of the records. */
#include "nufft/cells.cuh"

__device__ inline double coordinate(const point_lines &points, int axis, int64_t point)
{
    const coordinate_line line = points.axes[axis];
    return points.single ? static_cast<const float *>(line.data)[point * line.stride]
                         : static_cast<const double *>(line.data)[point * line.stride];
}

__device__ inline line_extent widest(line_extent a, line_extent b)
{
    return {a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high, min(a.bad, b.bad)};
}

/* A thread past the end repeats the last point. */
template <typename real>
__device__ inline line_extent survey_line(coordinate_line line, int64_t count)
{
    constexpr int AT_ONCE = 64 / sizeof(real);
    constexpr int64_t STEP = int64_t(SURVEY_BLOCKS) * POINT_THREADS;
    real low = INFINITY;
    real high = -INFINITY;
    int64_t bad = INT64_MAX;
    for (int64_t first = blockIdx.x % SURVEY_BLOCKS * POINT_THREADS + threadIdx.x; first < count;
         first += AT_ONCE * STEP) {
        real x[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            x[i] = static_cast<const real *>(
                line.data)[min(first + i * STEP, count - 1) * line.stride];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            low = fmin(low, x[i]);
            high = fmax(high, x[i]);
            if (!isfinite(x[i]))
                bad = min(bad, min(first + i * STEP, count - 1));
        }
    }
    return {low, high, bad};
}

extern "C" __global__
__launch_bounds__(POINT_THREADS) void survey_points(const __grid_constant__ survey_args args)
{
    __shared__ line_extent found[POINT_THREADS];
    const coordinate_line line = args.points.axes[blockIdx.x / SURVEY_BLOCKS];
    line_extent own = args.points.single ? survey_line<float>(line, args.points.count)
                                         : survey_line<double>(line, args.points.count);
    found[threadIdx.x] = own;
    for (unsigned half = POINT_THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            found[threadIdx.x] = own = widest(own, found[threadIdx.x + half]);
    }
    if (threadIdx.x == 0)
        args.extents[blockIdx.x] = own;
}

/* A product is quicker than a division, and is exact for any grid that fits in memory. */
__device__ inline uint32_t quotient(int64_t cell, double per_divisor)
{
    return uint32_t((double(cell) + 0.5) * per_divisor);
}

struct filed_point {
    uint32_t key;
    uint32_t cells[NUFFT_MAX_DIM]; /* In the tile, from x on. */
    double offsets[NUFFT_MAX_DIM];
};

template <int DIM>
__device__ inline filed_point place_point(const sort_args &args, uint32_t point, const double *x)
{
    const columns &all = args.columns;
    int64_t firsts[DIM];
    filed_point filed;
#pragma unroll
    for (int i = 0; i < DIM; i++) {
        const int axis = DIM - 1 - i;
        const nufft_spot spot =
            nufft_locate(&args.grid, &args.mapping, axis,
                         args.mapping.periodic ? nufft_fold_any(x[axis]) : x[axis]);
        firsts[i] = spot.first;
        filed.offsets[i] = spot.offset;
    }
    const uint32_t column_x = quotient(firsts[0], args.per_column_x);
    const uint32_t column_y = DIM == 3 ? quotient(firsts[DIM / 2], args.per_column_y) : 0;
    const int64_t plane = DIM == 1 ? column_x : firsts[DIM - 1];
    const uint32_t layer = quotient(plane, args.per_tile_planes);
    const uint32_t tile_plane = uint32_t(plane) - layer * all.tile_planes;
    const uint32_t tile =
        DIM == 1 ? layer : (layer * all.across_y + column_y) * all.across_x + column_x;
    filed.key = (point / args.round_points * all.tiles + tile) * all.tile_planes + tile_plane;
    filed.cells[0] = uint32_t(firsts[0]) - column_x * all.column_x;
    filed.cells[1] = uint32_t(firsts[DIM / 2]) - column_y * all.column_y;
    filed.cells[DIM - 1] = DIM == 1 ? tile_plane * all.column_x + filed.cells[0] : tile_plane;
    return filed;
}

constexpr uint32_t NO_PLACE = UINT32_MAX;

/* A store costs as much for a word as for a sector. So where no one store takes a record, the lanes
 * exchange words until each record's are side by side. */
template <int WORDS>
__device__ inline void store_record(uint32_t *records, uint32_t place, const uint32_t *words)
{
    if constexpr (WORDS == 2 || WORDS == 4) {
        word<4 * WORDS> whole;
        memcpy(&whole, words, sizeof whole);
        if (place != NO_PLACE)
            reinterpret_cast<word<4 * WORDS> *>(records)[place] = whole;
    } else {
        __shared__ uint32_t exchanged[POINT_THREADS * WORDS];
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            exchanged[threadIdx.x * WORDS + i] = words[i];
        __syncwarp();
#pragma unroll
        for (unsigned i = 0; i < WORDS; i++) {
            const unsigned item = i * WARP + lane_id();
            const uint32_t to = __shfl_sync(ALL_LANES, place, int(item / WORDS));
            if (to != NO_PLACE)
                records[uint64_t(to) * WORDS + item % WORDS] =
                    exchanged[warp_id() * WARP * WORDS + item];
        }
    }
}

/* A round's first threads bring its records into L2, where a part of a sector is quick to write. */
__device__ inline void prefetch_records(const sort_args &args, uint32_t point)
{
    const uint64_t first = point - point % args.round_points;
    const uint64_t end = min(first + args.round_points, uint64_t(args.points.count));
    const uint64_t word = first * args.columns.record_words + (point - first) * 8;
    if (args.round_points < args.points.count && word < end * args.columns.record_words)
        prefetch_to_l2(args.records + word);
}

template <int DIM>
__device__ inline void write_record(const sort_args &args, uint32_t place, uint32_t point,
                                    const filed_point &filed)
{
    constexpr int FRACTION = fraction_bits(DIM);
    constexpr int SHARED_BITS = 32 / DIM;
    uint32_t words[1 + 2 * DIM] = {point};
    uint32_t lows = 0;
#pragma unroll
    for (int i = 0; i < DIM; i++) {
        /* The conversion saturates, so an offset that rounded past either end does no harm. */
        const uint64_t fraction =
            __double2ull_rz((filed.offsets[i] + 1) * 0x1p63) >> (32 - FRACTION);
        words[1 + i] = filed.cells[i] << FRACTION | uint32_t(fraction >> 32);
        words[1 + DIM + i] = uint32_t(fraction);
        lows |= uint32_t(fraction) >> (32 - SHARED_BITS) << (32 - (i + 1) * SHARED_BITS);
    }
    if (args.columns.low_bits == 0) {
        store_record<1 + DIM>(args.records, place, words);
    } else if (args.columns.low_bits == 32) {
        store_record<1 + 2 * DIM>(args.records, place, words);
    } else {
        words[1 + DIM] = lows;
        store_record<2 + DIM>(args.records, place, words);
    }
}

__device__ inline void write_weight(const sort_args &args, uint32_t place, const double *x)
{
    double sine = 0;
    double cosine = 0;
    sincospi(nufft_fold_any(nufft_phase(&args.grid, &args.mapping, x)) * (1 / NUFFT_PI), &sine,
             &cosine);
    const double gain = nufft_gain(&args.grid, &args.mapping, x);
    if (args.grid.single)
        static_cast<float2 *>(args.weights)[place] = {float(gain * cosine), float(gain * sine)};
    else
        static_cast<double2 *>(args.weights)[place] = {gain * cosine, gain * sine};
}

/* One kernel both counts and files, so that the two agree on every key. */
template <int DIM>
__device__ inline void sort_points(const sort_args &args)
{
    const uint32_t point = blockIdx.x * POINT_THREADS + threadIdx.x;
    const bool present = point < args.points.count;
    if (args.records && present)
        prefetch_records(args, point);
    double x[NUFFT_MAX_DIM] = {};
#pragma unroll
    for (int axis = 0; axis < DIM; axis++)
        x[axis] = coordinate(args.points, axis, present ? point : 0);
    const filed_point filed = place_point<DIM>(args, point, x);
    const unsigned alike = __match_any_sync(ALL_LANES, present ? filed.key : NO_PLACE);
    const unsigned rank = __popc(alike & lower_lanes());
    const bool leads = present && rank == 0;
    if (!args.records) {
        if (leads)
            atomicAdd(args.counts + filed.key, __popc(alike));
        return;
    }
    const uint32_t first = leads ? atomicAdd(args.counts + filed.key, __popc(alike)) : 0;
    const uint32_t place = __shfl_sync(ALL_LANES, first, __ffs(int(alike)) - 1) + rank;
    write_record<DIM>(args, present ? place : NO_PLACE, point, filed);
    if (args.weights && present)
        write_weight(args, place, x);
}

#define SORT_KERNEL(dim)                                                                           \
    extern "C" __global__ __launch_bounds__(POINT_THREADS) void sort_points_##dim(                 \
        const __grid_constant__ sort_args args)                                                    \
    {                                                                                              \
        sort_points<dim>(args);                                                                    \
    }
SORT_KERNEL(1)
SORT_KERNEL(2)
SORT_KERNEL(3)
