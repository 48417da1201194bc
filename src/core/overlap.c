#include "core/overlap.h"

#include "core/alloc.h"
#include "core/arith.h"
#include "core/array.h"
#include "core/error.h"

#include <stdlib.h>

/* Bytes that an array certainly touches: runs of width bytes, pitch apart, from start to end.
 * A contiguous array is one run, with pitch 0. */
struct footprint {
    int64_t start, end, width, pitch;
    struct array_name name;
};

struct step {
    int64_t stride, length;
};

/* The array's axes that are longer than 1, by rising stride in bytes. Returns their number, and
 * moves *start to the lowest address. */
static int sorted_steps(const rafter_array *array, struct step *steps, int64_t *start)
{
    const int64_t element = (int64_t)rafter_dtype_size(array->dtype);
    int count = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->shape[axis] == 1)
            continue;
        const int64_t stride = array->strides[axis] * element;
        *start += min64(0, stride * (array->shape[axis] - 1));
        int at = count++;
        for (; at > 0 && steps[at - 1].stride > abs64(stride); at--)
            steps[at] = steps[at - 1];
        steps[at] = (struct step){abs64(stride), array->shape[axis]};
    }
    return count;
}

/* Returns whether the array was seen to touch some byte twice. */
static bool find_footprint(const rafter_array *array, struct footprint *print)
{
    struct step steps[RAFTER_MAX_RANK];
    print->start = (int64_t)(intptr_t)array->data;
    const int count = sorted_steps(array, steps, &print->start);
    bool repeats = false;
    int at = 0;
    print->width = (int64_t)rafter_dtype_size(array->dtype);
    for (; at < count && steps[at].stride <= print->width; at++) {
        repeats |= steps[at].stride < print->width;
        print->width += steps[at].stride * (steps[at].length - 1);
    }
    print->pitch = at < count ? steps[at].stride : 0;
    int64_t runs = 1;
    for (; at < count && steps[at].stride == print->pitch * runs; at++)
        runs *= steps[at].length;
    print->end = print->start + (runs - 1) * print->pitch + print->width;
    return repeats;
}

/* Whether any of the bytes from start to end lies in the footprint. */
static bool touches(const struct footprint *print, int64_t start, int64_t end)
{
    start = max64(start, print->start);
    end = min64(end, print->end);
    if (start >= end || print->pitch == 0)
        return start < end;
    const int64_t phase = (start - print->start) % print->pitch;
    return phase < print->width || end - start > print->pitch - phase;
}

/* With equal pitches the pattern repeats, so a footprint's first run speaks for the others. */
static bool overlaps(const struct footprint *a, const struct footprint *b)
{
    return touches(a, b->start, b->start + b->width) || touches(b, a->start, a->start + a->width);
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
};

/* Compares print with the outputs before position limit. */
static rafter_status check_against(const struct outputs *outputs, int64_t limit,
                                   const struct footprint *print)
{
    for (int64_t i = limit - 1; i >= 0 && outputs->reach[i] > print->start; i--)
        if (overlaps(&outputs->prints[i], print))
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
        if (array_elements(&list->arrays[i]) == 0)
            continue;
        struct footprint *print = &outputs->prints[outputs->count++];
        print->name = name_in(list, i);
        if (find_footprint(&list->arrays[i], print))
            return REFUSE("%s has strides that put several elements in one place, but an output "
                          "needs a place for each",
                          name_text(print->name).chars);
    }
    return RAFTER_OK;
}

static rafter_status check_outputs(struct outputs *outputs)
{
    struct footprint *prints = outputs->prints;
    qsort(prints, (size_t)outputs->count, sizeof *prints, by_start);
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

static rafter_status check_inputs(const struct array_list *list, const struct outputs *outputs)
{
    for (int64_t i = 0; i < length_of(list); i++) {
        if (array_elements(&list->arrays[i]) == 0)
            continue;
        struct footprint print = {.name = name_in(list, i)};
        find_footprint(&list->arrays[i], &print);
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

rafter_status check_overlap(const struct array_list *lists, int list_count)
{
    size_t written = 0;
    for (int i = 0; i < list_count; i++)
        written += lists[i].written ? (size_t)length_of(&lists[i]) : 0;
    struct outputs outputs = {.prints = host_alloc(written, sizeof *outputs.prints),
                              .reach = host_alloc(written, sizeof *outputs.reach)};
    const rafter_status status = outputs.prints && outputs.reach
                                     ? check_lists(lists, list_count, &outputs)
                                     : RAFTER_ERROR_MEMORY;
    free(outputs.prints);
    free(outputs.reach);
    return status;
}
