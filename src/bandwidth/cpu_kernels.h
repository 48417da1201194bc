/* The loops that bandwidth times on the CPU, built for each instruction set. */
#ifndef RAFTER_BANDWIDTH_CPU_KERNELS_H
#define RAFTER_BANDWIDTH_CPU_KERNELS_H

#include "bandwidth/jobs.h"
#include "core/cpu.h"

#include <stdbool.h>

/* Streams take whole cache lines. bypass asks for stores that skip the cache, which spares reading
 * each line before it is written. */
extern const struct bandwidth_cpu_kernels {
    uint64_t (*read)(const uint64_t *from, int64_t words);
    void (*write)(uint64_t *to, int64_t words, uint64_t first_word, bool bypass);
    void (*copy)(uint64_t *to, const uint64_t *from, int64_t words, bool bypass);
    void (*reduce)(const struct reduce_job *job, int64_t row, int64_t column, int64_t columns);
} CPU_TABLES(bandwidth_cpu_kernels);

#endif
