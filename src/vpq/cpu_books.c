/* Scores in float32 leave one codeword for nearly every point. Close rivals are measured. */
#include "vpq/cpu_books.h"

#include "vpq/cpu_exact.h"

#include <math.h>

enum { MAX_CODEWORDS = 1 << VPQ_MAX_BITS, COL_MARKS = (1 << GRID_COLS) - 1 };

void vpq_books_lay_out(struct cpu_books *books, struct arena *arena, int64_t count,
                       int64_t codewords, int64_t len)
{
    *books = (struct cpu_books){.count = count, .codewords = codewords, .len = len};
    TAKE(arena, books->entries, count * codewords * (1 + len));
    TAKE(arena, books->origins, count * len);
    TAKE(arena, books->scales, count);
}

static void set_book(struct cpu_books *books, int64_t book)
{
    const int64_t len = books->len;
    const float *values = books->values + book * books->codewords * len;
    float *origin = books->origins + book * len;
    int32_t slots[2 * MAX_CODEWORDS];
    bool repeats[MAX_CODEWORDS];
    vpq_find_repeats(values, books->codewords, len, slots, repeats);
    books->scales[book] = vpq_find_frame(values, books->codewords, len, origin);
    for (int64_t c = 0; c < books->codewords; c++) {
        float *entry = books->entries + (book * books->codewords + c) * (1 + len);
        for (int64_t i = 0; i < len; i++)
            entry[1 + i] = (float)(((double)origin[i] - values[c * len + i]) * books->scales[book]);
        const double squares = vpq_dot(entry + 1, entry + 1, len);
        entry[0] = repeats[c] ? INFINITY : (float)(squares * (0.5 - book_error(len)));
    }
}

void vpq_books_set(struct cpu_books *books, const float *values)
{
    books->values = values;
    for (int64_t book = 0; book < books->count; book++)
        set_book(books, book);
}

static uint8_t settle(const struct scaled_book *book, const float *values, const float *point,
                      uint32_t marks)
{
    const int64_t len = book->len;
    int64_t code = 0;
    double nearest = INFINITY;
    for (uint32_t rows = marks >> GRID_COLS; rows != 0; rows &= rows - 1)
        for (uint32_t cols = marks & COL_MARKS; cols != 0; cols &= cols - 1) {
            const int64_t c = __builtin_ctz(rows) * GRID_COLS + __builtin_ctz(cols);
            if (book->entries[c * (1 + len)] == INFINITY)
                continue;
            const double distance = vpq_distance(point, values + c * len, len);
            if (distance < nearest) {
                nearest = distance;
                code = c;
            }
        }
    return (uint8_t)code;
}

void vpq_code_points(const struct vpq_cpu_kernels *kernels, const struct cpu_books *books,
                     int64_t piece, const float *points, int64_t pitch, int64_t count,
                     float *buffer, uint8_t *codes)
{
    const int64_t len = books->len;
    const int64_t number = book_of(books, piece);
    const int64_t first = number * books->codewords;
    const struct scaled_book book = {books->codewords, len, books->entries + first * (1 + len),
                                     books->origins + number * len, books->scales[number]};
    uint32_t marks[BATCH_POINTS];
    kernels->mark_codewords(&book, points, pitch, buffer, marks);
    for (int64_t i = 0; i < count; i++) {
        const uint32_t rows = marks[i] >> GRID_COLS;
        const uint32_t cols = marks[i] & COL_MARKS;
        codes[i] = ((rows & (rows - 1)) | (cols & (cols - 1))) == 0
                       ? (uint8_t)(__builtin_ctz(rows) * GRID_COLS + __builtin_ctz(cols))
                       : settle(&book, books->values + first * len, points + i * pitch, marks[i]);
    }
}
