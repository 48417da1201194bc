/* Orders each table's entries by row, keeping their order within a row.
 *
 * A radix sort from the lowest digit (radix.cuh), over only the bits that the table needs. A table
 * that fits one block stays in shared memory between passes. One that fits a cluster trades its
 * digit counts there, and also takes one launch. A longer one takes three launches a pass.
 * Bound by the latency of shared memory and barriers. */
#include "index/radix.cuh"

extern __shared__ uint4 dynamic_shared[];

namespace
{

using sort_list = record_list<MEDIUM_LIST_BYTES>;

__device__ exchange_area &shared_area()
{
    return *reinterpret_cast<exchange_area *>(dynamic_shared);
}

__device__ unsigned tile_count(const sort_record &table)
{
    return (uint32_t(table.indices.count) + TILE_ENTRIES - 1) / TILE_ENTRIES;
}

/* The keys that a pass writes; its positions follow them. The last pass writes the first pair. */
__device__ uint32_t *written_by(const sort_record &table, unsigned pass)
{
    return table.entries + (table.passes - 1 - pass) % 2 * table.indices.count * 2;
}

/* An index as a key. One that is out of range stays so: a table has fewer than 2^31 rows. */
__device__ uint32_t narrowed(int32_t index)
{
    return uint32_t(index);
}

__device__ uint32_t narrowed(int64_t index)
{
    return index >> 32 ? PADDING : uint32_t(index);
}

/* Returns a bit for each item whose index is out of range. */
__device__ unsigned load_indices(const sort_record &table, const sort_tile &tile, items &own)
{
    const char *at = index_address(table.indices, tile.position(0));
    const int64_t step = WARP * table.indices.stride;
    with_index_loader(table.indices, [&](auto load) {
#pragma unroll
        for (unsigned i = 0; i < ITEMS; i++, at += step)
            own[i] = {i < tile.real_count() ? narrowed(load(at)) : PADDING, tile.position(i)};
    });
    unsigned bad = 0;
#pragma unroll
    for (unsigned i = 0; i < ITEMS; i++)
        if (i < tile.real_count() && own[i].key >= uint32_t(table.indices.rows)) {
            own[i].key = uint32_t(table.indices.rows);
            bad |= 1U << i;
        }
    return bad;
}

__device__ void load_entries(const sort_record &table, const sort_tile &tile, unsigned pass,
                             items &own)
{
    const uint32_t *keys = written_by(table, pass - 1) + tile.position(0);
    const uint32_t *positions = keys + table.indices.count;
#pragma unroll
    for (size_t i = 0; i < ITEMS; i++)
        own[i] = i < tile.real_count()
                     ? entry{__ldcg(keys + i * WARP), __ldcg(positions + i * WARP)}
                     : entry{PADDING, 0};
}

__device__ void reload_from_shared(const sort_tile &tile, items &own)
{
    const entry *entries = shared_area().entries + tile.place(0);
#pragma unroll
    for (size_t i = 0; i < ITEMS; i++)
        if (tile.handles(i))
            own[i] = entries[i * WARP];
    __syncthreads();
}

__device__ void write_entries(const radix_pass &step, const sort_record &table)
{
    uint32_t *keys = written_by(table, step.pass);
    step.write(keys, keys + table.indices.count);
}

/* What the first pass does besides sorting. */
__device__ void prepare_sum(const list_head &head, const sort_record &table, const sort_tile &tile,
                            unsigned bad, unsigned number, unsigned tiles)
{
    if (bad)
        note_bad_index(head, FAULT_ADD_INDEX, table.indices, tile.position(__ffs(int(bad)) - 1));
#pragma unroll 1
    for (int64_t i = int64_t(number) * SORT_THREADS + threadIdx.x; i < table.arrival_count;
         i += int64_t(tiles) * SORT_THREADS)
        table.arrivals[i] = 0;
}

/* Whether the whole table is in order as it came. */
__device__ bool already_sorted(const sort_record &table, const sort_tile &tile, unsigned bad,
                               const items &own)
{
    __shared__ uint32_t tile_disordered;
    uint32_t last = 0;
    if (lane_id() == 0 && tile.real_count() > 0 && tile.position(0) > 0)
        with_index_loader(table.indices, [&](auto load) {
            last = narrowed(load(index_address(table.indices, tile.position(0) - 1)));
        });
    bool disordered = bad != 0;
#pragma unroll
    for (const entry &item : own) {
        const uint32_t left = __shfl_sync(ALL_LANES, item.key, int((lane_id() - 1) % WARP));
        disordered |= item.key < (lane_id() == 0 ? last : left);
        last = left;
    }
    disordered = __syncthreads_or(disordered);
    if (cluster_size() == 1)
        return !disordered;
    if (threadIdx.x == 0)
        tile_disordered = disordered;
    cluster_sync_shared();
    return !__any_sync(ALL_LANES, cluster_read(&tile_disordered, lane_id() % cluster_size()) != 0);
}

__device__ void write_unmoved(const sort_record &table, const sort_tile &tile, const items &own)
{
    uint32_t *keys = table.entries + tile.position(0);
    uint32_t *positions = keys + table.indices.count;
#pragma unroll
    for (size_t i = 0; i < ITEMS; i++)
        if (i < tile.real_count()) {
            keys[i * WARP] = own[i].key;
            positions[i * WARP] = own[i].position;
        }
}

__device__ digit_share share_in_cluster(const digit_tables &digits, unsigned number)
{
    if (cluster_size() == 1)
        return {0, digits.counts[threadIdx.x]};
    cluster_sync_shared();
    digit_share share{};
    /* Two at a time: the cluster's size is even, and there are no registers for more. */
#pragma unroll 1
    for (unsigned block = 0; block < cluster_size(); block += 2) {
        const uint32_t first = cluster_read(&digits.counts[threadIdx.x], block);
        const uint32_t second = cluster_read(&digits.counts[threadIdx.x], block + 1);
        share.before += (block < number ? first : 0) + (block + 1 < number ? second : 0);
        share.total += first + second;
    }
    return share;
}

__device__ void sort_in_cluster(const sort_record &table, const sort_tile &tile, unsigned number,
                                items &own)
{
    __shared__ digit_tables digits;
#pragma unroll 1
    for (unsigned pass = 0;; pass++) {
        radix_pass step{shared_area(), digits, tile, pass};
        step.rank_in_warps(own);
        step.order(own, share_in_cluster(digits, number));
        const bool last = pass + 1 == table.passes;
        if (cluster_size() == 1 && !last) {
            reload_from_shared(tile, own);
            continue;
        }
        write_entries(step, table);
        if (last)
            return;
        cluster_sync();
        load_entries(table, tile, pass + 1, own);
    }
}

/* Returns a bit for each item whose index is out of range. */
__device__ unsigned load_for_pass(const sort_record &table, const sort_tile &tile, unsigned pass,
                                  items &own)
{
    if (pass == 0)
        return load_indices(table, tile, own);
    load_entries(table, tile, pass, own);
    return 0;
}

} // namespace

extern "C" __global__ void __launch_bounds__(SORT_THREADS, 2)
    index_sort_cluster(const __grid_constant__ sort_list list)
{
    unsigned number = 0;
    const auto &table = list.find<sort_record>(number);
    const sort_tile tile(table, number);
    wait_for_previous_kernel();
    let_next_kernel_start();
    items own;
    const unsigned bad = load_indices(table, tile, own);
    prepare_sum(list.head, table, tile, bad, number, cluster_size());
    if (already_sorted(table, tile, bad, own))
        write_unmoved(table, tile, own);
    else
        sort_in_cluster(table, tile, number, own);
    /* A block must outlive the others' reads of its shared memory. Each has used what it read. */
    cluster_sync_shared();
}

/* Counts each tile's digits. */
extern "C" __global__ void __launch_bounds__(SORT_THREADS, 2)
    index_sort_count(const __grid_constant__ sort_list list)
{
    __shared__ uint32_t counts[SORT_DIGITS];
    unsigned number = 0;
    const auto &table = list.find<sort_record>(number);
    const sort_tile tile(table, number);
    counts[threadIdx.x] = 0;
    wait_for_previous_kernel();
    let_next_kernel_start();
    items own;
    const unsigned bad = load_for_pass(table, tile, list.head.pass, own);
    if (list.head.pass == 0)
        prepare_sum(list.head, table, tile, bad, number, tile_count(table));
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < ITEMS; i++)
        if (i < tile.real_count())
            atomicAdd(&counts[digit_of(own[i].key, list.head.pass)], 1);
    __syncthreads();
    table.digit_counts[number * SORT_DIGITS + threadIdx.x] = counts[threadIdx.x];
}

/* Replaces each count by the sum over earlier tiles, and appends the totals. A lane owns a digit,
 * and a warp a stretch of the tiles. */
extern "C" __global__ void __launch_bounds__(SORT_THREADS, 2)
    index_sort_scan(const __grid_constant__ sort_list list)
{
    __shared__ uint32_t stretch_sums[SORT_WARPS][WARP];
    unsigned block = 0;
    const sort_record &table = list.find<sort_record>(block);
    uint32_t *counts = table.digit_counts + size_t(block) * WARP + lane_id();
    const unsigned tiles = tile_count(table);
    const unsigned begin = tiles * warp_id() / SORT_WARPS;
    const unsigned end = tiles * (warp_id() + 1) / SORT_WARPS;
    wait_for_previous_kernel();
    let_next_kernel_start();
    uint32_t sum = 0;
#pragma unroll 8
    for (unsigned i = begin; i < end; i++)
        sum += counts[size_t(i) * SORT_DIGITS];
    stretch_sums[warp_id()][lane_id()] = sum;
    __syncthreads();
    sum = 0;
    for (unsigned warp = 0; warp < warp_id(); warp++)
        sum += stretch_sums[warp][lane_id()];
#pragma unroll 8
    for (unsigned i = begin; i < end; i++) {
        const uint32_t count = counts[size_t(i) * SORT_DIGITS];
        counts[size_t(i) * SORT_DIGITS] = sum;
        sum += count;
    }
    if (warp_id() == SORT_WARPS - 1)
        counts[size_t(tiles) * SORT_DIGITS] = sum;
}

extern "C" __global__ void __launch_bounds__(SORT_THREADS, 2)
    index_sort_scatter(const __grid_constant__ sort_list list)
{
    __shared__ digit_tables digits;
    unsigned number = 0;
    const auto &table = list.find<sort_record>(number);
    const sort_tile tile(table, number);
    wait_for_previous_kernel();
    let_next_kernel_start();
    items own;
    load_for_pass(table, tile, list.head.pass, own);
    const digit_share share{table.digit_counts[number * SORT_DIGITS + threadIdx.x],
                            table.digit_counts[tile_count(table) * SORT_DIGITS + threadIdx.x]};
    radix_pass step{shared_area(), digits, tile, list.head.pass};
    step.rank_in_warps(own);
    step.order(own, share);
    write_entries(step, table);
}
