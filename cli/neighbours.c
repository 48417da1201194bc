#include "neighbours.h"

#include <inttypes.h>

static const struct {
    const char *extension;
    enum neighbours_format format;
    char separator;
} formats[] = {
    {".tsv", NEIGHBOURS_TABLE, '\t'}, {".txt", NEIGHBOURS_TABLE, '\t'},
    {".csv", NEIGHBOURS_TABLE, ','},  {".npy", NEIGHBOURS_NPY, 0},
    {".ivecs", NEIGHBOURS_IVECS, 0},  {".ibin", NEIGHBOURS_IBIN, 0},
};

int neighbours_open(struct neighbours *to, const char *path)
{
    for (int i = 0; i < COUNT_OF(formats); i++) {
        if (has_extension(path ? path : ".tsv", formats[i].extension)) {
            to->format = formats[i].format;
            to->separator = formats[i].separator;
            return output_open(&to->output, path);
        }
    }
    return FAIL(EXIT_USAGE,
                "-o is \"%s\", but it must end in .npy, .ivecs, .ibin, .csv, .tsv or .txt", path);
}

int neighbours_begin(struct neighbours *to, int64_t queries, int64_t k)
{
    to->k = k;
    if (to->format == NEIGHBOURS_NPY)
        return output_npy_header(&to->output, "i8", queries, k);
    if (to->format == NEIGHBOURS_IVECS)
        return EXIT_OK;
    if (to->format == NEIGHBOURS_IBIN) {
        if (queries > UINT32_MAX)
            return FAIL(EXIT_FAILED, "%s: cannot hold %" PRId64 " rows: use .npy", to->output.name,
                        queries);
        const uint32_t header[] = {(uint32_t)queries, (uint32_t)k};
        return output_write(&to->output, header, sizeof header);
    }
    char line[32];
    const char gap = to->separator;
    const int length = snprintf(line, sizeof line, "query%crank%cid%cscore\n", gap, gap, gap);
    return output_write(&to->output, line, (size_t)length);
}

static int write_lines(const struct neighbours *to, int64_t query, const int64_t *ids,
                       const float *scores)
{
    const char gap = to->separator;
    for (int64_t i = 0; i < to->k; i++) {
        char line[96];
        const int length =
            snprintf(line, sizeof line, "%" PRId64 "%c%" PRId64 "%c%" PRId64 "%c%.9g\n", query, gap,
                     i, gap, ids[i], gap, scores[i]);
        TRY(output_write(&to->output, line, (size_t)length));
    }
    return EXIT_OK;
}

static int write_int32(const struct neighbours *to, const int64_t *ids)
{
    int32_t row[1 + MAX_NEIGHBOURS];
    size_t count = 0;
    if (to->format == NEIGHBOURS_IVECS)
        row[count++] = (int32_t)to->k;
    for (int64_t i = 0; i < to->k; i++) {
        if (ids[i] < INT32_MIN || ids[i] > INT32_MAX)
            return FAIL(EXIT_FAILED, "%s: the id %" PRId64 " does not fit in int32: use .npy",
                        to->output.name, ids[i]);
        row[count++] = (int32_t)ids[i];
    }
    return output_write(&to->output, row, count * sizeof *row);
}

int neighbours_write(const struct neighbours *to, int64_t query, const int64_t *ids,
                     const float *scores)
{
    if (to->format == NEIGHBOURS_TABLE)
        return write_lines(to, query, ids, scores);
    if (to->format == NEIGHBOURS_NPY)
        return output_write(&to->output, ids, (size_t)to->k * sizeof *ids);
    return write_int32(to, ids);
}
