#include "products.h"

#include "numbers.h"

#include "core/threads.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

const rafter_dtype product_types[] = {RAFTER_BFLOAT16, RAFTER_FLOAT16, RAFTER_FLOAT32};

/* An array's elements in one copy of its buffer. Strides are in bytes, and 0 where it broadcasts.
 */
struct grid {
    char *data;
    int64_t strides[2];
    const float *values; /* Of each bit pattern of a 16-bit type. NULL for float32. */
};

/* number_load is too slow to call for each element. */
static const float *values_of(rafter_dtype dtype)
{
    static float tables[2][1 << 16];
    if (dtype == RAFTER_FLOAT32)
        return NULL;
    float *table = tables[dtype == RAFTER_FLOAT16];
    if (table[1] == 0)
        for (int bits = 0; bits < 1 << 16; bits++)
            table[bits] = (float)number_load(dtype, (const char *)&(uint16_t){(uint16_t)bits});
    return table;
}

static struct grid grid_of(const struct array *array, char *buffer)
{
    const rafter_array *view = &array->view;
    struct grid grid = {.values = values_of(view->dtype)};
    grid.data = buffer + ((char *)view->data - array->device);
    for (int64_t axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] > 1)
            grid.strides[axis + 2 - view->rank] =
                view->strides[axis] * (int64_t)rafter_dtype_size(view->dtype);
    return grid;
}

static inline char *grid_at(const struct grid *grid, int64_t row, int64_t col)
{
    return grid->data + row * grid->strides[0] + col * grid->strides[1];
}

static inline void grid_store(const struct grid *grid, int64_t row, int64_t col, const void *from)
{
    if (grid->values)
        memcpy(grid_at(grid, row, col), from, sizeof(uint16_t));
    else
        memcpy(grid_at(grid, row, col), from, sizeof(float));
}

static inline double grid_load(const struct grid *grid, int64_t row, int64_t col)
{
    if (grid->values) {
        uint16_t bits;
        memcpy(&bits, grid_at(grid, row, col), sizeof bits);
        return grid->values[bits];
    }
    float value;
    memcpy(&value, grid_at(grid, row, col), sizeof value);
    return value;
}

/* Enough rows that threads do not queue for their next task. */
static int64_t rows_per_task(int64_t cols)
{
    return ceil_div(1024, max64(cols, 1));
}

/* Making */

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
    return call;
}

void product_free(struct product_call *call)
{
    array_free(&call->x);
    array_free(&call->w);
    array_free(&call->bias);
    array_free(&call->out);
    array_free(&call->preact);
}

void product_set(const struct array *matrix, int64_t row, int64_t col, double value)
{
    const struct grid grid = grid_of(matrix, matrix->host);
    number_store(matrix->view.dtype, grid_at(&grid, row, col), value);
}

/* Running */

rafter_addmm_args product_args(const struct product_call *call)
{
    const struct product *product = &call->product;
    return (rafter_addmm_args){
        .struct_size = sizeof(rafter_addmm_args),
        .bias = product->bias != NO_BIAS ? &call->bias.view : NULL,
        .x = &call->x.view,
        .w = &call->w.view,
        .out = &call->out.view,
        .preact_out = product->preact ? &call->preact.view : NULL,
        .alpha = product->has_factors ? &product->alpha : NULL,
        .beta = product->has_factors ? &product->beta : NULL,
        .activation_cols = product->has_activation_cols ? &product->activation_cols : NULL,
        .activation = product->activation,
        .allow_tf32 = product->tf32,
        .scratch = call->scratch,
        .scratch_bytes = call->scratch_bytes,
    };
}

void product_upload(const struct product_call *call)
{
    const struct array *arrays[] = {&call->x, &call->w, &call->bias, &call->out, &call->preact};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        if (arrays[i]->host)
            array_upload(arrays[i]);
}

rafter_status product_run(const struct product_call *call)
{
    product_upload(call);
    const rafter_addmm_args args = product_args(call);
    const rafter_status status = rafter_addmm(test_queue, &args);
    return status != RAFTER_OK ? status : rafter_queue_wait(test_queue);
}

/* The reference */

/* A task sums this many rows, so that each row of w is fetched once for all of them. */
enum { ROWS_PER_SUM = 4 };

struct reference {
    struct product product;
    struct grid x, bias;
    int64_t rows, cols;                  /* Of the sums that differ. */
    double *w;                           /* [k, cols] */
    double *sums, *magnitudes;           /* [rows, cols]: x w, and |x| |w|. */
    double sum_error;                    /* As a share of the magnitude. */
    double unit, least_spacing, largest; /* Of the type. */
};

/* Checks in this loop would take most of the time of a sanitized run. */
__attribute__((no_sanitize("address", "undefined"))) static void
add_terms(double *restrict sums, double *restrict magnitudes, double x, const double *w, int64_t n)
{
    for (int64_t col = 0; col < n; col++) {
        sums[col] += x * w[col];
        magnitudes[col] += fabs(x * w[col]);
    }
}

static void sum_rows(void *context, int64_t task)
{
    const struct reference *reference = context;
    const int64_t cols = reference->cols;
    const int64_t end = min64((task + 1) * ROWS_PER_SUM, reference->rows);
    for (int64_t i = 0; i < reference->product.k; i++)
        for (int64_t row = task * ROWS_PER_SUM; row < end; row++)
            add_terms(reference->sums + row * cols, reference->magnitudes + row * cols,
                      grid_load(&reference->x, row, i), reference->w + i * cols, cols);
}

static struct reference reference_make(const struct product_call *call)
{
    struct product product = call->product;
    product.k = product.alpha == 0 ? 0 : product.k;
    product.alpha = product.k == 0 ? 0 : (float)product.alpha;
    product.beta = product.bias == NO_BIAS ? 0 : (float)product.beta;
    const int64_t rows = product.period ? min64(product.m, product.period) : product.m;
    const int64_t cols = product.period ? min64(product.n, product.period) : product.n;
    const bool tf32 = product.tf32 && product.dtype == RAFTER_FLOAT32 && test_device != RAFTER_CPU;
    const double unit = number_spacing(product.dtype, 1);
    struct reference reference = {
        .product = product,
        .x = grid_of(&call->x, call->x.host),
        .rows = rows,
        .cols = cols,
        .w = zeroed((size_t)(product.k * cols), sizeof(double)),
        .sums = zeroed((size_t)(rows * cols), sizeof(double)),
        .magnitudes = zeroed((size_t)(rows * cols), sizeof(double)),
        /* Tensor cores truncate, so each term may cost a whole spacing of float32. The other four
         * are for alpha, for adding the bias, and for the errors' products with each other. */
        .sum_error = (double)(product.k + 4) * FLT_EPSILON + (tf32 ? 0x1p-10 : 0),
        .unit = unit,
        .least_spacing = number_spacing(product.dtype, 0),
        .largest = (2 - unit) * (product.dtype == RAFTER_FLOAT16 ? 0x1p15 : 0x1p127),
    };
    const struct array *bias = product.bias == BIAS_IS_OUT ? &call->out : &call->bias;
    if (product.beta != 0)
        reference.bias = grid_of(bias, bias->host);
    const struct grid w = grid_of(&call->w, call->w.host);
    for (int64_t i = 0; i < product.k; i++)
        for (int64_t col = 0; col < cols; col++)
            reference.w[i * cols + col] = grid_load(&w, i, col);
    parallel_for(ceil_div(rows, ROWS_PER_SUM), rows * cols * product.k, sum_rows, &reference);
    return reference;
}

/* A true value, and how far from it float32 arithmetic may land. */
struct estimate {
    double value, error;
};

static inline struct estimate preact_at(const struct reference *reference, int64_t row, int64_t col)
{
    const struct product *product = &reference->product;
    const int64_t place = row % reference->rows * reference->cols + col % reference->cols;
    const double bias =
        product->beta == 0 ? 0 : product->beta * grid_load(&reference->bias, row, col);
    const double error =
        fabs(product->alpha) * reference->magnitudes[place] * reference->sum_error +
        fabs(bias) * FLT_EPSILON;
    return (struct estimate){product->alpha * reference->sums[place] + bias,
                             product->fractions ? error : 0};
}

static inline struct estimate activate(rafter_activation activation, struct estimate preact)
{
    const double z = preact.value;
    /* Neither curve is steeper than 1.13. Each is z times a factor from 0 to 1, which may be off by
     * a few spacings of 1. */
    const double error = 1.13 * preact.error + 4 * FLT_EPSILON * fabs(z) + FLT_MIN;
    switch (activation) {
    case RAFTER_ACTIVATION_RELU:
        return z < -preact.error ? (struct estimate){0, 0}
                                 : (struct estimate){z < 0 ? 0 : z, preact.error};
    case RAFTER_ACTIVATION_SILU:
        return (struct estimate){z / (1 + exp(-z)), error};
    case RAFTER_ACTIVATION_GELU:
        return (struct estimate){z * (1 + erf(z * M_SQRT1_2)) / 2, error};
    default:
        return preact;
    }
}

/* The nearest value of the type, with ties to even. */
static inline double rounded(const struct reference *reference, double value)
{
    union {
        double value;
        uint64_t bits;
    } power = {value};
    power.bits &= (uint64_t)0x7ff << 52;
    const double scaled = power.value * reference->unit;
    const double spacing = scaled > reference->least_spacing ? scaled : reference->least_spacing;
    const double nearest = rint(value / spacing) * spacing;
    return fabs(nearest) > reference->largest ? nearest * INFINITY : nearest;
}

/* Whether found is one rounding of something within the error. */
static inline bool agrees(const struct reference *reference, double found, struct estimate expected)
{
    if (!isfinite(expected.value))
        return isnan(expected.value) ? isnan(found) : found == expected.value;
    return found >= rounded(reference, expected.value - expected.error) &&
           found <= rounded(reference, expected.value + expected.error);
}

/* Checking */

static void print_product(const struct product *product)
{
    print_error("%s %" PRId64 " x %" PRId64 " x %" PRId64 " of %s%s; layouts x %d, w %d, bias %d, "
                "out %d, preact_out %d; bias kind %d, alpha %g, beta %g; activation %d on %" PRId64
                " columns%s\n",
                rafter_dtype_name(product->dtype), product->m, product->n, product->k,
                product->fractions ? "fractions" : "integers", product->tf32 ? " with TF32" : "",
                product->x_layout, product->w_layout, product->bias_layout, product->out_layout,
                product->preact_layout, product->bias, product->alpha, product->beta,
                product->activation, product->activation_cols,
                product->preact ? ", with preact_out" : "");
}

/* Frees found. */
static void check_bytes(const struct product *product, const char *name, const struct array *array,
                        char *found)
{
    if (memcmp(found, array->host, array->bytes) != 0) {
        ptrdiff_t at = 0;
        while (found[at] == array->host[at])
            at++;
        print_product(product);
        fail_msg("the byte at %td from the start of %s was changed",
                 at - ((char *)array->view.data - array->device), name);
    }
    free(found);
}

static void check_untouched(const struct product *product, const char *name,
                            const struct array *array)
{
    if (array->host)
        check_bytes(product, name, array, array_download(array));
}

struct comparison {
    const struct reference *reference;
    struct grid found, before;
    int64_t active_cols;
    _Atomic int64_t wrong, first_wrong;
};

static inline struct estimate expected_at(const struct comparison *comparison, int64_t row,
                                          int64_t col)
{
    const struct reference *reference = comparison->reference;
    const struct estimate preact = preact_at(reference, row, col);
    return col < comparison->active_cols ? activate(reference->product.activation, preact) : preact;
}

/* A right element gets its old bytes back, so that in the end the whole buffer must be as it was.
 */
static void compare_rows(void *context, int64_t task)
{
    struct comparison *comparison = context;
    const struct reference *reference = comparison->reference;
    const int64_t n = reference->product.n;
    const int64_t end = min64((task + 1) * rows_per_task(n), reference->product.m);
    for (int64_t row = task * rows_per_task(n); row < end; row++)
        for (int64_t col = 0; col < n; col++) {
            if (agrees(reference, grid_load(&comparison->found, row, col),
                       expected_at(comparison, row, col))) {
                grid_store(&comparison->found, row, col, grid_at(&comparison->before, row, col));
                continue;
            }
            comparison->wrong++;
            int64_t first = comparison->first_wrong;
            while (row * n + col < first &&
                   !atomic_compare_exchange_weak(&comparison->first_wrong, &first, row * n + col))
                continue;
        }
}

static void check_output(const struct product *product, const struct reference *reference,
                         const char *name, const struct array *output, int64_t active_cols)
{
    enum { BYTES_PER_ELEMENT = 32 }; /* What memory moves in the time of one comparison. */
    char *found = array_download(output);
    struct comparison comparison = {
        reference, grid_of(output, found), grid_of(output, output->host), active_cols, 0,
        INT64_MAX};
    parallel_for(ceil_div(product->m, rows_per_task(product->n)),
                 product->m * product->n * BYTES_PER_ELEMENT, compare_rows, &comparison);
    if (comparison.wrong) {
        const int64_t row = comparison.first_wrong / product->n;
        const int64_t col = comparison.first_wrong % product->n;
        const struct estimate expected = expected_at(&comparison, row, col);
        print_product(product);
        fail_msg("%s[%" PRId64 ", %" PRId64 "] is %.9g, but must be a rounding of %.12g +- %.3g; "
                 "%" PRId64 " elements are wrong",
                 name, row, col, grid_load(&comparison.found, row, col), expected.value,
                 expected.error, (int64_t)comparison.wrong);
    }
    check_bytes(product, name, output, found);
}

static void check_inputs(const struct product_call *call)
{
    check_untouched(&call->product, "x", &call->x);
    check_untouched(&call->product, "w", &call->w);
    check_untouched(&call->product, "bias", &call->bias);
}

void product_check(const struct product_call *call)
{
    const struct product *product = &call->product;
    const struct reference reference = reference_make(call);
    if (product->preact)
        check_output(product, &reference, "preact_out", &call->preact, 0);
    check_output(product, &reference, "out", &call->out, product->activation_cols);
    check_inputs(call);
    free(reference.w);
    free(reference.sums);
    free(reference.magnitudes);
}

void product_check_untouched(const struct product_call *call)
{
    check_inputs(call);
    check_untouched(&call->product, "out", &call->out);
    check_untouched(&call->product, "preact_out", &call->preact);
}

void check_product(struct product product)
{
    struct product_call call = product_make(product);
    const rafter_status status = product_run(&call);
    if (status != RAFTER_OK)
        print_product(&call.product);
    assert_ok(status);
    product_check(&call);
    product_free(&call);
}

/* Drawing */

/* Half are at or beside the edge of a tile. */
static int64_t random_size(void)
{
    if (random_below(2))
        return 1 + random_below(700 >> random_below(4) * 2);
    const int64_t tile = 32 << random_below(3);
    return tile * (1 + random_below(5)) + random_below(3) - 1;
}

static int random_layout(bool aligned, bool input)
{
    int layout = random_below(input ? 2 : 4) ? ROW_MAJOR : COLUMN_MAJOR;
    if (aligned || random_below(3) == 0)
        return layout | ALIGNED_LINES;
    for (int flag = ALIGNED_LINES; flag <= (input ? COLS_BROADCAST : COLS_REVERSED); flag *= 2)
        layout |= random_below(flag < ROWS_BROADCAST ? 6 : 16) ? 0 : flag;
    return layout;
}

static double random_factor(bool fractions)
{
    static const double short_factors[] = {0, 1, 1, -1, 2, 0.5, -0.75, 0x1p-6};
    const double factor = short_factors[random_below(COUNT_OF(short_factors))];
    return fractions && factor != 1 ? factor * 0.3 : factor;
}

struct product random_product(void)
{
    struct product product = {.dtype = product_types[random_below(COUNT_OF(product_types))]};
    const bool long_sum = random_below(8) == 0;
    product.m = long_sum ? 1 + random_below(140) : random_size();
    product.n = long_sum ? 1 + random_below(70) : random_size();
    product.k = long_sum ? 1000 + random_below(7000) : random_size();
    const bool aligned = random_below(2);
    product.x_layout = random_layout(aligned, true);
    product.w_layout = random_layout(aligned, true);
    product.out_layout = random_layout(aligned, false);
    /* Mostly these lie as out does, which is what a fast route asks for. */
    const bool alike = aligned && random_below(4);
    product.bias_layout = alike ? product.out_layout : random_layout(aligned, true);
    product.preact_layout = alike ? product.out_layout : random_layout(aligned, false);
    product.bias = (enum bias_kind)random_below(BIAS_KINDS);
    product.fractions = random_below(long_sum ? 4 : 2) == 0;
    product.has_factors = random_below(2);
    product.alpha = random_factor(product.fractions);
    product.beta = random_factor(product.fractions);
    product.activation = (rafter_activation)random_below(RAFTER_ACTIVATION_GELU + 1);
    product.has_activation_cols = random_below(2);
    product.activation_cols = random_below(product.n + 1);
    product.preact = random_below(3) == 0;
    product.tf32 = random_below(2);
    return product;
}
