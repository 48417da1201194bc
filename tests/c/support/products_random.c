/* Draws calls at random. */
#include "products.h"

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
    return layout | WILD_STRIDES;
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
    product.own_scratch = random_below(2);
    return product;
}
