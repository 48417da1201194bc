#include "sweep.h"

#include <stdlib.h>

struct sweep default_sweep(void)
{
    return (struct sweep){
        .args = {sizeof(rafter_bandwidth_sweep_args), RAFTER_FLOAT32, .xo = 1024, .k = 64,
                 .xi = 4096},
        .bx = {6, {8, 16, 32, 64, 128, 256}},
        .tx = {6, {32, 64, 128, 256, 512, 1024}},
        .vec = {3, {1, 2, 4}},
    };
}

int run_sweep(const rafter_queue *queue, struct sweep *sweep)
{
    const int count = sweep->bx.count * sweep->tx.count * sweep->vec.count;
    rafter_bandwidth_shape *shapes = calloc((size_t)count, sizeof *shapes);
    if (!shapes)
        return FAIL(EXIT_FAILED, "out of memory for %d shapes", count);
    sweep->args.shapes = shapes;
    sweep->args.count = count;
    for (int i = 0; i < count; i++) {
        shapes[i].bx = sweep->bx.values[i / sweep->vec.count / sweep->tx.count];
        shapes[i].tx = sweep->tx.values[i / sweep->vec.count % sweep->tx.count];
        shapes[i].vec = sweep->vec.values[i % sweep->vec.count];
    }
    TRY(checked(rafter_bandwidth_sweep(queue, &sweep->args)));
    for (int i = 0; i < count; i++)
        if (!shapes[i].skipped &&
            (!sweep->best || shapes[i].rate.median > sweep->best->rate.median))
            sweep->best = &shapes[i];
    return EXIT_OK;
}

int64_t sweep_bytes(const struct sweep *sweep)
{
    const rafter_bandwidth_sweep_args *args = &sweep->args;
    return args->xo * (args->k + 1) * args->xi * (int64_t)rafter_dtype_size(args->dtype);
}
