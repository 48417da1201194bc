/* FFTs of a few lines at once, in a tile that stays in cache: FFTW's, or the built-in one.
 *
 * A tile has a row for each cell of a line, and a lane for each line. Either its rows or its lanes
 * are contiguous. */
#ifndef RAFTER_NUFFT_FFT_LINES_H
#define RAFTER_NUFFT_FFT_LINES_H

#include "core/cpu.h"

#include <stdbool.h>

/* Two cache lines, which processors fetch together. */
enum { FFT_ROW_BYTES = 128 };

struct fft_kernels {
    /* Transforms a tile with the sign -1, and returns it or spare, whichever has the result. length
     * has no prime factor above 5, and roots[t] is exp(-2 pi i t / length). */
    char *(*transform)(char *tile, char *spare, int64_t length, const void *roots);
    /* Multiplies a row's lanes by a complex double, and by the factors or their conjugates. */
    void (*twist)(char *row, const char *factors, bool conjugate, const double *common);
};

extern const struct fft_kernels CPU_TABLES(fft_single_kernels);
extern const struct fft_kernels CPU_TABLES(fft_double_kernels);

struct fftw;

struct fft_engine {
    const struct fft_kernels *kernels;
    const struct fftw *fftw; /* NULL for the built-in FFT. */
    bool single;
};

struct fft_lines {
    int64_t length;
    int64_t row_stride, lane_stride; /* In cells. */
    int64_t tile_bytes;              /* With room for one more row. */
    void *fftw_plan, *roots;         /* One of the two. */
};

rafter_status fft_engine_choose(bool single, enum cpu_path path, struct fft_engine *engine);

/* by_rows asks for contiguous rows, which the built-in FFT always has. Whether or not it fails, the
 * lines can then be closed. So can zeroed ones. */
rafter_status fft_lines_open(const struct fft_engine *engine, int64_t length, bool by_rows,
                             struct fft_lines *lines);
void fft_lines_close(const struct fft_engine *engine, struct fft_lines *lines);

/* As fft_kernels' transform. Both tiles start on a cache line. */
char *fft_lines_run(const struct fft_engine *engine, const struct fft_lines *lines, char *tile,
                    char *spare);

/* exp(-2 pi i turn / length), for turn below length, as two doubles. */
void fft_root(int64_t turn, int64_t length, double *root);

/* Stores a complex double as item index of an array of the engine's precision. */
void fft_store(const struct fft_engine *engine, void *array, int64_t index, const double *value);

static inline int64_t fft_cell_bytes(const struct fft_engine *engine)
{
    return engine->single ? 8 : 16;
}

static inline int64_t fft_lanes(const struct fft_engine *engine)
{
    return FFT_ROW_BYTES / fft_cell_bytes(engine);
}

#endif
