/* The added rows, in order. They stay on the host; a back end's lists are made from them. */
#ifndef RAFTER_VPQ_ROWS_H
#define RAFTER_VPQ_ROWS_H

#include "vpq/model.h"

struct vpq_rows {
    int64_t count, capacity;
    int64_t words;   /* Of each. */
    uint32_t *codes; /* Every label names a centre, and the padding bits are zero. */
    int64_t *ids;    /* NULL while each row's id is its position. */
};

/* Makes room for more rows after count, and for their ids if with_ids is set or there are some
 * already. The rows stay as they were, whether or not it fails. */
rafter_status vpq_rows_reserve(struct vpq_rows *rows, int64_t more, bool with_ids);

/* Checks the labels and any ids of that many rows after count, clears their padding bits, and then
 * counts them. Without with_ids, their ids are their positions. */
rafter_status vpq_rows_commit(struct vpq_rows *rows, const struct vpq_model *model, int64_t more,
                              bool with_ids);

void vpq_rows_free(struct vpq_rows *rows);

#endif
