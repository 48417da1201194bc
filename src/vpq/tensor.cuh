/* Finds the nearest codeword of up to 16 values with the tensor cores.
 *
 * Values are split into high and low float16 halves. Each takes four places of k: high by high, low
 * by high, high by low, and a spare. Three spares add the codeword's squared length, and the fourth
 * a little over the residual's, so a sum is a squared distance, and positive. A thread only finds
 * which group of 8 has the least, and the row's own lane measures those 8 in float32. */
#ifndef RAFTER_VPQ_TENSOR_CUH
#define RAFTER_VPQ_TENSOR_CUH

#include "gpu/mma.cuh"
#include "gpu/wgmma.cuh"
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

            const float their_shift = __shfl_sync(ALL_LANES, shift, int(i), 4);
            const float spare = own == 3 ? their_shift : own == 0 ? float(NORM_FACTOR) : 1;
#pragma unroll
            for (unsigned step = 0; step < STEPS; step++) {
                const float value =
                    residuals.at<float>(residuals.fellow_line(i), place * STEPS + step, own) *
                    scale;
                const uint32_t second = pack_pair<__half>(value, step == 0 ? spare : 0);
                halves[i / 2][step][i % 2] =
                    pack_pair<__half>(value, value - unpack_pair<__half>(second, false));
                halves[i / 2][step][2 + i % 2] = second;
            }
        }
    }

    /* Lowers the keys of a product's two rows by this thread's groups. The sums are in the order of
     * gpu/wgmma.cuh, for the codewords from first on. */
    template <unsigned COUNT>
    __device__ static void lower(int (&keys)[2], const float (&sums)[COUNT], uint32_t first)
    {
#pragma unroll
        for (unsigned i = 0; i < COUNT / GROUP; i++) {
            const auto sum = [&](unsigned j) {
                return __float_as_int(sums[i / 2 * 2 * GROUP + j / 2 * 4 + i % 2 * 2 + j % 2]);
            };
            const int least =
                min(min(min(min(sum(0), sum(1)), sum(2)), min(min(sum(3), sum(4)), sum(5))),
                    min(sum(6), sum(7)));
            keys[i % 2] = min(keys[i % 2], (least & ~GROUP_MASK) |
                                               int(first / GROUP + i / 2 * 4 + lane_id() % 4));
        }
    }

    __device__ static void score_by_warp(int (&keys)[2][2], const fragments &halves,
                                         uint32_t book_halves, uint32_t codewords)
    {
        const uint32_t own =
            book_halves + 16 * (lane_id() / 8 % 2 * codewords + lane_id() / 16 * 8 + lane_id() % 8);
#pragma unroll 1
        for (uint32_t first = 0; first < codewords; first += LEAST_CODEWORDS) {
            float sums[2][4][4] = {};
#pragma unroll
            for (unsigned i = 0; i < 2 * STEPS; i++) {
                uint32_t words[4];
                load_matrices<false>(words,
                                     own + 16 * (i / 2 * 2 * codewords + first + i % 2 * 16));
#pragma unroll
                for (unsigned j = 0; j < 4; j++)
                    mma<__half>(sums[j / 2][i % 2 * 2 + j % 2], halves[j / 2][i / 2],
                                words[j % 2 ? 2 : 0], words[j % 2 ? 3 : 1]);
            }
            lower(keys[0], bit_cast<piece<16>>(sums[0]).items, first);
            lower(keys[1], bit_cast<piece<16>>(sums[1]).items, first);
        }
    }

    template <unsigned N>
    __device__ static void score_by_warpgroup(int (&keys)[2][2], const fragments &halves,
                                              uint32_t book_halves, uint32_t codewords)
    {
        const uint64_t words = wgmma_plain_descriptor(book_halves, codewords);
        uint32_t first = 0;
#pragma unroll 1
        do {
#pragma unroll
            for (unsigned i = 0; i < 2; i++) {
                float sums[N / 2];
                wgmma_begin();
#pragma unroll
                for (unsigned step = 0; step < STEPS; step++)
                    wgmma(sums, halves[i][step], words + uint64_t(2 * step * codewords + first),
                          step > 0);
                wgmma_commit();
                wgmma_wait<0>();
                wgmma_hold(sums);
                lower(keys[i], sums, first);
            }
            first += N;
        } while (first < codewords);
    }

    /* The least key of this lane's own row, among four lanes. */
    __device__ static int own_key(const int (&keys)[2][2])
    {
        const bool odd = lane_id() & 1;
        const bool upper = lane_id() & 2;
        const int low = min(odd ? keys[0][1] : keys[0][0],
                            __shfl_xor_sync(ALL_LANES, odd ? keys[0][0] : keys[0][1], 1));
        const int high = min(odd ? keys[1][1] : keys[1][0],
                             __shfl_xor_sync(ALL_LANES, odd ? keys[1][0] : keys[1][1], 1));
        return min(upper ? high : low, __shfl_xor_sync(ALL_LANES, upper ? low : high, 2));
    }

    __device__ static uint32_t nearest_group(const book<LEN> &words, const fragments &halves)
    {
        const uint32_t book_halves = shared_address(words.runs() + size_t(STEPS * words.codewords));
        int keys[2][2] = {{INT32_MAX, INT32_MAX}, {INT32_MAX, INT32_MAX}};
        if constexpr (!ON_HOPPER)
            score_by_warp(keys, halves, book_halves, words.codewords);
        else if (words.codewords == LEAST_CODEWORDS)
            score_by_warpgroup<LEAST_CODEWORDS>(keys, halves, book_halves, LEAST_CODEWORDS);
        else
            score_by_warpgroup<2 * LEAST_CODEWORDS>(keys, halves, book_halves, words.codewords);
        /* If every sum was a NaN, the key may name a group that does not exist. */
        return own_key(keys) & (words.codewords / GROUP - 1);
    }

    __device__ static uint32_t nearest(const book_table & /*table*/, const book<LEN> &words,
                                       const stage &residuals, unsigned place,
                                       uint32_t /*subspace*/)
    {
        const float scale = words.header().scale;
        piece<LEN> residual = residuals.read<LEN>(residuals.own_line, place, scale);
        float squares = 0;
#pragma unroll
        for (const float value : residual.items)
            squares = fmaf(value, value, squares);
        fragments halves;
        split(halves, residuals, place, scale, squares);
        const uint32_t first = nearest_group(words, halves) * GROUP;
        /* Reading a long one again takes less than holding it. */
        if (LEN > 4)
            residual = residuals.read<LEN>(residuals.own_line, place, scale);
        uint32_t least = UINT32_MAX;
        /* Each of 8 lanes starts elsewhere in its group, so they never meet in a bank. */
#pragma unroll
        for (unsigned i = 0; i < GROUP; i++) {
            const uint32_t code = (first + lane_id() % GROUP) ^ i;
            least = min(least, (words.distance(residual, code) & ~(GROUP - 1)) | code % GROUP);
        }
        /* The sums are off by up to 2^-19 of squares, which matters only this close to a codeword.
         */
        const bool close = least >= GROUP && __uint_as_float(least) < 0x1p-12F * (squares + 4);
        return words.settle(first + least % GROUP, close || !(squares < LARGEST), residuals, place);
    }
};

#endif
