#include "input.h"

#include "progress.h"

#include <errno.h>
#include <string.h>

/* Enough to hide the cost of a call on a GPU. */
enum { BATCH_BYTES = 16 << 20 };

static int read_row(void *context, int64_t row, float *values)
{
    struct input *input = context;
    if (vectors_read(input->set, row, 1, RAFTER_FLOAT32, values, &input->message))
        return 0;
    input->reader_failed = true;
    return EIO;
}

/* Shards tend to be alike, so a run of equal notes is printed once. */
static void print_notes(const struct input *input, const char *const *paths, int count)
{
    for (int first = 0, end = 0; first < count; first = end) {
        const char *note = vectors_note(input->set, first);
        while (end < count && strcmp(vectors_note(input->set, end), note) == 0)
            end++;
        if (*note && end - first > 1)
            complain("note: %s and %d more: %s", paths[first], end - first - 1, note);
        else if (*note)
            complain("note: %s: %s", paths[first], note);
    }
}

static int finish_opening(struct input *input, const char *const *paths, int count)
{
    progress_end();
    if (!input->set)
        return FAIL(EXIT_FAILED, "%s", input->message.text);
    const struct vectors_shape shape = vectors_shape(input->set);
    input->name = paths[0];
    input->rows = shape.rows;
    input->dim = shape.dim;
    input->reader = (rafter_row_reader){shape.rows, shape.dim, read_row, input};
    print_notes(input, paths, count);
    return EXIT_OK;
}

int input_open(struct input *input, const char *const *paths, int count)
{
    progress_begin("reading", 0);
    input->set = vectors_open(paths, count, &input->message);
    return finish_opening(input, paths, count);
}

int input_open_ids(struct input *input, const char *path)
{
    progress_begin("reading", 0);
    input->set = vectors_open_ids(path, &input->message);
    return finish_opening(input, &path, 1);
}

void input_close(struct input *input)
{
    vectors_close(input->set);
}

int input_read(struct input *input, int64_t first, int64_t count, rafter_dtype dtype, void *rows)
{
    if (vectors_read(input->set, first, count, dtype, rows, &input->message))
        return EXIT_OK;
    return FAIL(EXIT_FAILED, "%s", input->message.text);
}

int input_checked(const struct input *input, rafter_status status)
{
    return input->reader_failed ? FAIL(EXIT_FAILED, "%s", input->message.text) : checked(status);
}

int64_t batch_rows(int64_t rows, int64_t row_bytes)
{
    const int64_t fitting = least(rows, BATCH_BYTES / row_bytes);
    return fitting > 0 ? fitting : 1;
}
