/* Keys that order costs and break their ties, and a block's search for the least of them. */
#ifndef RAFTER_VPQ_KEYS_CUH
#define RAFTER_VPQ_KEYS_CUH

#include "gpu/device.cuh"

constexpr uint64_t NO_KEY = UINT64_MAX;

/* Adding 0 makes one zero of the two. */
__device__ inline uint32_t rank_of(float cost)
{
    const uint32_t bits = __float_as_uint(__fadd_rn(cost, 0));
    return bits >> 31 ? ~bits : bits | 1U << 31;
}

__device__ inline uint64_t key_of(float cost, uint32_t number)
{
    return uint64_t(rank_of(cost)) << 32 | number;
}

/* A radix selection, from the highest digit. It lives in shared memory. */
struct selection {
    static constexpr unsigned DIGITS = 256;
    static constexpr unsigned LANE_DIGITS = DIGITS / WARP;

    uint32_t counts[DIGITS];
    uint32_t digit, below;

    /* The first warp finds the digit of the wanted key. */
    __device__ void choose_digit(uint32_t wanted)
    {
        uint32_t own = 0;
        for (unsigned i = 0; i < LANE_DIGITS; i++)
            own += counts[lane_id() * LANE_DIGITS + i];
        uint32_t lower = warp_inclusive_sum(own) - own;
        for (unsigned i = lane_id() * LANE_DIGITS; i < (lane_id() + 1) * LANE_DIGITS;
             lower += counts[i++])
            if (lower < wanted && wanted <= lower + counts[i]) {
                digit = i;
                below = lower;
            }
    }

    /* A bound that the wanted least keys do not exceed, and the others do. NO_KEY alone may repeat,
     * and is above the bound. The block has DIGITS threads or more, and all of them call this. */
    template <typename Keys>
    __device__ uint64_t bound(Keys key_at, uint32_t count, uint32_t wanted)
    {
        if (count <= wanted)
            return NO_KEY - 1;
        uint64_t prefix = 0;
        for (int shift = 56;; shift -= 8) {
            __syncthreads();
            if (threadIdx.x < DIGITS)
                counts[threadIdx.x] = 0;
            __syncthreads();
            for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
                const uint64_t high = key_at(i) >> shift;
                if (high / DIGITS == prefix)
                    atomicAdd(&counts[high % DIGITS], 1);
            }
            __syncthreads();
            if (warp_id() == 0)
                choose_digit(wanted);
            __syncthreads();
            prefix = prefix * DIGITS + digit;
            wanted -= below;
            if (counts[digit] == wanted || shift == 0)
                return min(((prefix + 1) << shift) - 1, NO_KEY - 1);
        }
    }
};

#endif
