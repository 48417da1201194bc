/* Points and values that are hard for nufft: on grid lines, at the period's ends, or far away. */
#include "support/transforms.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The tightest that is promised, where a misplaced point shows most. */
static struct nufft_case tight_case(int kind)
{
    struct nufft_case spec = case_of_kind(kind);
    spec.tolerance = spec.single ? 1e-5 : 1e-12;
    return spec;
}

static double step_towards(const struct transform *t, double x, double to)
{
    return t->spec.single != t->spec.mixed ? nextafterf((float)x, (float)to) : nextafter(x, to);
}

static void check_and_free(struct transform *t)
{
    transform_plan(t);
    check_both_ways(t);
    transform_free(t);
}

SWEEP(the_first_mode_alone_gives_a_checkerboard_on_the_grid)
{
    struct transform t = transform_draw(
        (struct nufft_case){2, 2, {4, 4}, .points = {.count = 16}, .tolerance = 1e-12});
    for (int j = 0; j < 16; j++) {
        t.points.coordinates[0][j] = M_PI_2 * ((j >> 2) - 2);
        t.points.coordinates[1][j] = M_PI_2 * ((j & 3) - 2);
    }
    transform_plan(&t);
    struct trial trial = trial_blank(&t, false);
    trial.values[0] = 1;
    for (int j = 0; j < 16; j++)
        trial.sums[j] = (j / 4 + j % 4) % 2 ? -1 : 1;
    check_trial(&t, &trial);
    trial_free(&trial);
    transform_free(&t);
}

/* An odd width has its seams between the lines. */
static void move_to_grid_lines(struct transform *t, int64_t count)
{
    const rafter_nufft_info info = info_of(t->plan);
    for (int axis = 0; axis < t->spec.dim; axis++)
        for (int64_t j = 0; j < count; j++) {
            const int64_t cells = info.grid[axis];
            const double line =
                M_PI * (double)(random_below(2 * cells + 1) - cells) / (double)cells;
            t->points.coordinates[axis][j] =
                j % 3 ? step_towards(t, line, j % 3 == 1 ? 4 : -4) : line;
        }
}

/* The kernel is weakest, and its aliases strongest, at the highest mode of every axis. Each
 * point is judged alone, since all of a caller's may lie alike. */
SWEEP(a_corner_mode_alone_is_within_tolerance)
{
    seed_random(1);
    for (int kind = 6; kind < 12; kind++)
        for (int digits = 1; digits <= (kind % 2 ? 5 : 12); digits++) {
            struct nufft_case spec = case_of_kind(kind);
            spec.modes[0] = spec.modes[1] = spec.modes[2] = 16;
            spec.tolerance = 1 / pow(10, digits);
            struct transform t = transform_make(spec);
            move_to_grid_lines(&t, t.points.count / 2);
            transform_plan(&t);
            struct trial trial = trial_blank(&t, false);
            trial.values[0] = 1;
            trial_solve(&t, &trial);
            double complex *found = trial_run(&t, &trial);
            const double allowed = allowed_error(&t);
            for (int64_t j = 0; j < t.points.count; j++)
                if (!(cabs(found[j] - trial.sums[j]) <= allowed))
                    complain("point %" PRId64 " has an error of %.3g, but %.3g is allowed", j,
                             cabs(found[j] - trial.sums[j]), allowed);
            free(found);
            trial_free(&trial);
            transform_free(&t);
        }
}

SWEEP(points_on_a_grid_line_or_a_step_off_it_are_within_tolerance)
{
    seed_random(2);
    for (int kind = 0; kind < 12; kind++)
        for (int digits = 1; digits <= (kind % 2 ? 5 : 12); digits += 1 + digits / 5) {
            struct nufft_case spec = case_of_kind(kind);
            spec.tolerance = 1 / pow(10, digits);
            spec.mixed = spec.single && digits % 2;
            spec.samples = 64;
            struct transform t = transform_make(spec);
            move_to_grid_lines(&t, t.points.count);
            check_and_free(&t);
        }
}

SWEEP(points_at_the_ends_of_a_period_are_within_tolerance)
{
    static const double ends[] = {M_PI,     -M_PI,     0,        -0.0,     2 * M_PI,
                                  3 * M_PI, -3 * M_PI, -DBL_MIN, -FLT_MIN, -1e-17};
    seed_random(3);
    for (int kind = 0; kind < 12; kind++)
        for (int mixed = 0; mixed < 2; mixed++) {
            struct nufft_case spec = tight_case(kind);
            spec.mixed = mixed;
            spec.points.scatter = AT_ENDS;
            spec.batch = 4;
            spec.samples = 64;
            struct transform t = transform_draw(spec);
            for (int axis = 0; axis < spec.dim; axis++)
                for (int64_t j = 0; j < t.points.count; j++) {
                    const double end = ends[random_below(COUNT_OF(ends))];
                    t.points.coordinates[axis][j] =
                        j % 3 ? step_towards(&t, end, j % 3 == 1 ? 10 : -10) : end;
                }
            check_and_free(&t);
        }
}

static void check_far_points(struct nufft_case spec, int exponents)
{
    const double largest = spec.single != spec.mixed ? FLT_MAX : DBL_MAX;
    spec.samples = 64;
    struct transform t = transform_draw(spec);
    extend_case_name(", times up to 2^%d", exponents);
    for (int axis = 0; axis < spec.dim; axis++)
        for (int64_t j = 0; j < t.points.count; j++) {
            const double x = ldexp(t.points.coordinates[axis][j], (int)random_below(exponents + 1));
            t.points.coordinates[axis][j] = fmax(-largest, fmin(x, largest));
        }
    check_and_free(&t);
}

SWEEP(any_finite_coordinate_is_folded_into_the_period)
{
    static const int exponents[] = {2, 26, 60, 1100};
    seed_random(4);
    for (int kind = 0; kind < 12; kind++)
        for (int i = 0; i < COUNT_OF(exponents); i++) {
            struct nufft_case spec = tight_case(kind);
            spec.mixed = kind / 6 == i % 2;
            check_far_points(spec, spec.single != spec.mixed ? (int)min64(exponents[i], 135)
                                                             : exponents[i]);
        }
}

/* Like terms round the same way each time, and a coarse grid's correction magnifies that. */
SWEEP(equal_strengths_at_one_place_are_within_tolerance)
{
    static const int64_t modes[3][3] = {{6000}, {80, 90}, {26, 24, 22}};
    static const int64_t counts[] = {63, 1023, 4000};
    seed_random(8);
    for (int kind = 0; kind < 6; kind++)
        for (int i = 0; i < COUNT_OF(counts); i++) {
            struct nufft_case spec = tight_case(kind);
            memcpy(spec.modes, modes[spec.dim - 1], sizeof spec.modes);
            spec.points = (struct cloud_spec){counts[i], .center = random_signed(), .reach = 1e-30};
            spec.samples = 200;
            struct transform t = transform_make(spec);
            struct trial trial = trial_blank(&t, false);
            trial.values[0] = (double)counts[i] * 0.7F;
            trial_solve(&t, &trial);
            for (int64_t j = 0; j < counts[i]; j++)
                trial.values[j] = 0.7F;
            check_trial(&t, &trial);
            trial_free(&trial);
            transform_free(&t);
        }
}

/* Only the products of the spans count, and not the units or the origins. */
SWEEP(type_3_takes_any_units_and_centres)
{
    static const struct {
        double unit, center, target_center;
    } frames[] = {{1e-10, 0, 0}, {1e12, 10, -30}, {1e-30, -5, 20}, {1, 5e4, 0}, {1, -300, 2000}};
    seed_random(5);
    for (int kind = 12; kind < KINDS; kind++)
        for (int i = 0; i < COUNT_OF(frames); i++) {
            struct nufft_case spec = case_of_kind(kind);
            /* A phase of a million radians is only good to 1e-10 in double precision. */
            spec.tolerance = spec.single ? 1e-5 : 1e-9;
            spec.points.reach = M_PI * frames[i].unit;
            spec.points.center = frames[i].center * frames[i].unit;
            spec.targets.reach /= frames[i].unit;
            spec.targets.center = frames[i].target_center / frames[i].unit;
            spec.sign = i % 2 ? 1 : -1;
            spec.samples = 64;
            check_transform(spec);
        }
}

SWEEP(type_3_takes_an_axis_with_no_extent)
{
    seed_random(6);
    for (int kind = 12; kind < KINDS; kind++)
        for (int flat = 1; flat < 4; flat++) {
            struct nufft_case spec = tight_case(kind);
            spec.batch = 16;
            spec.samples = 20;
            struct transform t = transform_draw(spec);
            extend_case_name(", flat sides %d", flat);
            for (int64_t j = 0; flat & 1 && j < t.points.count; j++)
                t.points.coordinates[0][j] = 1.25;
            for (int64_t k = 0; flat & 2 && k < t.other.count; k++)
                t.other.coordinates[0][k] = flat == 2 ? 0 : -7;
            check_and_free(&t);
        }
}

/* A kernel's scale must not take sums that a float holds out of its range. */
SWEEP(very_large_and_very_small_values_are_within_tolerance)
{
    seed_random(7);
    for (int kind = 1; kind < KINDS; kind += 2) {
        struct transform t = transform_make(tight_case(kind));
        t.spec.samples = 64;
        for (int i = 0; i < 4; i++) {
            struct trial trial = trial_blank(&t, i / 2);
            trial_draw(&trial);
            for (int64_t j = 0; j < trial.from->count; j++)
                trial.values[j] *= i % 2 ? 0x1p90 : 0x1p-90;
            trial_solve(&t, &trial);
            check_trial(&t, &trial);
            trial_free(&trial);
        }
        transform_free(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_mode_alone_gives_a_checkerboard_on_the_grid),
        cmocka_unit_test(a_corner_mode_alone_is_within_tolerance),
        cmocka_unit_test(points_on_a_grid_line_or_a_step_off_it_are_within_tolerance),
        cmocka_unit_test(points_at_the_ends_of_a_period_are_within_tolerance),
        cmocka_unit_test(any_finite_coordinate_is_folded_into_the_period),
        cmocka_unit_test(equal_strengths_at_one_place_are_within_tolerance),
        cmocka_unit_test(type_3_takes_any_units_and_centres),
        cmocka_unit_test(type_3_takes_an_axis_with_no_extent),
        cmocka_unit_test(very_large_and_very_small_values_are_within_tolerance),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
