/* .fbin, .u8bin, .i8bin and .ibin: a uint32 row count, a uint32 dimension, and the values. */
#include "shard.h"

/* A ground-truth file may follow its ids with as many float32 distances. */
static bool has_distances(const struct shard *shard)
{
    const int64_t pair_bytes = sizeof(int32_t) + sizeof(float);
    return shard->dtype == RAFTER_INT32 && shard->rows > 0 &&
           shard->file_bytes - shard->offset == shard->rows * shard->dim * pair_bytes;
}

/* Faiss's int64 ids, written as they are, fill a file as ids and distances do. But then every
 * second int32 only extends the sign of the one before it. */
static bool check_not_int64(const struct source *source)
{
    const struct shard *shard = source->shard;
    int64_t values[VALUES_TO_SNIFF];
    const int64_t count = least(shard->rows * shard->dim, VALUES_TO_SNIFF);
    if (!read_bytes(source, shard->offset, count * (int64_t)sizeof *values, values))
        return false;
    bool narrow = count > 1;
    for (int64_t i = 0; i < count; i++)
        narrow &= values[i] >= -1 && values[i] <= INT32_MAX;
    return !narrow || REFUSE(source, "seems to hold int64 values, but its extension means int32");
}

bool describe_bin(const struct source *source)
{
    struct shard *shard = source->shard;
    uint32_t header[2];
    if (!read_bytes(source, 0, sizeof header, header) || !check_dim(source, header[1]))
        return false;
    shard->layout = LAYOUT_ROWS;
    shard->offset = sizeof header;
    shard->rows = header[0];
    shard->dim = header[1];
    if (!has_distances(shard))
        return check_claim(source) && check_not_integers(source, shard->offset);
    add_note(shard, "skipped the distances after the int32 ids");
    return check_not_int64(source);
}
