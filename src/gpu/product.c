#include "gpu/product.h"

#include "core/arith.h"
#include "core/error.h"

/* Granlund and Montgomery's method, for dividends below 2^31. */
static struct divisor divisor_of(int64_t value)
{
    const int shift = bits_below(value);
    const int64_t multiplier = ((((int64_t)1 << shift) - value) << 32) / value + 1;
    return (struct divisor){(uint32_t)value, (uint32_t)multiplier, (uint32_t)shift};
}

struct schedule schedule_make(int64_t rows, int64_t cols, int64_t band_width, int64_t splits,
                              int64_t steps, int64_t wave)
{
    const int64_t last_band = (cols - 1) / band_width;
    return (struct schedule){.jobs = (uint32_t)(rows * cols * splits),
                             .steps = (uint32_t)steps,
                             .rows = (uint32_t)rows,
                             .last_band = (uint32_t)last_band,
                             .split_units = divisor_of(rows * cols),
                             .band_units = divisor_of(rows * band_width),
                             .width = divisor_of(band_width),
                             .last_width = divisor_of(cols - last_band * band_width),
                             .wave = divisor_of(wave)};
}

/* Half a box must still start on a multiple of 8 lines. */
static uint16_t own_lines(int64_t lines, bool shared)
{
    return (uint16_t)(shared ? round_up(ceil_div(lines, 2), 8) : lines);
}

static rafter_status map_operand(const struct operand *operand, int element_bytes, int tile,
                                 bool shared, struct operand_boxes *boxes,
                                 struct operand_maps *maps)
{
    const bool along_k = operand->along_k;
    const uint32_t extent = along_k ? operand->lines.count : operand->lines.length;
    *boxes = (struct operand_boxes){
        .extent = extent,
        .lines = own_lines(along_k ? tile : BOX_LINE_BYTES / element_bytes, shared),
        .edge_lines = own_lines(along_k ? extent % (uint32_t)tile : 0, shared),
        .along_k = along_k,
        .shared = shared,
    };
    if (boxes->edge_lines > 0)
        TRY(tensor_map_make(&maps->edge, &operand->lines, element_bytes, boxes->edge_lines));
    return tensor_map_make(&maps->whole, &operand->lines, element_bytes, boxes->lines);
}

rafter_status hopper_product_map(struct hopper_product *product, const struct operand *x,
                                 const struct operand *w, int element_bytes, int tile_rows,
                                 int tile_cols)
{
    TRY(map_operand(x, element_bytes, tile_rows, product->pairing == SHARING_X, &product->x,
                    &product->x_maps));
    return map_operand(w, element_bytes, tile_cols, product->pairing == SHARING_W, &product->w,
                       &product->w_maps);
}
