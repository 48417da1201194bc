/* Cuts a table's sorted entries, and its rows, into tiles of equal work.
 *
 * An entry's weight is its place in the sorted order plus a share for each row before its own.
 * Tile t has the entries that weigh from t * tile_weight up to the next tile, and the empty rows
 * between them. So no skew and no gap can overload a block. A whole warp calls each function. */
#ifndef RAFTER_INDEX_TILES_CUH
#define RAFTER_INDEX_TILES_CUH

#include "index/records.cuh"

/* Where a tile starts. */
struct tile_edge {
    uint32_t entry, row;
    uint32_t split; /* The edge cuts a run. */
};

__device__ inline uint32_t row_weight(const sum_record &table, uint32_t row)
{
    return table.zero_rest ? row >> SUM_ROW_SHIFT : 0;
}

/* The first place from low up to high that passes a rising test, or high. Each step tries 32. */
template <typename Test>
__device__ inline uint32_t warp_search(uint32_t low, uint32_t high, Test passes)
{
    while (low < high) {
        const uint32_t step = (high - low + WARP - 1) / WARP;
        const uint32_t probe = low + (lane_id() + 1) * step - 1;
        low += step * __popc(__ballot_sync(ALL_LANES, probe < high && !passes(probe)));
        high = min(high, low + step - 1);
    }
    return low;
}

__device__ inline tile_edge find_edge(const sum_record &table, uint32_t tile)
{
    const uint32_t *keys = table.entries;
    const uint32_t weight = tile * table.tile_weight;
    const uint32_t high = min(weight, table.count);
    const uint32_t low = min(high, weight - min(weight, row_weight(table, table.rows)));
    tile_edge edge{};
    edge.entry = warp_search(low, high, [&](uint32_t entry) {
        return entry + row_weight(table, keys[entry]) >= weight;
    });
    if (table.zero_rest)
        edge.row = min((weight - edge.entry) << SUM_ROW_SHIFT, table.rows);
    if (edge.entry == 0)
        return edge;
    const uint32_t previous = keys[edge.entry - 1];
    const uint32_t next = edge.entry + lane_id();
    const unsigned overhang =
        __popc(__ballot_sync(ALL_LANES, next < table.count && keys[next] == previous));
    edge.row = min(max(edge.row, previous + 1), table.rows);
    edge.split = overhang > SUM_OVERHANG;
    edge.entry += edge.split ? 0 : overhang;
    return edge;
}

/* The first, or else the last, of the tiles that share the run which is cut where this tile starts.
 * Within a run the edges are tile_weight entries apart, so only those places need a look. */
__device__ inline uint32_t find_sharing_tile(const sum_record &table, uint32_t tile,
                                             const tile_edge &edge, bool first)
{
    const uint32_t *keys = table.entries;
    const uint32_t row = keys[edge.entry];
    const auto leaves_run_whole = [&](uint32_t further) {
        const int64_t distance = (int64_t(further) + 1) * table.tile_weight;
        const int64_t entry = edge.entry + (first ? -distance - 1 : distance + SUM_OVERHANG);
        return entry < 0 || entry >= table.count || keys[entry] != row;
    };
    uint32_t more_cuts = warp_search(0, WARP, leaves_run_whole);
    if (more_cuts == WARP)
        more_cuts = warp_search(WARP, table.tiles, leaves_run_whole);
    return first ? tile - 1 - more_cuts : tile + more_cuts;
}

#endif
