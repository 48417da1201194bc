/* Any read costs a system call for each column, so each brings in the rows after it too. Training
 * asks for a sample of single rows, in rising order, and most of them are then at hand. */
#include "columns.h"

#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_BYTES = 8 << 20,
    /* Of a column. Copying it costs about as much as the call. It is an odd number of cache lines,
     * so that a row's values do not compete for one set of the cache. */
    STRETCH_BYTES = 63 * 64
};

_Static_assert(WINDOW_BYTES - MAX_ROW_BYTES >= 0, "a window holds at least one row");

static bool move_window(const struct source *source, struct window *window, int64_t first)
{
    const struct shard *shard = source->shard;
    const int64_t bytes = shard->value_bytes;
    const int64_t stretch = least(STRETCH_BYTES, WINDOW_BYTES / shard->dim);
    const int64_t rows = least(stretch / bytes, shard->rows - first);
    window->shard = NULL;
    if (!window->values)
        window->values = malloc(WINDOW_BYTES);
    if (!window->values)
        return REFUSE(source, "out of memory");
    for (int64_t column = 0; column < shard->dim; column++)
        if (!read_bytes(source, shard->offset + (column * shard->rows + first) * bytes,
                        rows * bytes, window->values + column * rows * bytes))
            return false;
    *window = (struct window){shard, first, rows, window->values};
    return true;
}

static inline void copy_spaced(char *to, const char *from, int64_t count, int64_t step,
                               int64_t bytes)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * bytes, from + i * step * bytes, (size_t)bytes);
}

static void copy_row(const struct window *window, int64_t row, char *to)
{
    const int64_t bytes = window->shard->value_bytes;
    const int64_t dim = window->shard->dim;
    const char *from = window->values + (row - window->first) * bytes;
    /* With a constant size, a copy is a move and not a call. */
    if (bytes == 1)
        copy_spaced(to, from, dim, window->rows, 1);
    else if (bytes == 4)
        copy_spaced(to, from, dim, window->rows, 4);
    else if (bytes == 8)
        copy_spaced(to, from, dim, window->rows, 8);
    else
        copy_spaced(to, from, dim, window->rows, bytes);
}

bool gather_rows(const struct source *source, struct window *window, int64_t first, int64_t count,
                 char *to)
{
    const struct shard *shard = source->shard;
    for (int64_t row = first; row < first + count; row++, to += shard->dim * shard->value_bytes) {
        const bool at_hand =
            window->shard == shard && row >= window->first && row < window->first + window->rows;
        if (!at_hand && !move_window(source, window, row))
            return false;
        copy_row(window, row, to);
    }
    return true;
}
