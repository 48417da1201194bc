#include "transforms.h"

#include <math.h>
#include <stdlib.h>

/* A norm of fewer independent sums than this may be small by chance, and no method has a small
 * error relative to that. A batch of such transforms is judged as one. */
enum { SUMS_IN_A_NORM = 32 };

struct trial trial_blank(const struct transform *t, bool adjoint)
{
    const bool from_points = (t->spec.type == 2) == adjoint;
    struct trial trial = {.adjoint = adjoint,
                          .from = from_points ? &t->points : &t->other,
                          .to = from_points ? &t->other : &t->points,
                          .batch = max64(t->spec.batch, 1)};
    const int64_t outputs = trial.to->count;
    const int64_t count = t->spec.samples ? min64(t->spec.samples, outputs) : outputs;
    trial.values = zeroed((size_t)(trial.batch * trial.from->count), sizeof *trial.values);
    trial.sums = zeroed((size_t)(trial.batch * count), sizeof *trial.sums);
    trial.places = zeroed((size_t)count, sizeof *trial.places);
    trial.place_count = count;
    for (int64_t i = 0; i < count; i++) {
        const int64_t first = i * outputs / count;
        trial.places[i] = first + random_below((i + 1) * outputs / count - first);
    }
    return trial;
}

void trial_draw(struct trial *trial)
{
    for (int64_t i = 0; i < trial->batch * trial->from->count; i++) {
        trial->values[i] = (float)random_signed();
        trial->values[i] += I * (float)random_signed();
    }
}

void trial_solve(const struct transform *t, struct trial *trial)
{
    const int sign = t->spec.sign ? t->spec.sign : t->spec.type == 2 ? -1 : 1;
    direct_sums(trial->from, trial->to, trial->adjoint ? -sign : sign, trial->batch, trial->values,
                trial->places, trial->place_count, trial->sums);
}

struct trial trial_make(const struct transform *t, bool adjoint)
{
    struct trial trial = trial_blank(t, adjoint);
    trial_draw(&trial);
    trial_solve(t, &trial);
    return trial;
}

void trial_free(struct trial *trial)
{
    free(trial->values);
    free(trial->sums);
    free(trial->places);
}

double allowed_error(const struct transform *t)
{
    const struct nufft_case *spec = &t->spec;
    const double asked = spec->tolerance != 0 ? spec->tolerance : 1e-6;
    const bool promised = !spec->forced.width && spec->forced.upsampling == 0 &&
                          asked >= (spec->single ? 1e-5 : 1e-12);
    const int64_t longest = max64(t->other.modes[0], max64(t->other.modes[1], t->other.modes[2]));
    return fmax((spec->type == 3 ? 4 : 2) * (promised ? asked : info_of(t->plan).tolerance),
                4 * (double)longest * 0x1p-53);
}

static double squared(double complex value)
{
    return creal(value) * creal(value) + cimag(value) * cimag(value);
}

static void check_error(const struct transform *t, const struct trial *trial,
                        const double complex *found, int64_t first, int64_t end)
{
    const int64_t count = trial->place_count;
    double error = 0;
    double norm = 0;
    double worst = 0;
    int64_t worst_sum = 0;
    int64_t worst_place = 0;
    for (int64_t i = first * count; i < end * count; i++) {
        const int64_t place = i / count * trial->to->count + trial->places[i % count];
        const double own = squared(found[place] - trial->sums[i]);
        error += own;
        norm += squared(trial->sums[i]);
        if (own > worst) {
            worst = own;
            worst_sum = i;
            worst_place = place;
        }
    }
    const double allowed = allowed_error(t);
    if (sqrt(error) <= allowed * sqrt(norm))
        return;
    const rafter_nufft_info info = info_of(t->plan);
    complain("%s %" PRId64 " has a relative error of %.3g, but %.3g is allowed",
             trial->adjoint ? "adjoint" : "transform", first, sqrt(error / norm), allowed);
    complain("  worst is output %" PRId64 ", which is %.15g%+.15gi and not %.15g%+.15gi",
             worst_place, creal(found[worst_place]), cimag(found[worst_place]),
             creal(trial->sums[worst_sum]), cimag(trial->sums[worst_sum]));
    complain("  width %d at %g, grid %" PRId64 " x %" PRId64 " x %" PRId64 ", FFT \"%s\"",
             info.kernel_width, info.upsampling, info.grid[0], info.grid[1], info.grid[2],
             info.fft);
}

static bool check_finite(const struct trial *trial, const double complex *found)
{
    for (int64_t i = 0; i < trial->batch * trial->to->count; i++) {
        if (isfinite(squared(found[i])))
            continue;
        complain("output %" PRId64 " of the %s is %g%+gi", i,
                 trial->adjoint ? "adjoint" : "transform", creal(found[i]), cimag(found[i]));
        return false;
    }
    return true;
}

void check_output(const struct transform *t, const struct trial *trial, double complex *found)
{
    const enum scatter scatter = t->spec.points.scatter;
    const bool few = min64(trial->place_count, trial->from->count) < SUMS_IN_A_NORM ||
                     scatter == ONE_CELL || scatter == AT_ENDS;
    const int64_t together = few ? trial->batch : 1;
    if (check_finite(trial, found))
        for (int64_t first = 0; first < trial->batch; first += together)
            check_error(t, trial, found, first, first + together);
    free(found);
}

void check_trial(const struct transform *t, const struct trial *trial)
{
    check_output(t, trial, trial_run(t, trial));
}

void check_both_ways(const struct transform *t)
{
    for (int adjoint = 0; adjoint < 2; adjoint++) {
        struct trial trial = trial_make(t, adjoint);
        check_trial(t, &trial);
        trial_free(&trial);
    }
}

void check_sparse_inputs(const struct transform *t)
{
    for (int adjoint = 0; adjoint < 2; adjoint++) {
        struct trial trial = trial_blank(t, adjoint);
        for (int i = 0; i < 200; i++)
            trial.values[random_below(trial.batch * trial.from->count)] = (float)random_signed();
        trial_solve(t, &trial);
        check_trial(t, &trial);
        trial_free(&trial);
    }
}

void check_transform(struct nufft_case spec)
{
    struct transform t = transform_make(spec);
    check_both_ways(&t);
    transform_free(&t);
}
