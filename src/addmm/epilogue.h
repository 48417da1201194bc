/* What becomes of a product's sums. Shared with device code. */
#ifndef RAFTER_ADDMM_EPILOGUE_H
#define RAFTER_ADDMM_EPILOGUE_H

#include <rafter/addmm.h>

/* Strides are in bytes, and are 0 along an axis that is broadcast or has one element. */
struct matrix {
    char *data;
    int64_t row_stride, col_stride;
};

/* preact = alpha sum + beta bias. out is its activation in the first active_rows rows of the first
 * active_cols columns, and equals it elsewhere. bias and preact have no data if they are absent.
 * bias may be out itself, so an element of it is read before that of out is written. */
struct epilogue {
    struct matrix bias, preact, out;
    float alpha, beta;                 /* beta is 0 if there is no bias. */
    uint32_t active_rows, active_cols; /* Both 0 if there is no activation. */
    rafter_activation activation;
};

#endif
