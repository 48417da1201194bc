/* rafter bandwidth, which takes the flags and prints the lines of TVM's gpu_memory_bandwidth. */
#include "ceilings.h"
#include "sweep.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TVM_MB 1048576.0
#define TVM_GB 1073741824.0

static const char usage[] =
    "usage: rafter bandwidth [TARGET] [--dtype T] [--xo N] [--k N] [--xi N]\n"
    "                        [--bx LIST] [--tx LIST] [--vec LIST] [--json]\n\n"
    "Times B[i,j] = sum over k of A[i,k,j] in each launch shape, then the device's ceilings.\n\n"
    "  TARGET         cuda, cuda:N, cpu or a TVM tag; the best device if it is left out\n"
    "  --device       another way to give the target\n"
    "  --dtype        a float or integer type (float32)\n"
    "  --xo --k --xi  the shape of A (1024, 64, 4096)\n"
    "  --bx           into how many parts xo is cut (8,16,32,64,128,256)\n"
    "  --tx           threads in a block (32,64,128,256,512,1024)\n"
    "  --vec          elements in a load (1,2,4)\n"
    "  --json         print everything as JSON, with rates in bytes per second\n"
    "  --target_host  accepted and ignored, since nothing is compiled\n";

struct request {
    const char *target;
    bool help, as_json;
    struct sweep sweep;
};

static int find_dtype(const char *name, rafter_dtype *dtype)
{
    for (*dtype = RAFTER_INT8; *dtype <= RAFTER_FLOAT64; ++*dtype)
        if (strcmp(name, rafter_dtype_name(*dtype)) == 0)
            return EXIT_OK;
    return FAIL(EXIT_USAGE,
                "--dtype is \"%s\", but it must be float16, bfloat16, float32, float64, or an int "
                "or uint of 8, 16, 32 or 64 bits, such as int32",
                name);
}

static int parse(int argc, char **argv, struct request *request)
{
    struct sweep *sweep = &request->sweep;
    const char *dtype = rafter_dtype_name(sweep->args.dtype);
    const char *ignored = NULL;
    const char *remote = NULL;
    const struct flag flags[] = {
        {"--dtype", .text = &dtype},         {"--json", .present = &request->as_json},
        {"--xo", .number = &sweep->args.xo}, {"--bx", .list = &sweep->bx},
        {"--k", .number = &sweep->args.k},   {"--tx", .list = &sweep->tx},
        {"--xi", .number = &sweep->args.xi}, {"--vec", .list = &sweep->vec},
        {"--target_host", .text = &ignored}, {"--rpc_host", .text = &remote},
        {"--rpc_port", .text = &remote},     {"--rpc_key", .text = &remote},
        {"--export_func", .text = &remote},  {"--device", .text = &request->target},
    };
    struct arguments arguments;
    TRY(parse_flags(argc, argv, flags, COUNT_OF(flags), &arguments));
    request->help = arguments.help;
    if (remote)
        return FAIL(
            EXIT_USAGE,
            "--rpc_host, --rpc_port, --rpc_key and --export_func are not supported: install "
            "Rafter on that host, and run this command there without them");
    for (int i = 0; i < arguments.count; i++) {
        if (request->target)
            return FAIL(EXIT_USAGE, "there is one target, but got \"%s\" and \"%s\"",
                        request->target, arguments.words[i]);
        request->target = arguments.words[i];
    }
    return find_dtype(dtype, &sweep->args.dtype);
}

/* Whether a TVM target is of this kind, with or without options. */
static bool is_kind(const char *target, const char *kind)
{
    return strcspn(target, " ") == strlen(kind) && strncmp(target, kind, strlen(kind)) == 0;
}

/* The device to open for a target, or NULL for the best one. */
static const char *device_for(const char *target)
{
    const char *const other_gpus[] = {"nvptx", "opencl", "vulkan", "metal", "rocm", "webgpu"};
    if (!target)
        return NULL;
    if (is_kind(target, "llvm") || strstr(target, "/cpu/"))
        return "cpu";
    if (is_kind(target, "cuda"))
        return "cuda";
    for (int i = 0; i < COUNT_OF(other_gpus); i++)
        if (is_kind(target, other_gpus[i]))
            return NULL;
    return strchr(target, '/') ? NULL : target;
}

static const char *cache_warning(const struct device *device, const struct sweep *sweep)
{
    if (sweep_bytes(sweep) <= device->info.cache_bytes)
        return "the workload fits in the cache, so it measures the cache and not memory: raise "
               "--xo";
    if (sweep_bytes(sweep) < 4 * device->info.cache_bytes)
        return "the workload is under four times the size of the cache, so in part it measures "
               "the cache: raise --xo";
    return NULL;
}

/* The fewest decimals, but at least one, that give the value back: as Python prints a float. */
static void format_exactly(char *text, size_t size, double value)
{
    for (int decimals = 1; decimals <= 20; decimals++) {
        snprintf(text, size, "%.*f", decimals, value);
        if (strtod(text, NULL) == value)
            return;
    }
}

static void print_sweep(const struct request *request, const struct device *device)
{
    const struct sweep *sweep = &request->sweep;
    const rafter_bandwidth_sweep_args *args = &sweep->args;
    char megabytes[48];
    format_exactly(megabytes, sizeof megabytes, (double)sweep_bytes(sweep) / TVM_MB);
    printf("Workload [XO, K, XI] => [XO, XI]. [%" PRId64 ", %" PRId64 ", %" PRId64 "] => [%" PRId64
           ", %" PRId64 "]\nInput size: %s MB\nTarget: %s\n",
           args->xo, args->k, args->xi, args->xo, args->xi, megabytes, device->id);
    print_device(device);
    if (request->target && !device_for(request->target))
        printf("\"%s\" does not choose the device: the one above was measured.\n", request->target);
    if (cache_warning(device, sweep))
        printf("Warning: %s\n", cache_warning(device, sweep));
    printf("Type %s. In these lines, as in TVM's, a GB is 2^30 bytes and an MB is 2^20.\n",
           rafter_dtype_name(args->dtype));
    for (const rafter_bandwidth_shape *shape = args->shapes; shape < args->shapes + args->count;
         shape++)
        if (shape->skipped)
            printf("skipped --bx %" PRId64 " --tx %" PRId64 " --vec %" PRId64 ": %s\n", shape->bx,
                   shape->tx, shape->vec, shape->skipped);
        else
            printf("bandwidth = %.3f GB/s, bx = %" PRId64 ", tx = %" PRId64 ", len_vec = %" PRId64
                   ", bytes = %s MB\n",
                   shape->rate.median / TVM_GB, shape->blocks, shape->tx, shape->vec, megabytes);
}

static void print_best(const rafter_bandwidth_shape *best, const struct device *device)
{
    printf("peak bandwidth: %.3f GB/s\n\n", best->rate.median / TVM_GB);
    printf("Every result was checked. The fastest shape is --bx %" PRId64 " --tx %" PRId64
           " --vec %" PRId64 " (%" PRId64 " blocks)",
           best->bx, best->tx, best->vec, best->blocks);
    if (device->info.theoretical_bandwidth > 0)
        printf(", at %.1f%% of theoretical",
               100 * best->rate.median / device->info.theoretical_bandwidth);
    printf(".\n");
}

static void json_shape(struct json *json, const char *key, const rafter_bandwidth_shape *shape)
{
    json_open(json, key, '{');
    json_integer(json, "bx", shape->bx);
    json_integer(json, "tx", shape->tx);
    json_integer(json, "vec", shape->vec);
    json_integer(json, "blocks", shape->blocks);
    json_text(json, "skipped", shape->skipped);
    json_measurement(json, "rate", shape->rate);
    json_close(json, '}');
}

static void json_report(const struct request *request, const struct device *device,
                        const rafter_bandwidth_rates *rates)
{
    const struct sweep *sweep = &request->sweep;
    struct json json = {0};
    json_open(&json, NULL, '{');
    json_device(&json, "device", device);
    json_open(&json, "sweep", '{');
    json_text(&json, "unit", "bytes per second");
    json_text(&json, "dtype", rafter_dtype_name(sweep->args.dtype));
    json_integer(&json, "xo", sweep->args.xo);
    json_integer(&json, "k", sweep->args.k);
    json_integer(&json, "xi", sweep->args.xi);
    json_integer(&json, "bytes", sweep_bytes(sweep));
    json_text(&json, "warning", cache_warning(device, sweep));
    json_shape(&json, "best", sweep->best);
    json_quantity(&json, "share_of_theoretical",
                  sweep->best->rate.median / device->info.theoretical_bandwidth);
    json_open(&json, "shapes", '[');
    for (int64_t i = 0; i < sweep->args.count; i++)
        json_shape(&json, NULL, &sweep->args.shapes[i]);
    json_close(&json, ']');
    json_close(&json, '}');
    json_ceilings(&json, device, rates);
    json_close(&json, '}');
}

static int measure(struct request *request, const struct device *device)
{
    TRY(run_sweep(device->queue, &request->sweep));
    if (!request->as_json)
        print_sweep(request, device);
    if (!request->sweep.best)
        return FAIL(EXIT_USAGE, "no shape can run; the first cannot because %s",
                    request->sweep.args.shapes[0].skipped);
    if (!request->as_json)
        print_best(request->sweep.best, device);
    rafter_bandwidth_rates rates = {.struct_size = sizeof rates};
    TRY(checked(rafter_bandwidth(device->queue, 0, &rates)));
    if (request->as_json)
        json_report(request, device, &rates);
    else
        print_ceilings(device, &rates);
    return EXIT_OK;
}

int bandwidth_command(int argc, char **argv)
{
    struct request request = {.sweep = default_sweep()};
    TRY(parse(argc, argv, &request));
    if (request.help) {
        fputs(usage, stdout);
        return EXIT_OK;
    }
    struct device device;
    TRY(device_open(device_for(request.target), &device));
    const int status = measure(&request, &device);
    free(request.sweep.args.shapes);
    rafter_queue_destroy(device.queue);
    return status;
}
