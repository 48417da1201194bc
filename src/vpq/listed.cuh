/* Reading a row of the device's lists, which is given by its word of its group's first line. */
#ifndef RAFTER_VPQ_LISTED_CUH
#define RAFTER_VPQ_LISTED_CUH

#include "vpq/rows.cuh"
#include "vpq/search_records.h"

__device__ inline uint32_t word_at(const uint32_t *row, uint32_t line)
{
    return __ldg(row + size_t(line * GROUP_ROWS));
}

/* Gives a function that decodes one of the row's values. */
__device__ inline auto decoded_reader(const device_model &model, const uint32_t *row)
{
    const float *center = model.centers + uint64_t(word_at(row, LINE_LABEL)) * model.width;
    return [&model, row, center](uint32_t i) {
        return center[i] + codeword_value(model, i, [row](uint32_t at) {
                   return word_at(row, LINE_CODES + at / 4) >> at % 4 * 8 & 0xff;
               });
    };
}

#endif
