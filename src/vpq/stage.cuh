/* A warp's 32 rows of residuals, 16 values at a time, in shared memory.
 *
 * Four lanes load 64 bytes of a row together, and then each lane works on a row of its own. */
#ifndef RAFTER_VPQ_STAGE_CUH
#define RAFTER_VPQ_STAGE_CUH

#include "vpq/rows.cuh"

template <unsigned LEN>
using piece = vector<float, LEN>;

struct stage {
    const coder_params &params;
    float4 *memory;
    uint32_t first_row; /* Of the four that this lane helps to load. */
    uint32_t labels[4];

    __device__ stage(const coder_params &given, float4 *block_memory, uint32_t own_row)
        : params(given), memory(block_memory + size_t(warp_id() * (WARP * STAGE_VALUES / 4))),
          first_row(own_row & ~3U)
    {
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            labels[i] = params.labels ? params.labels[row(i)] : 0;
    }

    __device__ uint32_t row(unsigned i) const
    {
        return min(first_row + i, params.x.count - 1);
    }

    /* The swizzle spreads over the banks both 8 rows in a run, and every fourth row. */
    __device__ float4 &four_values(unsigned line, unsigned quarter) const
    {
        return memory[quarter * WARP + (line ^ line / 8 ^ quarter)];
    }

    __device__ float value(unsigned line, unsigned i) const
    {
        return reinterpret_cast<const float *>(&four_values(line, i / 4))[i % 4];
    }

    /* The piece at this place of a row, scaled. */
    template <unsigned LEN>
    __device__ piece<LEN> read(unsigned line, unsigned place, float scale) const
    {
        constexpr unsigned RUN = LEN < 4 ? LEN : 4;
        piece<LEN> found;
#pragma unroll
        for (unsigned i = 0; i < LEN; i += RUN) {
            const unsigned at = place * LEN + i;
            const piece<RUN> run =
                reinterpret_cast<const piece<RUN> *>(&four_values(line, at / 4))[at % 4 / RUN];
#pragma unroll
            for (unsigned j = 0; j < RUN; j++)
                found.items[i + j] = run.items[j] * scale;
        }
        return found;
    }

    __device__ void load_run(float4 (&residuals)[4], uint32_t column) const
    {
        if (column >= params.x.width)
            return;
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            residuals[i] = load_streaming(row_of(params.x, row(i)) + column);
        if (!params.centers)
            return;
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            residuals[i] = residuals[i] - load_four(params.centers +
                                                    uint64_t(labels[i]) * params.x.width + column);
    }

    /* For at most 4 values, at any alignment. */
    __device__ void load_some(float4 (&residuals)[4], uint32_t column, int count) const
    {
        const int inside = min(count, int(params.x.width - column));
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            const auto residual = [&](int j) {
                if (j >= inside)
                    return 0.F;
                const float x = __ldg(row_of(params.x, row(i)) + column + j);
                return params.centers ? x - __ldg(params.centers +
                                                  uint64_t(labels[i]) * params.x.width + column + j)
                                      : x;
            };
            residuals[i] = {residual(0), residual(1), residual(2), residual(3)};
        }
    }

    /* Loads pieces of len values from this column on, and pads each to LEN. Under 4, those are
     * equal. */
    template <unsigned LEN>
    __device__ void load(uint32_t column, uint32_t len) const
    {
        const unsigned quarter = lane_id() % 4;
        float4 residuals[4] = {};
        if (LEN < 4 || (len == LEN && column % 4 == 0))
            load_run(residuals, column + 4 * quarter);
        else
            load_some(residuals, column + 4 * quarter / LEN * len + 4 * quarter % LEN,
                      int(len - 4 * quarter % LEN));
        __syncwarp();
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            four_values(lane_id() / 4 * 4 + i, quarter) = residuals[i];
        __syncwarp();
    }
};

#endif
