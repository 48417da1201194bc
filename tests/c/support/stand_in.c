#include "stand_in.h"

#include "numbers.h"

#include "bandwidth/backends.h"
#include "nufft/columns.h"
#include "vpq/records.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct stand_in *stand_in;

bool has_stand_in(void)
{
#ifdef HAS_STAND_IN
    return true;
#else
    printf("SKIPPED the stand-in driver, which needs a build with kernels, and libzstd.so.1\n");
    return false;
#endif
}

static void *load(const char *file)
{
    char program[PATH_MAX];
    char path[PATH_MAX + NAME_MAX];
    void *library = NULL;
    if (realpath("/proc/self/exe", program)) {
        snprintf(path, sizeof path, "%.*s/stand_in/%s", (int)(strrchr(program, '/') - program),
                 program, file);
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    if (!library) {
        print_error("cannot load the stand-in %s: %s\n", file, dlerror());
        abort();
    }
    return library;
}

void load_stand_in_driver(void)
{
    stand_in = dlsym(load("libcuda.so.1"), "stand_in_controls");
    stand_in->run_kernel = run_needed_kernel;
}

void load_stand_in_cufft(void)
{
    load("libcufft.so.12");
}

static void survey_points(const struct survey_args *args)
{
    const rafter_dtype dtype = args->points.single ? RAFTER_FLOAT32 : RAFTER_FLOAT64;
    struct line_extent *extents = stand_in->contents(args->extents);
    for (int axis = 0; axis < NUFFT_MAX_DIM && args->points.axes[axis].data; axis++) {
        const struct coordinate_line line = args->points.axes[axis];
        const char *first = stand_in->contents(line.data);
        struct line_extent extent = {INFINITY, -INFINITY, INT64_MAX};
        for (int64_t i = 0; i < args->points.count; i++) {
            const double value =
                number_load(dtype, first + i * line.stride * (int64_t)rafter_dtype_size(dtype));
            extent = (struct line_extent){fmin(extent.low, value), fmax(extent.high, value),
                                          isfinite(value) ? extent.bad : min64(extent.bad, i)};
        }
        for (int block = 0; block < SURVEY_BLOCKS; block++)
            *extents++ = extent;
    }
}

static void zero_codes(const struct coder_params *params)
{
    memset(stand_in->contents(params->out), 0,
           (size_t)params->x.count * params->row_words * sizeof(uint32_t));
}

static const rafter_queue cpu = {.device = RAFTER_CPU};

static void stream(enum stream_kind kind, struct stream_job job)
{
    job.from = stand_in->contents(job.from);
    job.to = stand_in->contents(job.to);
    bandwidth_cpu.stream(&cpu, kind, &job, 0);
}

static void reduce(struct reduce_job job)
{
    job.a = stand_in->contents(job.a);
    job.b = stand_in->contents(job.b);
    bandwidth_cpu.reduce(&cpu, &job);
}

void run_needed_kernel(const char *name, const void *parameter)
{
    static const char *const streams[] = {[STREAM_READ] = "bandwidth_read",
                                          [STREAM_WRITE] = "bandwidth_write",
                                          [STREAM_COPY] = "bandwidth_copy"};
    for (int kind = 0; kind < COUNT_OF(streams); kind++)
        if (strcmp(name, streams[kind]) == 0)
            stream((enum stream_kind)kind, *(const struct stream_job *)parameter);
    if (strstr(name, "bandwidth_reduce"))
        reduce(*(const struct reduce_job *)parameter);
    if (strcmp(name, "survey_points") == 0)
        survey_points(parameter);
    if (strstr(name, "vpq_code_"))
        zero_codes(parameter);
}
