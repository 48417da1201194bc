/* Moving a patch between a warpgroup's registers and global memory.
 *
 * A patch is PATCH_ROWS rows by 64 columns of the output. As the product is transposed, a thread's
 * value 4j + 2h + e is in row 8j + e and column 8h, counted from the thread's corner. */
#ifndef RAFTER_ADDMM_PATCH_CUH
#define RAFTER_ADDMM_PATCH_CUH

#include "addmm/records.h"
#include "gpu/product.cuh"
#include "gpu/vector.cuh"

constexpr unsigned PATCH_COLS = WGMMA_BLOCK;
constexpr unsigned PATCH_VALUES = PATCH_ROWS * PATCH_COLS / WARPGROUP;
constexpr unsigned PATCH_BYTES = PATCH_ROWS * BOX_LINE_BYTES;

__device__ constexpr unsigned value_row(unsigned i)
{
    return i % PATCH_VALUES / 4 * 8 + i % 2;
}

__device__ constexpr unsigned value_half(unsigned i)
{
    return i / 2 % 2;
}

struct thread_place {
    unsigned warp, lane;
};

/* Read anew at each call, or what follows from it would hold registers through the whole kernel. */
__device__ inline thread_place place_in_group()
{
    unsigned thread = 0;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    return {thread / WARP % (WARPGROUP / WARP), thread % WARP};
}

/* A part's patches are numbered row by row. */
template <typename Shape>
__device__ inline origin patch_origin(origin part, unsigned patch)
{
    return {part.row + patch / Shape::BLOCKS * PATCH_ROWS,
            part.col + patch % Shape::BLOCKS * PATCH_COLS, part.split};
}

__device__ inline origin thread_corner(origin patch)
{
    const thread_place own = place_in_group();
    return {patch.row + own.lane % 4 * 2, patch.col + own.warp * 16 + own.lane / 4, patch.split};
}

/* A thread moves 8 values at a time between its registers and 16 rows of a 16-bit box. */
constexpr unsigned GROUP_BYTES = 16 * BOX_LINE_BYTES;

/* Where in those rows this lane points. The shuffle keeps it in one register, not in its parts. */
__device__ inline uint32_t matrix_row()
{
    const thread_place own = place_in_group();
    const unsigned row = own.lane / 16 * 8 + own.lane % 8;
    const unsigned piece = own.warp * 2 + own.lane / 8 % 2;
    return __shfl_xor_sync(ALL_LANES, row * BOX_LINE_BYTES + (piece ^ own.lane % 8) * 16, 0);
}

template <typename T>
__device__ inline void stage_patch(uint32_t row, const float *values)
{
#pragma unroll
    for (unsigned group = 0; group < PATCH_VALUES / 8; group++) {
        uint32_t pairs[4];
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            pairs[i] = pack_pair<T>(values[8 * group + 2 * i], values[8 * group + 2 * i + 1]);
        store_matrices_transposed(row + group * GROUP_BYTES, pairs);
    }
}

/* A patch of a matrix with any strides. PLAIN says that the patch is whole, its rows are contiguous
 * and their stride is small, which saves two instructions in three. */
template <typename Item, bool PLAIN>
struct patch_view {
    const matrix &where;
    char *first;
    int rows, cols;

    /* From this thread's own corner. */
    __device__ patch_view(const matrix &whole, uint32_t m, uint32_t n, origin corner)
        : where(whole),
          first(whole.data + corner.row * whole.row_stride + corner.col * whole.col_stride),
          rows(int(m - corner.row)), cols(int(n - corner.col))
    {
    }

    __device__ bool has(unsigned row, unsigned col) const
    {
        return PLAIN || (int(row) < rows && int(col) < cols);
    }

    __device__ Item &at(unsigned row, unsigned col) const
    {
        const int64_t row_stride = PLAIN ? int32_t(where.row_stride) : where.row_stride;
        const int64_t col_stride = PLAIN ? int64_t(sizeof(Item)) : where.col_stride;
        return *reinterpret_cast<Item *>(first + int(row) * row_stride + int(col) * col_stride);
    }
};

/* Calls body with PLAIN as a constant, for a slice that ends with this patch. */
template <typename Item, typename Body>
__device__ inline void with_plainness(const matrix &where, uint32_t m, uint32_t n, origin last,
                                      Body body)
{
    if (where.col_stride == sizeof(Item) && where.row_stride == int32_t(where.row_stride) &&
        last.row + PATCH_ROWS <= m && last.col + PATCH_COLS <= n)
        body(std::true_type());
    else
        body(std::false_type());
}

/* Calls visit(i, element) for each value i of a slice that lies inside the matrix. */
template <typename Item, typename Shape, unsigned COUNT, typename Visit>
__device__ inline void visit_slice(const matrix &where, uint32_t m, uint32_t n, origin part,
                                   unsigned patch, Visit visit)
{
    const origin last = patch_origin<Shape>(part, patch + COUNT / PATCH_VALUES - 1);
    const origin corner = thread_corner(patch_origin<Shape>(part, patch));
    with_plainness<Item>(where, m, n, last, [&](auto plain) {
        const patch_view<Item, plain.value> view(where, m, n, corner);
#pragma unroll
        for (unsigned i = 0; i < COUNT; i++) {
            const origin offset = patch_origin<Shape>({}, i / PATCH_VALUES);
            const unsigned row = offset.row + value_row(i);
            const unsigned col = offset.col + 8 * value_half(i);
            if (view.has(row, col))
                visit(i, view.at(row, col));
        }
    });
}

/* Does store_box's job for any strides. A warp writes runs of 32 elements of a row. */
__device__ inline void store_staged_by_hand(const matrix &to, uint32_t m, uint32_t n, origin patch,
                                            uint32_t box)
{
    constexpr unsigned ROWS = PATCH_ROWS / (WARPGROUP / WARP);
    const thread_place own = place_in_group();
    const uint32_t from = box + own.warp * ROWS * BOX_LINE_BYTES + own.lane * 2;
    with_plainness<uint16_t>(to, m, n, patch, [&](auto plain) {
        const patch_view<uint16_t, plain.value> view(
            to, m, n, {patch.row + own.warp * ROWS, patch.col + own.lane, 0});
#pragma unroll
        for (unsigned col = 0; col < PATCH_COLS; col += WARP) {
            uint16_t items[ROWS];
#pragma unroll
            for (unsigned row = 0; row < ROWS; row++)
                items[row] = load_shared_half(((from + col * 2) ^ row * 16) + row * BOX_LINE_BYTES);
#pragma unroll
            for (unsigned row = 0; row < ROWS; row++)
                if (view.has(row, col))
                    view.at(row, col) = items[row];
        }
    });
}

#endif
