/* Finding GPUs, choosing their path, and entering their context. */
#include "gpu/gpu.h"

#include "core/arith.h"
#include "core/error.h"
#include "gpu/driver.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_CAPABILITY = 75,
    AMPERE_CAPABILITY = 80,
    HOPPER_CAPABILITY = 90, /* sm_90a code runs on this capability alone. */
    LARGEST_CLUSTER = 8,    /* Blocks. MPS can leave a process fewer multiprocessors than that. */
    MODE_UNCHANGED = -1,
};

#define TOO_OLD_ADVICE "use a newer GPU, or the CPU"

static const char *const path_names[GPU_PATHS] = {"portable", "hopper"};

rafter_status gpu_count(int *count)
{
    *count = 0;
    TRY(driver_open());
    int found = 0;
    TRY(DRIVER(cuDeviceGetCount, &found));
    *count = (int)min64(found, MAX_GPUS);
    return *count > 0 ? RAFTER_OK : FAIL(RAFTER_ERROR_UNAVAILABLE, NO_GPU_MESSAGE);
}

static rafter_status choose_path(int ordinal, const rafter_device_info *info, enum gpu_path *path)
{
    const int capability = info->compute_capability;
    if (capability < OLDEST_CAPABILITY)
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "cuda:%d (%s) has compute capability %d.%d, but Rafter needs 7.5 or "
                    "later: " TOO_OLD_ADVICE,
                    ordinal, info->name, capability / 10, capability % 10);
    const bool hopper = capability == HOPPER_CAPABILITY && info->processors >= LARGEST_CLUSTER;
    *path = hopper ? GPU_HOPPER : GPU_PORTABLE;
    const char *forced = getenv("RAFTER_GPU_PATH");
    if (!forced || !*forced || strcmp(forced, path_names[*path]) == 0)
        return RAFTER_OK;
    if (strcmp(forced, path_names[GPU_HOPPER]) == 0)
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "RAFTER_GPU_PATH is hopper, but cuda:%d (%s) is not a Hopper card with "
                    "%d multiprocessors or more",
                    ordinal, info->name, LARGEST_CLUSTER);
    if (strcmp(forced, path_names[GPU_PORTABLE]) != 0)
        return REFUSE("RAFTER_GPU_PATH is \"%s\", but it must be portable or hopper", forced);
    *path = GPU_PORTABLE;
    return RAFTER_OK;
}

static rafter_status read_properties(int device, rafter_device_info *info)
{
    int major = 0;
    int minor = 0;
    int l2_bytes = 0;
    int clock_khz = 0;
    int bus_bits = 0;
    size_t memory_bytes = 0;
    TRY(DRIVER(cuDeviceGetName, info->name, sizeof info->name, device));
    TRY(DRIVER(cuDeviceTotalMem, &memory_bytes, device));
    TRY(DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_CAPABILITY_MAJOR, device));
    TRY(DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_CAPABILITY_MINOR, device));
    TRY(DRIVER(cuDeviceGetAttribute, &info->processors, CU_DEVICE_MULTIPROCESSOR_COUNT, device));
    TRY(DRIVER(cuDeviceGetAttribute, &l2_bytes, CU_DEVICE_L2_CACHE_BYTES, device));
    TRY(DRIVER(cuDeviceGetAttribute, &clock_khz, CU_DEVICE_MEMORY_CLOCK_KHZ, device));
    TRY(DRIVER(cuDeviceGetAttribute, &bus_bits, CU_DEVICE_MEMORY_BUS_BITS, device));
    info->memory_bytes = (int64_t)memory_bytes;
    info->cache_bytes = l2_bytes;
    info->compute_capability = major * 10 + minor;
    /* The bus transfers on both edges of the clock. */
    info->theoretical_bandwidth = 2 * (clock_khz * 1e3) * (bus_bits / 8.0);
    return RAFTER_OK;
}

static rafter_status inspect(int ordinal, int *device, rafter_device_info *info,
                             enum gpu_path *path)
{
    int count = 0;
    TRY(gpu_count(&count));
    if (ordinal >= count)
        return FAIL(RAFTER_ERROR_UNAVAILABLE, "there is no cuda:%d: the last GPU is cuda:%d",
                    ordinal, count - 1);
    TRY(DRIVER(cuDeviceGet, device, ordinal));
    TRY(read_properties(*device, info));
    TRY(choose_path(ordinal, info, path));
    snprintf(info->path, sizeof info->path, "%s", path_names[*path]);
    return RAFTER_OK;
}

rafter_status gpu_describe(int ordinal, rafter_device_info *info)
{
    int device = 0;
    enum gpu_path path = GPU_PORTABLE;
    return inspect(ordinal, &device, info, &path);
}

rafter_status gpu_open(int ordinal, struct gpu *gpu)
{
    static void *_Atomic contexts[MAX_GPUS];
    int device = 0;
    rafter_device_info info = {0};
    TRY(inspect(ordinal, &device, &info, &gpu->path));
    gpu->ordinal = ordinal;
    gpu->capability = info.compute_capability;
    gpu->multiprocessors = info.processors;
    gpu->l2_bytes = info.cache_bytes;
    int has_pools = 0;
    TRY(DRIVER(cuDeviceGetAttribute, &has_pools, CU_DEVICE_HAS_MEMORY_POOLS, device));
    gpu->has_pools = has_pools;
    /* Threads that race here get the same context, and retaining it twice does no harm. */
    gpu->context = contexts[ordinal];
    if (!gpu->context) {
        TRY(DRIVER(cuDevicePrimaryCtxRetain, &gpu->context, device));
        contexts[ordinal] = gpu->context;
    }
    return RAFTER_OK;
}

rafter_status gpu_require_ampere(const struct gpu *gpu, const char *operation)
{
    if (gpu->capability < AMPERE_CAPABILITY)
        return FAIL(
            RAFTER_ERROR_UNAVAILABLE,
            "cuda:%d has compute capability %d.%d, but %s needs 8.0 or later: " TOO_OLD_ADVICE,
            gpu->ordinal, gpu->capability / 10, gpu->capability % 10, operation);
    return RAFTER_OK;
}

rafter_status gpu_enter(const struct gpu *gpu, int *saved)
{
    TRY(DRIVER(cuCtxPushCurrent, gpu->context));
    *saved = CU_CAPTURE_MODE_RELAXED;
    if (driver.cuThreadExchangeStreamCaptureMode(saved) != 0)
        *saved = MODE_UNCHANGED;
    return RAFTER_OK;
}

void gpu_leave(int saved)
{
    void *context = NULL;
    if (saved != MODE_UNCHANGED)
        driver.cuThreadExchangeStreamCaptureMode(&saved);
    driver.cuCtxPopCurrent(&context);
}
