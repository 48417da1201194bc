/* FFTW has one planner for the whole process, and no lock of Rafter's could keep others out of it.
 * So this opens FFTW's threads library, which brings the main one with it, and has FFTW itself lock
 * the planner for everybody. Plans are only estimated, so planning is quick and runs nothing. */
#include "nufft/fftw.h"

#include "core/alloc.h"
#include "core/error.h"
#include "core/symbol.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Indexed by whether the precision is single. */
static struct library {
    const char *file, *prefix;
    pthread_once_t once;
    struct fftw functions;
    bool usable;
} libraries[] = {{.file = "libfftw3_threads.so.3", .prefix = "fftw", .once = PTHREAD_ONCE_INIT},
                 {.file = "libfftw3f_threads.so.3", .prefix = "fftwf", .once = PTHREAD_ONCE_INIT}};

static bool bind(void *handle, const struct library *library, const char *name, void *function)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s_%s", library->prefix, name);
    return bind_symbol(handle, symbol, function);
}

/* It is never closed, since the planner keeps pointers to its lock. */
static void load(struct library *library)
{
    void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);
    struct fftw *functions = &library->functions;
    void (*lock_planner)(void) = NULL;
    library->usable = handle && bind(handle, library, "plan_guru64_dft", &functions->plan) &&
                      bind(handle, library, "execute_dft", &functions->execute) &&
                      bind(handle, library, "destroy_plan", &functions->destroy_plan) &&
                      bind(handle, library, "sprint_plan", &functions->describe_plan) &&
                      bind(handle, library, "make_planner_thread_safe", &lock_planner);
    if (library->usable)
        lock_planner();
}

static void load_double(void)
{
    load(&libraries[false]);
}

static void load_single(void)
{
    load(&libraries[true]);
}

const struct fftw *fftw_find(bool single)
{
    struct library *library = &libraries[single];
    pthread_once(&library->once, single ? load_single : load_double);
    return library->usable ? &library->functions : NULL;
}

const char *fftw_file(bool single)
{
    return libraries[single].file;
}

/* It looks at a plan, since fftw_planner_nthreads ignores the planner's lock and needs 3.3.9. */
bool fftw_uses_threads(const struct fftw *fftw)
{
    enum { LENGTH = 256 }; /* Too long for one codelet, which no thread would share. */
    _Alignas(CACHE_LINE_BYTES) double cells[2][2 * LENGTH];
    const struct fftw_axis along = {LENGTH, 1, 1};
    void *plan = fftw->plan(1, &along, 0, NULL, cells[0], cells[1], FFTW_FORWARD, FFTW_ESTIMATE);
    char *steps = plan ? fftw->describe_plan(plan) : NULL;
    const bool threaded = steps && strstr(steps, "-thr-");
    free(steps);
    fftw->destroy_plan(plan);
    return threaded;
}

rafter_status fftw_plan_tile(const struct fftw *fftw, int64_t lanes, struct fft_lines *lines)
{
    /* The planner looks only at their alignment. But FFTW aborts if it runs out of memory, and room
     * for these shows that there is room for its much smaller tables. */
    char *tiles = host_alloc(2, (size_t)lines->tile_bytes);
    if (!tiles)
        return RAFTER_ERROR_MEMORY;
    const struct fftw_axis along = {lines->length, lines->row_stride, lines->row_stride};
    const struct fftw_axis across = {lanes, lines->lane_stride, lines->lane_stride};
    lines->fftw_plan = fftw->plan(1, &along, 1, &across, tiles, tiles + lines->tile_bytes,
                                  FFTW_FORWARD, FFTW_ESTIMATE | FFTW_DESTROY_INPUT);
    free(tiles);
    if (!lines->fftw_plan)
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "FFTW cannot plan a transform of length %" PRId64
                    ": set RAFTER_CPU_FFT to builtin",
                    lines->length);
    return RAFTER_OK;
}
