/* Moves records, patches and modes, in the plan's precision. Bound by memory. */
#ifndef RAFTER_NUFFT_CPU_KERNELS_CELLS_H
#define RAFTER_NUFFT_CPU_KERNELS_CELLS_H

#include "core/arith.h"
#include "nufft/cpu_kernels.h"
#include "nufft/cpu_kernels_vector.h"

#include <string.h>

INLINE void file_as(const struct strip *strip, int dim, bool weighted, int64_t *next, char *records)
{
    const size_t bytes = sizeof(uint64_t) + (size_t)(dim + 2 * weighted) * sizeof(real);
    const int64_t count = strip->count;
    for (int64_t i = 0; i < count; i++) {
        char *record = records + (size_t)next[strip->tile[i]]++ * bytes;
        /* There are too many tiles for the processor to follow each one's writes. */
        __builtin_prefetch(record + CACHE_LINE_BYTES, 1);
        memcpy(record, &strip->tag[i], sizeof(uint64_t));
        real *reals = (real *)(record + sizeof(uint64_t));
        for (int axis = 0; axis < dim; axis++)
            reals[axis] = (real)strip->offset[axis][i];
        for (int part = 0; part < 2 * weighted; part++)
            reals[dim + part] = (real)strip->weight[part][i];
    }
}

static void file(const struct strip *strip, int dim, bool weighted, int64_t *next, char *records)
{
    if (dim == 1)
        file_as(strip, 1, weighted, next, records);
    else if (dim == 2)
        file_as(strip, 2, weighted, next, records);
    else
        file_as(strip, 3, weighted, next, records);
}

/* A box is shorter than twice the grid. */
INLINE int64_t wrapped(const struct tiling *tiling, const struct box *box, int axis, int64_t place)
{
    const int64_t cell = box->first[axis] + place;
    return (cell < tiling->size[axis] ? cell : cell - tiling->size[axis]) * tiling->stride[axis];
}

INLINE void move_reals(bool adding, real *restrict patch, real *restrict cells, int64_t count)
{
    int64_t i = 0;
    ROLLED
    for (; i + LANES <= count; i += LANES) {
        if (adding)
            *(vector *)(cells + i) += *(vector *)(patch + i);
        *(vector *)(patch + i) = adding ? (vector){0} : *(vector *)(cells + i);
    }
    UNROLLED
    for (int piece = LANES / 2; piece >= 2; piece /= 2) {
        if (!(count & piece))
            continue;
        for (int lane = 0; lane < piece; lane++) {
            if (adding)
                cells[i + lane] += patch[i + lane];
            patch[i + lane] = adding ? 0 : cells[i + lane];
        }
        i += piece;
    }
}

INLINE void prefetch_reals(const real *reals, int64_t count)
{
    ROLLED
    for (int64_t i = 0; i < count; i += CACHE_LINE_BYTES / (int)sizeof(real))
        __builtin_prefetch(reals + i);
    __builtin_prefetch(reals + count - 1);
}

INLINE void move_patch(bool adding, struct tiling tiling, struct box box, real *patch, real *cells)
{
    const int64_t before_wrap = min64(box.length[0], tiling.size[0] - box.first[0]);
    for (int64_t z = 0; z < box.length[2]; z++)
        for (int64_t y = 0; y < box.length[1]; y++) {
            real *row = cells + 2 * (wrapped(&tiling, &box, 2, z) + wrapped(&tiling, &box, 1, y));
            real *own = patch + 2 * (z * tiling.patch_stride[2] + y * tiling.patch_stride[1]);
            /* Rows are too short for the processor to see that the next plane's will follow. */
            if (z + 1 < box.length[2])
                prefetch_reals(row + 2 * (tiling.stride[2] + box.first[0]), 2 * before_wrap);
            move_reals(adding, own, row + 2 * box.first[0], 2 * before_wrap);
            if (before_wrap < box.length[0])
                move_reals(adding, own + 2 * before_wrap, row, 2 * (box.length[0] - before_wrap));
        }
}

static void read_patch(const struct tiling *tiling, const struct box *box, const void *cells,
                       void *patch)
{
    move_patch(false, *tiling, *box, patch, (real *)cells);
}

static void add_patch(const struct tiling *tiling, const struct box *box, void *patch, void *cells)
{
    move_patch(true, *tiling, *box, patch, cells);
}

static void bank(const struct tiling *tiling, const struct box *box, void *patch, double *totals)
{
    const int64_t count = 2 * box->length[0];
    for (int64_t z = box->first[2]; z < box->first[2] + box->length[2]; z++)
        for (int64_t y = box->first[1]; y < box->first[1] + box->length[1]; y++) {
            const int64_t first =
                2 * (z * tiling->patch_stride[2] + y * tiling->patch_stride[1] + box->first[0]);
            real *restrict from = (real *)patch + first;
            double *restrict to = totals + first;
            for (int64_t i = 0; i < count; i++) {
                const double total = to[i] + from[i];
                from[i] = sizeof(real) < sizeof total ? 0 : (real)(from[i] - (total - to[i]));
                to[i] = total;
            }
        }
}

static void add_totals(const double *totals, int64_t cells, void *patch)
{
    real *reals = patch;
    for (int64_t i = 0; i < 2 * cells; i++)
        reals[i] = (real)(reals[i] + totals[i]);
}

INLINE void scale_strided(const real *from, int64_t from_stride, const real *factors, real gain,
                          int64_t count, real *to, int64_t to_stride)
{
    for (int64_t i = 0; i < count; i++) {
        const real factor = factors[i] * gain;
        const real parts[2] = {from[2 * i * from_stride], from[2 * i * from_stride + 1]};
        to[2 * i * to_stride] = parts[0] * factor;
        to[2 * i * to_stride + 1] = parts[1] * factor;
    }
}

static void scale(struct line from, const void *factors, double gain, int64_t count, struct line to)
{
    if (from.stride == 1 && to.stride == 1)
        scale_strided(from.data, 1, factors, (real)gain, count, to.data, 1);
    else
        scale_strided(from.data, from.stride, factors, (real)gain, count, to.data, to.stride);
}

#endif
