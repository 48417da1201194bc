/* Growing the added rows, and checking new ones before they count. */
#include "vpq/rows.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>

static void number_rows(int64_t *ids, int64_t first, int64_t count)
{
    for (int64_t row = first; row < first + count; row++)
        ids[row] = row;
}

rafter_status vpq_rows_reserve(struct vpq_rows *rows, int64_t more, bool with_ids)
{
    if (more > VPQ_MAX_ROWS - rows->count)
        return REFUSE("%" PRId64 " rows cannot be added to %" PRId64
                      ": there must be fewer than 2^31 in all",
                      more, rows->count);
    int64_t capacity = rows->capacity;
    if (rows->count + more > capacity) {
        capacity = max64(rows->count + more, min64(capacity + capacity / 2, VPQ_MAX_ROWS));
        uint32_t *codes =
            host_resize(rows->codes, (size_t)capacity, (size_t)rows->words * sizeof *codes);
        if (!codes)
            return RAFTER_ERROR_MEMORY;
        rows->codes = codes;
    }
    if (rows->ids ? capacity > rows->capacity : with_ids) {
        int64_t *ids = host_resize(rows->ids, (size_t)capacity, sizeof *ids);
        if (!ids)
            return RAFTER_ERROR_MEMORY;
        if (!rows->ids)
            number_rows(ids, 0, rows->count);
        rows->ids = ids;
    }
    rows->capacity = capacity;
    return RAFTER_OK;
}

rafter_status vpq_rows_commit(struct vpq_rows *rows, const struct vpq_model *model, int64_t more,
                              bool with_ids)
{
    const int64_t last_bits = model->pq_dim * model->pq_bits % 32;
    for (int64_t i = 0; i < more; i++) {
        uint32_t *row = rows->codes + (rows->count + i) * rows->words;
        if (row[0] >= model->n_centers)
            return FAIL(RAFTER_ERROR_INDEX,
                        "label %" PRIu32 " in row %" PRId64
                        " of codes is out of range: there are %" PRId64 " centres",
                        row[0], i, model->n_centers);
        if (with_ids && rows->ids[rows->count + i] == -1)
            return REFUSE("ids[%" PRId64 "] is -1, which marks a missing result: use any other id",
                          i);
        if (last_bits != 0)
            row[rows->words - 1] &= (1U << last_bits) - 1;
    }
    if (rows->ids && !with_ids)
        number_rows(rows->ids, rows->count, more);
    rows->count += more;
    return RAFTER_OK;
}

void vpq_rows_free(struct vpq_rows *rows)
{
    free(rows->codes);
    free(rows->ids);
    *rows = (struct vpq_rows){.words = rows->words};
}
