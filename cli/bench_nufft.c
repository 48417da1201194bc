/* Checks and times Fourier sums, with their points already set. */
#include "bench_nufft.h"

#include "values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* A case has this many times fewer points and modes on the CPU, and again with --quick. */
    CPU_SHRINK = 8,
    QUICK_CPU_SHRINK = 64,
    QUICK_GPU_SHRINK = 64,
    UPLOAD_REALS = 1 << 14,
};

/* Those with modes run as type 1 and as type 2. Type 3's targets span as many modes. */
static const struct nufft_case {
    int dim;
    int64_t side, points, batch;
    bool single, radial, targets;
} cases[] = {
    {1, 1000000, 10000000, 1, .single = true},
    {2, 1024, 10000000, 1, .single = true},
    {3, 128, 10000000, 1, .single = true},
    {3, 256, 10000000, 1, .single = true},
    {2, 320, 327680, 32, .single = true, .radial = true},
    {3, 192, 7680000, 1, .single = true, .radial = true},
    {1, 1000000, 10000000, 1, .single = false},
    {2, 1024, 10000000, 1, .single = false},
    {3, 128, 10000000, 1, .single = false},
    {3, 256, 10000000, 1, .single = false},
    {3, 128, 1000000, 1, .single = true, .targets = true},
};

struct run {
    const rafter_queue *queue;
    struct transform transform;
    rafter_nufft *plan;
    rafter_array points[3], targets[3], in, out;
    rafter_nufft_execute_args args;
};

static struct transform shrunk(const struct bench *bench, const struct nufft_case *shape, int type)
{
    const bool on_cpu = bench->device.number == RAFTER_CPU;
    int64_t shrink = on_cpu ? CPU_SHRINK : 1;
    if (bench->quick)
        shrink *= on_cpu ? QUICK_CPU_SHRINK : QUICK_GPU_SHRINK;
    const int64_t side = llround((double)shape->side / pow((double)shrink, 1.0 / shape->dim));
    const int64_t modes = llround(pow((double)side, shape->dim));
    const int64_t points = shape->points / shrink;
    return (struct transform){.type = type,
                              .dim = shape->dim,
                              .single = shape->single,
                              .tolerance = shape->single ? 1e-4 : 1e-9,
                              .side = side,
                              .batch = shape->batch,
                              .point_count = points,
                              .in_count = type == 2 ? modes : points,
                              .out_count = type == 1 ? modes : points};
}

static double held(const struct transform *transform, double value)
{
    return transform->single ? (float)value : value;
}

static int draw_uniform(const struct transform *transform, uint64_t *random, int64_t count,
                        double bound, double **values)
{
    *values = malloc((size_t)count * sizeof **values);
    if (!*values)
        return FAIL(EXIT_FAILED, "out of host memory for nufft's values");
    for (int64_t i = 0; i < count; i++)
        (*values)[i] = held(transform, bound * (2 * draw_fraction(random) - 1));
    return EXIT_OK;
}

/* Spokes through the centre, with two samples a mode. Each turns by the golden angle. */
static void lay_spokes(const struct transform *transform)
{
    const int64_t samples = 2 * transform->side;
    const int64_t count = transform->point_count;
    for (int64_t first = 0; first < count; first += samples) {
        const double angle = (double)first / (double)samples * M_PI * (sqrt(5) - 1) / 2;
        const double height = transform->dim == 3 ? (double)first / (double)count : 0;
        const double across = sqrt(1 - height * height);
        const double direction[3] = {across * cos(angle), across * sin(angle), height};
        for (int axis = 0; axis < least(transform->dim, COUNT_OF(direction)); axis++)
            for (int64_t i = 0; i < least(samples, count - first); i++)
                transform->points[axis * count + first + i] = held(
                    transform, direction[axis] * M_PI * ((double)i / (double)transform->side - 1));
    }
}

static int draw_inputs(struct transform *transform, bool radial)
{
    uint64_t random = 1;
    const int64_t coordinates = transform->dim * transform->point_count;
    TRY(draw_uniform(transform, &random, coordinates, M_PI, &transform->points));
    if (radial)
        lay_spokes(transform);
    if (transform->type == 3)
        TRY(draw_uniform(transform, &random, coordinates, (double)transform->side / 2,
                         &transform->targets));
    return draw_uniform(transform, &random, 2 * transform->batch * transform->in_count, 1,
                        &transform->in);
}

/* NULL stands for zeros. */
static int upload(const struct run *run, const double *values, const rafter_array *array)
{
    const size_t real_bytes = run->transform.single ? sizeof(float) : sizeof(double);
    const int64_t reals = (int64_t)(bytes_of(array) / real_bytes);
    for (int64_t first = 0; first < reals; first += UPLOAD_REALS) {
        union {
            float single[UPLOAD_REALS];
            double full[UPLOAD_REALS];
        } staged;
        const int64_t count = least(UPLOAD_REALS, reals - first);
        for (int64_t i = 0; i < count; i++)
            if (run->transform.single)
                staged.single[i] = values ? (float)values[first + i] : 0;
            else
                staged.full[i] = values ? values[first + i] : 0;
        TRY(checked(rafter_copy(run->queue, (char *)array->data + (size_t)first * real_bytes,
                                &staged, (size_t)count * real_bytes)));
    }
    return EXIT_OK;
}

static int make_axes(const struct bench *bench, const struct run *run, const double *values,
                     rafter_array *axes, const rafter_array **listed)
{
    const struct transform *transform = &run->transform;
    for (int axis = 0; values && axis < transform->dim; axis++) {
        TRY(bench_allocate(bench, transform->single ? RAFTER_FLOAT32 : RAFTER_FLOAT64, 1,
                           &transform->point_count, &axes[axis]));
        TRY(upload(run, values + axis * transform->point_count, &axes[axis]));
        listed[axis] = &axes[axis];
    }
    return EXIT_OK;
}

static rafter_dtype dtype_of(const struct transform *transform)
{
    return transform->single ? RAFTER_COMPLEX64 : RAFTER_COMPLEX128;
}

static int make_values(const struct bench *bench, const struct run *run, bool modes,
                       const double *values, rafter_array *array)
{
    const struct transform *transform = &run->transform;
    const int64_t side = transform->side;
    const int64_t shape[] = {transform->batch, modes ? side : transform->point_count, side, side};
    TRY(bench_allocate(bench, dtype_of(transform), modes ? 1 + transform->dim : 2, shape, array));
    return upload(run, values, array);
}

/* The output is zeroed, so that an earlier case's result cannot pass for this one's. */
static int prepare(const struct bench *bench, struct run *run, bool radial)
{
    struct transform *transform = &run->transform;
    TRY(draw_inputs(transform, radial));
    rafter_nufft_set_points_args points = {.struct_size = sizeof points};
    TRY(make_axes(bench, run, transform->points, run->points, points.points));
    TRY(make_axes(bench, run, transform->targets, run->targets, points.targets));
    TRY(checked(rafter_nufft_set_points(run->queue, run->plan, &points)));
    TRY(make_values(bench, run, transform->type == 2, transform->in, &run->in));
    TRY(make_values(bench, run, transform->type == 1, NULL, &run->out));
    run->args = (rafter_nufft_execute_args){
        .struct_size = sizeof run->args, .in = &run->in, .out = &run->out};
    TRY(checked(
        rafter_nufft_execute_scratch(run->queue, run->plan, &run->args, &run->args.scratch_bytes)));
    return checked(rafter_alloc(run->queue, run->args.scratch_bytes, &run->args.scratch));
}

static void release(struct run *run)
{
    rafter_nufft_destroy(run->plan);
    for (int axis = 0; axis < COUNT_OF(run->points); axis++) {
        rafter_free(run->queue, run->points[axis].data);
        rafter_free(run->queue, run->targets[axis].data);
    }
    rafter_free(run->queue, run->in.data);
    rafter_free(run->queue, run->out.data);
    rafter_free(run->queue, run->args.scratch);
    free(run->transform.points);
    free(run->transform.targets);
    free(run->transform.in);
}

static rafter_status execute(const rafter_queue *queue, void *context)
{
    const struct run *run = context;
    return rafter_nufft_execute(queue, run->plan, &run->args);
}

/* A point multiplies and adds a complex value in each cell of its kernel. The FFT has its usual
 * count, of 5 n log2 n. */
static int count_operations(const struct run *run, double *operations)
{
    rafter_nufft_info info = {.struct_size = sizeof info};
    TRY(checked(rafter_nufft_describe(run->plan, &info)));
    const double cells = (double)(info.grid[0] * info.grid[1] * info.grid[2]);
    const double touched =
        (double)(info.n_points + info.n_targets) * pow(info.kernel_width, run->transform.dim);
    *operations = (double)run->transform.batch * (4 * touched + 5 * cells * log2(cells));
    return EXIT_OK;
}

static int measure(struct bench *bench, struct run *run, bool radial)
{
    static const char *const powers[] = {"", "", "^2", "^3"};
    const struct transform *transform = &run->transform;
    struct bench_result result = {.operation = "nufft"};
    snprintf(result.name, sizeof result.name, "type %d %" PRId64 "%s %s%s", transform->type,
             transform->side, powers[transform->dim], transform->single ? "f32" : "f64",
             radial ? " radial" : "");
    TRY(prepare(bench, run, radial));
    TRY(bench_time(bench, execute, run, &result.seconds));
    TRY(check_transform(run->queue, transform, &run->out, result.name));
    const size_t axes = (size_t)transform->dim * (transform->targets ? 2 : 1);
    result.bytes =
        (double)(bytes_of(&run->in) + bytes_of(&run->out) + axes * bytes_of(&run->points[0]));
    result.floor_seconds = result.bytes / bench->ceilings.copy.median;
    TRY(count_operations(run, &result.operations));
    return bench_report(bench, &result);
}

static rafter_status make_plan(struct run *run)
{
    const struct transform *transform = &run->transform;
    const rafter_nufft_create_args args = {
        .struct_size = sizeof args,
        .type = transform->type,
        .dim = transform->dim,
        .modes = {transform->side, transform->side, transform->side},
        .tolerance = transform->tolerance,
        .dtype = dtype_of(transform),
        .sign = 1};
    return rafter_nufft_create(run->queue, &args, &run->plan);
}

int bench_nufft(struct bench *bench)
{
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (int type = 1; type <= 3; type++) {
            if ((type == 3) != cases[i].targets)
                continue;
            struct run run = {bench->device.queue, .transform = shrunk(bench, &cases[i], type)};
            const rafter_status made = make_plan(&run);
            if (made == RAFTER_ERROR_UNAVAILABLE)
                return bench_unavailable(bench, "nufft");
            TRY(checked(made));
            const int status = measure(bench, &run, cases[i].radial);
            release(&run);
            TRY(status);
        }
    return EXIT_OK;
}
