#include "ceilings.h"

#include <stdio.h>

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
