/* What every product's kernel does first: find its job, and the loop for its operands. */
#ifndef RAFTER_GPU_SCHEDULE_CUH
#define RAFTER_GPU_SCHEDULE_CUH

#include "gpu/product.h"

#include <type_traits>

/* The first row and column of some part of the output, and which split of k it sums. */
struct origin {
    uint32_t row, col, split;
};

/* Returns the quotient, and leaves the remainder. */
__device__ inline uint32_t divide(uint32_t &number, const divisor &by)
{
    const uint32_t quotient = (__umulhi(number, by.multiplier) + number) >> by.shift;
    number -= quotient * by.value;
    return quotient;
}

__device__ inline origin locate(const schedule &order, uint32_t job, uint32_t unit_rows,
                                uint32_t unit_cols)
{
    const uint32_t split = divide(job, order.split_units);
    const uint32_t band = divide(job, order.band_units);
    const divisor width = band == order.last_band ? order.last_width : order.width;
    uint32_t col = job;
    const uint32_t row = divide(col, width);
    /* Each wave of jobs starts one column further on. Otherwise a block could always get the same
     * columns, and columns differ in cost: only some are activated, and the last is narrow. */
    uint32_t row_start = job - col;
    col += divide(row_start, order.wave);
    divide(col, width);
    /* Odd bands run upwards, so each starts on the rows that L2 still holds. */
    return {(band % 2 ? order.rows - 1 - row : row) * unit_rows,
            (band * order.width.value + col) * unit_cols, split};
}

/* Calls body with each operand's along_k as a constant. Some operands can have only one order. */
template <bool X_MAY_CROSS, bool W_MAY_CROSS, typename Body>
__device__ inline void with_orders(bool x_along_k, bool w_along_k, Body body)
{
    const auto with_x = [&](auto x) {
        if (W_MAY_CROSS && !w_along_k)
            body(x, std::bool_constant<!W_MAY_CROSS>());
        else
            body(x, std::true_type());
    };
    if (X_MAY_CROSS && !x_along_k)
        with_x(std::bool_constant<!X_MAY_CROSS>());
    else
        with_x(std::true_type());
}

#endif
