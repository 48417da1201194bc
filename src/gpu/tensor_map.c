#include "gpu/tensor_map.h"

#include "gpu/driver.h"

rafter_status tensor_map_make(struct tensor_map *map, const struct lines *lines, int element_bytes,
                              int box_lines)
{
    const uint64_t shape[] = {lines->length, lines->count};
    const uint64_t pitch = (uint64_t)lines->pitch;
    const unsigned box[] = {(unsigned)(BOX_LINE_BYTES / element_bytes), (unsigned)box_lines};
    const unsigned steps[] = {1, 1};
    /* Wider fetches suit the memory, but slow the engine if boxes straddle cache lines. */
    const int promotion = (pitch | (uintptr_t)lines->data) % BOX_LINE_BYTES == 0
                              ? CU_TENSOR_MAP_L2_PROMOTION_256_BYTES
                              : CU_TENSOR_MAP_L2_PROMOTION_128_BYTES;
    return DRIVER(cuTensorMapEncodeTiled, map,
                  element_bytes == 4 ? CU_TENSOR_MAP_TFLOAT32 : CU_TENSOR_MAP_UINT16, 2,
                  lines->data, shape, &pitch, box, steps, 0, CU_TENSOR_MAP_SWIZZLE_128_BYTES,
                  promotion, 0);
}
