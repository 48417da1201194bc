/* Spreads points into a patch, and interpolates them from one, with code for each width.
 *
 * A row of a point's cells is a few vectors of interleaved complex numbers. Bound by the loads and
 * stores of those rows, and in one dimension by the latency of the caller's scattered values. */
#ifndef RAFTER_NUFFT_CPU_KERNELS_POINTS_H
#define RAFTER_NUFFT_CPU_KERNELS_POINTS_H

#include "nufft/cpu_kernels.h"
#include "nufft/cpu_kernels_vector.h"

#define VECTORS_FOR(reals) (((reals) + LANES - 1) / LANES)

/* A store that straddles cache lines is slow, as is a load of part of a recent store. So a row that
 * is added many times is moved into a window of aligned vectors, where a shuffle can do that. */
enum { MAX_SHIFT = VECTOR_BYTES > 16 ? LANES - 2 : 0 };
#define WINDOW_VECTORS(width) VECTORS_FOR(2 * (width) + MAX_SHIFT)

enum {
    MAX_ROW_VECTORS = WINDOW_VECTORS(NUFFT_MAX_WIDTH),
    MAX_HALF_VECTORS = VECTORS_FOR(NUFFT_MAX_WIDTH / 2),
};

/* The kernel on one axis: from the first cell forwards, and from the last cell backwards. Each
 * covers at least half of the width. */
struct taps {
    vector forwards[MAX_HALF_VECTORS], backwards[MAX_HALF_VECTORS];
};

/* The kernel is even, so the polynomials' even and odd parts give both halves. */
INLINE void evaluate(int width, const real *horner, real offset, struct taps *taps)
{
    const int64_t terms = NUFFT_TERMS(width, sizeof(real) == sizeof(float));
    const real square = offset * offset;
    UNROLLED
    for (int64_t v = 0; v < VECTORS_FOR((width + 1) / 2); v++) {
        const real *column = horner + v * LANES;
        vector parts[2] = {*(const vector *)column, *(const vector *)(column + NUFFT_MAX_WIDTH)};
        UNROLLED
        for (int64_t term = 2; term < terms; term++)
            parts[term % 2] =
                parts[term % 2] * square + *(const vector *)(column + term * NUFFT_MAX_WIDTH);
        taps->forwards[v] = parts[(terms - 1) % 2] + parts[terms % 2] * offset;
        taps->backwards[v] = parts[(terms - 1) % 2] - parts[terms % 2] * offset;
    }
}

/* Whether a lane of a row's vector v lies within the kernel. */
INLINE vector_mask within(int width, int v)
{
    return lane_numbers() + (real_bits)v * LANES < (real_bits)2 * width;
}

/* Each weight twice, for the two parts of a cell. Lanes past the kernel are zero. */
INLINE void weigh_row(int width, const real *horner, real offset, vector *row)
{
    struct taps taps;
    evaluate(width, horner, offset, &taps);
    UNROLLED
    for (int v = 0; v < VECTORS_FOR(2 * width); v++) {
        const vector_mask cells = (lane_numbers() + (real_bits)v * LANES) >> 1;
        if (v / 2 < VECTORS_FOR((width + 1) / 2)) {
            row[v] = shuffle(taps.forwards[v / 2], taps.forwards[v / 2], cells & (LANES - 1));
            continue;
        }
        const int high = (width - 1 - v * LANES / 2) / LANES;
        const int low = high > 0 ? high - 1 : 0;
        row[v] = keep(shuffle(taps.backwards[low], taps.backwards[high],
                              (width - 1 - low * LANES - cells) & (2 * LANES - 1)),
                      within(width, v));
    }
}

/* For a slower axis, whose weights are used one at a time. */
INLINE void weigh_column(int width, const real *horner, real offset, real *weights)
{
    struct taps taps;
    evaluate(width, horner, offset, &taps);
    UNROLLED
    for (int v = 0; v < VECTORS_FOR((width + 1) / 2); v++) {
        if (width > LANES)
            *(vector *)(weights + width - (ptrdiff_t)(v + 1) * LANES) =
                shuffle(taps.backwards[v], taps.backwards[v], LANES - 1 - lane_numbers());
    }
    UNROLLED
    for (int64_t v = 0; v < VECTORS_FOR((width + 1) / 2); v++)
        *(vector *)(weights + v * LANES) = taps.forwards[v];
}

INLINE void multiply(const real *value, const real *weight, int sign, real *product)
{
    const real imaginary = weight[1] * (real)sign;
    const real parts[2] = {value[0] * weight[0] - value[1] * imaginary,
                           value[0] * imaginary + value[1] * weight[0]};
    product[0] = parts[0];
    product[1] = parts[1];
}

INLINE real *value_of(const struct visit *visit, const char *record)
{
    return (real *)visit->values + 2 * tag_position(tag_of(record)) * visit->value_stride;
}

INLINE const real *offsets_of(const char *record)
{
    return (const real *)(record + sizeof(uint64_t));
}

INLINE void to_window(int width, int shift, vector *row)
{
    const vector zeros = {0};
    UNROLLED
    for (int v = WINDOW_VECTORS(width) - 1; v >= 0; v--)
        row[v] = slide(v > 0 ? row[v - 1] : zeros, v < VECTORS_FOR(2 * width) ? row[v] : zeros,
                       LANES - shift);
}

INLINE void add_row(int vectors, const vector *row, real weight, real *cells)
{
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
        *(vector *)(cells + v * LANES) += row[v] * weight;
}

/* A longer row hides the cost of the loop around it, and unrolling that would only add code. */
INLINE bool is_narrow(int width)
{
    return VECTORS_FOR(2 * width) <= 2;
}

INLINE void add_plane(int width, const vector *row, const real *weights, real *cells, int64_t pitch)
{
    if (is_narrow(width)) {
        UNROLLED
        for (int64_t y = 0; y < width; y++)
            add_row(WINDOW_VECTORS(width), row, weights[y], cells + y * pitch);
        return;
    }
    ROLLED
    for (int y = 0; y < width; y++, cells += pitch)
        add_row(WINDOW_VECTORS(width), row, weights[y], cells);
}

/* Keeping the lanes past the kernel at zero confines a value that is not finite to its cells. */
INLINE void spread_point(int width, const struct tiling *tiling, const real *horner,
                         const real *offsets, vector value, real *patch, int64_t first)
{
    vector row[MAX_ROW_VECTORS];
    weigh_row(width, horner, offsets[0], row);
    UNROLLED
    for (int v = 0; v < VECTORS_FOR(2 * width); v++)
        row[v] = keep(row[v] * value, within(width, v));
    if (tiling->dim == 1) {
        add_row(VECTORS_FOR(2 * width), row, 1, patch + first);
        return;
    }
    const int shift = (int)first & MAX_SHIFT;
    real *cells = patch + first - shift;
    if (MAX_SHIFT > 0)
        to_window(width, shift, row);
    real y_weights[NUFFT_MAX_WIDTH];
    weigh_column(width, horner, offsets[1], y_weights);
    if (tiling->dim == 2) {
        add_plane(width, row, y_weights, cells, 2 * tiling->patch_stride[1]);
        return;
    }
    real z_weights[NUFFT_MAX_WIDTH];
    weigh_column(width, horner, offsets[2], z_weights);
    ROLLED
    for (int z = 0; z < width; z++, cells += 2 * tiling->patch_stride[2]) {
        vector scaled[MAX_ROW_VECTORS];
        UNROLLED
        for (int v = 0; v < WINDOW_VECTORS(width); v++)
            scaled[v] = row[v] * z_weights[z];
        add_plane(width, scaled, y_weights, cells, 2 * tiling->patch_stride[1]);
    }
}

/* Copies of the arguments cannot be changed by the vectors' stores, so they stay in registers. */
INLINE int64_t spread(int width, const struct visit *shared, const char *record, int64_t count,
                      real *patch, uint16_t *room)
{
    const struct visit visit = *shared;
    const struct tiling tiling = *visit.tiling;
    for (int64_t i = 0; i < count; i++, record += visit.record_bytes) {
        __builtin_prefetch(value_of(&visit, record + POINTS_AHEAD * visit.record_bytes));
        const uint64_t tag = tag_of(record);
        const real *offsets = offsets_of(record);
        const real *value = value_of(&visit, record);
        real product[2];
        if (visit.weight_sign) {
            multiply(value, offsets + tiling.dim, visit.weight_sign, product);
            value = product;
        }
        spread_point(width, &tiling, visit.horner, offsets, splat_complex(value), patch,
                     2 * tag_cell(tag));
        if (--room[tag_block(tag)] == 0)
            return i + 1;
    }
    return count;
}

INLINE void sum_row(int width, const real *cells, real weight, vector *sums)
{
    UNROLLED
    for (int64_t v = 0; v < VECTORS_FOR(2 * width); v++)
        sums[v] += *(const vector *)(cells + v * LANES) * weight;
}

INLINE void sum_plane(int width, const real *cells, int64_t pitch, const real *weights,
                      vector *sums)
{
    UNROLLED
    for (int64_t v = 0; v < VECTORS_FOR(2 * width); v++)
        sums[v] = *(const vector *)(cells + v * LANES) * weights[0];
    if (is_narrow(width)) {
        UNROLLED
        for (int64_t y = 1; y < width; y++)
            sum_row(width, cells + y * pitch, weights[y], sums);
        return;
    }
    ROLLED
    for (int64_t y = 1; y < width; y++)
        sum_row(width, cells + y * pitch, weights[y], sums);
}

/* Sums a point's cells over the slower axes, which leaves one row. */
INLINE void sum_rows(int width, const struct tiling *tiling, const real *horner,
                     const real *offsets, const real *cells, vector *sums)
{
    if (tiling->dim == 1) {
        UNROLLED
        for (int64_t v = 0; v < VECTORS_FOR(2 * width); v++)
            sums[v] = *(const vector *)(cells + v * LANES);
        return;
    }
    real y_weights[NUFFT_MAX_WIDTH];
    weigh_column(width, horner, offsets[1], y_weights);
    if (tiling->dim == 2) {
        sum_plane(width, cells, 2 * tiling->patch_stride[1], y_weights, sums);
        return;
    }
    real z_weights[NUFFT_MAX_WIDTH];
    weigh_column(width, horner, offsets[2], z_weights);
    UNROLLED
    for (int v = 0; v < VECTORS_FOR(2 * width); v++)
        sums[v] = (vector){0};
    ROLLED
    for (int z = 0; z < width; z++, cells += 2 * tiling->patch_stride[2]) {
        vector plane[MAX_ROW_VECTORS];
        sum_plane(width, cells, 2 * tiling->patch_stride[1], y_weights, plane);
        UNROLLED
        for (int v = 0; v < VECTORS_FOR(2 * width); v++)
            sums[v] += plane[v] * z_weights[z];
    }
}

INLINE void interpolate(int width, const struct visit *shared, const char *record, int64_t count,
                        const real *patch)
{
    const struct visit visit = *shared;
    const struct tiling tiling = *visit.tiling;
    for (int64_t i = 0; i < count; i++, record += visit.record_bytes) {
        __builtin_prefetch(value_of(&visit, record + POINTS_AHEAD * visit.record_bytes), 1);
        const real *offsets = offsets_of(record);
        vector sums[MAX_ROW_VECTORS];
        vector row[MAX_ROW_VECTORS];
        sum_rows(width, &tiling, visit.horner, offsets, patch + 2 * tag_cell(tag_of(record)), sums);
        weigh_row(width, visit.horner, offsets[0], row);
        vector total = keep(sums[0], within(width, 0)) * row[0];
        UNROLLED
        for (int v = 1; v < VECTORS_FOR(2 * width); v++)
            total += keep(sums[v], within(width, v)) * row[v];
        total = sum_complex(total);
        real value[2] = {total[0], total[1]};
        if (visit.weight_sign)
            multiply(value, offsets + tiling.dim, visit.weight_sign, value);
        __builtin_memcpy(value_of(&visit, record), value, sizeof value);
    }
}

// clang-format off
#define EACH_WIDTH(X) \
    X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)
// clang-format on

#define WIDTH_KERNELS(width)                                                                       \
    static int64_t spread_##width(const struct visit *visit, const char *records, int64_t count,   \
                                  void *patch, uint16_t *room)                                     \
    {                                                                                              \
        return spread(width, visit, records, count, patch, room);                                  \
    }                                                                                              \
    static void interpolate_##width(const struct visit *visit, const char *records, int64_t count, \
                                    const void *patch)                                             \
    {                                                                                              \
        interpolate(width, visit, records, count, patch);                                          \
    }
#define WIDTH_ROW(width) [width] = {spread_##width, interpolate_##width},

EACH_WIDTH(WIDTH_KERNELS)

#endif
