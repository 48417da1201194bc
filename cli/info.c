/* rafter info */
#include "device.h"
#include "flags.h"

#include <stdio.h>

static const char usage[] = "usage: rafter info [--json]\n\n"
                            "Shows each device and the code path that runs on it, and why a GPU is "
                            "not usable if it isn't.\n";

/* json is NULL for plain text. */
static void report_unusable(struct json *json, const char *id)
{
    if (!json) {
        printf("%s: not usable: %s\n", id, rafter_last_error());
        return;
    }
    json_open(json, NULL, '{');
    json_text(json, "id", id);
    json_text(json, "reason", rafter_last_error());
    json_close(json, '}');
}

/* Reports the devices that are usable, or else those that are not. */
static void report_devices(struct json *json, bool usable)
{
    int count = 0;
    if (rafter_gpu_count(&count) != RAFTER_OK && !usable)
        report_unusable(json, "cuda");
    for (int number = RAFTER_CPU; number < count; number++) {
        struct device device;
        if ((device_describe(number, &device) == RAFTER_OK) != usable)
            continue;
        if (!usable)
            report_unusable(json, device.id);
        else if (json)
            json_device(json, NULL, &device);
        else
            print_device(&device);
    }
}

int info_command(int argc, char **argv)
{
    bool as_json = false;
    const struct flag flags[] = {{"--json", .present = &as_json}};
    struct arguments arguments;
    TRY(parse_flags(argc, argv, flags, COUNT_OF(flags), &arguments));
    if (arguments.help) {
        fputs(usage, stdout);
    } else if (arguments.count > 0) {
        return FAIL(EXIT_USAGE, "info takes no arguments, but got \"%s\"", arguments.words[0]);
    } else if (as_json) {
        struct json json = {0};
        json_open(&json, NULL, '{');
        json_text(&json, "version", rafter_version());
        json_open(&json, "devices", '[');
        report_devices(&json, true);
        json_close(&json, ']');
        json_open(&json, "unusable", '[');
        report_devices(&json, false);
        json_close(&json, ']');
        json_close(&json, '}');
    } else {
        printf("rafter %s\n", rafter_version());
        report_devices(NULL, true);
        report_devices(NULL, false);
    }
    return EXIT_OK;
}
