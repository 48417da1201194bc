/* The kernel keeps within the law of its error, and a design follows the device that it is given.
 */
#include "support/harness.h"

#include "nufft/accuracy.h"
#include "nufft/design.h"

#include <complex.h>
#include <stdio.h>

static double weight_of(const struct nufft_kernel *kernel, bool single, int cell, double offset)
{
    double weight = 0;
    for (int term = 0; term < NUFFT_TERMS(kernel->width, single); term++)
        weight = weight * offset + kernel->horner[term][cell];
    return weight;
}

/* Over the offsets and the band, of one point's wave after spreading and correction. */
static double worst_error(const struct nufft_kernel *kernel, bool single)
{
    enum { OFFSETS = 8, FREQUENCIES = 32 };
    const int width = (int)kernel->width;
    double worst = 0;
    for (int step = 0; step <= OFFSETS; step++) {
        const double offset = (step % 2 ? -step : step) / (double)OFFSETS;
        double weights[NUFFT_MAX_WIDTH];
        for (int cell = 0; cell < width; cell++)
            weights[cell] = weight_of(kernel, single, cell, offset);
        for (int node = 0; node <= FREQUENCIES; node++) {
            const double frequency =
                cos(M_PI_2 * node / (double)FREQUENCIES) / (2 * kernel->upsampling);
            double complex wave = 0;
            for (int cell = 0; cell < width; cell++)
                wave +=
                    weights[cell] * cexp(I * M_PI * frequency * (offset + (2 * cell + 1 - width)));
            const double error = cabs(wave * nufft_correction(kernel, frequency) - 1);
            assert_true(isfinite(error));
            worst = fmax(worst, error);
        }
    }
    return worst;
}

TEST(every_kernel_is_within_its_law_and_not_far_within)
{
    for (int width = NUFFT_MIN_WIDTH; width <= NUFFT_MAX_WIDTH; width++)
        for (int sixteenths = 17; sixteenths <= 48; sixteenths++)
            for (int single = 0; single < 2; single++) {
                const double upsampling = sixteenths / 16.0;
                struct nufft_kernel kernel;
                nufft_kernel_design(width, upsampling, single, &kernel);
                const double error = worst_error(&kernel, single);
                const double law = nufft_error(width, upsampling, 1, 1, single);
                /* Slack costs speed, where a design has a choice and rounding is small. */
                const bool slack = upsampling >= 1.25 && !single && law > 1e-12 && error < law / 3;
                if (error > law || slack)
                    fail_msg("width %d at %g has the error %g, but the law gives %g", width,
                             upsampling, error, law);
            }
}

/* The C library's sine and cosine reduce any argument exactly. */
TEST(a_coordinate_of_any_exponent_is_folded_to_the_last_bits)
{
    for (int exponent = -2; exponent <= 1023; exponent++)
        for (int round = 0; round < 20; round++) {
            const double fraction = 1 + (double)(random_bits() >> 12) * 0x1p-52;
            const double x = ldexp(round % 2 ? fraction : -fraction, exponent);
            const double folded = nufft_fold_any(x);
            if (!(fabs(folded) < 3.1416 && cabs(cexp(I * folded) - cexp(I * x)) < 1e-15))
                fail_msg("%a was folded to %a", x, folded);
        }
}

/* A cube of 100^3 modes in single precision, on a device whose points cost the kernel's volume. */
static struct nufft_problem cube_problem(int64_t memory_bytes)
{
    struct nufft_problem problem = {.args = {.type = 1,
                                             .dim = 3,
                                             .modes = {100, 100, 100},
                                             .tolerance = 1e-3,
                                             .dtype = RAFTER_COMPLEX64,
                                             .sign = 1},
                                    .costs = {.cell = 1, .fft = 1},
                                    .memory_bytes = memory_bytes};
    for (int width = NUFFT_MIN_WIDTH; width <= NUFFT_MAX_WIDTH; width++)
        problem.costs.point[width] = width * width * width;
    return problem;
}

static struct nufft_grid grid_for(int64_t points, int64_t memory_bytes)
{
    const struct nufft_problem problem = cube_problem(memory_bytes);
    struct nufft_design design;
    assert_ok(nufft_design(&problem, &(struct nufft_cloud){.count = points},
                           &(struct nufft_cloud){0}, &design));
    const struct nufft_kernel *kernel = &design.grid.kernel;
    assert_true(design.tolerance == problem.args.tolerance);
    assert_true(nufft_error((int)kernel->width, kernel->upsampling, 1, 3, true) <=
                2 * design.tolerance);
    assert_true((double)design.grid.size[0] >= kernel->upsampling * 100);
    return design.grid;
}

TEST(many_points_get_a_narrower_kernel_and_a_finer_grid)
{
    const struct nufft_grid few = grid_for(10, INT64_MAX);
    const struct nufft_grid many = grid_for(1000000000, INT64_MAX);
    assert_true(many.kernel.width < few.kernel.width);
    assert_true(many.size[0] > few.size[0]);
}

TEST(a_small_device_gets_the_smallest_grid_and_a_smaller_one_its_size)
{
    const struct nufft_grid smallest = grid_for(0, INT64_MAX);
    const int64_t bytes = 8 * nufft_cells(&smallest);
    assert_int_equal(grid_for(1000000000, bytes).size[0], smallest.size[0]);

    const struct nufft_problem problem = cube_problem(bytes - 1);
    const struct nufft_cloud none = {0};
    struct nufft_design design;
    char needs[64];
    snprintf(needs, sizeof needs, "needs %lld bytes", (long long)bytes);
    assert_fails(nufft_design(&problem, &none, &none, &design), RAFTER_ERROR_MEMORY, needs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_is_within_its_law_and_not_far_within),
        cmocka_unit_test(a_coordinate_of_any_exponent_is_folded_to_the_last_bits),
        cmocka_unit_test(many_points_get_a_narrower_kernel_and_a_finer_grid),
        cmocka_unit_test(a_small_device_gets_the_smallest_grid_and_a_smaller_one_its_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
