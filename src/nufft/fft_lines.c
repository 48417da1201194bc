#include "nufft/fft_lines.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"
#include "nufft/fftw.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

rafter_status fft_engine_choose(bool single, enum cpu_path path, struct fft_engine *engine)
{
    const char *forced = getenv("RAFTER_CPU_FFT");
    const struct fft_kernels *kernels =
        single ? CPU_TABLE_FOR(fft_single_kernels, path) : CPU_TABLE_FOR(fft_double_kernels, path);
    *engine = (struct fft_engine){kernels, NULL, single};
    if (forced && strcmp(forced, "builtin") == 0)
        return RAFTER_OK;
    const bool required = forced && *forced;
    if (required && strcmp(forced, "fftw") != 0)
        return REFUSE("RAFTER_CPU_FFT is \"%s\", but it must be fftw or builtin", forced);
    engine->fftw = fftw_find(single);
    if (required && !engine->fftw)
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "RAFTER_CPU_FFT is fftw, but %s cannot be opened: install FFTW 3.3.6 or later",
                    fftw_file(single));
    if (!required && engine->fftw && fftw_uses_threads(engine->fftw))
        engine->fftw = NULL;
    return RAFTER_OK;
}

void fft_root(int64_t turn, int64_t length, double *root)
{
    /* Whole quarter turns are exact, and what is left is too small an angle to lose a bit. */
    const int64_t quarters = (8 * turn + length) / (2 * length);
    const double angle = M_PI_2 * ((double)(4 * turn - quarters * length) / (double)length);
    const double cycle[] = {cos(angle), -sin(angle), -cos(angle), sin(angle)};
    root[0] = cycle[quarters % 4];
    root[1] = cycle[(quarters + 1) % 4];
}

void fft_store(const struct fft_engine *engine, void *array, int64_t index, const double *value)
{
    for (int part = 0; part < 2; part++)
        if (engine->single)
            ((float *)array)[2 * index + part] = (float)value[part];
        else
            ((double *)array)[2 * index + part] = value[part];
}

rafter_status fft_lines_open(const struct fft_engine *engine, int64_t length, bool by_rows,
                             struct fft_lines *lines)
{
    /* An odd number of cache lines keeps contiguous lanes out of each other's cache sets. */
    const int64_t line_cells = CACHE_LINE_BYTES / fft_cell_bytes(engine);
    const int64_t pitch = (ceil_div(length + 1, line_cells) | 1) * line_cells;
    /* FFTW is up to three times as fast on contiguous lanes. */
    const bool by_lanes = engine->fftw && !by_rows;
    *lines = (struct fft_lines){.length = length,
                                .row_stride = by_lanes ? 1 : fft_lanes(engine),
                                .lane_stride = by_lanes ? pitch : 1,
                                .tile_bytes = pitch * FFT_ROW_BYTES};
    if (engine->fftw)
        return fftw_plan_tile(engine->fftw, fft_lanes(engine), lines);
    lines->roots = host_alloc((size_t)length, (size_t)fft_cell_bytes(engine));
    if (!lines->roots)
        return RAFTER_ERROR_MEMORY;
    for (int64_t turn = 0; turn < length; turn++) {
        double root[2];
        fft_root(turn, length, root);
        fft_store(engine, lines->roots, turn, root);
    }
    return RAFTER_OK;
}

void fft_lines_close(const struct fft_engine *engine, struct fft_lines *lines)
{
    if (lines->fftw_plan)
        engine->fftw->destroy_plan(lines->fftw_plan);
    free(lines->roots);
}

char *fft_lines_run(const struct fft_engine *engine, const struct fft_lines *lines, char *tile,
                    char *spare)
{
    if (!engine->fftw)
        return engine->kernels->transform(tile, spare, lines->length, lines->roots);
    engine->fftw->execute(lines->fftw_plan, tile, spare);
    return spare;
}
