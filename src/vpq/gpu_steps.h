/* The steps that encoding, training and searching share. Each only enqueues its work. */
#ifndef RAFTER_VPQ_GPU_STEPS_H
#define RAFTER_VPQ_GPU_STEPS_H

#include "core/arith.h"
#include "core/half.h"
#include "gpu/launch.h"
#include "queue/queue.h"
#include "vpq/records.h"

/* A call's scratch is so many bytes a row, and this for the gaps between its parts. */
enum { SCRATCH_GAPS = 16 * SCRATCH_ALIGNMENT };

static inline void *carve(char **scratch, int64_t bytes)
{
    void *part = *scratch;
    *scratch += round_up(bytes, SCRATCH_ALIGNMENT);
    return part;
}

/* The rows of each of the fewest equal batches that fit the budget. */
static inline int64_t batch_rows(int64_t rows, int64_t row_bytes, int64_t budget)
{
    return ceil_div(rows, ceil_div(rows, max64(budget / row_bytes, 1)));
}

/* For kernels of VPQ_THREADS, with so many items a block. */
static inline struct gpu_grid grid_for(int64_t items, int64_t block_items)
{
    return (struct gpu_grid){.blocks = ceil_div(items, block_items), .threads = VPQ_THREADS};
}

/* Of every 32 centres or codewords, the tensor cores get 8q + 2j + e at place 8j + 2q + e, so that
 * a thread's sums are those of 8 in a run. */
static inline int64_t vpq_product_place(int64_t i)
{
    return (i & ~30) | (i & 6) << 2 | (i & 24) >> 2;
}

/* Rounds rest / unit to float16, and leaves what that lacks. */
static inline uint16_t vpq_take_half(double *rest, double unit)
{
    const uint16_t half = float_to_float16((float)(*rest / unit));
    *rest -= float16_to_float(half) * unit;
    return half;
}

/* gpu_rows.c */

struct any_rows vpq_any_rows(const rafter_array *matrix);

/* Whether the kernels can read x where it is, or if it is on the host, once it has been copied. */
bool vpq_is_float_rows(const rafter_array *x);

rafter_status vpq_widen(const struct gpu_stream *stream, const struct widen_params *params);

/* gpu_centers.c */

int64_t center_table_bytes(int64_t count, int64_t dim);

/* Makes the table at this place on the device. The centres are on the host. */
rafter_status center_table_make(const struct gpu_stream *stream, const float *centers,
                                int64_t count, int64_t dim, char *place,
                                struct center_table *table);

/* gpu_assign.c */

int64_t vpq_assign_row_bytes(const struct gpu *gpu, int64_t centers, int64_t dim);

/* Finds each row's nearest centre. */
rafter_status vpq_assign(const struct gpu_stream *stream, const struct center_table *table,
                         struct float_rows x, uint32_t *labels, struct fault_site site,
                         char *scratch);

/* gpu_books.c */

/* Cells make coding faster, but take longer to prepare than a step of training does. */
struct book_table book_table_plan(int64_t count, int64_t codewords, int64_t len, bool with_cells);
int64_t book_table_bytes(const struct book_table *table);

/* Makes a planned table at this place on the device, from [count, codewords, len] on the host. It
 * may change the plan to suit them, within the same bytes. */
rafter_status book_table_make(const struct gpu_stream *stream, const float *books,
                              int64_t codewords, char *place, struct book_table *table);

/* Fills in the spans, and launches. */
rafter_status vpq_code(const struct gpu_stream *stream, struct coder_params params);

/* gpu_cells.c */

/* Fills in the header's grid and its cells, for scaled codewords. Returns how many of those lie
 * in cells that overflow. */
int vpq_make_cells(const struct book_table *table, const float *words, int codewords,
                   struct book_header *header, uint32_t *cells);

#endif
