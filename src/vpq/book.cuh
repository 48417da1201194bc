/* Exact distances to the codewords of a book in shared memory. */
#ifndef RAFTER_VPQ_BOOK_CUH
#define RAFTER_VPQ_BOOK_CUH

#include "vpq/stage.cuh"

template <unsigned LEN>
struct book {
    static constexpr unsigned RUN = LEN < 4 ? LEN : 4;

    const char *bytes;
    uint32_t codewords;

    __device__ book_header header() const
    {
        return *reinterpret_cast<const book_header *>(bytes);
    }

    __device__ const piece<RUN> *runs() const
    {
        return reinterpret_cast<const piece<RUN> *>(bytes + sizeof(book_header));
    }

    /* As bits, which order distances as their values do, and put a NaN last. */
    __device__ uint32_t distance(const piece<LEN> &residual, uint32_t code) const
    {
        float sum = 0;
#pragma unroll
        for (unsigned i = 0; i < LEN; i += RUN) {
            const piece<RUN> run = runs()[i / RUN * codewords + code];
#pragma unroll
            for (unsigned j = 0; j < RUN; j++) {
                const float difference = residual.items[i + j] - run.items[j];
                sum = fmaf(difference, difference, sum);
            }
        }
        return __float_as_uint(sum);
    }

    /* For each lane in doubt, the whole warp tries every codeword. The others keep their codes. */
    __device__ uint32_t settle(uint32_t code, bool doubtful, const stage &residuals,
                               unsigned place) const
    {
#pragma unroll 1
        for (uint32_t lanes = __ballot_sync(ALL_LANES, doubtful); lanes != 0; lanes &= lanes - 1) {
            const unsigned lane = __ffs(int(lanes)) - 1;
            const piece<LEN> residual =
                residuals.read<LEN>(stage::line_of(lane), place, header().scale);
            uint32_t least = UINT32_MAX;
            uint32_t nearest = 0;
#pragma unroll 1
            for (uint32_t other = lane_id(); other < codewords; other += WARP) {
                const uint32_t found = distance(residual, other);
                nearest = found < least ? other : nearest;
                least = min(least, found);
            }
            nearest = warp_min(least == warp_min(least) ? nearest : UINT32_MAX);
            code = lane_id() == lane ? nearest : code;
        }
        return code;
    }
};

#endif
