/* Every choice gets an estimate of its time, and the least wins.
 *
 * Times are in microseconds. The constants come from timing every choice for 769 random products
 * on an H100, where the winner is about 5% slower than the fastest in geometric mean. */
#include "addmm/gpu_choice.h"

#include "addmm/gpu_operand.h"
#include "core/arith.h"

#include <math.h>

#define HOPPER_TILE(rows, cols, turns) {ENGINE_HOPPER, rows, cols, turns, BOX_LINE_BYTES},
const struct tile addmm_tiles[TILE_COUNT] = {
    [TILE_PORTABLE] = {ENGINE_PORTABLE, STAGED_TILE, STAGED_TILE, false, STEP_BYTES},
    [TILE_FLOAT32] = {ENGINE_FLOAT32, STAGED_TILE, STAGED_TILE, false, STEP_BYTES},
    [TILE_SHALLOW] = {ENGINE_SHALLOW, STAGED_TILE, STAGED_TILE, false, SHALLOW_K * 2},
    [0] = HOPPER_TILES(HOPPER_TILE)};

/* A step of k if its operands are there, and a plain epilogue. An activation adds as much again,
 * and so does each matrix that goes by hand, or half more if it goes a patch at a time. */
static const struct {
    double step, epilogue;
} tile_times[TILE_COUNT] = {
    [TILE_256X128] = {0.525, 1.7}, [TILE_192X128] = {0.382, 2.2}, [TILE_160X128] = {0.32, 1.45},
    [TILE_128X128] = {0.26, 1.25}, [TILE_64X128] = {0.12, 0.8},   [TILE_64X64] = {0.075, 0.6},
    [TILE_32X64] = {0.075, 0.55},  [TILE_PORTABLE] = {0.6, 2},    [TILE_FLOAT32] = {3.3, 4},
};

/* Loading a line takes this long when every multiprocessor is loading, and more if it straddles. */
static const double LINE_TIME = 1.1e-3;
static const double STRADDLING_LINE_TIME = 1.1e-3;
/* Even a hidden load draws power, and so slows the clock. */
static const double LINE_HEAT = 2.7e-4;
/* Blocks drift apart in a long product. If neither operand stays in L2, what they would have shared
 * there then comes from memory, which has doubled the time. Sharing x is the best defence. */
static const double UNCACHED_X_LINE_TIME = 6e-4;
static const double UNCACHED_W_LINE_TIME = 1.5e-4;
static const double CACHED_SHARE_OF_L2 = 16;
static const double DRIFTING_WAVES = 4;
/* The blocks of a pair wait for each other at every step. */
static const double PAIR_TIME = 0.028;
/* For a byte from memory, and again if several blocks ask L2 for it. */
static const double BYTE_TIME = 3.2e-7;
static const double SHARED_BYTE_TIME = 6.4e-8;
/* finish.cu: its launch, each split, and each partial sum. */
static const double FINISH_TIME = 2.3;
static const double SPLIT_TIME = 0.11;
static const double PARTIAL_TIME = 2e-6;
/* A wave with few jobs runs this much faster than a full one. */
static const double EMPTY_WAVE_GAIN = 0.16;

/* Past these, splitting k gains too little to be worth an estimate. */
enum { MOST_SPLIT_WAVES = 3, FEWEST_SPLIT_STEPS = 4 };

/* shallow.cu is faster below this, level here, and slower on outputs that are far wider. */
enum { SHALLOW_MOST_COLS = 3 * STAGED_TILE };

/* What the estimates share. */
struct survey {
    const struct gpu *gpu;
    const struct addmm_problem *problem;
    enum engine engine;
    bool x_along_k, bias_by_hand, out_by_hand;
    double x_straddling, w_straddling;
    double x_bytes, w_bytes, other_bytes;
    double active_share;
};

/* How badly lines lie across cache lines, from 0 to 1. */
static double straddling(const struct source *source)
{
    const int64_t pitch = source->operand.lines.pitch;
    return pitch % BOX_LINE_BYTES == 0 ? 0 : (double)LINE_ALIGNMENT / (double)(pitch & -pitch);
}

static struct survey survey_of(const struct gpu *gpu, const struct addmm_problem *problem)
{
    const struct epilogue *spec = &problem->epilogue;
    const struct source x = source_of_x(problem, LINE_ALIGNMENT);
    const struct source w = source_of_w(problem, LINE_ALIGNMENT);
    const int element = (int)rafter_dtype_size(problem->dtype);
    struct lines lines;
    const double outputs = (double)problem->m * (double)problem->n;
    const bool full_bias = spec->bias.row_stride != 0 && spec->bias.col_stride != 0;
    const bool tensor_cores = problem->dtype != RAFTER_FLOAT32 || problem->allow_tf32;
    return (struct survey){
        .gpu = gpu,
        .problem = problem,
        .engine = !tensor_cores             ? ENGINE_FLOAT32
                  : gpu->path == GPU_HOPPER ? ENGINE_HOPPER
                                            : ENGINE_PORTABLE,
        .x_along_k = x.operand.along_k,
        .bias_by_hand =
            route_bias(spec->bias, problem->m, problem->n, element, &lines) == BIAS_BY_HAND,
        .out_by_hand = element == MAPPED_ELEMENT_BYTES &&
                       !is_mappable(spec->out, problem->m, problem->n, element, &lines),
        .x_straddling = straddling(&x),
        .w_straddling = straddling(&w),
        .x_bytes = (double)problem->m * (double)problem->k * element,
        .w_bytes = (double)problem->n * (double)problem->k * element,
        .other_bytes = outputs * element * (1 + full_bias),
        .active_share = (double)spec->active_rows * spec->active_cols / outputs,
    };
}

/* The sums that one warpgroup holds. */
static int part_area(const struct tile *tile)
{
    return tile->rows * tile->cols / (tile->turns ? 1 : 2);
}

static bool has_whole_runs(struct matrix matrix, int element_bytes)
{
    return !matrix.data ||
           (matrix.col_stride == element_bytes &&
            ((uintptr_t)matrix.data | (uint64_t)matrix.row_stride) % RUN_BYTES == 0);
}

static bool fits_shallow(const struct addmm_problem *problem)
{
    const struct epilogue *spec = &problem->epilogue;
    const int element = (int)rafter_dtype_size(problem->dtype);
    return element == 2 && problem->k <= SHALLOW_K && problem->n * element % RUN_BYTES == 0 &&
           has_whole_runs(spec->out, element) && has_whole_runs(spec->preact, element) &&
           has_whole_runs(spec->bias, element);
}

static bool repacks(const struct addmm_problem *problem, int alignment)
{
    return source_of_x(problem, alignment).scratch_bytes > 0 ||
           source_of_w(problem, alignment).scratch_bytes > 0;
}

/* Its epilogue is the slower, so it must spare a copy, and the output must be narrow. */
static bool shallow_wins(const struct addmm_problem *problem)
{
    return fits_shallow(problem) && problem->n <= SHALLOW_MOST_COLS &&
           repacks(problem, LINE_ALIGNMENT) && !repacks(problem, SHALLOW_ALIGNMENT);
}

static bool fits(const struct survey *survey, struct choice choice)
{
    const struct tile *tile = &addmm_tiles[choice.tile];
    if (tile->engine == ENGINE_SHALLOW)
        return fits_shallow(survey->problem) && choice.pairing == UNPAIRED;
    if (tile->engine != survey->engine)
        return false;
    if (tile->engine != ENGINE_HOPPER)
        return choice.pairing == UNPAIRED;
    return cluster_blocks(choice) <= (USE_CLUSTERS ? survey->gpu->multiprocessors : 1) &&
           (survey->x_along_k || tile->rows % CROSSING_BOX_ITEMS == 0) &&
           (!survey->bias_by_hand || part_area(tile) <= BY_HAND_BIAS_AREA);
}

bool addmm_choice_fits(const struct gpu *gpu, const struct addmm_problem *problem,
                       struct choice choice)
{
    const struct survey survey = survey_of(gpu, problem);
    return fits(&survey, choice);
}

int64_t addmm_wave_jobs(const struct gpu *gpu, struct choice choice)
{
    if (addmm_tiles[choice.tile].engine != ENGINE_HOPPER)
        return (int64_t)gpu->multiprocessors * STAGED_BLOCKS_AT_ONCE;
    return gpu->multiprocessors / cluster_blocks(choice);
}

struct job_counts addmm_count_jobs(const struct addmm_problem *problem, struct choice choice)
{
    const struct tile *tile = &addmm_tiles[choice.tile];
    const int64_t steps =
        ceil_div(problem->k * (int64_t)rafter_dtype_size(problem->dtype), tile->step_bytes);
    struct job_counts counts = {.unit_cols = tile->cols << (choice.pairing == SHARING_X),
                                .steps = ceil_div(steps, choice.splits)};
    counts.row_units = ceil_div(problem->m, tile->rows << (choice.pairing == SHARING_W));
    counts.col_units = ceil_div(problem->n, counts.unit_cols);
    counts.splits = steps == 0 ? 0 : ceil_div(steps, counts.steps);
    return counts;
}

static double step_time(const struct survey *survey, struct choice choice, double waves)
{
    const struct tile *tile = &addmm_tiles[choice.tile];
    if (tile->engine != ENGINE_HOPPER)
        return tile_times[choice.tile].step;
    const int x_lines = tile->rows >> (choice.pairing == SHARING_X);
    const int w_lines = tile->cols >> (choice.pairing == SHARING_W);
    const double loading =
        (x_lines + w_lines) * LINE_TIME * fmin(waves, 1) +
        (x_lines * survey->x_straddling + w_lines * survey->w_straddling) * STRADDLING_LINE_TIME;
    const bool uncached =
        waves > DRIFTING_WAVES &&
        fmin(survey->x_bytes, survey->w_bytes) * CACHED_SHARE_OF_L2 > (double)survey->gpu->l2_bytes;
    const double misses =
        uncached ? x_lines * UNCACHED_X_LINE_TIME + w_lines * UNCACHED_W_LINE_TIME : 0;
    return fmax(tile_times[choice.tile].step, loading) + misses + (x_lines + w_lines) * LINE_HEAT +
           (choice.pairing == UNPAIRED ? 0 : PAIR_TIME);
}

static double compute_time(const struct survey *survey, struct choice choice,
                           const struct job_counts *counts)
{
    const double load = (double)(counts->row_units * counts->col_units * counts->splits) /
                        (double)addmm_wave_jobs(survey->gpu, choice);
    const double waves = ceil(load) - EMPTY_WAVE_GAIN * (ceil(load) - fmax(load, 1));
    const double product = (double)counts->steps * step_time(survey, choice, load);
    const int by_hand = survey->bias_by_hand + survey->out_by_hand;
    const double hand_factor = part_area(&addmm_tiles[choice.tile]) > TWO_PATCH_AREA ? 1.5 : 1;
    const double plain = tile_times[choice.tile].epilogue * (1 + by_hand * hand_factor);
    const double extra = survey->active_share > 0 ? tile_times[choice.tile].epilogue : 0;
    if (!addmm_tiles[choice.tile].turns)
        return waves * (product + plain + survey->active_share * extra);
    /* An epilogue hides behind the other warpgroup's product, except for the last. */
    const double stall = survey->active_share * fmax(0, plain + extra - product);
    return waves * (fmax(product, (product + plain) / 2) + stall) + plain + extra;
}

static double estimate(const struct survey *survey, struct choice choice,
                       const struct job_counts *counts)
{
    const double shared_bytes = (counts->col_units > 1 ? survey->x_bytes : 0) +
                                (counts->row_units > 1 ? survey->w_bytes : 0);
    const double memory = (survey->x_bytes + survey->w_bytes + survey->other_bytes) * BYTE_TIME +
                          shared_bytes * SHARED_BYTE_TIME;
    const double compute = compute_time(survey, choice, counts);
    /* The larger of the two, and somewhat more when they are close. */
    const double both =
        sqrt(sqrt(compute * compute * compute * compute + memory * memory * memory * memory));
    if (counts->splits <= 1)
        return both;
    const double outputs = (double)survey->problem->m * (double)survey->problem->n;
    return both + FINISH_TIME + (double)counts->splits * (SPLIT_TIME + outputs * PARTIAL_TIME);
}

struct best {
    struct choice choice;
    double time;
};

static void consider(const struct survey *survey, struct choice choice,
                     const struct job_counts *counts, struct best *best)
{
    const double time = estimate(survey, choice, counts);
    if (time < best->time)
        *best = (struct best){choice, time};
}

/* Tries k whole, and split so as to fill half a wave, or a few whole ones. */
static void consider_splits(const struct survey *survey, struct choice choice, struct best *best)
{
    const struct job_counts whole = addmm_count_jobs(survey->problem, choice);
    const int64_t units = whole.row_units * whole.col_units;
    const int64_t wave = addmm_wave_jobs(survey->gpu, choice);
    consider(survey, choice, &whole, best);
    for (int64_t waves = 0; waves <= MOST_SPLIT_WAVES; waves++) {
        const int64_t jobs = waves == 0 ? wave / 2 : waves * wave;
        if (jobs < 2 * units)
            continue;
        const int64_t splits = min64(jobs / units, whole.steps / FEWEST_SPLIT_STEPS);
        if (splits <= choice.splits)
            continue;
        choice.splits = (int)splits;
        const struct job_counts counts = addmm_count_jobs(survey->problem, choice);
        consider(survey, choice, &counts, best);
    }
}

struct choice addmm_choose(const struct gpu *gpu, const struct addmm_problem *problem)
{
    if (shallow_wins(problem))
        return (struct choice){TILE_SHALLOW, UNPAIRED, 1};
    const struct survey survey = survey_of(gpu, problem);
    struct best best = {.time = INFINITY};
    for (enum tile_id tile = 0; tile < TILE_SHALLOW; tile++)
        for (enum pairing pairing = UNPAIRED; pairing <= SHARING_W; pairing++) {
            const struct choice choice = {tile, pairing, 1};
            if (fits(&survey, choice))
                consider_splits(&survey, choice, &best);
        }
    return best.choice;
}
