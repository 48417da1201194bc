/* The host processor, and the choice among the builds of a CPU kernel. */
#ifndef RAFTER_CORE_CPU_H
#define RAFTER_CORE_CPU_H

#include <rafter/core.h>

#include <stdbool.h>

enum { CACHE_LINE_BYTES = 64 };

/* Each has the instructions of those before it. The last two differ from AVX-512 only in how they
 * multiply bfloat16. */
enum cpu_path { CPU_BASELINE, CPU_AVX2, CPU_AVX512, CPU_AVX512BF16, CPU_AMX };

/* The best path that the processor has, or the one that RAFTER_CPU_PATH names. */
rafter_status cpu_path_choose(enum cpu_path *path);

/* On the AMX path: asks Linux, once, to let this process use the matrix unit. */
bool cpu_may_use_amx(void);

rafter_status cpu_describe(rafter_device_info *info);

/* The L2 cache of one core; 0 if unknown. */
int64_t cpu_l2_bytes(void);

/* An operation's cpu_kernels.c is compiled once for each path, and each build defines one
 * function table, CPU_TABLE(name). Other files declare them all and pick one. */
#define CPU_TABLE(name) CPU_TABLE_EXPAND(name, CPU_PATH_NAME)
#define CPU_TABLE_EXPAND(name, path) CPU_TABLE_JOIN(name, path)
#define CPU_TABLE_JOIN(name, path) name##_##path

#if defined(__x86_64__)
#define CPU_TABLES(name) name##_baseline, name##_avx2, name##_avx512
#define CPU_TABLE_FOR(name, path)                                                                  \
    ((path) >= CPU_AVX512 ? &name##_avx512 : (path) == CPU_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define CPU_TABLES(name) name##_baseline
#define CPU_TABLE_FOR(name, path) ((void)(path), &name##_baseline)
#endif

#endif
