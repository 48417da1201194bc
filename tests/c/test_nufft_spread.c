/* Spreading and interpolating alone. Direct sums over the grid's cells complete them to transforms,
 * which must then meet the tolerance. */
#include "support/transforms.h"

#include "nufft/grid.h"

#include <math.h>
#include <stdlib.h>

static struct nufft_case spread_case(int type, int dim, bool single)
{
    struct nufft_case spec = small_case(type, dim, single);
    spec.spread_only = true;
    spec.points.count = 60;
    spec.modes[0] = spec.modes[1] = spec.modes[2] = 32;
    return spec;
}

static struct sites cells_of(const struct sites *grid)
{
    struct sites cells = {.dim = grid->dim, .count = grid->count};
    int64_t step = grid->count;
    for (int axis = 0; axis < grid->dim; axis++) {
        const int64_t size = grid->modes[axis];
        step /= size;
        cells.coordinates[axis] = zeroed((size_t)cells.count, sizeof(double));
        for (int64_t i = 0; i < cells.count; i++)
            cells.coordinates[axis][i] = M_PI * (double)(i / step % size * 2 - size) / (double)size;
    }
    return cells;
}

/* What a caller makes of a plan that only spreads or interpolates. */
struct completion {
    struct transform half, whole; /* They share a plan and points. */
    struct sites cells;
    struct nufft_kernel kernel;
};

static double correction_at(const struct completion *c, int64_t place)
{
    double product = 1;
    for (int axis = c->half.spec.dim - 1; axis >= 0; axis--) {
        const int64_t modes = c->whole.other.modes[axis];
        const int64_t mode = place % modes - modes / 2;
        product *= nufft_correction(&c->kernel, (double)mode / (double)c->half.other.modes[axis]);
        place /= modes;
    }
    return product;
}

static void check_spreading(const struct completion *c)
{
    struct trial whole = trial_make(&c->whole, false);
    struct trial half = whole;
    half.adjoint = c->half.spec.type == 2;
    half.to = &c->half.other;
    double complex *grid = trial_run(&c->half, &half);
    double complex *sums = zeroed((size_t)(whole.batch * whole.place_count), sizeof *sums);
    double complex *modes = zeroed((size_t)(whole.batch * whole.to->count), sizeof *modes);
    direct_sums(&c->cells, whole.to, 1, whole.batch, grid, whole.places, whole.place_count, sums);
    for (int64_t i = 0; i < whole.batch * whole.place_count; i++) {
        const int64_t place = whole.places[i % whole.place_count];
        modes[i / whole.place_count * whole.to->count + place] = sums[i] * correction_at(c, place);
    }
    check_output(&c->whole, &whole, modes);
    free(grid);
    free(sums);
    trial_free(&whole);
}

static void check_interpolating(const struct completion *c)
{
    struct trial whole = trial_blank(&c->whole, true);
    struct trial half = trial_blank(&c->half, c->half.spec.type == 1);
    const int64_t modes = whole.from->count;
    for (int64_t i = 0; i < 12 * whole.batch; i++)
        whole.values[i / 12 * modes + random_below(modes)] = random_signed() + I * random_signed();
    trial_solve(&c->whole, &whole);
    for (int64_t i = 0; i < whole.batch * modes; i++)
        whole.values[i] *= correction_at(c, i % modes);
    int64_t *places = zeroed((size_t)c->cells.count, sizeof *places);
    for (int64_t i = 0; i < c->cells.count; i++)
        places[i] = i;
    direct_sums(whole.from, &c->cells, -1, whole.batch, whole.values, places, c->cells.count,
                half.values);
    check_output(&c->whole, &whole, trial_run(&c->half, &half));
    free(places);
    trial_free(&half);
    trial_free(&whole);
}

static void check_completed(struct nufft_case spec)
{
    struct completion c = {.half = transform_make(spec)};
    const rafter_nufft_info info = info_of(c.half.plan);
    assert_true(info.upsampling == (spec.upsampling != 0 ? spec.upsampling : 2));
    assert_string_equal(info.fft, "");
    nufft_kernel_design(info.kernel_width, info.upsampling, spec.single, &c.kernel);
    c.cells = cells_of(&c.half.other);
    c.whole = c.half;
    c.whole.spec.type = c.whole.spec.sign = 1;
    c.whole.spec.samples = 40;
    c.whole.other = (struct sites){.dim = spec.dim, .count = 1};
    for (int axis = 0; axis < spec.dim; axis++) {
        assert_int_equal(info.grid[axis], spec.modes[axis]);
        c.whole.other.modes[axis] = (int64_t)((double)spec.modes[axis] / info.upsampling);
        c.whole.other.count *= c.whole.other.modes[axis];
    }
    check_spreading(&c);
    check_interpolating(&c);
    for (int axis = 0; axis < spec.dim; axis++)
        free(c.cells.coordinates[axis]);
    transform_free(&c.half);
}

SWEEP(the_kernel_meets_the_tolerance_at_the_upsampling_that_was_asked)
{
    static const int64_t grids[3][3] = {{101}, {37, 32}, {19, 18, 21}};
    static const double factors[] = {0, 1.25, 1.5, 3};
    seed_random(1);
    for (int kind = 0; kind < 12; kind++)
        for (int i = 0; i < COUNT_OF(factors); i++) {
            struct nufft_case spec = spread_case(1 + kind / 6, 1 + kind / 2 % 3, kind % 2);
            for (int axis = 0; axis < spec.dim; axis++)
                spec.modes[axis] = grids[spec.dim - 1][axis];
            spec.upsampling = factors[i];
            spec.tolerance = i == 1                         ? 1e-2
                             : i == 2                       ? 1e-3
                             : spec.single || spec.dim == 3 ? 1e-5
                                                            : 1e-12;
            spec.sign = random_below(2) ? 1 : -1;
            spec.fft_order = random_below(2);
            spec.batch = random_below(3);
            spec.layout = (int)random_below(ALL_LAYOUTS);
            spec.own_scratch = random_below(2);
            check_completed(spec);
        }
}

/* Cell 0 lies at -pi, so the kernel of a point there wraps round on every axis. */
static void check_kernel_shape(struct nufft_case spec)
{
    spec.points.count = 1;
    struct transform t = transform_draw(spec);
    for (int axis = 0; axis < spec.dim; axis++)
        t.points.coordinates[axis][0] = -M_PI;
    transform_plan(&t);
    const int width = info_of(t.plan).kernel_width;
    struct trial trial = trial_blank(&t, false);
    trial.values[0] = 1;
    double complex *grid = trial_run(&t, &trial);
    if (!(cabs(grid[0] - 1) <= allowed_error(&t)))
        complain("the peak is %.15g%+gi", creal(grid[0]), cimag(grid[0]));
    for (int64_t i = 1; i < t.other.count; i++) {
        int64_t distance = 0;
        for (int64_t rest = i; rest; rest /= 32)
            distance = max64(distance, min64(rest % 32, 32 - rest % 32));
        if (2 * distance > width ? grid[i] != 0 : !(cabs(grid[i]) < 1) || cimag(grid[i]) != 0) {
            complain("cell %" PRId64 " is %g%+gi at width %d", i, creal(grid[i]), cimag(grid[i]),
                     width);
            break;
        }
    }
    free(grid);
    trial_free(&trial);
    transform_free(&t);
}

SWEEP(a_point_spreads_to_a_peak_of_one_and_no_further_than_the_width)
{
    for (int kind = 0; kind < 6; kind++)
        for (int digits = 1; digits <= (kind % 2 ? 5 : 12); digits += 1 + digits / 4) {
            struct nufft_case spec = spread_case(1, 1 + kind / 2, kind % 2);
            spec.tolerance = 1 / pow(10, digits);
            check_kernel_shape(spec);
        }
}

SWEEP(no_points_spread_to_zeros)
{
    for (int kind = 0; kind < 12; kind++) {
        struct nufft_case spec = spread_case(1 + kind / 6, 1 + kind / 2 % 3, kind % 2);
        spec.points.count = 0;
        check_transform(spec);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernel_meets_the_tolerance_at_the_upsampling_that_was_asked),
        cmocka_unit_test(a_point_spreads_to_a_peak_of_one_and_no_further_than_the_width),
        cmocka_unit_test(no_points_spread_to_zeros),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
