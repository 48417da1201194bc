/* Finds where points lie and what they weigh, in double precision. These are grid.h's definitions,
 * put as loops over a strip that vectorise without a conversion of doubles to integers. */
#include "nufft/cpu_kernels.h"

#include <string.h>

typedef double real;
typedef int64_t real_bits;

#include "nufft/cpu_kernels_vector.h"

static void load(const rafter_array *coordinates, int64_t first, int64_t count, double *restrict x)
{
    const int64_t stride = coordinates->strides[0];
    if (coordinates->dtype == RAFTER_FLOAT32)
        for (int64_t i = 0; i < count; i++)
            x[i] = ((const float *)coordinates->data)[(first + i) * stride];
    else
        for (int64_t i = 0; i < count; i++)
            x[i] = ((const double *)coordinates->data)[(first + i) * stride];
}

INLINE vector choose(vector_mask lanes, vector yes, vector no)
{
    return (vector)(((vector_mask)yes & lanes) | ((vector_mask)no & ~lanes));
}

/* Zero times a value is zero only if the value is finite. */
static bool widen(const double *x, int64_t count, double *low, double *high)
{
    vector lows = *low - (vector){0};
    vector highs = *high - (vector){0};
    vector zeros = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        const vector values = *(const vector *)(x + i);
        lows = choose(values < lows, values, lows);
        highs = choose(values > highs, values, highs);
        zeros += values * 0;
    }
    double zero = 0;
    for (int lane = 0; lane < LANES; lane++) {
        const double last = x[i + lane < count ? i + lane : 0];
        const double least = last < lows[lane] ? last : lows[lane];
        const double most = last > highs[lane] ? last : highs[lane];
        *low = least < *low ? least : *low;
        *high = most > *high ? most : *high;
        zero += zeros[lane] + last * 0;
    }
    return zero == 0;
}

static void fold(double *x, int64_t count, double greatest)
{
    if (greatest > NUFFT_FOLD_LIMIT)
        for (int64_t i = 0; i < count; i++)
            x[i] = nufft_fold_any(x[i]);
    else if (greatest > NUFFT_PI)
        for (int64_t i = 0; i < count; i++)
            x[i] = nufft_fold(x[i]);
}

/* Adding this rounds a double to a whole number, which its low bits then hold. */
static const double ROUNDER = 0x1.8p52;

INLINE int64_t bits_of(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* What one axis adds to a point's tile and tag. */
struct ruler {
    double center, scale, origin, size, half_width;
    uint64_t tile_stride, patch_stride;
    int tile_bits, block_shift;
};

static struct ruler ruler_of(const struct tiling *tiling, const struct nufft_mapping *mapping,
                             int axis)
{
    const int mapped = tiling->dim - 1 - axis;
    struct ruler ruler = {.center = mapping->center[mapped],
                          .scale = mapping->scale[mapped],
                          .origin = mapping->origin[mapped],
                          .size = (double)tiling->size[axis],
                          .half_width = 0.5 * tiling->width,
                          .tile_stride = 1,
                          .patch_stride = (uint64_t)tiling->patch_stride[axis],
                          .tile_bits = tiling->tile_bits[axis],
                          .block_shift = TAG_BLOCK_SHIFT};
    for (int faster = 0; faster < axis; faster++) {
        ruler.tile_stride *= (uint64_t)tiling->tiles[faster];
        ruler.block_shift += tiling->tile_bits[faster] - BLOCK_BITS;
    }
    return ruler;
}

/* A point is counted and filed by separate loops, which must agree on its tile. So the one step
 * that a compiler might round in two ways is spelled out. */
INLINE struct nufft_spot spot_of(struct ruler ruler, double x)
{
#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    const double u = fma(x - ruler.center, ruler.scale, ruler.origin);
#else
    const double u = (x - ruler.center) * ruler.scale + ruler.origin;
#endif
    const double edge = u - ruler.half_width;
    const double nearest = (edge + ROUNDER) - ROUNDER;
    const double first = nearest + (nearest < edge ? 1 : 0);
    const double cell =
        first + (first < 0 ? ruler.size : 0) - (first >= ruler.size ? ruler.size : 0);
    return (struct nufft_spot){bits_of(cell + ROUNDER) - bits_of(ROUNDER),
                               2 * (first - u + ruler.half_width) - 1};
}

INLINE int64_t tile_of(struct ruler ruler, struct nufft_spot spot)
{
    return (int64_t)(((uint64_t)spot.first >> ruler.tile_bits) * ruler.tile_stride);
}

/* An axis is a call of its own, or GCC would fuse two axes' loops and vectorise neither. */
__attribute__((noinline)) static void add_tiles(struct ruler ruler, int axis,
                                                struct strip *restrict strip)
{
    for (int64_t i = 0; i < strip->count; i++)
        strip->tile[i] += tile_of(ruler, spot_of(ruler, strip->x[axis][i]));
}

__attribute__((noinline)) static void add_spots(struct ruler ruler, int axis,
                                                struct strip *restrict strip)
{
    for (int64_t i = 0; i < strip->count; i++) {
        const struct nufft_spot spot = spot_of(ruler, strip->x[axis][i]);
        const uint64_t cell = (uint64_t)spot.first & ((UINT64_C(1) << ruler.tile_bits) - 1);
        strip->tile[i] += tile_of(ruler, spot);
        strip->tag[i] += cell * ruler.patch_stride + (cell >> BLOCK_BITS << ruler.block_shift);
        strip->offset[axis][i] = spot.offset;
    }
}

static void find_tiles(const struct tiling *tiling, const struct nufft_mapping *mapping,
                       struct strip *strip)
{
    memset(strip->tile, 0, sizeof strip->tile);
    for (int axis = 0; axis < tiling->dim; axis++)
        add_tiles(ruler_of(tiling, mapping, axis), axis, strip);
}

static void locate(const struct tiling *tiling, const struct nufft_mapping *mapping,
                   struct strip *strip)
{
    memset(strip->tile, 0, sizeof strip->tile);
    const int64_t first = strip->first;
    for (int64_t i = 0; i < STRIP_POINTS; i++)
        strip->tag[i] = (uint64_t)(first + i) << TAG_POSITION_SHIFT;
    for (int axis = 0; axis < tiling->dim; axis++)
        add_spots(ruler_of(tiling, mapping, axis), axis, strip);
}

/* nufft_correction, with each step of its recurrence taken for all of the frequencies. */
static void correct(const struct nufft_kernel *restrict kernel, const double *restrict frequencies,
                    int64_t count, double *restrict gains)
{
    double y[STRIP_POINTS];
    double next[STRIP_POINTS];
    double after[STRIP_POINTS];
    for (int64_t i = 0; i < count; i++) {
        const double share = 2 * kernel->upsampling * frequencies[i];
        y[i] = 2 * share * share - 1;
        next[i] = after[i] = 0;
    }
    for (int term = NUFFT_SPECTRUM_TERMS - 1; term > 0; term--)
        for (int64_t i = 0; i < count; i++) {
            const double sum = 2 * y[i] * next[i] + (kernel->spectrum[term] - after[i]);
            after[i] = next[i];
            next[i] = sum;
        }
    for (int64_t i = 0; i < count; i++)
        gains[i] /= y[i] * next[i] + (kernel->spectrum[0] - after[i]);
}

/* Taylor's series of half of a folded angle, whose first term left out is below 2^-55. */
INLINE void sine_and_cosine(double angle, double *sine, double *cosine)
{
    const double half = 0.5 * angle;
    double odd = 1;
    double even = 1;
    UNROLLED
    for (int power = 20; power > 0; power -= 2) {
        odd = 1 - odd * (half * half * (1.0 / (power * (power + 1))));
        even = 1 - even * (half * half * (1.0 / (power * (power - 1))));
    }
    odd *= half;
    *sine = 2 * odd * even;
    *cosine = (even - odd) * (even + odd);
}

static void weigh(const struct nufft_grid *grid, const struct nufft_mapping *mapping,
                  struct strip *restrict strip)
{
    const int64_t count = strip->count;
    double phases[STRIP_POINTS];
    double gains[STRIP_POINTS];
    double frequencies[STRIP_POINTS];
    for (int64_t i = 0; i < STRIP_POINTS; i++) {
        phases[i] = mapping->phase;
        gains[i] = 1;
    }
    for (int axis = 0; axis < grid->dim; axis++) {
        const double *x = strip->x[grid->dim - 1 - axis];
        const double per_cell = 1 / (double)grid->size[axis];
        for (int64_t i = 0; i < count; i++) {
            phases[i] += (x[i] - mapping->center[axis]) * mapping->phase_rate[axis];
            frequencies[i] = (x[i] - mapping->center[axis]) * mapping->scale[axis] * per_cell;
        }
        if (mapping->corrected)
            correct(&grid->kernel, frequencies, count, gains);
    }
    double low = 0;
    double high = 0;
    widen(phases, count, &low, &high);
    fold(phases, count, fmax(-low, high));
    for (int64_t i = 0; i < count; i++) {
        double sine;
        double cosine;
        sine_and_cosine(phases[i], &sine, &cosine);
        strip->weight[0][i] = gains[i] * cosine;
        strip->weight[1][i] = gains[i] * sine;
    }
}

const struct nufft_place_kernels CPU_TABLE(nufft_place_kernels) = {
    load, widen, fold, find_tiles, locate, weigh, correct};
