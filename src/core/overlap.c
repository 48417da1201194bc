#include "core/overlap.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/array.h"
#include "core/error.h"

#include <stdlib.h>

struct step {
    int64_t stride, length;
};

/* Runs of width bytes, one at start plus each sum of multiples of the strides. Strides are in
 * bytes, and rise. There is room for the steps of two arrays. */
struct pattern {
    int64_t start, end, width;
    int count;
    struct step steps[2 * RAFTER_MAX_RANK];
};

static int64_t extent_of(struct step step)
{
    return step.stride * (step.length - 1);
}

static int64_t gcd(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static inline void add_step(struct pattern *pattern, struct step step)
{
    int at = pattern->count++;
    for (; at > 0 && pattern->steps[at - 1].stride > step.stride; at--)
        pattern->steps[at] = pattern->steps[at - 1];
    pattern->steps[at] = step;
    pattern->end += extent_of(step);
}

/* Returns whether the array has any elements. */
static inline bool find_pattern(const rafter_array *array, struct pattern *pattern)
{
    pattern->width = (int64_t)rafter_dtype_size(array->dtype);
    pattern->start = (int64_t)(intptr_t)array->data;
    pattern->end = pattern->start + pattern->width;
    pattern->count = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->shape[axis] == 0)
            return false;
        if (array->shape[axis] == 1)
            continue;
        const int64_t stride = array->strides[axis] * pattern->width;
        const int64_t back = min64(0, stride * (array->shape[axis] - 1));
        pattern->start += back;
        pattern->end += back;
        add_step(pattern, (struct step){abs64(stride), array->shape[axis]});
    }
    return true;
}

/* Describes the same bytes with fewer steps, by joining those that leave no gap. */
static inline void simplify(struct pattern *pattern)
{
    int at = 0;
    for (; at < pattern->count && pattern->steps[at].stride <= pattern->width; at++)
        pattern->width += extent_of(pattern->steps[at]);
    int kept = 0;
    for (; at < pattern->count; at++) {
        const struct step step = pattern->steps[at];
        struct step *last = &pattern->steps[kept > 0 ? kept - 1 : 0];
        if (kept > 0 && step.stride <= last->stride * last->length &&
            step.stride % last->stride == 0)
            last->length += extent_of(step) / last->stride;
        else
            pattern->steps[kept++] = step;
    }
    pattern->count = kept;
}

/* Whether the first count steps, which span that many bytes, cover the byte at offset. It tries
 * each multiple of the largest stride that leaves an offset within the span of the others. */
static bool covers(const struct step *steps, int count, int64_t span, int64_t offset,
                   int64_t *retries)
{
    if (count == 0)
        return true;
    const struct step top = steps[count - 1];
    span -= extent_of(top);
    const int64_t first = ceil_div(max64(offset - span + 1, 0), top.stride);
    int64_t last = min64(top.length - 1, offset / top.stride);
    if (count > 1 && first < last) {
        /* A period of this stride is a whole number of the next, which can stand in for it until
         * they run out. So the work does not grow with the length of a slice. */
        const struct step next = steps[count - 2];
        const int64_t period = next.stride / gcd(top.stride, next.stride);
        last = min64(last, max64(offset - next.stride * next.length, 0) / top.stride + period);
    }
    for (int64_t i = first; i <= last && (i == first || --*retries >= 0); i++)
        if (covers(steps, count - 1, span, offset - i * top.stride, retries))
            return true;
    return false;
}

/* A pattern is the same read backwards. So a byte is in both if its distances from a's first byte
 * and from b's last add up to the distance between those, and such sums are a pattern too. */
static bool patterns_meet(const struct pattern *a, const struct pattern *b, int64_t *retries)
{
    if (a->start >= b->end || b->start >= a->end)
        return false;
    struct pattern sums = *a;
    sums.width += b->width - 1;
    sums.end += b->width - 1;
    for (int at = 0; at < b->count; at++)
        add_step(&sums, b->steps[at]);
    simplify(&sums);
    return covers(sums.steps, sums.count, sums.end - sums.start, b->end - 1 - a->start, retries);
}

/* Whether the first slice along a step shares a byte with a later one, with larger steps held. */
__attribute__((cold)) static bool slices_meet(const struct pattern *whole, int at, int64_t span,
                                              int64_t *retries)
{
    const struct step step = whole->steps[at];
    struct pattern first = *whole;
    first.count = at;
    first.end = first.start + span;
    struct pattern later = first;
    later.start += step.stride;
    later.end += step.stride;
    add_step(&later, (struct step){step.stride, step.length - 1});
    return patterns_meet(&first, &later, retries);
}

/* For a pattern that was not simplified, which would hide the answer. */
static bool meets_itself(const struct pattern *pattern, int64_t *retries)
{
    int64_t span = pattern->width;
    for (int at = 0; at < pattern->count; at++) {
        if (pattern->steps[at].stride < span && slices_meet(pattern, at, span, retries))
            return true;
        span += extent_of(pattern->steps[at]);
    }
    return false;
}

/* Runs of width bytes, pitch apart, from start to end, that hold all of an array. A contiguous
 * array is one run, with pitch 0. */
struct footprint {
    int64_t start, end, width, pitch;
    const rafter_array *loose; /* The array, if it does not fill the runs. */
    struct array_name name;
};

/* Any step could be the first that lies between runs. The one that leaves the most room beside a
 * run tells the most neighbours apart. */
static void enclose(const struct pattern *pattern, struct footprint *print)
{
    int64_t width = pattern->end - pattern->start;
    int64_t pitch = 0;
    int64_t most_room = -1;
    for (int at = pattern->count - 1; at >= 0; at--) {
        width -= extent_of(pattern->steps[at]);
        pitch = gcd(pitch, pattern->steps[at].stride);
        if (pitch / width > most_room) {
            most_room = pitch / width;
            print->width = width;
            print->pitch = pitch;
        }
    }
}

/* Simplifies the array's pattern. */
static inline void find_footprint(const rafter_array *array, struct pattern *pattern,
                                  struct footprint *print)
{
    simplify(pattern);
    print->start = pattern->start;
    print->end = pattern->end;
    print->width = pattern->width;
    print->pitch = pattern->count > 0 ? pattern->steps[0].stride : 0;
    print->loose = pattern->count > 1 ? array : NULL;
    if (print->loose)
        enclose(pattern, print);
}

static void pattern_within(const struct footprint *print, struct pattern *pattern)
{
    if (print->loose) {
        find_pattern(print->loose, pattern);
        return;
    }
    *pattern = (struct pattern){
        .start = print->start, .end = print->start + print->width, .width = print->width};
    if (print->pitch > 0)
        add_step(pattern,
                 (struct step){print->pitch, (print->end - pattern->end) / print->pitch + 1});
}

/* Whether any of the bytes from start to end lies in the footprint. */
static bool touches(const struct footprint *print, int64_t start, int64_t end)
{
    start = max64(start, print->start);
    end = min64(end, print->end);
    if (start >= end || print->pitch == 0)
        return start < end;
    /* Column slices meet in their first row, which spares a division for each pair. */
    const int64_t offset = start - print->start;
    const int64_t phase = offset < print->pitch ? offset : offset % print->pitch;
    return phase < print->width || end - start > print->pitch - phase;
}

__attribute__((cold)) static bool contents_meet(const struct footprint *a,
                                                const struct footprint *b, int64_t *retries)
{
    struct pattern patterns[2];
    pattern_within(a, &patterns[0]);
    pattern_within(b, &patterns[1]);
    return patterns_meet(&patterns[0], &patterns[1], retries);
}

static inline bool overlaps(const struct footprint *a, const struct footprint *b, int64_t *retries)
{
    if (a->pitch != b->pitch && a->pitch != 0 && b->pitch != 0)
        return a->start < b->end && b->start < a->end && contents_meet(a, b, retries);
    /* With one pitch the runs repeat together, so a footprint's first speaks for the others. */
    if (!touches(a, b->start, b->start + b->width) && !touches(b, a->start, a->start + a->width))
        return false;
    return (!a->loose && !b->loose) || contents_meet(a, b, retries);
}

/* Whether next is a column slice to the right of last, in the matrix where first is. */
static bool stands_beside(const struct footprint *first, const struct footprint *last,
                          const struct footprint *next)
{
    return next->pitch == first->pitch && next->start >= last->start + last->width &&
           next->start + next->width <= first->start + first->pitch;
}

static int by_start(const void *a, const void *b)
{
    const int64_t left = ((const struct footprint *)a)->start;
    const int64_t right = ((const struct footprint *)b)->start;
    return (left > right) - (left < right);
}

/* The written footprints in order, and how far each reaches together with those before it. */
struct outputs {
    struct footprint *prints;
    int64_t *reach;
    int64_t count;
    int64_t retries; /* That the call has left. */
};

/* Compares print with the outputs before position limit. */
static rafter_status check_against(struct outputs *outputs, int64_t limit,
                                   const struct footprint *print)
{
    for (int64_t i = limit - 1; i >= 0 && outputs->reach[i] > print->start; i--)
        if (overlaps(&outputs->prints[i], print, &outputs->retries))
            return REFUSE("%s shares memory with %s, but an output needs its own",
                          name_text(outputs->prints[i].name).chars, name_text(print->name).chars);
    return RAFTER_OK;
}

static int64_t length_of(const struct array_list *list)
{
    return list->count == ONE_ARRAY ? 1 : list->count;
}

static struct array_name name_in(const struct array_list *list, int64_t i)
{
    return (struct array_name){list->argument, list->count == ONE_ARRAY ? -1 : i};
}

static rafter_status collect_outputs(const struct array_list *list, struct outputs *outputs)
{
    for (int64_t i = 0; i < length_of(list); i++) {
        struct pattern pattern;
        if (!find_pattern(&list->arrays[i], &pattern))
            continue;
        struct footprint *print = &outputs->prints[outputs->count++];
        print->name = name_in(list, i);
        if (meets_itself(&pattern, &outputs->retries))
            return REFUSE("%s has strides that put several elements in one place, but an output "
                          "needs a place for each",
                          name_text(print->name).chars);
        find_footprint(&list->arrays[i], &pattern, print);
    }
    return RAFTER_OK;
}

/* Slices of one matrix usually come in order already. */
static void sort_by_start(struct footprint *prints, int64_t count)
{
    for (int64_t i = 1; i < count; i++)
        if (prints[i].start < prints[i - 1].start) {
            qsort(prints, (size_t)count, sizeof *prints, by_start);
            return;
        }
}

static rafter_status check_outputs(struct outputs *outputs)
{
    struct footprint *prints = outputs->prints;
    sort_by_start(prints, outputs->count);
    /* Slices that stand side by side are known to be disjoint, which keeps this linear. */
    int64_t first_slice = 0;
    for (int64_t i = 0; i < outputs->count; i++) {
        if (i > 0 && !stands_beside(&prints[first_slice], &prints[i - 1], &prints[i]))
            first_slice = i;
        TRY(check_against(outputs, first_slice, &prints[i]));
        outputs->reach[i] = max64(prints[i].end, i > 0 ? outputs->reach[i - 1] : prints[i].end);
    }
    return RAFTER_OK;
}

static rafter_status check_inputs(const struct array_list *list, struct outputs *outputs)
{
    for (int64_t i = 0; i < length_of(list); i++) {
        struct pattern pattern;
        if (!find_pattern(&list->arrays[i], &pattern))
            continue;
        struct footprint print = {.name = name_in(list, i)};
        find_footprint(&list->arrays[i], &pattern, &print);
        int64_t low = 0;
        for (int64_t high = outputs->count; low < high;) {
            const int64_t middle = (low + high) / 2;
            if (outputs->prints[middle].start < print.end)
                low = middle + 1;
            else
                high = middle;
        }
        TRY(check_against(outputs, low, &print));
    }
    return RAFTER_OK;
}

static rafter_status check_lists(const struct array_list *lists, int list_count,
                                 struct outputs *outputs)
{
    for (int i = 0; i < list_count; i++)
        if (lists[i].written)
            TRY(collect_outputs(&lists[i], outputs));
    TRY(check_outputs(outputs));
    for (int i = 0; i < list_count; i++)
        if (!lists[i].written)
            TRY(check_inputs(&lists[i], outputs));
    return RAFTER_OK;
}

rafter_array scratch_view(void *data, size_t bytes)
{
    const int64_t length = bytes < ARRAY_MAX_BYTES ? (int64_t)bytes : ARRAY_MAX_BYTES;
    return rafter_array_view(data, RAFTER_CPU, RAFTER_UINT8, 1, (int64_t[]){data ? length : 0});
}

rafter_status check_overlap(const struct array_list *lists, int list_count)
{
    size_t written = 0;
    for (int i = 0; i < list_count; i++)
        written += lists[i].written ? (size_t)length_of(&lists[i]) : 0;
    struct outputs outputs = {.prints = host_alloc(written, sizeof *outputs.prints),
                              .reach = host_alloc(written, sizeof *outputs.reach),
                              .retries = OVERLAP_RETRIES};
    const rafter_status status = outputs.prints && outputs.reach
                                     ? check_lists(lists, list_count, &outputs)
                                     : RAFTER_ERROR_MEMORY;
    free(outputs.prints);
    free(outputs.reach);
    return status;
}
