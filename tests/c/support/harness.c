#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

rafter_queue *test_queue;
int test_device;

static const struct backend {
    enum backends kind;
    int device;
    const char *variable, *path;
} backends[] = {
    {ON_CPU, RAFTER_CPU, "RAFTER_CPU_PATH", "baseline"},
    {ON_CPU, RAFTER_CPU, "RAFTER_CPU_PATH", "avx2"},
    {ON_CPU, RAFTER_CPU, "RAFTER_CPU_PATH", "avx512"},
    {ON_BFLOAT16_PATHS, RAFTER_CPU, "RAFTER_CPU_PATH", "avx512bf16"},
    {ON_BFLOAT16_PATHS, RAFTER_CPU, "RAFTER_CPU_PATH", "amx"},
    {ON_GPU, 0, "RAFTER_GPU_PATH", "hopper"},
    {ON_GPU, 0, "RAFTER_GPU_PATH", "portable"},
};

static const char *only_path(void)
{
    const char *name = getenv("RAFTER_TEST_PATH");
    return name && *name ? name : NULL;
}

static bool is_path(const char *name)
{
    for (int i = 0; i < COUNT_OF(backends); i++)
        if (strcmp(name, backends[i].path) == 0)
            return true;
    print_error("there is no path called %s\n", name);
    return false;
}

int run_on_backends(enum backends which, const struct CMUnitTest *tests, int count)
{
    const bool only_gpu = getenv("RAFTER_TEST_GPU") != NULL;
    int failures = only_path() && !is_path(only_path());
    bool ran_on_gpu = false;
    for (const struct backend *backend = backends; backend < backends + COUNT_OF(backends);
         backend++) {
        if (!(backend->kind & which) || (only_gpu && backend->kind != ON_GPU))
            continue;
        const char *only = only_path();
        if (only && strcmp(only, backend->path) != 0) {
            printf("SKIPPED %s, since RAFTER_TEST_PATH is %s\n", backend->path, only);
            continue;
        }
        setenv(backend->variable, backend->path, 1);
        test_device = backend->device;
        const rafter_status status = rafter_queue_create(test_device, NULL, &test_queue);
        printf("%s %s=%s%s%s\n", status == RAFTER_OK ? "Testing" : "SKIPPED", backend->variable,
               backend->path, status == RAFTER_OK ? "" : ": ",
               status == RAFTER_OK ? "" : rafter_last_error());
        if (status == RAFTER_OK)
            failures += _cmocka_run_group_tests(backend->path, tests, (size_t)count, NULL, NULL);
        else
            failures += status != RAFTER_ERROR_UNAVAILABLE || only_path();
        ran_on_gpu |= status == RAFTER_OK && backend->kind == ON_GPU;
        rafter_queue_destroy(test_queue);
        unsetenv(backend->variable);
    }
    return failures + (only_gpu && (which & ON_GPU) && !ran_on_gpu);
}

void skip_slower_cpu_paths(void)
{
    const char *forced = getenv("RAFTER_CPU_PATH");
    if (test_device != RAFTER_CPU || !forced || only_path())
        return;
    rafter_device_info best = {.struct_size = sizeof best};
    char path[sizeof best.path];
    snprintf(path, sizeof path, "%s", forced);
    unsetenv("RAFTER_CPU_PATH");
    const rafter_status status = rafter_device_describe(RAFTER_CPU, &best);
    setenv("RAFTER_CPU_PATH", path, 1);
    assert_ok(status);
    const bool narrow = strcmp(path, "baseline") == 0 || strcmp(path, "avx2") == 0;
    if (narrow && strcmp(path, best.path) != 0)
        skip();
}

void check_status(rafter_status found, rafter_status expected, const char *text, const char *file,
                  int line)
{
    if (found == expected && strstr(rafter_last_error(), text))
        return;
    print_error("expected status %d with \"%s\", but got %d with \"%s\"\n", expected, text, found,
                found == RAFTER_OK ? "" : rafter_last_error());
    _fail(file, line);
}

void *zeroed(size_t count, size_t item_bytes)
{
    void *data = calloc(count ? count : 1, item_bytes);
    if (!data) {
        fail_msg("no memory for %zu items", count);
        abort();
    }
    return data;
}

int64_t number_from_environment(const char *variable, int64_t usual)
{
    const char *text = getenv(variable);
    if (!text || !*text)
        return usual;
    char *end = NULL;
    const int64_t number = strtoll(text, &end, 10);
    if (*end || number < 0)
        fail_msg("%s is \"%s\", but it must be a whole number", variable, text);
    return number;
}

static _Thread_local uint64_t random_state;

void seed_random(uint64_t seed)
{
    random_state = seed;
}

uint64_t random_bits(void)
{
    uint64_t bits = random_state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

int64_t random_below(int64_t limit)
{
    return (int64_t)(random_bits() % (uint64_t)limit);
}
