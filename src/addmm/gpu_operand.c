#include "addmm/gpu_operand.h"

#include "core/arith.h"
#include "gpu/launch.h"

/* A transposing warp reads a sector from each of 8 lines, and a block 256 contiguous bytes. */
enum { TRANSPOSING_GROUP_BITS = 6 };

extern struct gpu_family addmm_repack_kernels;

static struct gpu_kernel kernels[] = {GPU_KERNEL(addmm_repack_kernels, "addmm_repack_2"),
                                      GPU_KERNEL(addmm_repack_kernels, "addmm_repack_4")};

static bool rows_as_lines(struct matrix matrix, int64_t rows, int64_t cols, int element_bytes,
                          int alignment, struct lines *lines)
{
    const int64_t row_bytes = cols * element_bytes;
    const int64_t pitch = rows == 1 ? round_up(row_bytes, LINE_ALIGNMENT) : matrix.row_stride;
    *lines = (struct lines){matrix.data, pitch, (uint32_t)rows, (uint32_t)cols};
    return (cols == 1 || matrix.col_stride == element_bytes) && pitch >= row_bytes &&
           pitch <= MAX_LINE_PITCH && pitch % alignment == 0 &&
           (uintptr_t)matrix.data % (unsigned)alignment == 0;
}

bool is_mappable(struct matrix matrix, int64_t rows, int64_t cols, int element_bytes,
                 struct lines *lines)
{
    return matrix.data && element_bytes == MAPPED_ELEMENT_BYTES &&
           rows_as_lines(matrix, rows, cols, element_bytes, LINE_ALIGNMENT, lines);
}

enum bias_route route_bias(struct matrix bias, int64_t rows, int64_t cols, int element_bytes,
                           struct lines *lines)
{
    if (!bias.data)
        return BIAS_NONE;
    if (bias.row_stride == 0)
        return BIAS_ROW;
    return USE_ASYNC_BIAS && is_mappable(bias, rows, cols, element_bytes, lines) ? BIAS_RING
                                                                                 : BIAS_BY_HAND;
}

/* Unless that doubles it, a line is whole cache lines: a step then lies in one, and is never cut.
 */
static int64_t repacked_pitch(int64_t line_bytes)
{
    return round_up(line_bytes, line_bytes > BOX_LINE_BYTES / 2 ? BOX_LINE_BYTES : LINE_ALIGNMENT);
}

/* Lines that straddle cache lines load up to twice as slowly. A copy costs about as much as 500
 * rows of the other operand, and a launch. */
static bool is_worth_aligning(const struct lines *lines, int element_bytes, int64_t other_extent)
{
    enum { LEAST_EXTENT = 16384 };
    const double least_terms = 0x1p35;
    return lines->pitch % BOX_LINE_BYTES != 0 && other_extent >= LEAST_EXTENT &&
           repacked_pitch((int64_t)lines->length * element_bytes) % BOX_LINE_BYTES == 0 &&
           (double)lines->count * lines->length * (double)other_extent >= least_terms;
}

/* given has extent rows of k elements. */
static struct source source_of(const struct addmm_problem *problem, struct matrix given,
                               int64_t extent, int64_t other_extent, int alignment)
{
    const int element = (int)rafter_dtype_size(problem->dtype);
    const int64_t k = problem->k;
    /* The tensor cores transpose 16-bit values only. */
    const bool may_cross = element == 2 || !problem->allow_tf32;
    const bool minds_straddling = alignment >= LINE_ALIGNMENT;
    struct lines lines;
    if (rows_as_lines(given, extent, k, element, alignment, &lines) &&
        !(minds_straddling && is_worth_aligning(&lines, element, other_extent)))
        return (struct source){{lines, true}, given, 0};
    if (may_cross && rows_as_lines(transposed(given), k, extent, element, alignment, &lines) &&
        !(minds_straddling && is_worth_aligning(&lines, element, other_extent)))
        return (struct source){{lines, false}, transposed(given), 0};
    /* A copy runs across k only if the source does, and padding would not be most of it. */
    const bool along_k = !may_cross || given.row_stride != element ||
                         (extent * element < LINE_ALIGNMENT && k > extent);
    const int64_t count = along_k ? extent : k;
    const int64_t length = along_k ? k : extent;
    lines =
        (struct lines){NULL, repacked_pitch(length * element), (uint32_t)count, (uint32_t)length};
    return (struct source){{lines, along_k},
                           along_k ? given : transposed(given),
                           round_up(lines.pitch * count, BOX_LINE_BYTES)};
}

struct source source_of_x(const struct addmm_problem *problem, int alignment)
{
    return source_of(problem, problem->x, problem->m, problem->n, alignment);
}

struct source source_of_w(const struct addmm_problem *problem, int alignment)
{
    return source_of(problem, transposed(problem->w), problem->n, problem->m, alignment);
}

static int64_t plan_repack(const struct source *source, int element_bytes, struct repack_job *job)
{
    if (source->scratch_bytes == 0)
        return 0;
    const struct matrix from = source->given;
    const struct lines to = source->operand.lines;
    const int64_t down = (to.count - 1) * from.row_stride;
    const int64_t across = (to.length - 1) * from.col_stride;
    const bool transposing = from.row_stride == element_bytes;
    *job = (struct repack_job){
        .from = from,
        .to = to,
        .low = from.data + min64(down, 0) + min64(across, 0),
        .high = from.data + max64(down, 0) + max64(across, 0) + element_bytes,
        .quads = (uint32_t)ceil_div(to.pitch, (int64_t)REPACK_QUAD * LINE_ALIGNMENT),
        .group_bits =
            transposing ? (uint32_t)min64(bits_below(to.count), TRANSPOSING_GROUP_BITS) : 0,
    };
    const int64_t threads = round_up(to.count, 1 << job->group_bits) * job->quads * REPACK_QUAD;
    const int64_t blocks = ceil_div(threads, REPACK_THREADS);
    job->blocks = (uint32_t)blocks;
    return blocks;
}

rafter_status repack(const struct gpu_stream *stream, const struct source *x,
                     const struct source *w, int element_bytes)
{
    struct repack_params params = {0};
    const int64_t blocks = plan_repack(x, element_bytes, &params.jobs[0]) +
                           plan_repack(w, element_bytes, &params.jobs[1]);
    if (blocks == 0)
        return RAFTER_OK;
    return gpu_launch(stream, &kernels[element_bytes == 4],
                      (struct gpu_grid){.blocks = blocks, .threads = REPACK_THREADS, .early = true},
                      &params);
}
