/* rafter bench */
#include "bench.h"

#include "ceilings.h"
#include "flags.h"
#include "output.h"
#include "roofline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GPU_REPEATS = 21, CPU_REPEATS = 3 };

static const struct operation {
    const char *name;
    int (*run)(struct bench *bench);
} operations[] = {
    {"bandwidth", bench_bandwidth}, {"index", bench_index},
    {"addmm", bench_addmm},         {"vpq", bench_vpq},
    {"nufft", bench_nufft},
};

static void print_usage(void)
{
    printf("usage: rafter bench [OPERATION...] [--device D] [--json] [--quick] [--svg FILE.svg]\n\n"
           "Measures the device's ceilings, then checks and times each operation's cases.\n"
           "A floor is the time that a case's compulsory work takes at the ceiling.\n\n"
           "  OPERATION  all if none is named:");
    for (int i = 0; i < COUNT_OF(operations); i++)
        printf(" %s", operations[i].name);
    printf("\n  --device   cuda, cuda:N or cpu; the best device if it is left out\n"
           "  --json     print everything as JSON, in seconds and bytes per second\n"
           "  --quick    run smaller cases, which are further from their floors\n"
           "  --svg      draw the device's roofline, with each case on it\n");
}

int bench_allocate(const struct bench *bench, rafter_dtype dtype, int64_t rank,
                   const int64_t *shape, rafter_array *array)
{
    *array = rafter_array_view(NULL, bench->device.number, dtype, rank, shape);
    return checked(rafter_alloc(bench->device.queue, bytes_of(array), &array->data));
}

int bench_time(const struct bench *bench, rafter_status (*work)(const rafter_queue *, void *),
               void *context, rafter_measurement *seconds)
{
    const rafter_time_args args = {sizeof args, work, context,
                                   bench->device.number == RAFTER_CPU ? CPU_REPEATS : GPU_REPEATS,
                                   .cold_cache = 1};
    return checked(rafter_time(bench->device.queue, &args, seconds));
}

int bench_report(struct bench *bench, const struct bench_result *result)
{
    struct bench_result *grown = realloc(bench->results, (bench->result_count + 1) * sizeof *grown);
    if (!grown)
        return FAIL(EXIT_FAILED, "out of memory for the results");
    bench->results = grown;
    grown[bench->result_count++] = *result;
    if (!bench->as_json) {
        printf("%-10s %-24s %11.1f %11.1f %6.0f%% %6.1f%%", result->operation, result->name,
               result->seconds.median * 1e6, result->floor_seconds * 1e6,
               100 * result->floor_seconds / result->seconds.median,
               100 * relative_spread(result->seconds));
        if (result->are_flops)
            printf(" %8.4g", result->operations / result->seconds.median / 1e12);
        putchar('\n');
        fflush(stdout);
    }
    return EXIT_OK;
}

int bench_unavailable(const struct bench *bench, const char *operation)
{
    if (bench->by_name)
        return checked(RAFTER_ERROR_UNAVAILABLE);
    complain("%s is skipped: %s", operation, rafter_last_error());
    return EXIT_OK;
}

static void json_report(const struct bench *bench)
{
    struct json json = {0};
    json_open(&json, NULL, '{');
    json_device(&json, "device", &bench->device);
    json_ceilings(&json, &bench->device, &bench->ceilings);
    json_quantity(&json, "best_square_flops_per_second", bench->arithmetic_ceiling);
    json_bool(&json, "quick", bench->quick);
    json_open(&json, "results", '[');
    for (size_t i = 0; i < bench->result_count; i++) {
        const struct bench_result *result = &bench->results[i];
        json_open(&json, NULL, '{');
        json_text(&json, "operation", result->operation);
        json_text(&json, "case", result->name);
        json_measurement(&json, "seconds", result->seconds);
        json_quantity(&json, "bytes", result->bytes);
        json_quantity(&json, "operations", result->operations);
        json_quantity(&json, "flops_per_second",
                      result->are_flops ? result->operations / result->seconds.median : 0);
        json_quantity(&json, "floor_seconds", result->floor_seconds);
        json_quantity(&json, "share_of_ceiling", result->floor_seconds / result->seconds.median);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static bool has_run(const struct bench *bench, const char *operation)
{
    for (size_t i = 0; i < bench->result_count; i++)
        if (strcmp(bench->results[i].operation, operation) == 0)
            return true;
    return false;
}

static void print_notes(const struct bench *bench)
{
    printf("Every result was checked. The share of the ceiling is the floor over the time.\n");
    if (bench->arithmetic_ceiling > 0)
        printf("No ceiling is measured for arithmetic. The best rate of a large square product in\n"
               "this run, %.4g TFLOP/s, stands for it.\n",
               bench->arithmetic_ceiling / 1e12);
    if (has_run(bench, "vpq"))
        printf("vpq's floors count bytes alone, though arithmetic bounds encoding and search.\n");
    if (has_run(bench, "nufft"))
        printf("nufft's times leave out setting the points, and its floors count bytes alone.\n");
}

static int run(struct bench *bench, const bool *chosen)
{
    bench->ceilings.struct_size = sizeof bench->ceilings;
    TRY(checked(rafter_bandwidth(bench->device.queue, 0, &bench->ceilings)));
    if (!bench->as_json) {
        print_device(&bench->device);
        print_ceilings(&bench->device, &bench->ceilings);
        printf("\n%-10s %-24s %11s %11s %7s %7s %8s\n", "operation",
               bench->quick ? "case (made smaller)" : "case", "time, us", "floor, us", "share",
               "spread", "TFLOP/s");
    }
    for (int i = 0; i < COUNT_OF(operations); i++)
        if (chosen[i])
            TRY(operations[i].run(bench));
    if (bench->as_json)
        json_report(bench);
    else
        print_notes(bench);
    return EXIT_OK;
}

static int choose(const struct arguments *arguments, bool *chosen)
{
    for (int i = 0; i < COUNT_OF(operations); i++)
        chosen[i] = arguments->count == 0;
    for (int word = 0; word < arguments->count; word++) {
        int i = 0;
        while (i < COUNT_OF(operations) && strcmp(arguments->words[word], operations[i].name) != 0)
            i++;
        if (i == COUNT_OF(operations))
            return FAIL(EXIT_USAGE, "there is no operation called \"%s\": --help lists them",
                        arguments->words[word]);
        chosen[i] = true;
    }
    return EXIT_OK;
}

int bench_command(int argc, char **argv)
{
    struct bench bench = {0};
    const char *device = NULL;
    const char *svg = NULL;
    const struct flag flags[] = {{"--device", .text = &device},
                                 {"--json", .present = &bench.as_json},
                                 {"--quick", .present = &bench.quick},
                                 {"--svg", .path = &svg}};
    struct arguments arguments;
    bool chosen[COUNT_OF(operations)];
    TRY(parse_flags(argc, argv, flags, COUNT_OF(flags), &arguments));
    if (arguments.help) {
        print_usage();
        return EXIT_OK;
    }
    TRY(choose(&arguments, chosen));
    bench.by_name = arguments.count > 0;
    if (svg && !has_extension(svg, ".svg"))
        return FAIL(EXIT_USAGE, "--svg is \"%s\", but the picture's name must end in .svg", svg);
    if (svg)
        TRY(check_writable(svg));
    TRY(device_open(device, &bench.device));
    int status = run(&bench, chosen);
    if (svg && status == EXIT_OK)
        status = write_roofline(&bench, svg);
    free(bench.results);
    rafter_queue_destroy(bench.device.queue);
    return status;
}
