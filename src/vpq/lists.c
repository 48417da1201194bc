/* Giving new rows their slots in the lists. */
#include "vpq/lists.h"

#include "core/alloc.h"
#include "core/arith.h"

#include <stdlib.h>
#include <string.h>

static uint32_t size_of(const struct vpq_lists *lists, int64_t center)
{
    return lists->sizes ? lists->sizes[center] : 0;
}

/* Fills in starts for all the rows, and leaves sizes as the old ones. */
static void find_starts(const struct vpq_lists *old, int64_t n_centers, const struct vpq_rows *rows,
                        struct vpq_lists *made)
{
    memset(made->sizes, 0, (size_t)n_centers * sizeof *made->sizes);
    for (int64_t row = old->rows; row < rows->count; row++)
        made->sizes[rows->codes[row * rows->words]]++;
    made->starts[0] = 0;
    for (int64_t center = 0; center < n_centers; center++) {
        const uint32_t size = size_of(old, center) + made->sizes[center];
        made->starts[center + 1] = made->starts[center] + (uint32_t)ceil_div(size, GROUP_ROWS);
        made->sizes[center] = size_of(old, center);
    }
}

rafter_status vpq_lists_extend(const struct vpq_lists *old, int64_t n_centers,
                               const struct vpq_rows *rows, struct vpq_lists *made, uint32_t *slots)
{
    *made = (struct vpq_lists){.rows = rows->count,
                               .groups = old->groups,
                               .sizes = host_alloc((size_t)n_centers, sizeof *made->sizes),
                               .starts = host_alloc((size_t)n_centers + 1, sizeof *made->starts)};
    if (made->sizes && made->starts) {
        find_starts(old, n_centers, rows, made);
        made->members = host_alloc(made->starts[n_centers], sizeof *made->members);
    }
    if (!made->members) {
        vpq_lists_free(made);
        return RAFTER_ERROR_MEMORY;
    }
    for (int64_t center = 0; center < n_centers; center++)
        if (size_of(old, center) > 0)
            memcpy(made->members + made->starts[center], old->members + old->starts[center],
                   (old->starts[center + 1] - old->starts[center]) * sizeof *made->members);
    for (int64_t row = old->rows; row < rows->count; row++) {
        const uint32_t label = rows->codes[row * rows->words];
        const uint32_t rank = made->sizes[label]++;
        uint32_t *group = &made->members[made->starts[label] + rank / GROUP_ROWS];
        if (rank % GROUP_ROWS == 0)
            *group = (uint32_t)made->groups++;
        slots[row - old->rows] = *group * GROUP_ROWS + rank % GROUP_ROWS;
    }
    return RAFTER_OK;
}

void vpq_lists_free(struct vpq_lists *lists)
{
    free(lists->sizes);
    free(lists->starts);
    free(lists->members);
    *lists = (struct vpq_lists){0};
}
