/* What the libFuzzer targets share. scripts/fuzz.sh runs each in an empty folder of its own. */
#ifndef RAFTER_TESTS_FUZZ_H
#define RAFTER_TESTS_FUZZ_H

#include <sanitizer/common_interface_defs.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The sanitizer's stream stays open when the fuzzer closes the others. */
_Noreturn static inline void report(const char *broken)
{
    __sanitizer_report_error_summary(broken);
    abort();
}

#define EXPECT(condition) ((condition) ? (void)0 : report("expected " #condition))

struct bytes {
    char *data; /* A zero follows it. */
    size_t count;
};

static inline void *zeroed(int64_t count, size_t item_bytes)
{
    void *data = calloc((size_t)count + 1, item_bytes);
    EXPECT(data);
    return data;
}

static inline struct bytes copy_bytes(const void *data, size_t count)
{
    return (struct bytes){memcpy(zeroed((int64_t)count, 1), data, count), count};
}

static inline bool same_bytes(const void *a, const void *b, int64_t count, size_t item_bytes)
{
    return memcmp(a, b, (size_t)count * item_bytes) == 0;
}

static inline void write_file(const char *name, const void *data, size_t count)
{
    FILE *file = fopen(name, "wb");
    EXPECT(file && fwrite(data, 1, count, file) == count && fclose(file) == 0);
}

static inline struct bytes read_file(const char *name)
{
    FILE *file = fopen(name, "rb");
    EXPECT(file && fseek(file, 0, SEEK_END) == 0);
    const long count = ftell(file);
    EXPECT(count >= 0 && fseek(file, 0, SEEK_SET) == 0);
    const struct bytes all = {zeroed(count, 1), (size_t)count};
    EXPECT(fread(all.data, 1, all.count, file) == all.count && fclose(file) == 0);
    return all;
}

static inline bool file_holds(const char *name, struct bytes expected)
{
    const struct bytes found = read_file(name);
    const bool same =
        found.count == expected.count && memcmp(found.data, expected.data, found.count) == 0;
    free(found.data);
    return same;
}

#endif
