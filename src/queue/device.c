/* Naming and describing devices. */
#include "core/cpu.h"
#include "core/error.h"
#include "core/version.h"
#include "gpu/gpu.h"

#include <stdlib.h>
#include <string.h>

rafter_status rafter_gpu_count(int *count)
{
    REQUIRE(count);
    return gpu_count(count);
}

static rafter_status describe(int device, rafter_device_info *info)
{
    *info = (rafter_device_info){0};
    if (device < RAFTER_CPU)
        return REFUSE("device is %d, but it must be RAFTER_CPU or a GPU's ordinal", device);
    return device == RAFTER_CPU ? cpu_describe(info) : gpu_describe(device, info);
}

rafter_status rafter_device_describe(int device, rafter_device_info *info)
{
    REQUIRE(info);
    rafter_device_info own;
    TRY(describe(device, &own));
    return struct_write(info, SIZE_THROUGH(rafter_device_info, compute_capability), &own,
                        sizeof own);
}

static rafter_status parse_name(const char *name, int *device)
{
    const char prefix[] = "cuda:";
    *device = strcmp(name, "cpu") == 0 ? RAFTER_CPU : 0;
    if (*device == RAFTER_CPU || strcmp(name, "cuda") == 0)
        return RAFTER_OK;
    if (strncmp(name, prefix, strlen(prefix)) == 0) {
        const char *number = name + strlen(prefix);
        const size_t digits = strspn(number, "0123456789");
        if (digits >= 1 && digits <= 9 && !number[digits]) {
            *device = (int)strtol(number, NULL, 10);
            return RAFTER_OK;
        }
    }
    return REFUSE("there is no device called \"%s\": use cpu, cuda or cuda:N", name);
}

/* A GPU that is missing or too old is passed over, but a bad setting is an error. */
static rafter_status find_best(int *device)
{
    rafter_device_info info;
    int count = 0;
    if (gpu_count(&count) != RAFTER_OK)
        count = 0;
    for (*device = 0; *device < count; ++*device) {
        const rafter_status status = describe(*device, &info);
        if (status == RAFTER_OK || status == RAFTER_ERROR_ARGUMENT)
            return status;
    }
    *device = RAFTER_CPU;
    return describe(*device, &info);
}

rafter_status rafter_device_find(const char *name, int *device)
{
    REQUIRE(device);
    if (!name)
        return find_best(device);
    rafter_device_info info;
    TRY(parse_name(name, device));
    return describe(*device, &info);
}
