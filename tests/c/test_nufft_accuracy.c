/* nufft's contract: every type, dimension, precision and width against the direct sum. */
#include "support/transforms.h"

#include "nufft/kernel.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* One set of points and sums, for plans that differ only in how they are to compute them. */
struct series {
    struct transform t;
    struct trial trials[2];
};

static void series_start(struct series *series, struct nufft_case spec)
{
    series->t = transform_make(spec);
    for (int adjoint = 0; adjoint < 2; adjoint++)
        series->trials[adjoint] = trial_make(&series->t, adjoint);
}

static rafter_nufft_info series_check(struct series *series)
{
    name_nufft_case(&series->t.spec);
    transform_plan(&series->t);
    for (int adjoint = 0; adjoint < 2; adjoint++)
        check_trial(&series->t, &series->trials[adjoint]);
    return info_of(series->t.plan);
}

static void series_free(struct series *series)
{
    for (int adjoint = 0; adjoint < 2; adjoint++)
        trial_free(&series->trials[adjoint]);
    transform_free(&series->t);
}

static void check_tolerances(struct nufft_case spec)
{
    static const double tolerances[] = {1e-1, 3e-2, 1e-2, 1e-3, 3e-4,  1e-4,  1e-5,
                                        1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12};
    struct series series;
    series_start(&series, spec);
    for (int i = 0; i < COUNT_OF(tolerances) && (!spec.single || tolerances[i] >= 1e-5); i++) {
        series.t.spec.tolerance = tolerances[i];
        const double reported = series_check(&series).tolerance;
        if (reported != tolerances[i])
            complain("the plan reports a tolerance of %g", reported);
    }
    series_free(&series);
}

SWEEP(every_tolerance_is_met)
{
    seed_random(1);
    for (int kind = 0; kind < KINDS; kind++)
        check_tolerances(case_of_kind(kind));
}

/* The plan trades a wide kernel for a coarse grid when points are few, and the other way round. */
SWEEP(every_tolerance_is_met_with_few_points_or_few_modes)
{
    static const int64_t many_modes[3][3] = {{2001}, {60, 75}, {21, 24, 19}};
    skip_slower_cpu_paths();
    seed_random(2);
    for (int kind = 0; kind < KINDS; kind++) {
        struct nufft_case sparse = case_of_kind(kind);
        struct nufft_case dense = sparse;
        for (int axis = 0; axis < sparse.dim && sparse.type != 3; axis++)
            sparse.modes[axis] = many_modes[sparse.dim - 1][axis];
        sparse.targets.reach *= 2;
        sparse.points.count = 40;
        dense.points.count = 2000;
        sparse.samples = dense.samples = 100;
        check_tolerances(sparse);
        check_tolerances(dense);
    }
}

SWEEP(every_width_meets_the_tolerance_that_it_reports)
{
    seed_random(3);
    for (int kind = 0; kind < KINDS; kind++) {
        struct series series;
        series_start(&series, case_of_kind(kind));
        for (int width = NUFFT_MIN_WIDTH; width <= NUFFT_MAX_WIDTH; width++) {
            /* On a coarser grid, a wide kernel's correction magnifies a float's rounding. */
            const double upsampling = series.t.spec.single && width > 10 ? 3 : 2;
            series.t.spec.forced = (struct nufft_forced){width, upsampling};
            const rafter_nufft_info info = series_check(&series);
            /* A cell of width gains almost a digit. */
            const double least =
                fmax(pow(10, 2 - 0.9 * width), series.t.spec.single ? 1e-5 : 1e-12);
            if (info.kernel_width != width || !(info.tolerance <= least))
                complain("the plan reports width %d and tolerance %g", info.kernel_width,
                         info.tolerance);
        }
        series_free(&series);
    }
}

SWEEP(every_upsampling_meets_the_tolerance_that_it_reports)
{
    static const double factors[] = {1.25, 1.5, 3};
    skip_slower_cpu_paths();
    seed_random(4);
    for (int kind = 0; kind < KINDS; kind++) {
        struct series series;
        series_start(&series, case_of_kind(kind));
        for (int width = NUFFT_MIN_WIDTH; width <= NUFFT_MAX_WIDTH; width++) {
            series.t.spec.forced = (struct nufft_forced){width, factors[(width + kind) % 3]};
            series_check(&series);
        }
        series_free(&series);
    }
}

SWEEP(a_tighter_request_gets_the_best_there_is_and_is_told_so)
{
    seed_random(5);
    for (int kind = 0; kind < KINDS; kind++) {
        struct series series;
        series_start(&series, case_of_kind(kind));
        const bool single = series.t.spec.single;
        const double requests[] = {single ? 1e-6 : 1e-13, single ? 1e-9 : 1e-17, DBL_TRUE_MIN};
        double before = single ? 1e-5 : 1e-12;
        for (int i = 0; i < COUNT_OF(requests); i++) {
            series.t.spec.tolerance = requests[i];
            const double reported = series_check(&series).tolerance;
            if (!(reported >= requests[i] && reported <= before))
                complain("the plan reports %g, and for a looser request %g", reported, before);
            before = reported;
        }
        series_free(&series);
    }
}

SWEEP(the_default_and_very_loose_tolerances_are_met)
{
    seed_random(6);
    for (int kind = 0; kind < KINDS; kind += 2) {
        struct series series;
        series_start(&series, case_of_kind(kind));
        series.t.spec.tolerance = 0;
        assert_true(series_check(&series).tolerance == 1e-6);
        series.t.spec.tolerance = 0.2;
        series_check(&series);
        series_free(&series);
    }
}

static double complex inner_product(const double complex *a, const double complex *b, int64_t count)
{
    double complex sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += conj(a[i]) * b[i];
    return sum;
}

/* Conjugate gradients need the adjoint of the approximation itself, and not merely a good
 * approximation of the adjoint. So the tolerance is loose, and the bound is that of rounding. */
static void check_adjoint_identity(struct nufft_case spec)
{
    spec.tolerance = 1e-2;
    struct transform t = transform_make(spec);
    struct trial x = trial_blank(&t, false);
    struct trial y = trial_blank(&t, true);
    trial_draw(&x);
    trial_draw(&y);
    double complex *forward = trial_run(&t, &x);
    double complex *backward = trial_run(&t, &y);
    const double complex left = inner_product(y.values, forward, y.from->count);
    const double complex right = inner_product(backward, x.values, x.from->count);
    const double scale = sqrt(creal(inner_product(forward, forward, y.from->count)) *
                              creal(inner_product(y.values, y.values, y.from->count)));
    if (!(cabs(left - right) < 16 * (spec.single ? FLT_EPSILON : DBL_EPSILON) * scale))
        complain("<y, A x> and <A* y, x> differ by %.3g of |y| |A x|", cabs(left - right) / scale);
    free(forward);
    free(backward);
    trial_free(&x);
    trial_free(&y);
    transform_free(&t);
}

SWEEP(the_adjoint_is_exact_to_rounding)
{
    seed_random(7);
    for (int kind = 0; kind < KINDS; kind++) {
        struct nufft_case spec = case_of_kind(kind);
        spec.points.center = 1;
        spec.targets.center = spec.type == 3 ? 5 : 0;
        check_adjoint_identity(spec);
        if (spec.type == 3)
            continue;
        spec.spread_only = true;
        spec.modes[0] = spec.modes[1] = spec.modes[2] = 15;
        check_adjoint_identity(spec);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tolerance_is_met),
        cmocka_unit_test(every_tolerance_is_met_with_few_points_or_few_modes),
        cmocka_unit_test(every_width_meets_the_tolerance_that_it_reports),
        cmocka_unit_test(every_upsampling_meets_the_tolerance_that_it_reports),
        cmocka_unit_test(a_tighter_request_gets_the_best_there_is_and_is_told_so),
        cmocka_unit_test(the_default_and_very_loose_tolerances_are_met),
        cmocka_unit_test(the_adjoint_is_exact_to_rounding),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
