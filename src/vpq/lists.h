/* Which rows are in each centre's list.
 *
 * A list is a chain of groups, each with slots for GROUP_ROWS rows. Groups are numbered as they are
 * first needed, so adding rows moves none, and the slots do not depend on the batches. Slot s is
 * place s % GROUP_ROWS of group s / GROUP_ROWS, and a list's rows have rising slots. What a group
 * holds is up to the back end. */
#ifndef RAFTER_VPQ_LISTS_H
#define RAFTER_VPQ_LISTS_H

#include "vpq/rows.h"

enum { GROUP_ROWS = 32 };

/* All zeros is valid, and has no rows. */
struct vpq_lists {
    int64_t rows, groups;
    uint32_t *sizes;   /* [n_centers]: the rows of each list. */
    uint32_t *starts;  /* [n_centers + 1]: where each list begins in members. */
    uint32_t *members; /* [groups]: the groups, list after list. */
};

/* Makes lists that also hold the rows from old->rows on, and stores those rows' slots. */
rafter_status vpq_lists_extend(const struct vpq_lists *old, int64_t n_centers,
                               const struct vpq_rows *rows, struct vpq_lists *made,
                               uint32_t *slots);

void vpq_lists_free(struct vpq_lists *lists);

#endif
