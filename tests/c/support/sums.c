#include "sums.h"

#include "harness.h"

#include <math.h>
#include <stdlib.h>

static const long double TURN = 6.283185307179586476925286766559005768L;

/* In units of 2^-64 turns, so that a multiple of it wraps around with no rounding. The C library's
 * sine and cosine reduce any argument exactly. */
static uint64_t angle_of(long double x)
{
    const long double turns = (fabsl(x) <= TURN ? x : atan2l(sinl(x), cosl(x))) / TURN;
    const uint64_t angle = (uint64_t)(fmodl(fabsl(turns), 1) * 0x1p64L);
    return turns < 0 ? -angle : angle;
}

/* Factors whose products with the other side's are angles: mode numbers, or a point's angles. */
static void factors_of(const struct sites *sites, int64_t place, uint64_t *factors)
{
    for (int64_t axis = sites->dim - 1; axis >= 0; axis--) {
        if (sites->coordinates[0]) {
            factors[axis] = angle_of(sites->coordinates[axis][place]);
            continue;
        }
        const int64_t count = sites->modes[axis];
        const int64_t index = place % count;
        const int64_t wrapped = index < (count + 1) / 2 ? index : index - count;
        factors[axis] = (uint64_t)(sites->fft_order ? wrapped : index - count / 2);
        place /= count;
    }
}

static double complex periodic_wave(const uint64_t *a, const uint64_t *b)
{
    const uint64_t angle = a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    const double phase = (double)(int64_t)angle * (double)(TURN * 0x1p-64L);
    return cos(phase) + I * sin(phase);
}

static double complex free_wave(const struct sites *from, int64_t j, const struct sites *to,
                                int64_t k)
{
    long double phase = 0;
    for (int64_t axis = 0; axis < from->dim; axis++)
        phase += (long double)from->coordinates[axis][j] * to->coordinates[axis][k];
    const double reduced = (double)(phase - TURN * rint((double)(phase / TURN)));
    return cos(reduced) + I * sin(reduced);
}

void direct_sums(const struct sites *from, const struct sites *to, int sign, int64_t batch,
                 const double complex *values, const int64_t *places, int64_t place_count,
                 double complex *sums)
{
    const bool periodic = !from->coordinates[0] || !to->coordinates[0];
    uint64_t (*factors)[3] = zeroed((size_t)place_count, sizeof *factors);
    for (int64_t i = 0; periodic && i < place_count; i++)
        factors_of(to, places[i], factors[i]);
    for (int64_t i = 0; i < batch * place_count; i++)
        sums[i] = 0;
    for (int64_t j = 0; j < from->count; j++) {
        bool all_zero = true;
        for (int64_t b = 0; b < batch; b++)
            all_zero &= values[b * from->count + j] == 0;
        if (all_zero)
            continue;
        uint64_t own[3] = {0};
        if (periodic)
            factors_of(from, j, own);
        for (int64_t i = 0; i < place_count; i++) {
            const double complex wave =
                periodic ? periodic_wave(own, factors[i]) : free_wave(from, j, to, places[i]);
            for (int64_t b = 0; b < batch; b++)
                sums[b * place_count + i] +=
                    values[b * from->count + j] * (sign < 0 ? conj(wave) : wave);
        }
    }
    free(factors);
}
