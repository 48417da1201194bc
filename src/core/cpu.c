#include "core/cpu.h"

#include "core/arith.h"
#include "core/error.h"
#include "core/threads.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *const path_names[] = {"baseline", "avx2", "avx512", "avx512bf16", "amx"};

#if RAFTER_HAS_BFLOAT16_PATHS
/* Of arch_prctl, which older headers do not name. */
enum { LIST_STATES = 0x1021, REQUEST_STATE = 0x1023, AMX_STATE = 18 };

static enum cpu_path best_avx512_path(void)
{
    if (!__builtin_cpu_supports("avx512bf16"))
        return CPU_AVX512;
    /* Not every compiler has a name for this feature. Linux lists the unit's state only if both it
     * and the processor support it, and every such processor multiplies bfloat16 on it. */
    uint64_t states = 0;
    return syscall(SYS_arch_prctl, LIST_STATES, &states) == 0 && states >> AMX_STATE & 1
               ? CPU_AMX
               : CPU_AVX512BF16;
}

static bool amx_permitted;

static void ask_for_amx(void)
{
    amx_permitted = syscall(SYS_arch_prctl, REQUEST_STATE, AMX_STATE) == 0;
}

bool cpu_may_use_amx(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_for_amx);
    return amx_permitted;
}
#endif

/* The features are those that cmake/CpuPaths.cmake lets the compiler use. */
static enum cpu_path best_path(void)
{
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return CPU_BASELINE;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
#if RAFTER_HAS_BFLOAT16_PATHS
        return best_avx512_path();
#else
        return CPU_AVX512;
#endif
    return CPU_AVX2;
#else
    return CPU_BASELINE;
#endif
}

static bool is_amd(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_is("amd");
#else
    return false;
#endif
}

rafter_status cpu_path_choose(enum cpu_path *path)
{
    const enum cpu_path best = best_path();
    const char *forced = getenv("RAFTER_CPU_PATH");
    /* Intel's vector dot product of bfloat16 is slower than widening to float32. */
    *path = best == CPU_AVX512BF16 && !is_amd() ? CPU_AVX512 : best;
    if (!forced || !*forced)
        return RAFTER_OK;
    for (int i = 0; i < COUNT_OF(path_names); i++) {
        if (strcmp(forced, path_names[i]) != 0)
            continue;
        if (i > (int)best)
            return FAIL(RAFTER_ERROR_UNAVAILABLE,
                        "RAFTER_CPU_PATH is %s, but this processor has %s at most", forced,
                        path_names[best]);
#if RAFTER_HAS_BFLOAT16_PATHS
        if (i == CPU_AMX && !cpu_may_use_amx())
            return FAIL(RAFTER_ERROR_UNAVAILABLE,
                        "RAFTER_CPU_PATH is amx, but Linux refuses it to this process: a thread's "
                        "signal stack may be too small");
#endif
        *path = (enum cpu_path)i;
        return RAFTER_OK;
    }
    return REFUSE(
        "RAFTER_CPU_PATH is \"%s\", but it must be baseline, avx2, avx512, avx512bf16 or amx",
        forced);
}

/* Finds the first line of a file that starts with prefix, and keeps it without its newline. */
static int read_line(const char *path, const char *prefix, char *line, int size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    int found = 0;
    while (!found && fgets(line, size, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    fclose(file);
    char *newline = found ? strchr(line, '\n') : NULL;
    if (newline)
        *newline = '\0';
    return found;
}

static int64_t cache_bytes(int level)
{
    /* Linux lists the data and instruction caches of level 1 first, then one for each level. */
    char path[64];
    char line[32];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size", level);
    if (read_line(path, "", line, sizeof line))
        return strtoll(line, NULL, 10) << 10;
#ifdef _SC_LEVEL2_CACHE_SIZE
    return max64(0, sysconf(level == 2 ? _SC_LEVEL2_CACHE_SIZE : _SC_LEVEL3_CACHE_SIZE));
#else
    return 0;
#endif
}

int64_t cpu_l2_bytes(void)
{
    return cache_bytes(2);
}

rafter_status cpu_describe(rafter_device_info *info)
{
    enum cpu_path path = CPU_BASELINE;
    TRY(cpu_path_choose(&path));
    TRY(threads_check_setting());
    char line[sizeof info->name];
    const char *model =
        read_line("/proc/cpuinfo", "model name", line, sizeof line) ? strstr(line, ": ") : NULL;
    snprintf(info->name, sizeof info->name, "%s", model ? model + 2 : "CPU");
    snprintf(info->path, sizeof info->path, "%s", path_names[path]);
    info->memory_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    info->cache_bytes = max64(cache_bytes(2), cache_bytes(3));
    info->processors = thread_count();
    return RAFTER_OK;
}
