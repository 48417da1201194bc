/* NumPy's .npy, versions 1 to 3: a magic string, a Python dictionary, and the values. */
#include "shard.h"

#include <stdlib.h>
#include <string.h>

/* NumPy itself refuses a header above 10000 bytes. */
enum { MAX_HEADER_BYTES = 1 << 16 };

struct header {
    char descr[32];
    bool fortran_order;
    int64_t rank, shape[2];
};

static bool take(const char **at, const char *word)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static bool take_string(const char **at, char *to, size_t capacity)
{
    if (!take(at, "'") && !take(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || (size_t)(end - *at) >= capacity)
        return false;
    memcpy(to, *at, (size_t)(end - *at));
    to[end - *at] = '\0';
    *at = end + 1;
    return true;
}

static bool take_size(const char **at, int64_t *size)
{
    const char *start = *at;
    for (*size = 0; **at >= '0' && **at <= '9'; ++*at)
        if (__builtin_mul_overflow(*size, 10, size) ||
            __builtin_add_overflow(*size, **at - '0', size))
            return false;
    return *at != start;
}

static bool take_shape(const char **at, struct header *header)
{
    if (!take(at, "("))
        return false;
    for (header->rank = 0; !take(at, ")"); header->rank++) {
        int64_t size = 0;
        if (!take_size(at, &size))
            return false;
        if (header->rank < 2)
            header->shape[header->rank] = size;
        take(at, "L"); /* Python 2 marked its long integers. */
        take(at, ",");
    }
    return true;
}

static bool parse_header(const char *at, struct header *header)
{
    bool has_descr = false;
    bool has_order = false;
    bool has_shape = false;
    if (!take(&at, "{"))
        return false;
    while (!take(&at, "}")) {
        char key[16];
        bool taken = false;
        if (!take_string(&at, key, sizeof key) || !take(&at, ":"))
            return false;
        if (strcmp(key, "descr") == 0) {
            taken = has_descr = take_string(&at, header->descr, sizeof header->descr);
        } else if (strcmp(key, "shape") == 0) {
            taken = has_shape = take_shape(&at, header);
        } else if (strcmp(key, "fortran_order") == 0) {
            header->fortran_order = take(&at, "True");
            taken = has_order = header->fortran_order || take(&at, "False");
        }
        if (!taken)
            return false;
        take(&at, ",");
    }
    return has_descr && has_order && has_shape;
}

static bool read_header(const struct source *source, struct header *header)
{
    unsigned char start[8];
    if (!read_bytes(source, 0, sizeof start, start))
        return false;
    if (memcmp(start, "\x93NUMPY", 6) != 0)
        return REFUSE(source, "does not start as a .npy file does");
    if (start[6] < 1 || start[6] > 3)
        return REFUSE(source, "has .npy version %d, but only 1 to 3 are known", start[6]);

    const int64_t length_bytes = start[6] == 1 ? 2 : 4;
    const int64_t text_offset = (int64_t)sizeof start + length_bytes;
    uint32_t length = 0;
    if (!read_bytes(source, sizeof start, length_bytes, &length))
        return false;
    if (length > MAX_HEADER_BYTES)
        return REFUSE(source, "claims a header of %" PRIu32 " bytes, but the limit is %d", length,
                      MAX_HEADER_BYTES);
    source->shard->offset = text_offset + length;

    char *text = calloc((size_t)length + 1, 1);
    if (!text)
        return REFUSE(source, "out of memory");
    bool ok = read_bytes(source, text_offset, length, text);
    if (ok && !parse_header(text, header))
        ok = REFUSE(source, "its header is damaged, or describes records and not plain numbers");
    free(text);
    return ok;
}

static bool describe_type(const struct source *source, const char *descr)
{
    /* f16 is this machine's long double, as it is to NumPy. */
    static const struct {
        const char *code;
        rafter_dtype dtype;
        int bytes;
    } types[] = {
        {"b1", RAFTER_BOOL, 1},      {"i1", RAFTER_INT8, 1},    {"i2", RAFTER_INT16, 2},
        {"i4", RAFTER_INT32, 4},     {"i8", RAFTER_INT64, 8},   {"u1", RAFTER_UINT8, 1},
        {"u2", RAFTER_UINT16, 2},    {"u4", RAFTER_UINT32, 4},  {"u8", RAFTER_UINT64, 8},
        {"f2", RAFTER_FLOAT16, 2},   {"f4", RAFTER_FLOAT32, 4}, {"f8", RAFTER_FLOAT64, 8},
        {"f16", RAFTER_FLOAT64, 16},
    };
    const char *code = descr + (strspn(descr, "<>|=") > 0);
    for (int i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(code, types[i].code) == 0) {
            source->shard->dtype = types[i].dtype;
            source->shard->value_bytes = types[i].bytes;
            source->shard->big_endian = descr[0] == '>';
            return true;
        }
    }
    return REFUSE(source, "holds the type '%s', but vectors need real numbers", descr);
}

bool describe_npy(const struct source *source)
{
    struct shard *shard = source->shard;
    struct header header = {0};
    if (!read_header(source, &header) || !describe_type(source, header.descr))
        return false;
    if (header.rank != 1 && header.rank != 2)
        return REFUSE(source, "has %" PRId64 " axes, but vectors need 2: rows and values",
                      header.rank);
    if (header.rank == 1)
        add_note(shard, "read an array of one axis as one row");
    shard->layout = header.fortran_order ? LAYOUT_COLUMNS : LAYOUT_ROWS;
    shard->rows = header.rank == 1 ? 1 : header.shape[0];
    shard->dim = header.shape[header.rank - 1];
    return check_claim(source);
}
