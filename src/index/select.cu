/* Gathers rows from a list of tables.
 *
 * A block owns one chunk of a few consecutive output rows, and a thread the same piece of
 * SELECT_ROWS of them, so narrow rows fill a warp. Stores are marked as streaming, which keeps
 * table rows in L2 for repeated indices. Bound by memory bandwidth. */
#include "index/records.cuh"

namespace
{

constexpr int BLOCKS_PER_SM = ON_HOPPER ? 5 : 4;
constexpr int64_t NO_ROW = -1;

template <int BYTES>
__device__ void copy_pieces(const row_map &map, const column &own,
                            const int64_t (&rows)[SELECT_ROWS], int64_t position, int count)
{
    word<BYTES> pieces[SELECT_ROWS];
#pragma unroll
    for (int i = 0; i < SELECT_ROWS; i++) {
        const auto *from =
            reinterpret_cast<const word<BYTES> *>(own.from + rows[i] * map.from_stride);
        pieces[i] = rows[i] != NO_ROW ? __ldg(from) : word<BYTES>{};
    }
    char *to = own.to + position * map.to_stride;
#pragma unroll
    for (int i = 0; i < SELECT_ROWS; i++, to += own.slots * map.to_stride)
        if (i < count)
            store_streaming<BYTES>(to, pieces[i]);
}

/* Rows past count are row 0, which every table has. Returns the first that is bad, or -1. */
__device__ int load_rows(const index_vector &indices, int64_t position, unsigned step, int count,
                         int64_t (&rows)[SELECT_ROWS])
{
    const char *at = index_address(indices, position);
    with_index_loader(indices, [&](auto load) {
#pragma unroll
        for (int i = 0; i < SELECT_ROWS; i++, at += step * indices.stride)
            rows[i] = i < count ? load(at) : 0;
    });
    int bad = -1;
#pragma unroll
    for (int i = SELECT_ROWS - 1; i >= 0; i--)
        if (!in_table(indices, rows[i])) {
            rows[i] = NO_ROW;
            bad = i;
        }
    return bad;
}

template <int LIST_BYTES>
__device__ void select_rows(const record_list<LIST_BYTES> &list)
{
    unsigned block = 0;
    const auto &table = list.template find<select_record>(block);
    const unsigned tile = block / table.map.chunks;
    const unsigned chunk = block - tile * table.map.chunks;
    const column own = find_column(table.map, list.axes(), chunk, SELECT_THREADS);
    const unsigned tile_rows = own.slots * SELECT_ROWS;
    const int64_t position = int64_t(tile) * tile_rows + own.slot;
    const int64_t left = table.indices.count - position;
    if (!own.active || left <= 0)
        return;
    const int count = left >= tile_rows ? SELECT_ROWS : int((unsigned(left) - 1) / own.slots + 1);
    int64_t rows[SELECT_ROWS];
    const int bad = load_rows(table.indices, position, own.slots, count, rows);
    if (table.map.piece_bytes == 16)
        copy_pieces<16>(table.map, own, rows, position, count);
    else if (table.map.piece_bytes == 8)
        copy_pieces<8>(table.map, own, rows, position, count);
    else if (table.map.piece_bytes == 4)
        copy_pieces<4>(table.map, own, rows, position, count);
    else if (table.map.piece_bytes == 2)
        copy_pieces<2>(table.map, own, rows, position, count);
    else
        copy_pieces<1>(table.map, own, rows, position, count);
    if (bad >= 0 && own.lane == 0)
        note_bad_index(list.head, FAULT_SELECT_INDEX, table.indices,
                       position + int64_t(bad * own.slots));
}

} // namespace

#define SELECT_KERNEL(name, bytes)                                                                 \
    extern "C" __global__ void __launch_bounds__(SELECT_THREADS, BLOCKS_PER_SM)                    \
        name(const __grid_constant__ record_list<bytes> list)                                      \
    {                                                                                              \
        select_rows(list);                                                                         \
    }

SELECT_KERNEL(index_select_small, SMALL_LIST_BYTES)
SELECT_KERNEL(index_select_medium, MEDIUM_LIST_BYTES)
SELECT_KERNEL(index_select_large, LARGE_LIST_BYTES)
