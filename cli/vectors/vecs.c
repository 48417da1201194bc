/* .fvecs, .bvecs and .ivecs: each row is an int32 length and then its values. */
#include "shard.h"

static int64_t row_bytes(const struct shard *shard)
{
    return LENGTH_BYTES + shard->dim * shard->value_bytes;
}

static bool read_length(const struct source *source, int64_t row, int32_t *length)
{
    return read_bytes(source, row * row_bytes(source->shard), LENGTH_BYTES, length);
}

/* Past a ragged row, what lies where a length should be is a value. Bisection finds the last true
 * length without reading a file that may hold a billion rows. */
bool refuse_ragged_vecs(const struct source *source, int64_t bad_row)
{
    int32_t length = 0;
    for (int64_t good_row = 0; bad_row - good_row > 1;) {
        const int64_t middle = good_row + (bad_row - good_row) / 2;
        if (!read_length(source, middle, &length))
            return false;
        if (length == source->shard->dim)
            good_row = middle;
        else
            bad_row = middle;
    }
    if (!read_length(source, bad_row, &length))
        return false;
    return REFUSE(source, "row %" PRId64 " has %" PRId32 " values, but earlier rows have %" PRId64,
                  bad_row, length, source->shard->dim);
}

bool describe_vecs(const struct source *source)
{
    struct shard *shard = source->shard;
    int32_t length = 0;
    if (!read_length(source, 0, &length) || !check_dim(source, length))
        return false;
    shard->layout = LAYOUT_COUNTED_ROWS;
    shard->dim = length;
    shard->rows = shard->file_bytes / row_bytes(shard);

    const int64_t last_row = (shard->file_bytes - LENGTH_BYTES) / row_bytes(shard);
    if (!read_length(source, last_row, &length))
        return false;
    if (length != shard->dim)
        return refuse_ragged_vecs(source, last_row);
    const int64_t rest = shard->file_bytes % row_bytes(shard);
    if (rest != 0)
        return REFUSE(source,
                      "row %" PRId64 " is truncated: it has %" PRId64 " of %" PRId64 " bytes",
                      shard->rows, rest, row_bytes(shard));
    return check_not_integers(source, LENGTH_BYTES);
}
