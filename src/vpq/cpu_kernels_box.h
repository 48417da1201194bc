/* Rules out the codewords that are nearest to no point of a box.
 *
 * A lane owns a codeword. Its score less that of the one nearest to the box's middle is linear in
 * the point, so it is least at a corner. If it is positive there, the codeword wins nowhere. */
#ifndef RAFTER_VPQ_CPU_KERNELS_BOX_H
#define RAFTER_VPQ_CPU_KERNELS_BOX_H

#include "vpq/cpu_kernels.h"
#include "vpq/cpu_kernels_vector.h"

#include <math.h>
#include <string.h>

struct scaled_box {
    float middle[MAX_BOX_LEN], half[MAX_BOX_LEN];
    float squares; /* Of the farthest corner. */
};

INLINE void scale_box(int64_t len, const struct scaled_book *book, const float *box,
                      struct scaled_box *scaled)
{
    scaled->squares = 0;
    for (int64_t i = 0; i < len; i++) {
        const float low = (box[i] - book->origin[i]) * book->scale;
        const float high = (box[len + i] - book->origin[i]) * book->scale;
        scaled->middle[i] = (low + high) / 2;
        scaled->half[i] = (high - low) / 2;
        scaled->squares += low * low > high * high ? low * low : high * high;
    }
}

INLINE vector column_at(const struct scaled_book *book, int64_t column, int64_t codeword)
{
    return *(const vector *)(book->columns + column * book->count + codeword);
}

/* Scores the codewords at a point, and returns the best. */
INLINE int64_t score_at(int64_t len, const struct scaled_book *book, const float *point,
                        vector *scores)
{
    vector best = splat(INFINITY);
    for (int64_t c = 0; c < book->count; c += LANES) {
        vector score = column_at(book, 0, c);
        for (int64_t i = 0; i < len; i++)
            score += point[i] * column_at(book, 1 + i, c);
        scores[c / LANES] = score;
        best = lesser(best, score);
    }
    best = splat(least_lane(best));
    int64_t c = 0;
    while (lanes_up_to(scores[c / LANES], best) == 0)
        c += LANES;
    return c + __builtin_ctz(lanes_up_to(scores[c / LANES], best));
}

INLINE int64_t list_rivals(int64_t len, const struct scaled_book *book,
                           const struct scaled_box *box, uint8_t *restrict codes)
{
    vector scores[MAX_CODEWORDS / LANES];
    const int64_t best = score_at(len, book, box->middle, scores);
    const float *entry = book->entries + best * (1 + len);
    const float margin = 8 * book_error(len);
    const float limit =
        ((const float *)scores)[best] + margin * (entry[0] + box->squares) + 0x1p-120F;
    uint64_t marks[MAX_CODEWORDS / 64] = {0};
    for (int64_t c = 0; c < book->count; c += LANES) {
        /* A repeated codeword's infinities make a NaN, which is not marked. */
        vector low = scores[c / LANES] - margin * column_at(book, 0, c);
        for (int64_t i = 0; i < len; i++)
            low -= box->half[i] * magnitude(column_at(book, 1 + i, c) - entry[1 + i]);
        marks[c / 64] |= (uint64_t)lanes_up_to(low, splat(limit)) << c % 64;
    }
    int64_t count = 0;
    for (int word = 0; word < MAX_CODEWORDS / 64; word++)
        for (uint64_t left = marks[word]; left != 0; left &= left - 1)
            codes[count++] = (uint8_t)(word * 64 + __builtin_ctzll(left));
    return count;
}

INLINE int64_t narrow(int64_t len, const struct scaled_book *book, const float *box, uint8_t *codes,
                      float *restrict kept)
{
    struct scaled_box scaled;
    scale_box(len, book, box, &scaled);
    int64_t count = 0;
    if (scaled.squares < 0x1p60F)
        count = list_rivals(len, book, &scaled, codes);
    else
        for (; count < book->count; count++)
            codes[count] = (uint8_t)count;
    const size_t bytes = (size_t)(1 + len) * sizeof *kept;
    for (int64_t c = 0; c < count; c++)
        memcpy(kept + c * (1 + len), book->entries + codes[c] * (1 + len), bytes);
    static const float unwanted[1 + MAX_BOX_LEN] = {INFINITY};
    for (int64_t c = count; c % GRID_COLS != 0; c++)
        memcpy(kept + c * (1 + len), unwanted, bytes);
    return count;
}

static int64_t narrow_book(const struct scaled_book *book, const float *box, uint8_t *codes,
                           float *kept)
{
    /* A constant length needs no loop. */
    if (book->len == 2)
        return narrow(2, book, box, codes, kept);
    if (book->len == 4)
        return narrow(4, book, box, codes, kept);
    return narrow(book->len, book, box, codes, kept);
}

#endif
