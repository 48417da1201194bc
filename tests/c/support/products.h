/* Calls of addmm, and the plain reference that they are held to. */
#ifndef RAFTER_TESTS_PRODUCTS_H
#define RAFTER_TESTS_PRODUCTS_H

#include "arrays.h"

enum bias_kind {
    NO_BIAS,
    ROW_BIAS,     /* [n] */
    ONE_ROW_BIAS, /* [1, n] */
    COLUMN_BIAS,  /* [m, 1] */
    SCALAR_BIAS,  /* [] */
    FULL_BIAS,    /* [m, n] */
    BIAS_IS_OUT,
    BIAS_KINDS,
};

/* Members left at zero mean bfloat16, row-major, and the defaults of rafter_addmm_args. */
struct product {
    int64_t m, n, k;
    rafter_dtype dtype;
    int x_layout, w_layout, bias_layout, out_layout, preact_layout; /* Of enum matrix_layout. */
    enum bias_kind bias;
    bool has_factors; /* Of alpha and beta. What a factor of 0 multiplies is all NaN. */
    double alpha, beta;
    rafter_activation activation;
    bool has_activation_cols;
    int64_t activation_cols;
    bool preact, tf32, own_scratch;
    /* Inputs are small integers unless this is set, and alpha and beta must then have few bits.
     * Every float32 sum is exact in any order, so the result must be the nearest of its type. */
    bool fractions;
    /* If set, x's rows and w's columns repeat after this many, so the reference has few sums to
     * compute. A prime keeps a misplaced tile from matching. */
    int64_t period;
};

#define FACTORS(alpha_, beta_) .has_factors = true, .alpha = (alpha_), .beta = (beta_)
#define ACTIVATION_COLS(cols) .has_activation_cols = true, .activation_cols = (cols)

/* An array that is absent has no buffers, and nor has a bias that is out. */
struct product_call {
    struct product product;
    struct array x, w, bias, out, preact, own_scratch;
    void *scratch;
    size_t scratch_bytes;
};

extern const rafter_dtype product_types[3];

/* Fills the host's twins. All that lies between and around an input's elements is NaN. */
struct product_call product_make(struct product product);
void product_free(struct product_call *call);

/* Changes an element of a twin. */
void product_set(const struct array *matrix, int64_t row, int64_t col, double value);

/* The result points into the call. */
rafter_addmm_args product_args(const struct product_call *call);

/* Uploads the outputs' twins too, which wipes the results of an earlier run. */
void product_upload(const struct product_call *call);

/* Uploads, runs and waits. */
rafter_status product_run(const struct product_call *call);

/* Compares every element of the outputs with the reference, and every other byte of each array with
 * what it was. The twins stay as they are, so the call can be run and checked again. */
void product_check(const struct product_call *call);

/* Compares every byte of each array with what it was. */
void product_check_untouched(const struct product_call *call);

/* Makes, runs, checks and frees. */
void check_product(struct product product);

/* Any type, layouts and options, of modest size. In about half, every array is aligned. */
struct product random_product(void);

#endif
