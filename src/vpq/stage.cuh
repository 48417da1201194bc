/* A warp's 32 rows of residuals, 16 values at a time, in shared memory.
 *
 * Four lanes load 64 bytes of a row together, and then each lane works on a row of its own. */
#ifndef RAFTER_VPQ_STAGE_CUH
#define RAFTER_VPQ_STAGE_CUH

#include "vpq/rows.cuh"

template <unsigned LEN>
using piece = vector<float, LEN>;

struct stage {
    static constexpr unsigned QUARTER_BYTES = 16 * WARP;

    const coder_params &params;
    char *memory;
    uint32_t first_row; /* Of the four that this lane helps to load. */
    uint32_t own_line;  /* The place of its own. */
    uint32_t label;

    __device__ stage(const coder_params &given, void *block_memory, uint32_t own_row)
        : params(given), memory(static_cast<char *>(block_memory)), first_row(own_row & ~3U),
          own_line(line_of(lane_id())),
          label(given.labels && own_row < given.x.count ? given.labels[own_row] : 0)
    {
        /* Or the compiler would derive it again at each use. */
        asm volatile("" : "+r"(own_line));
    }

    __device__ uint32_t row(unsigned i) const
    {
        return min(first_row + i, params.x.count - 1);
    }

    /* The swizzle spreads over the banks both 8 rows in a run, and every fourth row. */
    __device__ static uint32_t line_of(unsigned lane)
    {
        return warp_id() * 4 * QUARTER_BYTES + 16 * (lane ^ lane / 8);
    }

    /* The line of the four's row i. */
    __device__ uint32_t fellow_line(unsigned i) const
    {
        return own_line ^ 16 * (lane_id() % 4) ^ 16 * i;
    }

    /* A line's value 4 quarter + i, and those after it. */
    template <typename T>
    __device__ T &at(uint32_t line, unsigned quarter, unsigned i = 0) const
    {
        return *reinterpret_cast<T *>(memory + (line ^ 4 * i ^ quarter * (QUARTER_BYTES + 16)));
    }

    /* The piece at this place of a line, scaled. */
    template <unsigned LEN>
    __device__ piece<LEN> read(uint32_t line, unsigned place, float scale) const
    {
        constexpr unsigned RUN = LEN < 4 ? LEN : 4;
        piece<LEN> found;
#pragma unroll
        for (unsigned i = 0; i < LEN; i += RUN) {
            const piece<RUN> run = at<piece<RUN>>(line, (place * LEN + i) / 4, place * LEN % 4);
#pragma unroll
            for (unsigned j = 0; j < RUN; j++)
                found.items[i + j] = run.items[j] * scale;
        }
        return found;
    }

    /* Subtracts the centre from what read gives of a row. */
    template <typename Read>
    __device__ void load_with(Read read) const
    {
        float4 residuals[4];
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            residuals[i] = read(row_of(params.x, row(i)), true);
        if (params.centers) {
#pragma unroll
            for (unsigned i = 0; i < 4; i++)
                residuals[i] =
                    residuals[i] -
                    read(params.centers +
                             uint64_t(__shfl_sync(ALL_LANES, label, int(i), 4)) * params.x.width,
                         false);
        }
        __syncwarp();
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            at<float4>(fellow_line(i), lane_id() % 4) = residuals[i];
        __syncwarp();
    }

    /* Loads pieces of len values from this column on, and pads each to LEN. Under 4, those are
     * equal. */
    template <unsigned LEN>
    __device__ void load(uint32_t column, uint32_t len) const
    {
        const unsigned place = lane_id() % 4 * 4;
        if (LEN < 4 || (len == LEN && column % 4 == 0)) {
            const uint32_t own = column + place;
            load_with([&](const float *from, bool once) {
                return own >= params.x.width ? float4()
                       : once                ? load_streaming(from + own)
                                             : load_four(from + own);
            });
            return;
        }
        const uint32_t own = column + place / LEN * len + place % LEN;
        const int count = min(int(len - place % LEN), int(params.x.width - own));
        load_with([&](const float *from, bool /*once*/) {
            const auto value = [&](int i) { return i < count ? __ldg(from + own + i) : 0; };
            return float4{value(0), value(1), value(2), value(3)};
        });
    }
};

#endif
