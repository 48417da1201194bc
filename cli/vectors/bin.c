/* .fbin, .u8bin, .i8bin and .ibin: a uint32 row count, a uint32 dimension, and the values. */
#include "shard.h"

/* A ground-truth file may follow its ids with as many float32 distances. */
static bool has_distances(const struct shard *shard)
{
    const int64_t pair_bytes = sizeof(int32_t) + sizeof(float);
    return shard->dtype == RAFTER_INT32 && shard->rows > 0 &&
           shard->file_bytes - shard->offset == shard->rows * shard->dim * pair_bytes;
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
        return check_claim(source);
    add_note(shard, "skipped the distances after the int32 ids");
    return true;
}
