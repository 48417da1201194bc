#include "bandwidth/workload.h"

#include "core/element.h"

static void draw_period(rafter_dtype dtype, char *period)
{
    const size_t size = rafter_dtype_size(dtype);
    uint64_t state = 1;
    for (char *to = period; to < period + WORKLOAD_PERIOD * size; to += size) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        const uint64_t bits = state ^ state >> 32;
        const double uniform = (double)(int64_t)state * 0x1p-63;
        if (dtype < RAFTER_FLOAT16)
            memcpy(to, &bits, size);
        else if (dtype == RAFTER_FLOAT64)
            memcpy(to, &uniform, size);
        else
            store_float(dtype, to, (float)uniform);
    }
}

static void sum_column(const struct reduce_job *job, const char *period, int64_t phase, char *to)
{
    const size_t size = rafter_dtype_size(job->dtype);
    const int64_t step = job->xi % WORKLOAD_PERIOD;
    uint64_t integer = 0;
    double wide = 0;
    float narrow = 0;
    for (int64_t k = 0; k < job->k; k++, phase = (phase + step) % WORKLOAD_PERIOD) {
        const char *from = period + (size_t)phase * size;
        uint64_t bits = 0;
        if (job->dtype < RAFTER_FLOAT16) {
            memcpy(&bits, from, size);
            integer += bits;
        } else if (job->dtype == RAFTER_FLOAT64) {
            wide += load_double(from);
        } else {
            narrow += load_float(job->dtype, from);
        }
    }
    if (job->dtype < RAFTER_FLOAT16)
        memcpy(to, &integer, size);
    else if (job->dtype == RAFTER_FLOAT64)
        memcpy(to, &wide, size);
    else
        store_float(job->dtype, to, narrow);
}

void workload_make(const struct reduce_job *job, struct workload *workload, char *expected)
{
    const size_t size = rafter_dtype_size(job->dtype);
    draw_period(job->dtype, workload->period);
    memset(workload->summed, 0, sizeof workload->summed);
    for (int64_t i = 0; i < job->xo; i++)
        for (int64_t j = 0; j < job->xi; j++, expected += size) {
            const int64_t phase = (i * job->k * job->xi + j) % WORKLOAD_PERIOD;
            char *sum = workload->sums + (size_t)phase * size;
            if (!workload->summed[phase])
                sum_column(job, workload->period, phase, sum);
            workload->summed[phase] = true;
            memcpy(expected, sum, size);
        }
}
