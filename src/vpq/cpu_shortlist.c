#include "vpq/cpu_shortlist.h"

#include <stdbool.h>

static bool precedes(const struct candidate *a, const struct candidate *b)
{
    return (a->high < b->high) | ((a->high == b->high) & (a->item < b->item));
}

/* Moves one candidate to its place in the order, with those that precede it before it. */
static int64_t partition(struct candidate *candidates, int64_t count)
{
    /* A scattered pivot keeps ordered input from being the worst case. */
    const uint32_t hash = (uint32_t)(candidates[0].item + count) * 0x9e3779b1U;
    const int64_t chosen = hash * count >> 32;
    const struct candidate pivot = candidates[chosen];
    candidates[chosen] = candidates[count - 1];
    int64_t place = 0;
    for (int64_t i = 0; i < count - 1; i++) {
        const struct candidate next = candidates[i];
        candidates[i] = candidates[place];
        candidates[place] = next;
        place += precedes(&next, &pivot);
    }
    candidates[count - 1] = candidates[place];
    candidates[place] = pivot;
    return place;
}

static void place_nth(struct candidate *candidates, int64_t count, int64_t n)
{
    for (int64_t first = 0, end = count; end - first > 1;) {
        const int64_t place = first + partition(candidates + first, end - first);
        if (place >= n)
            end = place;
        if (place <= n)
            first = place + 1;
    }
}

static void sort(struct candidate *candidates, int64_t count)
{
    while (count > 1) {
        const int64_t before = partition(candidates, count);
        const int64_t after = count - before - 1;
        /* Only the shorter side recurses, which bounds the depth. */
        if (before < after) {
            sort(candidates, before);
            candidates += before + 1;
            count = after;
        } else {
            sort(candidates + before + 1, after);
            count = before;
        }
    }
}

static void drop_beaten(struct shortlist *list)
{
    if (list->count <= list->wanted)
        return;
    place_nth(list->candidates, list->count, list->wanted - 1);
    list->bound = list->candidates[list->wanted - 1].high;
    int64_t kept = list->wanted;
    for (int64_t i = kept; i < list->count; i++)
        if (list->candidates[i].low <= list->bound)
            list->candidates[kept++] = list->candidates[i];
    list->count = kept;
}

static void settle(struct shortlist *list)
{
    for (int64_t i = 0; i < list->count; i++) {
        struct candidate *candidate = &list->candidates[i];
        if (candidate->low != candidate->high)
            candidate->low = candidate->high = list->score(list->context, candidate->item);
    }
    drop_beaten(list);
    if (list->count > list->wanted)
        list->count = list->wanted;
}

void vpq_shortlist_trim(struct shortlist *list)
{
    drop_beaten(list);
    if (2 * list->count > list->wanted + shortlist_room(list->wanted))
        settle(list);
}

void vpq_shortlist_finish(struct shortlist *list)
{
    drop_beaten(list);
    settle(list);
    sort(list->candidates, list->count);
}
