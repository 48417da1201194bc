/* Finds the nearest codeword of 3 to 16 values with the tensor cores.
 *
 * Values are split into high and low float16 halves. Each takes four places of k: high by high, low
 * by high, high by low, and a spare. Three spares add the codeword's squared length, and the fourth
 * a little over the residual's, so a sum is a squared distance, and positive. A thread only finds
 * which group of 8 has the least, and the row's own lane measures those 8 in float32. */
#ifndef RAFTER_VPQ_TENSOR_CUH
#define RAFTER_VPQ_TENSOR_CUH

#include "gpu/mma.cuh"
#include "vpq/book.cuh"

template <unsigned LEN_>
struct tensor_finder {
    static constexpr unsigned LEN = LEN_;
    static constexpr unsigned STEPS = LEN / 4;
    static constexpr unsigned GROUP = 8;
    static constexpr int GROUP_MASK = MOST_CODEWORDS / GROUP - 1;
    /* A residual with a greater squared length does not fit float16. */
    static constexpr float LARGEST = 0x1p24F;

    /* Four lanes have the rows that they own. Row i is in product i / 2. */
    using fragments = uint32_t[2][STEPS][4];

    __device__ static void split(fragments &halves, const stage &residuals, unsigned place,
                                 float scale, float squares)
    {
        const unsigned own = lane_id() % 4;
        const float shift = fmaf(squares, (1 + 0x1p-9F) / SHIFT_FACTOR, 0x1p-19F);
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            const unsigned line = lane_id() - own + i;
            const float their_shift = __shfl_sync(ALL_LANES, shift, int(line));
            const float spare = own == 3 ? their_shift : own == 0 ? float(NORM_FACTOR) : 1;
#pragma unroll
            for (unsigned step = 0; step < STEPS; step++) {
                const float value = residuals.value(line, place * LEN + 4 * step + own) * scale;
                const uint32_t second = pack_pair<__half>(value, step == 0 ? spare : 0);
                halves[i / 2][step][i % 2] =
                    pack_pair<__half>(value, value - unpack_pair<__half>(second, false));
                halves[i / 2][step][2 + i % 2] = second;
            }
        }
    }

    /* Lowers each row's key by this thread's group of the next 32 codewords. */
    __device__ static void score_group(int (&keys)[4], const fragments &halves, const uint4 *from,
                                       int group)
    {
        float sums[2][4][4] = {};
#pragma unroll
        for (unsigned step = 0; step < STEPS; step++)
#pragma unroll
            for (unsigned block = 0; block < 4; block += 2) {
                const uint4 words = from[size_t((2 * step + block / 2) * WARP)];
#pragma unroll
                for (unsigned i = 0; i < 2; i++) {
                    mma<__half>(sums[i][block], halves[i][step], words.x, words.y);
                    mma<__half>(sums[i][block + 1], halves[i][step], words.z, words.w);
                }
            }
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            int least = __float_as_int(sums[i / 2][0][i % 2 * 2]);
#pragma unroll
            for (unsigned j = 1; j < GROUP; j++)
                least = min(least, __float_as_int(sums[i / 2][j / 2][i % 2 * 2 + j % 2]));
            keys[i] = min(keys[i], (least & ~GROUP_MASK) | group);
        }
    }

    /* The least key of this lane's own row, among four lanes. */
    __device__ static int own_key(const int (&keys)[4])
    {
        const bool odd = lane_id() & 1;
        const bool upper = lane_id() & 2;
        const int low =
            min(odd ? keys[1] : keys[0], __shfl_xor_sync(ALL_LANES, odd ? keys[0] : keys[1], 1));
        const int high =
            min(odd ? keys[3] : keys[2], __shfl_xor_sync(ALL_LANES, odd ? keys[2] : keys[3], 1));
        return min(upper ? high : low, __shfl_xor_sync(ALL_LANES, upper ? low : high, 2));
    }

    __device__ static uint32_t nearest_group(const book<LEN> &words, const fragments &halves)
    {
        const uint4 *from =
            reinterpret_cast<const uint4 *>(words.runs() + size_t(STEPS * words.codewords)) +
            lane_id();
        int keys[4] = {INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX};
#pragma unroll 1
        for (uint32_t band = 0; band < words.codewords / GROUP;
             band += 4, from += size_t(2 * STEPS * WARP))
            score_group(keys, halves, from, int(band + lane_id() % 4));
        /* If every sum was a NaN, the key may name a group that does not exist. */
        return own_key(keys) & (words.codewords / GROUP - 1);
    }

    __device__ static uint32_t nearest(const book_table & /*table*/, const book<LEN> &words,
                                       const stage &residuals, unsigned place,
                                       uint32_t /*subspace*/)
    {
        const float scale = words.header().scale;
        const piece<LEN> residual = residuals.read<LEN>(lane_id(), place, scale);
        float squares = 0;
#pragma unroll
        for (const float value : residual.items)
            squares = fmaf(value, value, squares);
        fragments halves;
        split(halves, residuals, place, scale, squares);
        const uint32_t first = nearest_group(words, halves) * GROUP;
        uint32_t least = UINT32_MAX;
        /* Each of 8 lanes starts elsewhere in its group, so they never meet in a bank. */
#pragma unroll
        for (unsigned i = 0; i < GROUP; i++) {
            const unsigned member = i ^ lane_id() % GROUP;
            least = min(least, (words.distance(residual, first + member) & ~(GROUP - 1)) | member);
        }
        /* The sums are off by up to 2^-19 of squares, which matters only this close to a codeword.
         */
        const bool close = least >= GROUP && __uint_as_float(least) < 0x1p-12F * (squares + 4);
        return words.settle(first + least % GROUP, close || !(squares < LARGEST), residuals, place);
    }
};

#endif
