/* Designs the kernel.
 *
 * Its Fourier transform H is chosen first, as the prolate function: the one of this width that has
 * the least energy where the band's aliases lie. Samples of that function would do as weights. But
 * the weights that a point needs are those for which, at each frequency f of the band,
 *     sum over i of p_i(offset) exp(2 pi i f (i - (width - 1) / 2)) / H(f) = exp(-i pi f offset),
 * and solving that by least squares leaves a third of the error. The left side's matrix does not
 * depend on the offset, so each power of the offset on the right is one more right-hand side. Even
 * powers give weights that are even about the middle cell, and odd powers odd ones.
 *
 * The sums are long double, so that double precision's kernels are good to their last bits. */
#include "nufft/kernel.h"

#include <math.h>
#include <string.h>

enum {
    LEGENDRE_TERMS = 40,     /* Of even degree. The widest kernel's last is below 1e-20. */
    INVERSE_ITERATIONS = 32, /* Each gains a factor of about 5. */
    NODES = NUFFT_SPECTRUM_TERMS,
    MAX_UNKNOWNS = NUFFT_MAX_WIDTH / 2,
};

typedef long double wide;

/* The prolate function's bandwidth reaches the nearest alias, less a margin found by search. */
static wide bandwidth_of(int width, double upsampling)
{
    return M_PIl * width * (1 - 0.5L / upsampling) - (width < 4 ? 0.35 : fmin(0.55, 2.6 / width));
}

/* The function's coefficients of the even Legendre polynomials, to any scale: the lowest
 * eigenvector of its differential operator, which in their orthonormal basis is tridiagonal and
 * positive. */
static void solve_prolate(wide bandwidth, wide *series)
{
    const wide square = bandwidth * bandwidth;
    wide pivots[LEGENDRE_TERMS];
    wide ratios[LEGENDRE_TERMS];
    wide beside = 0;
    for (int j = 0; j < LEGENDRE_TERMS; j++) {
        const wide k = 2 * j;
        pivots[j] = k * (k + 1) + square * (2 * k * (k + 1) - 1) / ((2 * k + 3) * (2 * k - 1)) -
                    (j ? beside * ratios[j - 1] : 0);
        beside = square * (k + 1) * (k + 2) / ((2 * k + 3) * sqrtl((2 * k + 1) * (2 * k + 5)));
        ratios[j] = beside / pivots[j];
        series[j] = j == 0;
    }
    for (int iteration = 0; iteration < INVERSE_ITERATIONS; iteration++) {
        for (int j = 1; j < LEGENDRE_TERMS; j++)
            series[j] -= ratios[j - 1] * series[j - 1];
        wide later = 0;
        for (int j = LEGENDRE_TERMS - 1; j >= 0; j--)
            later = series[j] = series[j] / pivots[j] - ratios[j] * later;
    }
    for (int j = 0; j < LEGENDRE_TERMS; j++)
        series[j] *= sqrtl(2 * j + 0.5L);
}

static wide prolate_at(const wide *series, wide x)
{
    wide sum = 0;
    wide before = 0;
    wide legendre = 1;
    for (int k = 0; k < 2 * LEGENDRE_TERMS; k++) {
        if (k % 2 == 0)
            sum += series[k / 2] * legendre;
        const wide next = ((2 * k + 1) * x * legendre - k * before) / (k + 1);
        before = legendre;
        legendre = next;
    }
    return sum;
}

/* The positive half of the band's Chebyshev nodes, which are also all those of the spectrum. */
struct band {
    wide angle[NODES];
    wide frequency[NODES];
    wide transform[NODES];
};

/* The prolate function is its own Fourier transform, but for a scale on each axis. */
static void sample_band(int width, double upsampling, struct band *band)
{
    const wide bandwidth = bandwidth_of(width, upsampling);
    wide series[LEGENDRE_TERMS];
    solve_prolate(bandwidth, series);
    const wide middle = prolate_at(series, 0);
    for (int node = 0; node < NODES; node++) {
        band->angle[node] = M_PIl * (node + 0.5L) / (wide)NODES;
        band->frequency[node] = cosl(band->angle[node] / 2) * 0.5L / upsampling;
        band->transform[node] =
            prolate_at(series, M_PIl * width * band->frequency[node] / bandwidth) / middle;
    }
}

/* sums[k] += weight T_k(x), for k below count. */
static void add_chebyshev(wide x, wide weight, int count, wide *sums)
{
    wide before = x;
    wide value = 1;
    for (int k = 0; k < count; k++) {
        sums[k] += k ? 2 * weight * value : weight;
        const wide next = 2 * x * value - before;
        before = value;
        value = next;
    }
}

/* The real and imaginary parts of exp(-i rate x) on [-1, 1], as the even and the odd powers of one
 * polynomial: the Taylor series, less Chebyshev polynomials that cancel its powers from terms on.
 */
static void expand_wave(wide rate, int terms, wide *powers)
{
    enum { TAYLOR_TERMS = 26 }; /* The rate is below pi / 2. */
    wide series[TAYLOR_TERMS] = {1};
    for (int k = 1; k < TAYLOR_TERMS; k++)
        series[k] = series[k - 1] * (k % 2 ? -rate : rate) / k;
    for (int degree = TAYLOR_TERMS - 1; degree >= terms; degree--) {
        wide share = series[degree];
        for (int k = degree; k >= 2; k -= 2) {
            share *= -(wide)(k * (k - 1)) / ((degree - k + 2) * (degree + k - 2));
            series[k - 2] -= share;
        }
    }
    memcpy(powers, series, (size_t)terms * sizeof *powers);
}

/* A matrix's columns, as orthonormal ones times a triangle. */
struct factors {
    wide columns[MAX_UNKNOWNS][NODES];
    wide triangle[MAX_UNKNOWNS][MAX_UNKNOWNS]; /* [column][row] */
    int count;
};

static wide dot(const wide *a, const wide *b)
{
    wide sum = 0;
    for (int node = 0; node < NODES; node++)
        sum += a[node] * b[node];
    return sum;
}

/* Takes the first count columns out of a vector, one after another, and notes how much of each. */
static void project(const struct factors *factors, int count, wide *vector, wide *shares)
{
    for (int j = 0; j < count; j++) {
        shares[j] = dot(factors->columns[j], vector);
        for (int node = 0; node < NODES; node++)
            vector[node] -= shares[j] * factors->columns[j][node];
    }
}

/* Unknown j is the weight of cell j, and of its mirror image with the sign that parity gives. */
static void factor(const struct band *band, int width, bool odd, struct factors *factors)
{
    factors->count = odd ? width / 2 : (width + 1) / 2;
    for (int j = 0; j < factors->count; j++) {
        wide *column = factors->columns[j];
        const int cells = 2 * j + 1 == width ? 1 : 2;
        for (int node = 0; node < NODES; node++) {
            const wide angle = M_PIl * band->frequency[node] * (2 * j + 1 - width);
            column[node] = cells * (odd ? sinl(angle) : cosl(angle)) / band->transform[node];
        }
        project(factors, j, column, factors->triangle[j]);
        factors->triangle[j][j] = sqrtl(dot(column, column));
        for (int node = 0; node < NODES; node++)
            column[node] /= factors->triangle[j][j];
    }
}

static void solve(const struct factors *factors, wide *wanted, wide *unknowns)
{
    project(factors, factors->count, wanted, unknowns);
    for (int j = MAX_UNKNOWNS - 1; j >= 0; j--) {
        if (j >= factors->count)
            continue;
        unknowns[j] /= factors->triangle[j][j];
        for (int row = 0; row < j; row++)
            unknowns[row] -= unknowns[j] * factors->triangle[j][row];
    }
}

/* weights[power][j], for the cells up to the middle. */
static void fit_weights(const struct band *band, int width, int terms, wide weights[][MAX_UNKNOWNS])
{
    wide waves[NODES][NUFFT_MAX_TERMS];
    for (int node = 0; node < NODES; node++)
        expand_wave(M_PIl * band->frequency[node], terms, waves[node]);
    for (int parity = 0; parity < 2; parity++) {
        struct factors factors;
        factor(band, width, parity, &factors);
        for (int power = parity; power < terms; power += 2) {
            wide wanted[NODES];
            for (int node = 0; node < NODES; node++)
                wanted[node] = waves[node][power];
            solve(&factors, wanted, weights[power]);
        }
    }
}

void nufft_kernel_design(int width, double upsampling, bool single, struct nufft_kernel *kernel)
{
    const int terms = NUFFT_TERMS(width, single);
    struct band band;
    wide weights[NUFFT_MAX_TERMS][MAX_UNKNOWNS] = {0};
    sample_band(width, upsampling, &band);
    fit_weights(&band, width, terms, weights);

    /* The peak is at the middle cell's offset 0, or for an even width at its offset 1. */
    wide peak = 0;
    for (int power = 0; power < (width % 2 ? 1 : terms); power++)
        peak += weights[power][(width - 1) / 2];
    *kernel = (struct nufft_kernel){.upsampling = upsampling, .width = width};
    for (int power = 0; power < terms; power++) {
        double *row = kernel->horner[terms - 1 - power];
        for (int j = 0; j < (width + 1) / 2; j++) {
            row[j] = (double)(weights[power][j] / peak);
            row[width - 1 - j] = power % 2 ? -row[j] : row[j];
        }
    }
    wide spectrum[NUFFT_SPECTRUM_TERMS] = {0};
    for (int node = 0; node < NODES; node++)
        add_chebyshev(cosl(band.angle[node]), band.transform[node] / (peak * (wide)NODES),
                      NUFFT_SPECTRUM_TERMS, spectrum);
    for (int term = 0; term < NUFFT_SPECTRUM_TERMS; term++)
        kernel->spectrum[term] = (double)spectrum[term];
}
