/* Makes and fills the arrays of a call. */
#include "products.h"

#include "grid.h"
#include "numbers.h"

#include "core/threads.h"

#include <string.h>

const rafter_dtype product_types[] = {RAFTER_BFLOAT16, RAFTER_FLOAT16, RAFTER_FLOAT32};

/* Elements are drawn from a few hundred values, since number_store is slow too. */
enum { PALETTE_SIZE = 512 };

/* Integers of this size give sums that 16 bits cannot hold after a few dozen terms, and a bias that
 * still shows when such a sum is rounded. */
enum { OPERAND_LIMIT = 15, BIAS_LIMIT = 120 };

struct filling {
    struct grid grid;
    int64_t shape[2], periods[2];
    uint64_t seed;
    uint32_t palette[PALETTE_SIZE];
};

static void fill_row(const struct filling *filling, int64_t row)
{
    for (int64_t start = 0; start < filling->shape[1]; start += filling->periods[1]) {
        seed_random(filling->seed + (uint64_t)(row % filling->periods[0]));
        const int64_t end = min64(start + filling->periods[1], filling->shape[1]);
        for (int64_t col = start; col < end; col++)
            grid_store(&filling->grid, row, col, &filling->palette[random_bits() % PALETTE_SIZE]);
    }
}

static void fill_rows(void *context, int64_t task)
{
    const struct filling *filling = context;
    const int64_t rows = rows_per_task(filling->shape[1]);
    for (int64_t row = task * rows; row < min64((task + 1) * rows, filling->shape[0]); row++)
        fill_row(filling, row);
}

/* A period of 0 means none. */
static void fill(const struct array *matrix, bool fractions, int limit, int64_t row_period,
                 int64_t col_period)
{
    const rafter_array *view = &matrix->view;
    const struct grid grid = grid_of(matrix, matrix->host);
    const int64_t periods[] = {row_period, col_period};
    struct filling filling = {.grid = grid, .seed = random_bits()};
    /* A column-major matrix is filled as its transpose, in the order of memory. */
    const int flip = abs64(grid.strides[0]) < abs64(grid.strides[1]);
    for (int axis = 0; axis < 2; axis++) {
        const int64_t length = view->shape[axis];
        filling.grid.strides[axis ^ flip] = grid.strides[axis];
        filling.shape[axis ^ flip] = grid.strides[axis] ? length : min64(length, 1);
        filling.periods[axis ^ flip] = periods[axis] ? periods[axis] : length;
    }
    for (int i = 0; i < PALETTE_SIZE; i++)
        number_store(view->dtype, (char *)&filling.palette[i],
                     fractions ? (double)(random_bits() >> 11) * 0x1p-52 - 1
                               : (double)(random_below(2 * limit + 1) - limit));
    /* This thread fills rows too, and which ones must not decide what it draws next. */
    const uint64_t next_seed = random_bits();
    parallel_for(ceil_div(filling.shape[0], rows_per_task(filling.shape[1])),
                 (int64_t)matrix->bytes, fill_rows, &filling);
    seed_random(next_seed);
}

/* Bytes of all ones are NaN in each type, at any alignment. */
static struct array make_nans(rafter_dtype dtype, int64_t rows, int64_t cols, int layout)
{
    const struct array matrix = array_make_matrix(dtype, rows, cols, layout);
    memset(matrix.host, 0xff, matrix.bytes);
    return matrix;
}

static void make_bias(struct product_call *call)
{
    const struct product *product = &call->product;
    const enum bias_kind kind = product->bias;
    const struct array *holder = &call->bias;
    if (kind == BIAS_IS_OUT) {
        holder = &call->out;
        memset(call->out.host, 0xff, call->out.bytes);
        call->bias.view = call->out.view;
    } else {
        /* A vector is one line, whichever way the other arrays lie. */
        const int order = kind == FULL_BIAS     ? product->bias_layout & COLUMN_MAJOR
                          : kind == COLUMN_BIAS ? COLUMN_MAJOR
                                                : ROW_MAJOR;
        const int64_t rows = kind == COLUMN_BIAS || kind == FULL_BIAS ? product->m : 1;
        const int64_t cols = kind == COLUMN_BIAS || kind == SCALAR_BIAS ? 1 : product->n;
        call->bias =
            make_nans(product->dtype, rows, cols, (product->bias_layout & ~COLUMN_MAJOR) | order);
    }
    if (product->beta != 0)
        fill(holder, product->fractions, BIAS_LIMIT, 0, 0);
    rafter_array *view = &call->bias.view;
    if (kind == ROW_BIAS || kind == SCALAR_BIAS) {
        view->rank = kind == ROW_BIAS;
        view->shape[0] = view->shape[1];
        view->strides[0] = view->strides[1];
    }
}

struct product_call product_make(struct product product)
{
    product.dtype = product.dtype ? product.dtype : RAFTER_BFLOAT16;
    if (!product.has_factors)
        product.alpha = product.beta = 1;
    if (!product.has_activation_cols)
        product.activation_cols = product.n;
    struct product_call call = {.product = product};
    call.x = make_nans(product.dtype, product.m, product.k, product.x_layout);
    call.w = make_nans(product.dtype, product.k, product.n, product.w_layout);
    if (product.alpha != 0) {
        fill(&call.x, product.fractions, OPERAND_LIMIT, product.period, 0);
        fill(&call.w, product.fractions, OPERAND_LIMIT, 0, product.period);
    }
    call.out = array_make_matrix(product.dtype, product.m, product.n, product.out_layout);
    if (product.preact)
        call.preact = array_make_matrix(product.dtype, product.m, product.n, product.preact_layout);
    if (product.bias != NO_BIAS)
        make_bias(&call);
    if (product.own_scratch) {
        const rafter_addmm_args args = product_args(&call);
        assert_ok(rafter_addmm_scratch(test_queue, &args, &call.scratch_bytes));
        call.own_scratch = array_make_scratch(call.scratch_bytes);
        call.scratch = call.own_scratch.view.data;
    }
    return call;
}

void product_free(struct product_call *call)
{
    array_free(&call->x);
    array_free(&call->w);
    array_free(&call->bias);
    array_free(&call->out);
    array_free(&call->preact);
    array_free(&call->own_scratch);
}

void product_set(const struct array *matrix, int64_t row, int64_t col, double value)
{
    const struct grid grid = grid_of(matrix, matrix->host);
    number_store(matrix->view.dtype, grid_at(&grid, row, col), value);
}
