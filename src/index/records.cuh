/* Reading a launch's list, in a kernel. */
#ifndef RAFTER_INDEX_RECORDS_CUH
#define RAFTER_INDEX_RECORDS_CUH

#include "gpu/device.cuh"
#include "gpu/fault.cuh"
#include "index/records.h"

template <int BYTES>
struct record_list {
    list_head head;
    uint32_t first_block[(BYTES - sizeof(list_head)) / sizeof(uint32_t)];

    template <typename T>
    __device__ const T *at(unsigned bytes) const
    {
        return reinterpret_cast<const T *>(reinterpret_cast<const char *>(this) + bytes);
    }

    /* This block's table, and its number among that table's blocks. */
    template <typename Record>
    __device__ const Record &find(unsigned &block) const
    {
        unsigned low = 0;
        for (unsigned high = head.count; high - low > 1;) {
            const unsigned middle = (low + high) / 2;
            if (first_block[middle] <= blockIdx.x)
                low = middle;
            else
                high = middle;
        }
        block = blockIdx.x - first_block[low];
        return at<Record>(head.records_at)[low];
    }

    __device__ const row_axis *axes() const
    {
        return at<row_axis>(head.axes_at);
    }
};

/* A thread's share of a chunk: one piece, of every slots-th row from slot on. */
struct column {
    const char *from;
    char *to;
    unsigned lane, slot, slots;
    bool active;
};

__device__ inline column find_column(const row_map &map, const row_axis *axes, unsigned chunk,
                                     unsigned threads)
{
    column own{map.from, map.to};
    own.slot = threadIdx.x / map.lanes;
    own.lane = threadIdx.x - own.slot * map.lanes;
    own.slots = threads / map.lanes;
    uint64_t rest = uint64_t(chunk) * map.lanes + own.lane;
    row_axis axis{map.run_pieces, map.piece_bytes, map.piece_bytes};
#pragma unroll 1
    for (unsigned i = 0; i < map.axis_count; i++) {
        const auto step = int64_t(rest % uint64_t(axis.length));
        rest /= uint64_t(axis.length);
        own.from += step * axis.from_stride;
        own.to += step * axis.to_stride;
        axis = axes[map.first_axis + i];
    }
    own.from += int64_t(rest) * axis.from_stride;
    own.to += int64_t(rest) * axis.to_stride;
    own.active = rest < uint64_t(axis.length) && own.slot < own.slots;
    return own;
}

__device__ inline const char *index_address(const index_vector &indices, int64_t position)
{
    return indices.data + position * indices.stride;
}

/* One index, at any alignment. */
__device__ inline int64_t load_index(const index_vector &indices, const char *at)
{
    return indices.bytes == 4 ? load_bytewise<int32_t>(at) : load_bytewise<int64_t>(at);
}

/* Calls body with a function that loads the index at an address. The choice of function stays
 * outside the body's loop, so that the loop's loads are all in flight together. */
template <typename Body>
__device__ inline void with_index_loader(const index_vector &indices, Body body)
{
    if ((uint64_t(indices.data) & (indices.bytes - 1)) != 0)
        body([&](const char *at) { return load_index(indices, at); });
    else if (indices.bytes == 4)
        body([](const char *at) { return *reinterpret_cast<const int32_t *>(at); });
    else
        body([](const char *at) { return *reinterpret_cast<const int64_t *>(at); });
}

__device__ inline bool in_table(const index_vector &indices, int64_t index)
{
    return uint64_t(index) < uint64_t(indices.rows);
}

__device__ inline void note_bad_index(const list_head &head, fault_kind kind,
                                      const index_vector &indices, int64_t position)
{
    const int64_t index = load_index(indices, index_address(indices, position));
    note_fault(head.faults, {kind, indices.group, position, index, indices.rows});
}

#endif
