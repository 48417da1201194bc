#include "device.h"

#include <stdio.h>

rafter_status device_describe(int number, struct device *device)
{
    *device =
        (struct device){.number = number, .id = "cpu", .info.struct_size = sizeof device->info};
    if (number != RAFTER_CPU)
        snprintf(device->id, sizeof device->id, "cuda:%d", number);
    return rafter_device_describe(number, &device->info);
}

int device_open(const char *name, struct device *device)
{
    int number = 0;
    TRY(checked(rafter_device_find(name, &number)));
    TRY(checked(device_describe(number, device)));
    if (!name && number == RAFTER_CPU && rafter_device_find("cuda", &number) != RAFTER_OK)
        snprintf(device->no_gpu, sizeof device->no_gpu, "%s", rafter_last_error());
    return checked(rafter_queue_create(device->number, NULL, &device->queue));
}

static int first_capable(int capability)
{
    int count = 0;
    struct device device;
    if (rafter_gpu_count(&count) == RAFTER_OK)
        for (int number = 0; number < count; number++)
            if (device_describe(number, &device) == RAFTER_OK &&
                device.info.compute_capability >= capability)
                return number;
    return RAFTER_CPU;
}

int device_open_capable(const char *name, int capability, struct device *device)
{
    int number = 0;
    TRY(checked(rafter_device_find(name, &number)));
    TRY(checked(device_describe(name ? number : first_capable(capability), device)));
    return checked(rafter_queue_create(device->number, NULL, &device->queue));
}

void print_device(const struct device *device)
{
    const rafter_device_info *info = &device->info;
    if (*device->no_gpu)
        printf("There is no GPU to measure, so this is the CPU: %s\n", device->no_gpu);
    printf("%s: %s, %s path, ", device->id, info->name, info->path);
    if (device->number == RAFTER_CPU)
        printf("%d thread%s", info->processors, info->processors == 1 ? "" : "s");
    else
        printf("compute capability %d.%d, %d multiprocessors", info->compute_capability / 10,
               info->compute_capability % 10, info->processors);
    printf(", %.1f GiB of memory", (double)info->memory_bytes / MIB / 1024);
    if (info->cache_bytes > 0)
        printf(", %.3g MiB of cache", (double)info->cache_bytes / MIB);
    putchar('\n');
}

void json_device(struct json *json, const char *key, const struct device *device)
{
    const rafter_device_info *info = &device->info;
    json_open(json, key, '{');
    json_text(json, "id", device->id);
    json_text(json, "name", info->name);
    json_text(json, "path", info->path);
    json_integer(json, "processors", info->processors);
    json_integer(json, "memory_bytes", info->memory_bytes);
    json_integer(json, "cache_bytes", info->cache_bytes);
    char capability[32];
    snprintf(capability, sizeof capability, "%d.%d", info->compute_capability / 10,
             info->compute_capability % 10);
    json_text(json, "compute_capability", info->compute_capability ? capability : NULL);
    json_quantity(json, "theoretical_bandwidth", info->theoretical_bandwidth);
    json_text(json, "no_gpu", *device->no_gpu ? device->no_gpu : NULL);
    json_close(json, '}');
}
