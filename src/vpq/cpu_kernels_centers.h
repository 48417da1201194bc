/* Bounds the distances from rows to centres with an int16 matrix product.
 *
 * A lane owns a centre. Bound by the rate of multiplies, which is twice float32's. */
#ifndef RAFTER_VPQ_CPU_KERNELS_CENTERS_H
#define RAFTER_VPQ_CPU_KERNELS_CENTERS_H

#include "vpq/cpu_kernels.h"
#include "vpq/cpu_kernels_vector.h"

#include <math.h>
#include <string.h>

enum { TILE_VECTORS = 2, TILE_CENTERS = TILE_VECTORS * LANES };

INLINE float squared_length(const float *x, const float *origin, float scale, int64_t dim)
{
    vector sums = {0};
    int64_t i = 0;
    for (; i + LANES <= dim; i += LANES) {
        const vector values = (*(const vector *)(x + i) - *(const vector *)(origin + i)) * scale;
        sums += values * values;
    }
    float total = 0;
    for (; i < dim; i++)
        total += ((x[i] - origin[i]) * scale) * ((x[i] - origin[i]) * scale);
    for (int lane = 0; lane < LANES; lane++)
        total += sums[lane];
    return total;
}

static float round_row(const float *x, const float *origin, float scale, int64_t dim,
                       int16_t *restrict rounded)
{
    const float squares = squared_length(x, origin, scale, dim);
    if (dim % 2 != 0)
        rounded[dim] = 0;
    if (!(squares < 0x1p60F)) {
        memset(rounded, 0, (size_t)dim * sizeof *rounded);
        return 0;
    }
    /* The addend stands for any squares that underflowed. */
    const float step = sqrtf(squares + 0x1p-100F) / (float)ROUNDED_LENGTH;
    const float factor = 1 / step;
    for (int64_t i = 0; i < dim; i++) {
        const float value = (x[i] - origin[i]) * scale * factor;
        rounded[i] = (int16_t)(value + copysignf(0.5F, value));
    }
    return step;
}

/* height is a constant. */
INLINE void bound_tile(int height, const struct rounded_centers *centers, const float *norms,
                       int64_t first, const struct rounded_rows *rows, int64_t row)
{
    const int64_t pairs = centers->pairs;
    const int16_t *panel = centers->panels + 2 * (first / PANEL_CENTERS * PANEL_CENTERS * pairs +
                                                  first % PANEL_CENTERS);
    const int64_t apart = PANEL_CENTERS / LANES > 1 ? LANES : PANEL_CENTERS * pairs;
    const int16_t *values = rows->values + 2 * row * pairs;
    vector_int sums[TILE_ROWS][TILE_VECTORS] = {0};
    for (int64_t p = 0; p < pairs; p++) {
        UNROLLED
        for (int64_t i = 0; i < height; i++) {
            int32_t pair = 0;
            memcpy(&pair, values + 2 * (i * pairs + p), sizeof pair);
            UNROLLED
            for (int64_t j = 0; j < TILE_VECTORS; j++)
                sums[i][j] += multiply_pairs(
                    splat_int(pair),
                    *(const vector_int *)(panel + 2 * (p * PANEL_CENTERS + j * apart)));
        }
    }
    const float slack = centers->slack;
    const float *steps = rows->steps + row;
    const int64_t pitch = centers->count;
    float *lows = rows->lows + row * pitch + first;
    UNROLLED
    for (int64_t j = 0; j < TILE_VECTORS; j++) {
        const vector norm = *(const vector *)(norms + first + j * LANES);
        const vector step = *(const vector *)(centers->steps + first + j * LANES);
        UNROLLED
        for (int64_t i = 0; i < height; i++) {
            const vector most = __builtin_convertvector(sums[i][j], vector) + slack;
            *(vector *)(lows + i * pitch + j * LANES) = norm - most * step * steps[i];
        }
    }
}

static void bound_centers(const struct rounded_centers *centers, const float *norms,
                          const struct rounded_rows *rows)
{
    for (int64_t first = 0; first < centers->count; first += TILE_CENTERS) {
        int64_t row = 0;
        for (; row + TILE_ROWS <= rows->count; row += TILE_ROWS)
            bound_tile(TILE_ROWS, centers, norms, first, rows, row);
        for (; row < rows->count; row++)
            bound_tile(1, centers, norms, first, rows, row);
    }
}

static float least(const float *values, int64_t count)
{
    vector even = splat(INFINITY);
    vector odd = even;
    for (int64_t i = 0; i < count; i += TILE_CENTERS) {
        even = lesser(even, *(const vector *)(values + i));
        odd = lesser(odd, *(const vector *)(values + i + LANES));
    }
    return least_lane(lesser(even, odd));
}

static int64_t list_up_to(const float *values, int64_t count, float limit, int32_t *places)
{
    int64_t found = 0;
    for (int64_t i = 0; i < count; i += CENTER_MULTIPLE) {
        uint32_t marks = 0;
        UNROLLED
        for (int j = 0; j < CENTER_MULTIPLE; j += LANES)
            marks |= lanes_up_to(*(const vector *)(values + i + j), splat(limit)) << j;
        for (; marks != 0; marks &= marks - 1)
            places[found++] = (int32_t)i + __builtin_ctz(marks);
    }
    return found;
}

#endif
