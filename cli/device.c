#include "device.h"

#include <stdio.h>

#define MIB 1048576.0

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

static void print_rate(const char *name, rafter_measurement rate, double theoretical,
                       const char *note)
{
    if (rate.median == 0)
        return;
    printf("  %-15s %8.1f GB/s, spread %4.1f%%", name, rate.median / 1e9,
           100 * relative_spread(rate));
    if (theoretical > 0)
        printf(", %.1f%% of theoretical", 100 * rate.median / theoretical);
    printf("%s\n", note);
}

void print_ceilings(const struct device *device, const rafter_bandwidth_rates *rates)
{
    const double theoretical = device->info.theoretical_bandwidth;
    printf("Ceilings on %.0f MiB, where a GB is 10^9 bytes:\n", (double)rates->bytes / MIB);
    print_rate("read", rates->read, theoretical, "");
    print_rate("write", rates->write, theoretical, "");
    print_rate("copy", rates->copy, theoretical, " (bytes count twice: read and written)");
    print_rate("L2 read", rates->l2_read, 0, "");
    print_rate("host to device", rates->host_to_device, 0, " (page-locked; bytes count once)");
    print_rate("device to host", rates->device_to_host, 0, " (page-locked; bytes count once)");
    if (theoretical > 0)
        printf("  %-15s %8.1f GB/s, from the memory's clock and width\n", "theoretical",
               theoretical / 1e9);
}

void json_ceilings(struct json *json, const struct device *device,
                   const rafter_bandwidth_rates *rates)
{
    const double theoretical = device->info.theoretical_bandwidth;
    json_open(json, "ceilings", '{');
    json_text(json, "unit", "bytes per second; copy counts each byte twice, the others once");
    json_integer(json, "bytes", rates->bytes);
    json_measurement(json, "read", rates->read);
    json_measurement(json, "write", rates->write);
    json_measurement(json, "copy", rates->copy);
    json_measurement(json, "l2_read", rates->l2_read);
    json_measurement(json, "host_to_device", rates->host_to_device);
    json_measurement(json, "device_to_host", rates->device_to_host);
    json_open(json, "share_of_theoretical", '{');
    json_quantity(json, "read", rates->read.median / theoretical);
    json_quantity(json, "write", rates->write.median / theoretical);
    json_quantity(json, "copy", rates->copy.median / theoretical);
    json_close(json, '}');
    json_close(json, '}');
}
