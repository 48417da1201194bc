/* Finds the nearest codeword on a line or a plane among the four that can win in the point's cell.
 */
#ifndef RAFTER_VPQ_CELLS_CUH
#define RAFTER_VPQ_CELLS_CUH

#include "vpq/book.cuh"

template <unsigned LEN_>
struct cell_finder {
    static constexpr unsigned LEN = LEN_;

    /* A shared book's grid follows it in shared memory. Otherwise they are too many, and stay in
     * L2. */
    __device__ static uint32_t look_up(const book_table &table, const book<LEN> &words,
                                       uint32_t subspace, uint32_t cell)
    {
        if (table.count == 1)
            return reinterpret_cast<const uint32_t *>(words.bytes + table.book_bytes)[cell];
        const auto *grids = reinterpret_cast<const uint32_t *>(table.books + size_t(table.count) *
                                                                                 table.book_bytes);
        return __ldg(grids + (subspace * table.cells + cell));
    }

    __device__ static uint32_t nearest(const book_table &table, const book<LEN> &words,
                                       const stage &residuals, unsigned place, uint32_t subspace)
    {
        const book_header header = words.header();
        const piece<LEN> residual = residuals.read<LEN>(residuals.own_line, place, header.scale);
        const float half_side = 0.5F * float(table.side);
        bool inside = true;
        uint32_t cell = 0;
#pragma unroll
        for (unsigned i = 0; i < LEN; i++) {
            const float t = (residual.items[i] - header.middle[i]) * header.sharpness[i];
            inside &= fabsf(t) < float(GRID_REACH);
            cell = cell * table.side +
                   min(__float2uint_rz(fmaf(t * rsqrtf(fmaf(t, t, 1)), half_side, half_side)),
                       table.side - 1);
        }
        const uint32_t codes = look_up(table, words, subspace, cell);
        uint32_t least = UINT32_MAX;
#pragma unroll
        for (unsigned i = 0; i < CELL_CODES; i++)
            least = min(least,
                        (words.distance(residual, codes >> 8 * i & 0xff) & ~(CELL_CODES - 1U)) | i);
        return words.settle(codes >> 8 * (least % CELL_CODES) & 0xff,
                            !inside || codes == CELL_OVERFLOW, residuals, place);
    }
};

#endif
