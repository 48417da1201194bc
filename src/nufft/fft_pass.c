/* A thread owns two tiles, and takes the next few tiles of lines until there are none. Tiles are
 * transformed with the sign -1 alone: the other sign's result is the same, read backwards. */
#include "nufft/fft_pass.h"

#include "core/arith.h"
#include "core/element.h"
#include "core/threads.h"

#include <stdatomic.h>

enum {
    /* Neighbouring tiles share cache lines and pages, so a thread takes several at a time. */
    TILES_AT_A_TIME = 4,
    /* The processor does not foresee reads as far apart as a line's cells. */
    PREFETCH_ROWS = 16,
};

struct job {
    const struct fft_engine *engine;
    const struct fft_pass *pass;
    const char *from;
    char *to, *scratch;
    int sign;
    _Atomic int64_t next;
};

/* Neighbouring lines of one plane. */
struct bundle {
    int64_t plane, first, count;
};

static int64_t tiles_in_plane(const struct fft_engine *engine, const struct fft_pass *pass)
{
    return ceil_div(pass->lines.head, fft_lanes(engine)) +
           ceil_div(pass->lines.tail, fft_lanes(engine));
}

static int64_t tile_count(const struct fft_engine *engine, const struct fft_pass *pass)
{
    return tiles_in_plane(engine, pass) * (pass->planes.head + pass->planes.tail);
}

/* With a row to spare, for the copy of the first that ends a backward reading. */
static int64_t tile_bytes(const struct fft_pass *pass)
{
    return (pass->transform->length + 1) * FFT_ROW_BYTES;
}

static int64_t worker_count(const struct fft_engine *engine, const struct fft_pass *pass,
                            int threads)
{
    return min64(threads, ceil_div(tile_count(engine, pass), TILES_AT_A_TIME));
}

int64_t fft_pass_scratch_bytes(const struct fft_engine *engine, const struct fft_pass *pass,
                               int threads)
{
    return worker_count(engine, pass, threads) * 2 * tile_bytes(pass);
}

static struct bundle bundle_of(const struct job *job, int64_t tile)
{
    const struct fft_span *lines = &job->pass->lines;
    const struct fft_span *planes = &job->pass->planes;
    const int64_t lanes = fft_lanes(job->engine);
    const int64_t in_plane = tiles_in_plane(job->engine, job->pass);
    struct bundle bundle = {.plane = tile / in_plane, .first = tile % in_plane * lanes};
    if (bundle.plane >= planes->head)
        bundle.plane += planes->length - planes->head - planes->tail;
    int64_t end = lines->head;
    if (bundle.first >= end) {
        bundle.first += lines->length - lines->tail - round_up(lines->head, lanes);
        end = lines->length;
    }
    bundle.count = min64(lanes, end - bundle.first);
    return bundle;
}

/* Cells in memory, with the bytes from one row or lane to the next. */
struct block {
    char *data;
    int64_t row, lane;
};

TYPED void copy_cells(int64_t cell_bytes, struct block to, struct block from, int64_t rows,
                      int64_t lanes)
{
    /* A few rows at a time, so that each side's cache lines are finished while they are at hand. */
    enum { STRIP = 8 };
    for (int64_t first = 0; first < rows; first += STRIP) {
        const int64_t end = min64(first + STRIP, rows);
        for (int64_t lane = 0; lane < lanes; lane++)
            for (int64_t row = first; row < end; row++)
                memcpy(to.data + row * to.row + lane * to.lane,
                       from.data + row * from.row + lane * from.lane, (size_t)cell_bytes);
    }
}

static void copy_rows(int64_t cell_bytes, struct block to, struct block from, int64_t first,
                      int64_t rows, int64_t lanes)
{
    if (rows == 0)
        return;
    to.data += first * to.row;
    from.data += first * from.row;
    if (to.lane == cell_bytes && from.lane == cell_bytes && lanes * cell_bytes == FFT_ROW_BYTES)
        for (int64_t row = 0; row < rows; row++) {
            const char *ahead = from.data + min64(row + PREFETCH_ROWS, rows - 1) * from.row;
            __builtin_prefetch(ahead);
            __builtin_prefetch(ahead + CACHE_LINE_BYTES);
            memcpy(to.data + row * to.row, from.data + row * from.row, FFT_ROW_BYTES);
        }
    else if (cell_bytes == 8)
        copy_cells(8, to, from, rows, lanes);
    else
        copy_cells(16, to, from, rows, lanes);
}

static void copy_span(int64_t cell_bytes, struct block to, struct block from,
                      const struct fft_span *span, int64_t lanes)
{
    copy_rows(cell_bytes, to, from, 0, span->head, lanes);
    copy_rows(cell_bytes, to, from, span->length - span->tail, span->tail, lanes);
}

static struct block block_of(const char *cells, const struct fft_strides *strides,
                             struct bundle bundle, int64_t cell_bytes)
{
    const int64_t first = bundle.plane * strides->plane + bundle.first * strides->line;
    return (struct block){(char *)cells + first * cell_bytes, strides->cell * cell_bytes,
                          strides->line * cell_bytes};
}

static void twist_tile(const struct job *job, struct block tile, int64_t first_line)
{
    const struct fft_twist *twist = job->pass->twist;
    for (int64_t row = 0; row < job->pass->transform->length; row++) {
        const int64_t turn = row * first_line;
        const double *a = twist->coarse + 2 * (turn >> twist->fine_bits);
        const double *b = twist->fine + 2 * (turn & (((int64_t)1 << twist->fine_bits) - 1));
        const double common[] = {a[0] * b[0] - a[1] * b[1],
                                 -job->sign * (a[0] * b[1] + a[1] * b[0])};
        job->engine->kernels->twist(tile.data + row * tile.row, twist->lanes + row * FFT_ROW_BYTES,
                                    job->sign > 0, common);
    }
}

static void transform_bundle(const struct job *job, struct bundle bundle, char *tile)
{
    const struct fft_pass *pass = job->pass;
    const int64_t cell_bytes = fft_cell_bytes(job->engine);
    const int64_t length = pass->transform->length;
    /* Idle lanes are zeroed too: what they held might be denormal, and slow. */
    const struct fft_span filled =
        bundle.count == fft_lanes(job->engine) ? pass->read : (struct fft_span){0};
    memset(tile + filled.head * FFT_ROW_BYTES, 0,
           (size_t)(length - filled.head - filled.tail) * FFT_ROW_BYTES);
    struct block block = {tile, FFT_ROW_BYTES, cell_bytes};
    copy_span(cell_bytes, block, block_of(job->from, &pass->from, bundle, cell_bytes), &pass->read,
              bundle.count);

    block.data = fft_lines_run(job->engine, pass->transform, tile, tile + tile_bytes(pass));
    if (job->sign > 0) {
        block.data = memcpy(block.data + length * FFT_ROW_BYTES, block.data, FFT_ROW_BYTES);
        block.row = -FFT_ROW_BYTES;
    }
    if (pass->twist)
        twist_tile(job, block, bundle.first);
    copy_span(cell_bytes, block_of(job->to, &pass->to, bundle, cell_bytes), block, &pass->written,
              bundle.count);
}

static void work(void *context, int64_t worker)
{
    struct job *job = context;
    char *tile = job->scratch + worker * 2 * tile_bytes(job->pass);
    const int64_t tiles = tile_count(job->engine, job->pass);
    for (int64_t first = 0; (first = atomic_fetch_add(&job->next, TILES_AT_A_TIME)) < tiles;)
        for (int64_t i = first; i < min64(first + TILES_AT_A_TIME, tiles); i++)
            transform_bundle(job, bundle_of(job, i), tile);
}

void fft_pass_run(const struct fft_engine *engine, const struct fft_pass *pass, int threads,
                  const char *from, char *to, int sign, char *scratch)
{
    struct job job = {.engine = engine, .pass = pass, .from = from, .sign = sign};
    job.to = to;
    job.scratch = scratch;
    parallel_for(worker_count(engine, pass, threads),
                 2 * tile_count(engine, pass) * tile_bytes(pass), work, &job);
}
