/* Files of vectors. An input is an extension, a newline, and the file.
 *
 * A refusal names the file. Rows that are read are finite, are the same in any order and type, are
 * the bytes of a binary file, and do not change when a text is saved as Windows would save it. */
#include "fuzz.h"

#include "../../cli/vectors/vectors.h"

#include <ctype.h>
#include <math.h>

static struct vectors_message message;

static void expect_named(const char *path)
{
    const size_t length = strlen(path);
    EXPECT(strncmp(message.text, path, length) == 0 && message.text[length] == ':');
    EXPECT(strlen(message.text) > length + 2);
}

static bool is_text(const char *path)
{
    return strstr("a.csv a.tsv a.txt a.vec", path);
}

static void check_other_types(struct vectors *set, const char *path, const float *values)
{
    const struct vectors_shape shape = vectors_shape(set);
    const int64_t count = shape.rows * shape.dim;
    int64_t *wide = zeroed(count, sizeof *wide);
    if (vectors_read(set, 0, shape.rows, RAFTER_INT64, wide, &message))
        for (int64_t i = 0; i < count; i++)
            EXPECT((float)(double)wide[i] == values[i]);
    else
        expect_named(path);
    const rafter_dtype compact = vectors_compact_dtype(set);
    EXPECT(vectors_read(set, 0, shape.rows, compact, wide, &message));
    for (int64_t i = 0; i < count; i++)
        EXPECT(values[i] == (compact == RAFTER_INT8      ? (float)((int8_t *)wide)[i]
                             : compact == RAFTER_UINT8   ? (float)((uint8_t *)wide)[i]
                             : compact == RAFTER_FLOAT16 ? (float)((_Float16 *)wide)[i]
                                                         : ((float *)wide)[i]));
    free(wide);
}

static void check_rows_backwards(struct vectors *set, const float *values)
{
    const struct vectors_shape shape = vectors_shape(set);
    float *row = zeroed(shape.dim, sizeof *row);
    for (int64_t i = shape.rows - 1; i >= 0; i--) {
        EXPECT(vectors_read(set, i, 1, RAFTER_FLOAT32, row, &message));
        EXPECT(same_bytes(row, values + i * shape.dim, shape.dim, sizeof *row));
    }
    free(row);
}

static void check_places(const char *path, struct bytes file, struct vectors_shape shape,
                         const float *values)
{
    const bool counted = strcmp(path, "a.fvecs") == 0;
    if (!counted && strcmp(path, "a.fbin") != 0)
        return;
    const char *at = file.data + (counted ? 0 : 8);
    for (int64_t i = 0; i < shape.rows; i++, at += 4 * shape.dim) {
        at += counted ? 4 : 0;
        EXPECT(same_bytes(at, values + i * shape.dim, shape.dim, sizeof *values));
    }
    EXPECT(at == file.data + file.count);
}

/* With a byte-order mark, CRLF and blank lines. */
static void save_as_windows(const char *path, struct bytes file)
{
    static const char mark[] = "\xef\xbb\xbf";
    FILE *out = fopen(path, "wb");
    EXPECT(out);
    fprintf(out, "%s\r\n", mark);
    for (size_t i = strncmp(file.data, mark, 3) == 0 ? 3 : 0; i < file.count; i++)
        if (file.data[i] == '\n')
            fputs("\r\n \r\n", out);
        else
            fputc(file.data[i], out);
    EXPECT(fclose(out) == 0);
}

/* The copy has an upper-case name, and is read twice over, as two shards. */
static void check_copy(const char *path, struct bytes file, struct vectors_shape shape,
                       const float *values)
{
    char name[16] = "";
    for (int i = 0; path[i]; i++)
        name[i] = (char)toupper(path[i]);
    if (is_text(path))
        save_as_windows(name, file);
    else
        write_file(name, file.data, file.count);
    struct vectors *set = vectors_open((const char *[]){name, name}, 2, &message);
    EXPECT(set && vectors_shape(set).rows == 2 * shape.rows && vectors_shape(set).dim == shape.dim);
    const int64_t count = shape.rows * shape.dim;
    float *twice = zeroed(2 * count, sizeof *twice);
    EXPECT(vectors_read(set, 0, 2 * shape.rows, RAFTER_FLOAT32, twice, &message));
    EXPECT(same_bytes(twice, values, count, sizeof *twice));
    EXPECT(same_bytes(twice + count, values, count, sizeof *twice));
    free(twice);
    vectors_close(set);
}

static void check_set(struct vectors *set, const char *path, struct bytes file)
{
    const struct vectors_shape shape = vectors_shape(set);
    EXPECT(shape.rows >= 1 && shape.dim >= 1 && shape.rows <= (int64_t)file.count / shape.dim);
    float *values = zeroed(shape.rows * shape.dim, sizeof *values);
    if (vectors_read(set, 0, shape.rows, RAFTER_FLOAT32, values, &message)) {
        for (int64_t i = 0; i < shape.rows * shape.dim; i++)
            EXPECT(isfinite(values[i]));
        check_rows_backwards(set, values);
        check_other_types(set, path, values);
        check_places(path, file, shape, values);
        check_copy(path, file, shape, values);
    } else {
        EXPECT(!is_text(path));
        expect_named(path);
    }
    free(values);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[16] = "a.";
    size_t used = 0;
    for (; used < size && used < 8 && (islower(data[used]) || isdigit(data[used])); used++)
        path[2 + used] = (char)data[used];
    if (used == size || !vectors_known_extension(path))
        return -1;
    const struct bytes file = copy_bytes(data + used + 1, size - used - 1);
    write_file(path, file.data, file.count);
    struct vectors *set = vectors_open((const char *[]){path}, 1, &message);
    if (set)
        check_set(set, path, file);
    else
        expect_named(path);
    vectors_close(set);
    free(file.data);
    return 0;
}
