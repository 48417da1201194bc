/* TVM's default workload, in its best launch shape. */
#include "bench.h"
#include "sweep.h"

#include <stdlib.h>

int bench_bandwidth(struct bench *bench)
{
    struct sweep sweep = default_sweep();
    if (bench->quick) {
        sweep.args.xo /= 4;
        sweep.bx = (struct number_list){1, {256}};
    }
    int status = run_sweep(bench->device.queue, &sweep);
    if (status == EXIT_OK) {
        const double bytes = (double)sweep_bytes(&sweep);
        const rafter_measurement rate = sweep.best->rate;
        const struct bench_result result = {
            "bandwidth",
            "sum over k float32",
            {bytes / rate.median, bytes / rate.max, bytes / rate.min},
            .floor_seconds = bytes / bench->ceilings.read.median,
            .bytes = bytes,
            .operations = (double)(sweep.args.xo * sweep.args.k * sweep.args.xi)};
        status = bench_report(bench, &result);
    }
    free(sweep.args.shapes);
    return status;
}
