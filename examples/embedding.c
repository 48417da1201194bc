/* An embedding lookup and its backward pass, with one table for each file of indices.
 *
 *     embedding [--device D] FILE.npy...
 *
 * A gradient of ones counts how often each row was looked up, which the program checks. */
#include <rafter/rafter.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 64, MAX_FILES = 64 };

struct file {
    const char *path;
    int64_t count, rows;
    int64_t *ids;
};

static rafter_queue *queue;
static int device;

static _Noreturn void stop(const char *subject, const char *message)
{
    fprintf(stderr, "%s: %s\n", subject, message);
    exit(1);
}

static void check(rafter_status status)
{
    if (status != RAFTER_OK)
        stop("rafter", rafter_last_error());
}

static void *allocate(int64_t count, size_t size)
{
    void *data = calloc((size_t)count + 1, size);
    if (!data)
        stop("embedding", "out of memory");
    return data;
}

/* Reads a vector of int32 or int64, as numpy.save writes it. */
static struct file read_ids(const char *path)
{
    unsigned char start[10];
    char header[4096] = "";
    FILE *stream = fopen(path, "rb");
    if (!stream)
        stop(path, "cannot be opened");
    if (fread(start, sizeof start, 1, stream) != 1 || memcmp(start, "\x93NUMPY\1", 7) != 0 ||
        start[9] >= sizeof header / 256 ||
        fread(header, start[8] + 256U * start[9], 1, stream) != 1)
        stop(path, "is not a .npy file of version 1");
    const size_t size = strstr(header, "'<i4'") ? 4 : strstr(header, "'<i8'") ? 8 : 0;
    const char *shape = strchr(header, '(');
    char *end = NULL;
    struct file file = {.path = path, .count = shape ? strtoll(shape + 1, &end, 10) : 0};
    if (!size || file.count < 1 || strncmp(end, ",)", 2) != 0)
        stop(path, "does not hold a vector of int32 or int64");
    file.ids = allocate(file.count, sizeof *file.ids);
    for (int64_t i = 0; i < file.count; i++) {
        if (fread(&file.ids[i], size, 1, stream) != 1)
            stop(path, "is cut short");
        if (file.ids[i] < 0 || file.ids[i] >= INT32_MAX)
            stop(path, "holds an id that is negative or too large");
        if (file.ids[i] >= file.rows)
            file.rows = file.ids[i] + 1;
    }
    fclose(stream);
    return file;
}

/* A bfloat16 is the upper half of a float32. */
union number {
    float value;
    uint32_t bits;
};

static union number rounded(rafter_dtype dtype, float value)
{
    union number number = {value};
    if (dtype == RAFTER_BFLOAT16)
        number.bits = (number.bits + 0x7fff + (number.bits >> 16 & 1)) & 0xffff0000;
    return number;
}

static size_t bytes_of(const rafter_array *array)
{
    return (size_t)(array->shape[0] * array->strides[0]) * rafter_dtype_size(array->dtype);
}

static rafter_array on_device(rafter_dtype dtype, int64_t rank, int64_t rows, const void *values)
{
    rafter_array array = rafter_array_view(NULL, device, dtype, rank, (int64_t[]){rows, WIDTH});
    check(rafter_alloc(queue, bytes_of(&array), &array.data));
    if (values)
        check(rafter_copy(queue, array.data, values, bytes_of(&array)));
    return array;
}

/* Row r is filled with 1 + step * r. */
static rafter_array filled_matrix(rafter_dtype dtype, int64_t rows, int64_t step)
{
    const size_t size = rafter_dtype_size(dtype);
    char *values = allocate(rows * WIDTH, size);
    for (int64_t row = 0; row < rows; row++) {
        const uint32_t bits = rounded(dtype, (float)(1 + step * row)).bits >> (32 - 8 * size);
        for (int64_t i = row * WIDTH; i < (row + 1) * WIDTH; i++)
            memcpy(values + (size_t)i * size, &bits, size);
    }
    const rafter_array array = on_device(dtype, 2, rows, values);
    free(values);
    return array;
}

/* Stops unless row r is filled with the nearest value to expected[r] + offset. */
static void expect_rows(const rafter_array *array, const int64_t *expected, int64_t offset)
{
    const size_t size = rafter_dtype_size(array->dtype);
    char *values = allocate(array->shape[0] * WIDTH, size);
    check(rafter_copy(queue, values, array->data, bytes_of(array)));
    for (int64_t i = 0; i < array->shape[0] * WIDTH; i++) {
        const int64_t row = i / WIDTH;
        const float value = (float)(expected[row] + offset);
        const uint32_t bits = rounded(array->dtype, value).bits >> (32 - 8 * size);
        if (memcmp(values + (size_t)i * size, &bits, size) != 0)
            stop("embedding", "a result is wrong");
    }
    free(values);
}

static void report(const struct file *file, const rafter_array *vectors,
                   const rafter_array *gradient)
{
    int64_t *uses = allocate(file->rows, sizeof *uses);
    int64_t busiest = 0;
    for (int64_t i = 0; i < file->count; i++)
        if (++uses[file->ids[i]] > uses[busiest])
            busiest = file->ids[i];
    expect_rows(vectors, file->ids, 1);
    expect_rows(gradient, uses, 0);
    printf(
        "%s, %s: all %lld rows are right; id %lld is used %lld times, and its gradient is %.0f\n",
        file->path, rafter_dtype_name(gradient->dtype), (long long)file->rows, (long long)busiest,
        (long long)uses[busiest], rounded(gradient->dtype, (float)uses[busiest]).value);
    free(uses);
}

static void run(const struct file *files, int count, rafter_dtype dtype)
{
    enum { IDS, TABLES, VECTORS, ONES, GRADIENTS, ROLES };
    static rafter_array arrays[ROLES][MAX_FILES];
    for (int i = 0; i < count; i++) {
        arrays[IDS][i] = on_device(RAFTER_INT64, 1, files[i].count, files[i].ids);
        arrays[TABLES][i] = filled_matrix(dtype, files[i].rows, 1);
        arrays[VECTORS][i] = on_device(dtype, 2, files[i].count, NULL);
        arrays[ONES][i] = filled_matrix(dtype, files[i].count, 0);
        arrays[GRADIENTS][i] = on_device(dtype, 2, files[i].rows, NULL);
    }

    const rafter_group_index_select_args forward = {.struct_size = sizeof forward,
                                                    .count = count,
                                                    .tables = arrays[TABLES],
                                                    .indices = arrays[IDS],
                                                    .out = arrays[VECTORS]};
    const rafter_group_index_add_args backward = {.struct_size = sizeof backward,
                                                  .count = count,
                                                  .grads = arrays[ONES],
                                                  .indices = arrays[IDS],
                                                  .out = arrays[GRADIENTS]};
    check(rafter_group_index_select(queue, &forward));
    check(rafter_group_index_add(queue, &backward));
    check(rafter_queue_wait(queue));

    for (int i = 0; i < count; i++) {
        report(&files[i], &arrays[VECTORS][i], &arrays[GRADIENTS][i]);
        for (int role = 0; role < ROLES; role++)
            rafter_free(queue, arrays[role][i].data);
    }
}

int main(int argc, char **argv)
{
    const int first = argc > 1 && strcmp(argv[1], "--device") == 0 ? 3 : 1;
    const int count = argc - first;
    if (count < 1 || count > MAX_FILES)
        stop("usage", "embedding [--device D] FILE.npy... (up to 64)");
    static struct file files[MAX_FILES];
    for (int i = 0; i < count; i++)
        files[i] = read_ids(argv[first + i]);

    rafter_device_info info = {.struct_size = sizeof info};
    check(rafter_device_find(first == 3 ? argv[2] : NULL, &device));
    check(rafter_device_describe(device, &info));
    check(rafter_queue_create(device, NULL, &queue));
    printf("On %s\n", info.name);
    run(files, count, RAFTER_FLOAT32);
    run(files, count, RAFTER_BFLOAT16);
    rafter_queue_destroy(queue);
    for (int i = 0; i < count; i++)
        free(files[i].ids);
    return 0;
}
