/* Holds the results of a call to a reference in double precision. */
#include "products.h"

#include "grid.h"
#include "numbers.h"

#include "core/threads.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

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
