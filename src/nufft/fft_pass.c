/* A thread owns two tiles, and takes the next few tiles of lines until there are none. Tiles are
 * transformed with the sign -1 alone: the other sign's result is the same, read backwards. */
#include "nufft/fft_pass.h"

#include "core/arith.h"
#include "core/simd.h"
#include "core/threads.h"

#include <string.h>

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

static int64_t task_count(const struct fft_engine *engine, const struct fft_pass *pass)
{
    return ceil_div(tile_count(engine, pass), TILES_AT_A_TIME);
}

static int64_t worker_count(const struct fft_engine *engine, const struct fft_pass *pass,
                            int threads)
{
    return min64(threads, task_count(engine, pass));
}

int64_t fft_pass_scratch_bytes(const struct fft_engine *engine, const struct fft_pass *pass,
                               int threads)
{
    return worker_count(engine, pass, threads) * 2 * pass->transform->tile_bytes;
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

INLINE void prefetch_row(struct block block, int64_t row, int64_t rows)
{
    const char *ahead = block.data + min64(row + PREFETCH_ROWS, rows - 1) * block.row;
    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + CACHE_LINE_BYTES);
}

INLINE void copy_cells(int64_t cell_bytes, struct block to, struct block from, int64_t rows,
                       int64_t lanes)
{
    /* A few rows at a time, so that each side's cache lines are finished while they are at hand. */
    enum { STRIP = 8 };
    for (int64_t first = 0; first < rows; first += STRIP) {
        const int64_t end = min64(first + STRIP, rows);
        if (from.lane == cell_bytes)
            for (int64_t row = first; row < end; row++)
                prefetch_row(from, row, rows);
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
            prefetch_row(from, row, rows);
            memcpy(to.data + row * to.row, from.data + row * from.row, FFT_ROW_BYTES);
        }
    else if (to.row == cell_bytes && from.row == cell_bytes)
        for (int64_t lane = 0; lane < lanes; lane++)
            memcpy(to.data + lane * to.lane, from.data + lane * from.lane,
                   (size_t)(rows * cell_bytes));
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

/* Zeroes what will not be read, and idle lanes too: what they held might be denormal, and slow. */
static void clear_tile(const struct job *job, struct block tile, int64_t lanes)
{
    const struct fft_span *read = &job->pass->read;
    const int64_t gap = read->length - read->head - read->tail;
    if (lanes < fft_lanes(job->engine))
        memset(tile.data, 0, (size_t)job->pass->transform->tile_bytes);
    else if (tile.row == FFT_ROW_BYTES)
        memset(tile.data + read->head * tile.row, 0, (size_t)(gap * tile.row));
    else
        for (int64_t lane = 0; lane < lanes; lane++)
            memset(tile.data + lane * tile.lane + read->head * tile.row, 0,
                   (size_t)(gap * tile.row));
}

/* The same cells in the order 0, length - 1, ..., 1, by way of a copy of the first after the last.
 */
static struct block reverse(const struct job *job, struct block tile)
{
    const struct block end = {tile.data + job->pass->transform->length * tile.row, -tile.row,
                              tile.lane};
    copy_rows(fft_cell_bytes(job->engine), end, tile, 0, 1, fft_lanes(job->engine));
    return end;
}

static void transform_bundle(const struct job *job, struct bundle bundle, char *tile)
{
    const struct fft_pass *pass = job->pass;
    const int64_t cell_bytes = fft_cell_bytes(job->engine);
    struct block block = {tile, pass->transform->row_stride * cell_bytes,
                          pass->transform->lane_stride * cell_bytes};
    clear_tile(job, block, bundle.count);
    copy_span(cell_bytes, block, block_of(job->from, &pass->from, bundle, cell_bytes), &pass->read,
              bundle.count);

    block.data =
        fft_lines_run(job->engine, pass->transform, tile, tile + pass->transform->tile_bytes);
    if (job->sign > 0)
        block = reverse(job, block);
    if (pass->twist)
        twist_tile(job, block, bundle.first);
    copy_span(cell_bytes, block_of(job->to, &pass->to, bundle, cell_bytes), block, &pass->written,
              bundle.count);
}

static void run_task(void *context, int64_t worker, int64_t task)
{
    const struct job *job = context;
    char *tile = job->scratch + worker * 2 * job->pass->transform->tile_bytes;
    const int64_t tiles = tile_count(job->engine, job->pass);
    const int64_t first = task * TILES_AT_A_TIME;
    for (int64_t i = first; i < min64(first + TILES_AT_A_TIME, tiles); i++)
        transform_bundle(job, bundle_of(job, i), tile);
}

void fft_pass_run(const struct fft_engine *engine, const struct fft_pass *pass, int threads,
                  const char *from, char *to, int sign, char *scratch)
{
    struct job job = {.engine = engine, .pass = pass, .from = from, .sign = sign};
    job.to = to;
    job.scratch = scratch;
    parallel_for_workers(worker_count(engine, pass, threads), task_count(engine, pass),
                         2 * tile_count(engine, pass) * pass->transform->tile_bytes, run_task,
                         &job);
}
