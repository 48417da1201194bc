/* Finds a query's candidates by their codes.
 *
 * A block owns a query, or every so many groups of its lists, and a lane owns a row. The query's
 * table is in shared memory, a piece at a time if it is long. Rows that beat the bound so far go to
 * a buffer, which is cut back to the best when it grows. Bound by the table's bank conflicts. */
#include "vpq/keys.cuh"
#include "vpq/listed.cuh"

extern __shared__ uint4 scan_memory[];

/* A warp's way through the groups of a query's probes. */
struct cursor {
    const probe *next, *end;
    uint32_t place, stride;

    /* Gives this lane's first word in the group, and its probe's cost; or NULL. */
    __device__ const uint32_t *take(const device_lists &lists, float &cost)
    {
        while (next != end && place >= next->groups)
            place -= next++->groups;
        if (next == end)
            return nullptr;
        const uint32_t group = lists.members[next->start + place];
        cost = next->cost;
        place += stride;
        return lists.groups + uint64_t(group) * lists.lines * GROUP_ROWS + lane_id();
    }
};

__device__ inline float measure(const search_params &params, const uint32_t *row)
{
    const float *query = row_of(params.queries, blockIdx.x / params.parts);
    const auto decoded = decoded_reader(params.model, row);
    float cost = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < params.model.dim; i++) {
        const float difference = (query[i] - decoded(i)) * params.model.scale;
        cost += difference * difference;
    }
    return cost;
}

/* The best keys so far. The block's threads all have the same bound. */
struct shortlist {
    uint64_t *keys;
    uint32_t &count;
    selection &least;
    uint64_t bound = NO_KEY - 1;

    __device__ void offer(uint64_t key) const
    {
        if (key <= bound)
            keys[atomicAdd(&count, 1)] = key;
    }

    __device__ void offer_row(const search_params &params, const uint32_t *row, float cost) const
    {
        const bool unknown = params.model.l2 && !isfinite(cost);
        if (!row || (!unknown && rank_of(cost) > bound >> 32))
            return;
        const uint32_t position = word_at(row, LINE_POSITION);
        if (position != UINT32_MAX)
            offer(key_of(unknown ? measure(params, row) : cost, position));
    }

    /* The block has met at a barrier since its last offers, and must before its next. */
    __device__ void cut(uint32_t wanted)
    {
        const uint32_t held = count;
        bound = least.bound([&](uint32_t i) { return keys[i]; }, held, wanted);
        if (threadIdx.x == 0)
            count = 0;
        /* Those that stay move to the front, which has been read by then. */
        for (uint32_t first = 0; first < held; first += SCAN_THREADS) {
            const uint64_t key = first + threadIdx.x < held ? keys[first + threadIdx.x] : NO_KEY;
            __syncthreads();
            offer(key);
        }
        __syncthreads();
    }
};

/* The table's entries for the 32 codes that start at this line. It has zeros past pq_dim. */
template <unsigned BITS>
__device__ inline float sum_entries(const uint32_t *row, uint32_t line, uint32_t lines,
                                    const float *table)
{
    uint32_t words[BITS + 1] = {};
#pragma unroll
    for (unsigned i = 0; i < BITS; i++)
        words[i] = line + i < lines ? word_at(row, line + i) : 0;
    float sums[2] = {};
#pragma unroll
    for (unsigned i = 0; i < SPAN_STEP; i++) {
        const unsigned bit = i * BITS;
        const uint32_t code =
            __funnelshift_r(words[bit / 32], words[bit / 32 + 1], bit % 32) % (1U << BITS);
        sums[i % 2] += table[(i << BITS) + code];
    }
    return sums[0] + sums[1];
}

template <unsigned BITS>
struct query_table {
    static constexpr unsigned SPAN_VALUES = SPAN_STEP << BITS;
    static constexpr unsigned PIECE_VALUES = SCAN_TABLE_BYTES / sizeof(float);

    const search_params &params;
    const float *values;
    float *memory;

    __device__ void load(uint32_t first) const
    {
        const uint32_t count = min(params.table_values - first, PIECE_VALUES);
        __syncthreads();
        for (uint32_t i = 4 * threadIdx.x; i < count; i += 4 * SCAN_THREADS)
            copy_async<16>(memory + i, values + first + i);
        copy_async_wait();
        __syncthreads();
    }

    __device__ void add_to(float (&costs)[SCAN_GROUPS],
                           const uint32_t *const (&rows)[SCAN_GROUPS]) const
    {
        uint32_t line = LINE_CODES;
#pragma unroll 1
        for (uint32_t first = 0; first < params.table_values; first += SPAN_VALUES, line += BITS) {
            if (params.table_values > PIECE_VALUES && first % PIECE_VALUES == 0)
                load(first);
#pragma unroll
            for (unsigned i = 0; i < SCAN_GROUPS; i++)
                if (rows[i])
                    costs[i] += sum_entries<BITS>(rows[i], line, params.lists.lines,
                                                  memory + first % PIECE_VALUES);
        }
    }
};

template <unsigned BITS>
__device__ inline void scan(const search_params &params)
{
    __shared__ selection least;
    __shared__ uint32_t count;
    const uint32_t query = blockIdx.x / params.parts;
    const probe *probes = params.probes + uint64_t(query) * params.n_probes;
    cursor groups{probes, probes + params.probe_counts[query],
                  blockIdx.x % params.parts * SCAN_WARPS + warp_id(), params.parts * SCAN_WARPS};
    shortlist best{reinterpret_cast<uint64_t *>(scan_memory), count, least};
    const query_table<BITS> table{params, params.tables + uint64_t(query) * params.table_values,
                                  reinterpret_cast<float *>(best.keys + SCAN_KEYS)};
    if (threadIdx.x == 0)
        count = 0;
    if (params.table_values <= table.PIECE_VALUES)
        table.load(0);
    /* Cutting sooner tightens the bound, but takes barriers. */
    const uint32_t most = min(4 * params.candidates + SCAN_THREADS, uint32_t(VPQ_MAX_CANDIDATES));
    for (bool more = true; more;) {
        const uint32_t *rows[SCAN_GROUPS];
        float costs[SCAN_GROUPS] = {};
#pragma unroll
        for (unsigned i = 0; i < SCAN_GROUPS; i++) {
            rows[i] = groups.take(params.lists, costs[i]);
            costs[i] += rows[i] ? __uint_as_float(word_at(rows[i], LINE_COST)) : 0;
        }
        table.add_to(costs, rows);
#pragma unroll
        for (unsigned i = 0; i < SCAN_GROUPS; i++)
            best.offer_row(params, rows[i], costs[i]);
        more = __syncthreads_or(rows[SCAN_GROUPS - 1] != nullptr);
        if (__syncthreads_or(count > (more ? most : params.candidates)))
            best.cut(params.candidates);
    }
    for (uint32_t i = threadIdx.x; i < params.candidates; i += SCAN_THREADS)
        params.keys[uint64_t(blockIdx.x) * params.candidates + i] =
            i < count ? best.keys[i] : NO_KEY;
}

#define DEFINE_SCAN(bits)                                                                          \
    extern "C" __global__ void __launch_bounds__(SCAN_THREADS, 2)                                  \
        vpq_scan_##bits(const __grid_constant__ search_params params)                              \
    {                                                                                              \
        scan<bits>(params);                                                                        \
    }

DEFINE_SCAN(4)
DEFINE_SCAN(5)
DEFINE_SCAN(6)
DEFINE_SCAN(7)
DEFINE_SCAN(8)
