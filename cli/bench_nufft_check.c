/* Checks a sample of a transform's results against the direct sum, in double precision. */
#include "bench_nufft.h"
#include "values.h"

#include <complex.h>
#include <math.h>

enum {
    SAMPLES = 12, /* Each takes a pass over the input. */
    /* The tolerance bounds the error's mean square, and a few results may be worse than that. */
    SAMPLING_ALLOWANCE = 2,
};

/* The coordinates of a point, or the k of a mode. */
static void place_of(const struct transform *transform, const double *points, int64_t index,
                     double *place)
{
    for (int axis = transform->dim - 1; axis >= 0; axis--) {
        if (points) {
            place[axis] = points[axis * transform->point_count + index];
            continue;
        }
        const int64_t k = index % transform->side - transform->side / 2;
        place[axis] = (double)k;
        index /= transform->side;
    }
}

/* Adds to power the mean square that such a sum has. */
static double complex direct_sum(const struct transform *transform, int64_t item, int64_t index,
                                 double *power)
{
    const double *sources = transform->type == 2 ? NULL : transform->points;
    const double *in = transform->in + 2 * item * transform->in_count;
    double target[3] = {0};
    place_of(transform, transform->type == 2 ? transform->points : transform->targets, index,
             target);
    double complex sum = 0;
    for (int64_t j = 0; j < transform->in_count; j++) {
        double source[3] = {0};
        place_of(transform, sources, j, source);
        const double phase = source[0] * target[0] + source[1] * target[1] + source[2] * target[2];
        sum += (in[2 * j] + in[2 * j + 1] * I) * (cos(phase) + sin(phase) * I);
        *power += in[2 * j] * in[2 * j] + in[2 * j + 1] * in[2 * j + 1];
    }
    return sum;
}

static int fetch(const rafter_queue *queue, const rafter_array *out, int64_t element,
                 double complex *value)
{
    union {
        float complex single;
        double complex full;
    } found;
    const size_t bytes = rafter_dtype_size(out->dtype);
    TRY(checked(rafter_copy(queue, &found, (char *)out->data + (size_t)element * bytes, bytes)));
    *value = out->dtype == RAFTER_COMPLEX64 ? found.single : found.full;
    return EXIT_OK;
}

int check_transform(const rafter_queue *queue, const struct transform *transform,
                    const rafter_array *out, const char *name)
{
    const int64_t elements = transform->batch * transform->out_count;
    uint64_t random = 2;
    double wrong = 0;
    double power = 0;
    for (int i = 0; i < SAMPLES; i++) {
        const int64_t element =
            (int64_t)((i + draw_fraction(&random)) / (double)SAMPLES * (double)elements);
        double complex found = 0;
        TRY(fetch(queue, out, element, &found));
        const double distance = cabs(found - direct_sum(transform, element / transform->out_count,
                                                        element % transform->out_count, &power));
        wrong += distance * distance;
    }
    const double error = sqrt(wrong / power);
    if (error <= SAMPLING_ALLOWANCE * (transform->type == 3 ? 4 : 2) * transform->tolerance)
        return EXIT_OK;
    return FAIL(EXIT_FAILED, "nufft %s is wrong: its relative error is %g, at a tolerance of %g",
                name, error, transform->tolerance);
}
