/* The items with the least exact scores, from bounds on those scores. Few are scored exactly. */
#ifndef RAFTER_VPQ_CPU_SHORTLIST_H
#define RAFTER_VPQ_CPU_SHORTLIST_H

#include <stdint.h>

struct candidate {
    double low, high; /* Equal once the score is exact. */
    int64_t item;
};

struct shortlist {
    struct candidate *candidates; /* [shortlist_room(wanted)] */
    int64_t wanted, count;
    double bound; /* No greater score is wanted. It starts infinite. */
    double (*score)(void *context, int64_t item);
    void *context;
};

static inline int64_t shortlist_room(int64_t wanted)
{
    return 2 * wanted + 16;
}

void vpq_shortlist_trim(struct shortlist *list);

static inline void shortlist_offer(struct shortlist *list, struct candidate candidate)
{
    list->candidates[list->count++] = candidate;
    if (list->count == shortlist_room(list->wanted))
        vpq_shortlist_trim(list);
}

/* Leaves at most wanted candidates, exact, and ordered by score and then by item. */
void vpq_shortlist_finish(struct shortlist *list);

#endif
