/* Checks a sample of a transform's results against the direct sum, in double precision. */
#include "bench_nufft.h"
#include "values.h"

#include <complex.h>
#include <math.h>
#include <pthread.h>

enum {
    SAMPLES = 12, /* Each takes a pass over the input, on a thread of its own. */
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

struct sample {
    const struct transform *transform;
    int64_t element;
    double complex found, sum;
    double power; /* The mean square that such a sum has. */
};

static void *sum_directly(void *context)
{
    struct sample *sample = context;
    const struct transform *transform = sample->transform;
    const double *sources = transform->type == 2 ? NULL : transform->points;
    const double *in =
        transform->in + 2 * (sample->element / transform->out_count) * transform->in_count;
    double target[3] = {0};
    place_of(transform, transform->type == 2 ? transform->points : transform->targets,
             sample->element % transform->out_count, target);
    double complex sum = 0;
    double power = 0;
    for (int64_t j = 0; j < transform->in_count; j++) {
        double source[3] = {0};
        place_of(transform, sources, j, source);
        const double phase = source[0] * target[0] + source[1] * target[1] + source[2] * target[2];
        sum += (in[2 * j] + in[2 * j + 1] * I) * (cos(phase) + sin(phase) * I);
        power += in[2 * j] * in[2 * j] + in[2 * j + 1] * in[2 * j + 1];
    }
    sample->sum = sum;
    sample->power = power;
    return NULL;
}

static void sum_all(struct sample *samples)
{
    pthread_t threads[SAMPLES];
    int started = 0;
    for (int i = 0; i < SAMPLES; i++)
        if (pthread_create(&threads[started], NULL, sum_directly, &samples[i]) == 0)
            started++;
        else
            sum_directly(&samples[i]);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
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
    struct sample samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        const double share = (i + draw_fraction(&random)) / (double)SAMPLES;
        samples[i] = (struct sample){transform, .element = (int64_t)(share * (double)elements)};
        TRY(fetch(queue, out, samples[i].element, &samples[i].found));
    }
    sum_all(samples);
    double wrong = 0;
    double power = 0;
    for (int i = 0; i < SAMPLES; i++) {
        wrong += pow(cabs(samples[i].found - samples[i].sum), 2);
        power += samples[i].power;
    }
    const double error = sqrt(wrong / power);
    if (error <= SAMPLING_ALLOWANCE * (transform->type == 3 ? 4 : 2) * transform->tolerance)
        return EXIT_OK;
    return FAIL(EXIT_FAILED, "nufft %s is wrong: its relative error is %g, at a tolerance of %g",
                name, error, transform->tolerance);
}
