/* Scores in float32 leave one codeword for nearly every point. Close rivals are measured. */
#include "vpq/cpu_books.h"

#include "vpq/exact.h"

#include <math.h>
#include <string.h>

enum { COL_MARKS = (1 << GRID_COLS) - 1 };

void vpq_books_lay_out(struct cpu_books *books, struct arena *arena, int64_t count,
                       int64_t codewords, int64_t len)
{
    *books = (struct cpu_books){.count = count, .codewords = codewords, .len = len};
    TAKE(arena, books->entries, count * codewords * (1 + len));
    TAKE(arena, books->columns, len <= MAX_BOX_LEN ? count * codewords * (1 + len) : 0);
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
        for (int64_t i = 0; i <= len && len <= MAX_BOX_LEN; i++)
            books->columns[(book * (1 + len) + i) * books->codewords + c] = entry[i];
    }
}

void vpq_books_set(struct cpu_books *books, const float *values)
{
    books->values = values;
    for (int64_t book = 0; book < books->count; book++)
        set_book(books, book);
}

/* A book, or some of its codewords. */
struct choice {
    struct scaled_book book;
    const float *values;  /* Of the whole book. */
    const uint8_t *codes; /* Of the entries, or NULL if they are the whole book. */
};

static struct choice whole_book(const struct cpu_books *books, int64_t piece)
{
    const int64_t len = books->len;
    const int64_t number = book_of(books, piece);
    const int64_t first = number * books->codewords;
    return (struct choice){
        .book = {.count = books->codewords,
                 .len = len,
                 .entries = books->entries + first * (1 + len),
                 .columns = len <= MAX_BOX_LEN ? books->columns + first * (1 + len) : NULL,
                 .origin = books->origins + number * len,
                 .scale = books->scales[number]},
        .values = books->values + first * len};
}

static uint8_t code_of(const struct choice *choice, int64_t entry)
{
    return choice->codes ? choice->codes[entry] : (uint8_t)entry;
}

static uint8_t settle(const struct choice *choice, const float *point, uint32_t marks)
{
    const int64_t len = choice->book.len;
    uint8_t code = 0;
    double nearest = INFINITY;
    for (uint32_t rows = marks >> GRID_COLS; rows != 0; rows &= rows - 1)
        for (uint32_t cols = marks & COL_MARKS; cols != 0; cols &= cols - 1) {
            const int64_t entry = __builtin_ctz(rows) * GRID_COLS + __builtin_ctz(cols);
            if (choice->book.entries[entry * (1 + len)] == INFINITY)
                continue;
            const double distance =
                vpq_distance(point, choice->values + code_of(choice, entry) * len, len);
            if (distance < nearest) {
                nearest = distance;
                code = code_of(choice, entry);
            }
        }
    return code;
}

void vpq_code_batch(const struct vpq_cpu_kernels *kernels, const struct cpu_books *books,
                    int64_t piece, const struct batch *batch, uint8_t *restrict codes)
{
    struct choice choice = whole_book(books, piece);
    uint8_t kept_codes[MAX_CODEWORDS];
    float kept[MAX_CODEWORDS * (1 + MAX_BOX_LEN)];
    if (batch->box) {
        const int64_t left = kernels->narrow_book(&choice.book, batch->box, kept_codes, kept);
        if (left == 1) {
            memset(codes, kept_codes[0], (size_t)batch->count);
            return;
        }
        choice.book.count = round_up(left, GRID_COLS);
        choice.book.entries = kept;
        choice.codes = kept_codes;
    }
    uint32_t marks[BATCH_POINTS];
    kernels->mark_codewords(&choice.book, batch->columns, batch->buffer, marks);
    for (int64_t i = 0; i < batch->count; i++) {
        const uint32_t rows = marks[i] >> GRID_COLS;
        const uint32_t cols = marks[i] & COL_MARKS;
        codes[i] = ((rows & (rows - 1)) | (cols & (cols - 1))) == 0
                       ? code_of(&choice, __builtin_ctz(rows) * GRID_COLS + __builtin_ctz(cols))
                       : settle(&choice, batch->points + i * batch->pitch, marks[i]);
    }
}
