/* What the tests of vpq's files share: random contents, and a second writer of the .vpq format,
 * which follows docs/vpq-format.md with none of the library's code. */
#ifndef RAFTER_TESTS_VPQ_FILE_H
#define RAFTER_TESTS_VPQ_FILE_H

#include "support/harness.h"
#include "support/scratch.h"

#include "vpq/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct spec {
    int64_t dim, pq_dim, pq_bits, n_centers, rows;
    rafter_metric metric;
    bool shared, ids;
};

struct sample {
    struct vpq_model model;
    struct vpq_rows rows;
    struct {
        uint32_t dim, pq_dim, pq_bits, n_centers, metric, shared;
        uint64_t rows;
    } shape;
};

struct bytes {
    char *data;
    size_t count;
};

struct part {
    const char *name;
    const void *data;
    size_t bytes;
    uint32_t flags;
};

/* The places of the parts that list_parts gives. */
enum { SHAPE, CENTERS, CODEBOOK, CODES, IDS, PARTS };

static inline size_t codebook_values(const struct vpq_model *model)
{
    return (size_t)((model->shared ? 1 : model->pq_dim) * model->pq_len) << model->pq_bits;
}

static inline void fill_rows(struct sample *sample, struct spec spec)
{
    struct vpq_rows *rows = &sample->rows;
    rows->words = vpq_row_words(spec.pq_dim, spec.pq_bits);
    assert_ok(vpq_rows_reserve(rows, spec.rows, spec.ids));
    for (int64_t i = 0; i < spec.rows * rows->words; i++)
        rows->codes[i] = (uint32_t)random_below(i % rows->words ? 1L << 32 : spec.n_centers);
    for (int64_t i = 0; spec.ids && i < spec.rows; i++)
        rows->ids[i] = (int64_t)(random_bits() << 1);
    assert_ok(vpq_rows_commit(rows, &sample->model, spec.rows, spec.ids));
}

static inline struct sample sample_make(struct spec spec)
{
    struct sample sample = {
        .model = {.dim = spec.dim,
                  .pq_dim = spec.pq_dim,
                  .pq_bits = spec.pq_bits,
                  .n_centers = spec.n_centers,
                  .metric = spec.metric,
                  .shared = spec.shared},
        .shape = {(uint32_t)spec.dim, (uint32_t)spec.pq_dim, (uint32_t)spec.pq_bits,
                  (uint32_t)spec.n_centers, spec.metric, spec.shared, (uint64_t)spec.rows},
    };
    struct vpq_model *model = &sample.model;
    assert_ok(vpq_model_check(model));
    assert_ok(vpq_model_alloc(model));
    for (int64_t i = 0; i < spec.n_centers * spec.dim; i++)
        model->centers[i] = (float)(random_below(1 << 24) - (1 << 23)) / 1024;
    for (size_t i = 0; i < codebook_values(model); i++)
        model->codebooks[i] = (float)(random_below(1 << 24) - (1 << 23)) / 4096;
    assert_ok(vpq_model_finish(model));
    fill_rows(&sample, spec);
    return sample;
}

static inline void sample_free(struct sample *sample)
{
    vpq_model_free(&sample->model);
    vpq_rows_free(&sample->rows);
}

/* Fills PARTS parts, which point into the sample, and returns how many of them its file has. */
static inline int list_parts(const struct sample *sample, struct part *parts)
{
    const struct vpq_model *model = &sample->model;
    const struct vpq_rows *rows = &sample->rows;
    parts[SHAPE] = (struct part){"shape", &sample->shape, sizeof sample->shape, 0};
    parts[CENTERS] =
        (struct part){"centers", model->centers, (size_t)(4 * model->n_centers * model->dim), 0};
    parts[CODEBOOK] = (struct part){"codebook", model->codebooks, 4 * codebook_values(model), 0};
    parts[CODES] = (struct part){"codes", rows->codes, (size_t)(4 * rows->count * rows->words), 0};
    parts[IDS] = (struct part){"ids", rows->ids, (size_t)(8 * rows->count), 0};
    return rows->ids && rows->count ? PARTS : IDS;
}

static inline uint32_t plain_crc(const char *data, size_t count)
{
    uint32_t state = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * count; bit++)
        state = state >> 1 ^ ((state ^ (uint32_t)data[bit / 8] >> bit % 8) & 1) * 0xedb88320U;
    return ~state;
}

static inline void store(char *to, int width, uint64_t value)
{
    for (int i = 0; i < width; i++)
        to[i] = (char)(value >> 8 * i);
}

static inline size_t aligned(size_t bytes)
{
    return (bytes + 63) / 64 * 64;
}

/* Sets the checksums of the table and the header. */
static inline void seal(struct bytes file, int sections)
{
    store(file.data + 24, 4, plain_crc(file.data + 32, aligned(32 + 32 * (size_t)sections) - 32));
    store(file.data + 28, 4, plain_crc(file.data, 28));
}

static inline struct bytes assemble(const struct part *parts, int count)
{
    size_t offset = aligned(32 + 32 * (size_t)count);
    struct bytes file = {.count = offset};
    for (int i = 0; i < count; i++)
        file.count += aligned(parts[i].bytes);
    file.data = zeroed(file.count, 1);
    store(file.data, 8, 0x0a1a0a0d51505689);
    store(file.data + 8, 4, 1);
    store(file.data + 12, 4, (uint64_t)count);
    store(file.data + 16, 8, file.count);
    char *entry = file.data + 32;
    for (const struct part *part = parts; part < parts + count; part++, entry += 32) {
        if (part->bytes)
            memcpy(file.data + offset, part->data, part->bytes);
        memcpy(entry, part->name, strnlen(part->name, 8));
        store(entry + 8, 8, offset);
        store(entry + 16, 8, part->bytes);
        store(entry + 24, 4, part->flags);
        store(entry + 28, 4, plain_crc(file.data + offset, aligned(part->bytes)));
        offset += aligned(part->bytes);
    }
    seal(file, count);
    return file;
}

static inline struct bytes sample_file(const struct sample *sample)
{
    struct part parts[PARTS];
    const int count = list_parts(sample, parts);
    return assemble(parts, count);
}

static inline struct bytes slurp(const char *path)
{
    struct stat status = {0};
    assert_int_equal(stat(path, &status), 0);
    const struct bytes file = {zeroed((size_t)status.st_size, 1), (size_t)status.st_size};
    const int descriptor = open(path, O_RDONLY);
    assert_true(descriptor >= 0 && read(descriptor, file.data, file.count) == status.st_size);
    close(descriptor);
    return file;
}

static inline void expect_contents(const char *path, const void *data, size_t count)
{
    const struct bytes found = slurp(path);
    assert_int_equal(found.count, count);
    assert_true(memcmp(found.data, data, count) == 0);
    free(found.data);
}

#endif
