/* Joins shards into a set, and streams ranges of its rows through one buffer. */
#include "columns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct vectors {
    struct vectors_shape shape;
    struct shard *shards;
    int64_t count;
    bool holds_ids;
    struct source source; /* The one shard that is open. */
    struct window window;
    char buffer[MAX_ROW_BYTES];
};

static const struct format {
    const char *extension;
    bool (*describe)(const struct source *source);
    rafter_dtype dtype;
} formats[] = {
    {".fvecs", describe_vecs, RAFTER_FLOAT32}, {".bvecs", describe_vecs, RAFTER_UINT8},
    {".ivecs", describe_vecs, RAFTER_INT32},   {".fbin", describe_bin, RAFTER_FLOAT32},
    {".u8bin", describe_bin, RAFTER_UINT8},    {".i8bin", describe_bin, RAFTER_INT8},
    {".ibin", describe_bin, RAFTER_INT32},     {".npy", describe_npy, RAFTER_FLOAT32},
    {".csv", describe_text, RAFTER_FLOAT32},   {".tsv", describe_text, RAFTER_FLOAT32},
    {".txt", describe_text, RAFTER_FLOAT32},   {".vec", describe_text, RAFTER_FLOAT32},
};

static bool fail_set(struct vectors_message *message, const char *text)
{
    snprintf(message->text, sizeof message->text, "%s", text);
    return false;
}

static const struct format *find_format(const char *path)
{
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (has_extension(path, formats[i].extension))
            return &formats[i];
    return NULL;
}

bool vectors_known_extension(const char *path)
{
    return find_format(path);
}

static bool describe(const struct source *source)
{
    struct shard *shard = source->shard;
    const struct format *format = find_format(shard->path);
    if (format) {
        shard->dtype = format->dtype;
        shard->value_bytes = (int64_t)rafter_dtype_size(shard->dtype);
        return format->describe(source);
    }
    char known[128] = "";
    for (int i = 0; i < COUNT_OF(formats); i++) {
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, " %s", formats[i].extension);
    }
    return REFUSE(source, "its extension is not one of%s", known);
}

static void close_source(struct source *source)
{
    if (source->descriptor >= 0)
        close(source->descriptor);
    source->descriptor = -1;
}

static bool visit(struct vectors *set, struct shard *shard, struct vectors_message *message)
{
    struct source *source = &set->source;
    source->message = message;
    if (source->shard == shard && source->descriptor >= 0)
        return true;
    close_source(source);
    source->shard = shard;
    if (shard->layout == LAYOUT_MEMORY || open_source(source))
        return true;
    close_source(source);
    return false;
}

static bool add_shard(struct vectors *set, const char *path, struct vectors_message *message)
{
    struct shard *shard = &set->shards[set->count++];
    shard->holds_ids = set->holds_ids;
    shard->path = strdup(path);
    if (!shard->path)
        return fail_set(message, "out of memory");
    if (!visit(set, shard, message) || !describe(&set->source))
        return false;

    const struct shard *first = &set->shards[0];
    if (shard->dim != first->dim)
        return REFUSE(&set->source,
                      "row 0 has %" PRId64 " values, but the rows of %s have %" PRId64, shard->dim,
                      first->path, first->dim);
    shard->first_row = set->shape.rows;
    if (__builtin_add_overflow(set->shape.rows, shard->rows, &set->shape.rows))
        return REFUSE(&set->source, "makes more rows than can be counted");
    set->shape.dim = shard->dim;
    set->shape.dtype =
        shard == first || shard->dtype == set->shape.dtype ? shard->dtype : RAFTER_FLOAT32;
    return true;
}

static bool add_shards(struct vectors *set, const char *const *paths, int64_t count,
                       struct vectors_message *message)
{
    if (count < 1)
        return fail_set(message, "no vector files were given");
    set->shards = calloc((size_t)count, sizeof *set->shards);
    if (!set->shards)
        return fail_set(message, "out of memory");
    for (int64_t i = 0; i < count; i++)
        if (!add_shard(set, paths[i], message))
            return false;
    return true;
}

static struct vectors *open_set(const char *const *paths, int64_t count, bool holds_ids,
                                struct vectors_message *message)
{
    struct vectors *set = calloc(1, sizeof *set);
    if (!set) {
        fail_set(message, "out of memory");
        return NULL;
    }
    set->source.descriptor = -1;
    set->holds_ids = holds_ids;
    if (add_shards(set, paths, count, message))
        return set;
    vectors_close(set);
    return NULL;
}

struct vectors *vectors_open(const char *const *paths, int64_t count,
                             struct vectors_message *message)
{
    return open_set(paths, count, false, message);
}

struct vectors *vectors_open_ids(const char *path, struct vectors_message *message)
{
    return open_set(&path, 1, true, message);
}

void vectors_close(struct vectors *set)
{
    if (!set)
        return;
    close_source(&set->source);
    for (int64_t i = 0; i < set->count; i++) {
        free(set->shards[i].path);
        free(set->shards[i].values);
    }
    free(set->shards);
    free(set->window.values);
    free(set);
}

struct vectors_shape vectors_shape(const struct vectors *set)
{
    return set->shape;
}

int64_t vectors_file_rows(const struct vectors *set, int64_t file)
{
    return set->shards[file].rows;
}

const char *vectors_note(const struct vectors *set, int64_t file)
{
    return set->shards[file].note;
}

rafter_dtype vectors_compact_dtype(const struct vectors *set)
{
    const rafter_dtype own = set->shape.dtype;
    return own == RAFTER_INT8 || own == RAFTER_UINT8 || own == RAFTER_FLOAT16 ? own
                                                                              : RAFTER_FLOAT32;
}

static int64_t stored_row_bytes(const struct shard *shard)
{
    return (shard->layout == LAYOUT_COUNTED_ROWS ? LENGTH_BYTES : 0) +
           shard->dim * shard->value_bytes;
}

static bool read_rows(struct vectors *set, int64_t first, int64_t count, rafter_dtype dtype,
                      char *to)
{
    const struct source *source = &set->source;
    const struct shard *shard = source->shard;
    const int64_t row_bytes = stored_row_bytes(shard);
    const char *stored = set->buffer;
    if (shard->layout == LAYOUT_MEMORY)
        stored = (const char *)(shard->values + first * shard->dim);
    else if (shard->layout == LAYOUT_COLUMNS
                 ? !gather_rows(source, &set->window, first, count, set->buffer)
                 : !read_bytes(source, shard->offset + first * row_bytes, count * row_bytes,
                               set->buffer))
        return false;

    for (int64_t row = first; row < first + count; row++, stored += row_bytes) {
        const char *from = stored;
        if (shard->layout == LAYOUT_COUNTED_ROWS) {
            int32_t length;
            memcpy(&length, from, sizeof length);
            if (length != shard->dim)
                return refuse_ragged_vecs(source, row);
            from += LENGTH_BYTES;
        }
        const int64_t good = convert_values(shard, from, shard->dim, dtype, to);
        if (good < shard->dim)
            return refuse_value(source, from + good * shard->value_bytes, dtype, row, good);
        to += shard->dim * (int64_t)rafter_dtype_size(dtype);
    }
    return true;
}

static struct shard *shard_of_row(const struct vectors *set, int64_t row)
{
    int64_t low = 0;
    for (int64_t high = set->count; high - low > 1;) {
        const int64_t middle = low + (high - low) / 2;
        if (set->shards[middle].first_row <= row)
            low = middle;
        else
            high = middle;
    }
    return &set->shards[low];
}

bool vectors_read(struct vectors *set, int64_t first, int64_t count, rafter_dtype dtype, void *rows,
                  struct vectors_message *message)
{
    if (first < 0 || count < 0 || count > set->shape.rows - first)
        return fail_set(message, "the rows to read are not all in the set");
    if (dtype != RAFTER_FLOAT32 && dtype != RAFTER_INT64 && dtype != vectors_compact_dtype(set))
        return fail_set(message, "rows are read as float32, int64 or the set's compact type");

    const int64_t row_bytes = set->shape.dim * (int64_t)rafter_dtype_size(dtype);
    for (int64_t done = 0; done < count;) {
        struct shard *shard = shard_of_row(set, first + done);
        const int64_t row = first + done - shard->first_row;
        const int64_t most = MAX_ROW_BYTES / stored_row_bytes(shard);
        const int64_t batch = least(most, least(count - done, shard->rows - row));
        char *to = (char *)rows + done * row_bytes;
        if (!visit(set, shard, message) || !read_rows(set, row, batch, dtype, to))
            return false;
        done += batch;
    }
    return true;
}
