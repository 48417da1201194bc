/* Prepares codebooks for coder.cu, and launches it. */
#include "vpq/gpu_steps.h"

#include "core/alloc.h"
#include "core/half.h"
#include "core/threads.h"
#include "vpq/model.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

extern struct gpu_family vpq_coder_kernels;

static struct gpu_kernel coder_kernels[CODERS] = {
    GPU_KERNEL(vpq_coder_kernels, "vpq_code_cells_1"),
    GPU_KERNEL(vpq_coder_kernels, "vpq_code_cells_2"),
    GPU_KERNEL(vpq_coder_kernels, "vpq_code_tensor_4"),
    GPU_KERNEL(vpq_coder_kernels, "vpq_code_tensor_8"),
    GPU_KERNEL(vpq_coder_kernels, "vpq_code_tensor_16"),
    GPU_KERNEL(vpq_coder_kernels, "vpq_code_plain"),
    GPU_KERNEL(vpq_coder_kernels, "vpq_code_wide"),
};

enum {
    HALVES_VALUE_BYTES = 8,
    /* With fewer, the last of them would run on a part of the card for much of the time. */
    LEAST_BLOCKS_PER_PROCESSOR = 24,
    /* Once one codeword in so many lies in a cell that overflows, the tensor cores are faster. */
    CROWDED_SHARE = 16,
};

static bool uses_cells(enum coder coder)
{
    return coder <= CODER_CELLS_2;
}

static bool uses_tensors(enum coder coder)
{
    return !uses_cells(coder) && coder < CODER_PLAIN;
}

static int64_t padded_len(enum coder coder, int64_t len)
{
    return coder >= CODER_PLAIN ? round_up(len, 4) : 1 << coder;
}

static int64_t book_bytes(enum coder coder, int64_t codewords, int64_t len)
{
    const int64_t value_bytes =
        (int64_t)sizeof(float) + (uses_tensors(coder) ? HALVES_VALUE_BYTES : 0);
    return (int64_t)sizeof(struct book_header) + codewords * padded_len(coder, len) * value_bytes;
}

struct book_table book_table_plan(int64_t count, int64_t codewords, int64_t len, bool with_cells)
{
    const int64_t least = with_cells ? CODER_CELLS_1 : CODER_TENSOR_4;
    struct book_table table = {.coder =
                                   (enum coder)min64(max64(bits_below(len), least), CODER_PLAIN),
                               .count = (uint32_t)count,
                               .codewords = (uint32_t)max64(codewords, LEAST_CODEWORDS),
                               .len = (uint32_t)len};
    table.book_bytes = (uint32_t)book_bytes(table.coder, table.codewords, len);
    /* Four cells or more for each codeword on a line, and 16 on a plane, make overflows rare. */
    if (table.coder == CODER_CELLS_1)
        table.side = table.cells = 4 * table.codewords;
    if (table.coder == CODER_CELLS_2) {
        table.side = table.codewords > LEAST_CODEWORDS ? 64 : 32;
        table.cells = table.side * table.side;
    }
    return table;
}

static int64_t used_bytes(const struct book_table *table)
{
    return table->count * (table->book_bytes + table->cells * (int64_t)sizeof(uint32_t));
}

static struct book_table without_cells(const struct book_table *table)
{
    return book_table_plan(table->count, table->codewords, table->len, false);
}

int64_t book_table_bytes(const struct book_table *table)
{
    const struct book_table other = without_cells(table);
    return max64(used_bytes(table), used_bytes(&other));
}

static float largest_of(const float *values, int64_t count)
{
    float largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
    return largest;
}

/* Whether some book has codewords so much smaller than another that their distances would vanish.
 */
static bool needs_wide_sums(const float *books, int64_t count, int64_t codewords, int64_t len)
{
    for (const float *book = books; book < books + count * codewords * len;
         book += codewords * len) {
        const double small = largest_of(book, codewords * len) * 0x1p-48;
        int64_t found = 0;
        bool has_zero = false;
        for (int64_t code = 0; code < codewords; code++) {
            const float size = largest_of(book + code * len, len);
            found += size > 0 && size < small;
            has_zero |= size == 0;
        }
        if (found + has_zero > 1)
            return true;
    }
    return false;
}

static float choose_scale(const float *values, int64_t count)
{
    const float largest = largest_of(values, count);
    /* If the codewords are all 0, the least scale keeps every residual in range. */
    int exponent = BOOK_EXPONENT + VPQ_MAX_EXPONENT;
    if (largest > 0)
        frexpf(largest, &exponent);
    return ldexpf(1, (int)min64(BOOK_EXPONENT - exponent, VPQ_MAX_EXPONENT));
}

/* The other side of tensor_finder::split, as [8 halves][codeword]. */
static void make_halves(const struct book_table *table, const float *words, uint32_t *pairs)
{
    const int64_t steps = padded_len(table->coder, table->len) / 4;
    for (int64_t code = 0; code < table->codewords; code++) {
        const int64_t place = vpq_product_place(code);
        double squares = 0;
        for (int64_t i = 0; i < 4 * steps; i++) {
            const double value = words[(i / 4 * table->codewords + code) * 4 + i % 4];
            squares += value * value;
        }
        for (int64_t i = 0; i < 4 * steps; i++) {
            uint32_t *to = pairs + (i / 4 * 2 * table->codewords + place) * 4 + i % 4;
            double value = -2 * words[(i / 4 * table->codewords + code) * 4 + i % 4];
            uint32_t spare = i == 3 ? float_to_float16(SHIFT_FACTOR) : 0;
            if (i < 3)
                spare = vpq_take_half(&squares, i == 0 ? NORM_FACTOR : 1);
            to[0] = vpq_take_half(&value, 1) * 0x10001U;
            to[4 * (size_t)table->codewords] = vpq_take_half(&value, 1) | spare << 16;
        }
    }
}

struct book_job {
    const struct book_table *table;
    const float *books;
    int64_t codewords;
    char *image;
    _Atomic int64_t crowded;
};

static void make_book(void *context, int64_t number)
{
    struct book_job *job = context;
    const struct book_table *table = job->table;
    const int64_t len = padded_len(table->coder, table->len);
    const int64_t run = min64(len, 4);
    const float *given = job->books + number * job->codewords * table->len;
    struct book_header *header = (struct book_header *)(job->image + number * table->book_bytes);
    float *words = (float *)(header + 1);
    *header = (struct book_header){
        .scale = table->coder == CODER_WIDE ? 1 : choose_scale(given, job->codewords * table->len)};
    for (int64_t code = 0; code < table->codewords; code++) {
        const float *word = given + (code & (job->codewords - 1)) * table->len;
        for (int64_t i = 0; i < len; i++)
            words[(i / 4 * table->codewords + code) * run + i % 4] =
                i < table->len ? word[i] * header->scale : 0;
    }
    if (uses_tensors(table->coder))
        make_halves(table, words, (uint32_t *)(words + table->codewords * len));
    if (uses_cells(table->coder))
        job->crowded +=
            vpq_make_cells(table, words, (int)job->codewords, header,
                           (uint32_t *)(job->image + (size_t)table->count * table->book_bytes) +
                               number * table->cells);
}

rafter_status book_table_make(const struct gpu_stream *stream, const float *books,
                              int64_t codewords, char *place, struct book_table *table)
{
    struct book_job job = {.table = table,
                           .books = books,
                           .codewords = codewords,
                           .image = host_alloc((size_t)book_table_bytes(table), 1)};
    if (!job.image)
        return RAFTER_ERROR_MEMORY;
    if (needs_wide_sums(books, table->count, codewords, table->len)) {
        table->coder = CODER_WIDE;
        table->book_bytes = (uint32_t)book_bytes(CODER_WIDE, table->codewords, table->len);
        table->side = table->cells = 0;
    }
    parallel_for(table->count, 16 * used_bytes(table), make_book, &job);
    if (job.crowded * CROWDED_SHARE > table->count * codewords) {
        *table = without_cells(table);
        parallel_for(table->count, 16 * used_bytes(table), make_book, &job);
    }
    table->books = place;
    const rafter_status status =
        gpu_copy_and_wait(stream, place, job.image, (size_t)used_bytes(table));
    free(job.image);
    return status;
}

/* Room for a stage's books at their largest, or for a shared one and its grid. */
static int shared_bytes(enum coder coder)
{
    if (coder >= CODER_PLAIN)
        return STAGE_BYTES + OUTBOX_BYTES;
    const int64_t book = book_bytes(coder, MOST_CODEWORDS, 0);
    const int64_t grid = uses_cells(coder) ? MOST_CELLS * sizeof(uint32_t) : 0;
    return STAGE_BYTES + OUTBOX_BYTES +
           (int)max64(STAGE_VALUES / padded_len(coder, 0) * book, book + grid);
}

rafter_status vpq_code(const struct gpu_stream *stream, struct coder_params params)
{
    const int64_t tiles = ceil_div(params.x.count, VPQ_THREADS);
    const int64_t wanted =
        ceil_div((int64_t)stream->gpu.multiprocessors * LEAST_BLOCKS_PER_PROCESSOR, tiles);
    const int64_t whole_words = params.bits % 2 == 0 ? SPAN_STEP / 2 : SPAN_STEP;
    params.span = (uint32_t)round_up(ceil_div(params.pq_dim, wanted), whole_words);
    params.spans = (uint32_t)ceil_div(params.pq_dim, params.span);
    const struct gpu_grid grid = {.blocks = tiles * params.spans,
                                  .threads = VPQ_THREADS,
                                  .shared_bytes = shared_bytes(params.table.coder)};
    return gpu_launch(stream, &coder_kernels[params.table.coder], grid, &params);
}
