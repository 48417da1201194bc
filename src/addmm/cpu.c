/* Runs a product on the CPU. A task owns a block of the output over one part of k. It packs its
 * own operands, a step of k at a time, so threads never wait for each other.
 *
 * The tiles, the steps and the parts follow from the shape and layout, and fix the order of every
 * sum. Only the grouping of tiles into blocks follows the number of threads. */
#include "addmm/backends.h"
#include "addmm/cpu_kernels.h"
#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"
#include "core/threads.h"

#include <stdlib.h>

enum {
    /* Limits on splitting k: a part repays storing its sums, and they all stay in the caches. */
    MIN_PART_DEPTH = 8 * STEP_WORDS,
    MAX_PARTS = 64,
    MAX_SPLIT_FLOATS = 512 << 10,
    /* With this many tasks each, it matters little that the threads' shares are unequal. */
    TASKS_PER_THREAD = 4,
    /* Multiply-adds that take as long as moving a byte. */
    PRODUCTS_PER_BYTE = 8,
    /* The least work, in bytes, that repays a thread's waking and packing its own operands. */
    WORKER_BYTES = 512 << 10,
    /* An output with no more columns would leave most lanes empty, so its transpose is computed. */
    THIN_COLS = 4,
    /* Down a shorter column, adding up a dot product's lanes would take most of the time. */
    MIN_DOT_DEPTH = 64,
};

/* One axis of the output, cut into tiles, which are dealt evenly into blocks. */
struct axis {
    int64_t length, tile, tiles, blocks;
};

struct product {
    struct addmm_problem problem;
    const struct addmm_cpu_kernels *kernels;
    bool is_gemv;
    struct axis rows, cols;
    int64_t steps, parts;
    int64_t part_floats; /* The whole output, in whole tiles. */
    float *part_sums;
    /* Each worker has room for packed x, packed w, and a block's sums between steps. */
    int64_t x_floats, w_floats, worker_floats;
    float *workspace;
};

static struct axis make_axis(int64_t length, int64_t tile, int64_t block)
{
    return (struct axis){length, tile, ceil_div(length, tile), ceil_div(length, block)};
}

static int64_t block_start(const struct axis *axis, int64_t block)
{
    return min64(axis->tiles * block / axis->blocks * axis->tile, axis->length);
}

static int64_t longest_block(const struct axis *axis)
{
    return ceil_div(axis->tiles, axis->blocks) * axis->tile;
}

static int64_t count_tasks(const struct product *product)
{
    return product->rows.blocks * product->cols.blocks * product->parts;
}

static bool suits_gemv(const struct addmm_problem *problem)
{
    const int64_t element = (int64_t)rafter_dtype_size(problem->dtype);
    if (problem->m > 1 || problem->k == 0)
        return false;
    return problem->w.row_stride == element ? problem->k >= MIN_DOT_DEPTH
                                            : problem->w.col_stride == element;
}

static const struct addmm_cpu_kernels *kernels_for(enum cpu_path path,
                                                   const struct addmm_problem *problem)
{
#if RAFTER_HAS_BFLOAT16_PATHS
    if (problem->dtype == RAFTER_BFLOAT16 && problem->k > 0 && !suits_gemv(problem)) {
        if (path == CPU_AMX && cpu_may_use_amx())
            return &addmm_cpu_kernels_amx;
        if (path == CPU_AVX512BF16)
            return &addmm_cpu_kernels_avx512bf16;
    }
#endif
    (void)problem;
    return CPU_TABLE_FOR(addmm_cpu_kernels, path);
}

static void plan(const rafter_queue *queue, const struct addmm_problem *given,
                 struct product *product)
{
    const struct addmm_problem problem =
        given->n <= THIN_COLS && given->m > given->n ? addmm_transposed(given) : *given;
    const struct addmm_cpu_kernels *kernels = kernels_for(queue->cpu_path, &problem);
    const bool is_gemv = suits_gemv(&problem);
    const int64_t tile_rows = is_gemv ? 1 : kernels->tile_rows;
    const int64_t part_floats =
        round_up(problem.m, tile_rows) * round_up(problem.n, kernels->tile_cols);
    const int64_t parts = min64(problem.k / MIN_PART_DEPTH, MAX_SPLIT_FLOATS / part_floats);
    *product = (struct product){
        .problem = problem,
        .kernels = kernels,
        .is_gemv = is_gemv,
        .rows = make_axis(problem.m, tile_rows, kernels->block_rows),
        .cols =
            make_axis(problem.n, kernels->tile_cols, is_gemv ? GEMV_FLOATS : kernels->block_cols),
        .steps = max64(1, ceil_div(problem.k, kernels->step_depth)),
        .parts = max64(1, min64(parts, MAX_PARTS)),
        .part_floats = part_floats,
    };
}

/* The time that the product takes, as the bytes that could be moved in it. */
static int64_t work_bytes(const struct addmm_problem *problem)
{
    const double m = (double)problem->m;
    const double n = (double)problem->n;
    const double k = (double)problem->k;
    const double bytes =
        m * n * k / (double)PRODUCTS_PER_BYTE + (m * k + k * n + m * n) * sizeof(float);
    return bytes < INT32_MAX ? (int64_t)bytes : INT32_MAX;
}

/* Cuts smaller blocks until the threads have even shares, and returns how many have any. Square
 * blocks need the least packing. */
static int64_t share_out(struct product *product, int64_t threads)
{
    struct axis *rows = &product->rows;
    struct axis *cols = &product->cols;
    while (count_tasks(product) % threads != 0 &&
           count_tasks(product) < TASKS_PER_THREAD * threads) {
        struct axis *longer = longest_block(rows) > longest_block(cols) ? rows : cols;
        if (longer->blocks == longer->tiles)
            break;
        longer->blocks++;
    }
    return min64(threads, count_tasks(product));
}

static float *allocate_workspace(struct product *product, int64_t workers)
{
    const int64_t rows = longest_block(&product->rows);
    const int64_t cols = longest_block(&product->cols);
    product->x_floats = product->is_gemv ? GEMV_FLOATS : min64(rows, STRIP_ROWS) * STRIP_STRIDE;
    const struct addmm_cpu_kernels *kernels = product->kernels;
    const int64_t panels = product->is_gemv ? 0 : cols / kernels->tile_cols;
    product->w_floats =
        panels * kernels->panel_floats(min64(product->problem.k, kernels->step_depth));
    const bool keeps_sums = product->parts == 1 && (product->is_gemv || product->steps > 1);
    const int64_t sum_floats = keeps_sums ? rows * cols : 0;
    product->worker_floats = round_up(product->x_floats + product->w_floats + sum_floats,
                                      CACHE_LINE_BYTES / sizeof(float));
    return host_alloc((size_t)(workers * product->worker_floats), sizeof(float));
}

/* Where the sums of a split product's tile are. */
static float *part_sums_at(const struct product *product, int64_t part, int64_t row, int64_t col)
{
    return product->part_sums + part * product->part_floats +
           row * product->cols.tiles * product->cols.tile + col * product->rows.tile;
}

static int64_t first_step(const struct product *product, int64_t part)
{
    return product->steps * part / product->parts;
}

static void run_step(const struct product *product, struct region block, int64_t part, int64_t step,
                     float *workspace)
{
    const struct addmm_problem *problem = &product->problem;
    const struct addmm_cpu_kernels *kernels = product->kernels;
    const int64_t first = step * kernels->step_depth;
    const int64_t depth = min64(kernels->step_depth, problem->k - first);
    float *x = workspace;
    float *w = x + product->x_floats;
    float *block_sums = w + product->w_floats;
    struct tile_row row = {.depth = depth,
                           .w = w,
                           .resume = step > first_step(product, part),
                           .finish = product->parts == 1 && step == product->steps - 1};
    if (depth > 0)
        kernels->pack_w(problem, (struct region){first, block.col, depth, block.cols}, w);
    for (int64_t i = 0; i < block.rows; i += kernels->tile_rows) {
        const int64_t rows_left = block.rows - i;
        if (depth > 0 && i % STRIP_ROWS == 0)
            kernels->pack_x(
                problem, (struct region){block.row + i, first, min64(STRIP_ROWS, rows_left), depth},
                x);
        row.region = (struct region){block.row + i, block.col, min64(kernels->tile_rows, rows_left),
                                     block.cols};
        if (problem->x.col_stride == (int64_t)rafter_dtype_size(problem->dtype) && depth > 0)
            row.ahead = (struct region){block.row + i + STRIP_ROWS, first,
                                        min64(kernels->tile_rows, rows_left - STRIP_ROWS), depth};
        row.x = x + i % STRIP_ROWS * STRIP_STRIDE;
        if (product->parts > 1)
            row.sums = part_sums_at(product, part, block.row + i, block.col);
        else if (product->steps > 1)
            row.sums = block_sums + i * round_up(block.cols, kernels->tile_cols);
        kernels->multiply(problem, &row);
    }
}

static void run_gemv(const struct product *product, struct region block, int64_t part,
                     float *workspace)
{
    const struct addmm_problem *problem = &product->problem;
    const struct addmm_cpu_kernels *kernels = product->kernels;
    const int64_t first = first_step(product, part) * kernels->step_depth;
    const int64_t end = min64(first_step(product, part + 1) * kernels->step_depth, problem->k);
    float *sums = product->parts > 1 ? part_sums_at(product, part, 0, block.col)
                                     : workspace + product->x_floats;
    kernels->gemv(problem, (struct region){first, block.col, end - first, block.cols}, workspace,
                  sums);
    for (int64_t j = 0; product->parts == 1 && j < block.cols; j += kernels->tile_cols) {
        const struct region tile = {0, block.col + j, 1, min64(kernels->tile_cols, block.cols - j)};
        kernels->join(problem, tile, sums + j, 1, 0);
    }
}

static void run_task(void *context, int64_t worker, int64_t task)
{
    const struct product *product = context;
    float *workspace = product->workspace + worker * product->worker_floats;
    const int64_t j = task % product->cols.blocks;
    const int64_t i = task / product->cols.blocks % product->rows.blocks;
    const int64_t part = task / product->cols.blocks / product->rows.blocks;
    const int64_t row = block_start(&product->rows, i);
    const int64_t col = block_start(&product->cols, j);
    const struct region block = {row, col, block_start(&product->rows, i + 1) - row,
                                 block_start(&product->cols, j + 1) - col};
    if (product->is_gemv)
        run_gemv(product, block, part, workspace);
    else
        for (int64_t step = first_step(product, part); step < first_step(product, part + 1); step++)
            run_step(product, block, part, step, workspace);
}

static void join_tile(void *context, int64_t index)
{
    const struct product *product = context;
    const struct axis *rows = &product->rows;
    const struct axis *cols = &product->cols;
    const int64_t row = index / cols->tiles * rows->tile;
    const int64_t col = index % cols->tiles * cols->tile;
    const struct region tile = {row, col, min64(rows->tile, rows->length - row),
                                min64(cols->tile, cols->length - col)};
    product->kernels->join(&product->problem, tile, part_sums_at(product, 0, row, col),
                           product->parts, product->part_floats);
}

static int64_t split_bytes(const struct product *product)
{
    return product->parts > 1 ? product->parts * product->part_floats * (int64_t)sizeof(float) : 0;
}

/* The workspaces are not part of it, so that it does not change with the number of threads. */
int64_t addmm_cpu_scratch(const rafter_queue *queue, const struct addmm_problem *problem)
{
    struct product product;
    plan(queue, problem, &product);
    return split_bytes(&product);
}

static rafter_status run_product(struct product *product, int64_t bytes)
{
    const int64_t useful = bytes / WORKER_BYTES;
    const int64_t workers = useful > 1 ? share_out(product, min64(useful, thread_count())) : 1;
    product->workspace = allocate_workspace(product, workers);
    if (!product->workspace)
        return RAFTER_ERROR_MEMORY;
    parallel_for_workers(workers, count_tasks(product), bytes, run_task, product);
    if (product->parts > 1)
        parallel_for(product->rows.tiles * product->cols.tiles,
                     workers > 1 ? split_bytes(product) : 0, join_tile, product);
    free(product->workspace);
    return RAFTER_OK;
}

rafter_status addmm_cpu(const rafter_queue *queue, const struct addmm_problem *problem, void *given,
                        size_t given_bytes)
{
    struct product product;
    plan(queue, problem, &product);
    struct scratch scratch;
    TRY(scratch_acquire(queue, given, given_bytes, (size_t)split_bytes(&product), &scratch));
    product.part_sums = (float *)scratch.data;
    const rafter_status status = run_product(&product, work_bytes(problem));
    scratch_release(queue, &scratch);
    return status;
}
