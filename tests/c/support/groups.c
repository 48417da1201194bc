#include "groups.h"

#include "numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static double random_fraction(void)
{
    return (double)(random_bits() >> 11) * 0x1p-53;
}

static int64_t draw_index(const struct group_spec *spec, int64_t position, int64_t previous)
{
    switch (spec->pattern) {
    case SORTED:
        return position * spec->rows / spec->count;
    case DESCENDING:
        return spec->rows - 1 - position * spec->rows / spec->count;
    case EQUAL:
        return position ? previous : random_below(spec->rows);
    case SKEWED:
        return (int64_t)pow((double)spec->rows, pow(random_fraction(), 2)) - 1;
    case RUNS:
        return min64(previous + (random_below(1 + previous * 37 % 300) ? 0 : 1 + random_below(9)),
                     spec->rows - 1);
    default:
        return random_below(spec->rows);
    }
}

static void fill_numbers(const struct array *array, int64_t elements, bool fractions)
{
    for (int64_t i = 0; i < elements; i++)
        number_store(array->view.dtype, array_at(array, i),
                     fractions ? 2 * random_fraction() - 1 : (double)(random_below(15) - 7));
}

void set_index(struct call *call, int64_t group, int64_t position, int64_t value)
{
    struct group *own = &call->groups[group];
    own->index_values[position] = value;
    /* The hosts that Rafter runs on are little-endian. */
    memcpy(array_at(&own->indices, position), &value, rafter_dtype_size(own->spec.index_dtype));
}

static void make_group(struct call *call, int64_t g, struct group_spec spec)
{
    struct group *group = &call->groups[g];
    spec.dtype = spec.dtype ? spec.dtype : RAFTER_FLOAT32;
    spec.index_dtype = spec.index_dtype ? spec.index_dtype : RAFTER_INT32;
    *group = (struct group){.spec = spec, .width = 1};
    int64_t shape[RAFTER_MAX_RANK] = {call->operation == SELECT ? spec.rows : spec.count};
    for (int64_t i = 0; i < spec.row_rank; i++)
        group->width *= shape[i + 1] = spec.row_shape[i];
    group->from = array_make(spec.dtype, spec.row_rank + 1, shape, spec.from_layout);
    shape[0] = call->operation == SELECT ? spec.count : spec.rows;
    group->to = array_make(spec.dtype, spec.row_rank + 1, shape, spec.to_layout);
    group->indices = array_make(spec.index_dtype, 1, &spec.count, spec.index_layout);
    group->index_values = zeroed((size_t)spec.count, sizeof(int64_t));
    for (int64_t i = 0; i < spec.count && spec.rows > 0; i++)
        set_index(call, g, i, draw_index(&spec, i, i ? group->index_values[i - 1] : 0));
    if (call->operation != SELECT)
        fill_numbers(&group->from, spec.count * group->width, spec.fractions);
    if (call->operation == ACCUMULATE)
        fill_numbers(&group->to, spec.rows * group->width, spec.fractions);
    call->from[g] = group->from.view;
    call->indices[g] = group->indices.view;
    call->to[g] = group->to.view;
}

struct call call_make(enum operation operation, int64_t count, const struct group_spec *specs)
{
    struct call call = {.operation = operation,
                        .count = count,
                        .groups = zeroed((size_t)count, sizeof *call.groups),
                        .from = zeroed((size_t)count, sizeof *call.from),
                        .indices = zeroed((size_t)count, sizeof *call.indices),
                        .to = zeroed((size_t)count, sizeof *call.to)};
    for (int64_t g = 0; g < count; g++)
        make_group(&call, g, specs[g]);
    return call;
}

void call_free(struct call *call)
{
    for (struct group *group = call->groups; group < call->groups + call->count; group++) {
        array_free(&group->from);
        array_free(&group->indices);
        array_free(&group->to);
        free(group->index_values);
    }
    array_free(&call->own_scratch);
    free(call->groups);
    free(call->from);
    free(call->indices);
    free(call->to);
}

static rafter_group_index_add_args add_args_of(const struct call *call)
{
    return (rafter_group_index_add_args){sizeof(rafter_group_index_add_args),
                                         call->count,
                                         call->from,
                                         call->indices,
                                         call->to,
                                         call->operation == ACCUMULATE,
                                         call->scratch,
                                         call->scratch_bytes};
}

void call_make_scratch(struct call *call)
{
    const rafter_group_index_add_args args = add_args_of(call);
    assert_ok(rafter_group_index_add_scratch(test_queue, &args, &call->scratch_bytes));
    call->own_scratch = array_make_scratch(call->scratch_bytes);
    call->scratch = call->own_scratch.view.data;
}

void call_upload(const struct call *call)
{
    for (const struct group *group = call->groups; group < call->groups + call->count; group++) {
        array_upload(&group->from);
        array_upload(&group->indices);
        array_upload(&group->to);
    }
}

rafter_status call_enqueue(const struct call *call, const rafter_queue *queue)
{
    const rafter_group_index_select_args select = {sizeof select, call->count, call->from,
                                                   call->indices, call->to};
    const rafter_group_index_add_args add = add_args_of(call);
    return call->operation == SELECT ? rafter_group_index_select(queue, &select)
                                     : rafter_group_index_add(queue, &add);
}

rafter_status call_run(const struct call *call)
{
    call_upload(call);
    const rafter_status status = call_enqueue(call, test_queue);
    return status != RAFTER_OK ? status : rafter_queue_wait(test_queue);
}

static bool is_row(const struct group *group, int64_t index)
{
    return index >= 0 && index < group->spec.rows;
}

static void expect_select(struct group *group)
{
    const size_t size = rafter_dtype_size(group->spec.dtype);
    for (int64_t i = 0; i < group->spec.count; i++)
        for (int64_t j = 0; j < group->width; j++) {
            char *to = array_at(&group->to, i * group->width + j);
            if (is_row(group, group->index_values[i]))
                memcpy(to, array_at(&group->from, group->index_values[i] * group->width + j), size);
            else
                memset(to, 0, size);
        }
}

struct exact_sum {
    double value, magnitude, terms;
};

static void add_term(struct exact_sum *sum, double term)
{
    *sum = (struct exact_sum){sum->value + term, sum->magnitude + fabs(term), sum->terms + 1};
}

/* One rounding to the type, after a sum in which each addition may be off by one rounding. */
static double allowed_error(const struct group_spec *spec, struct exact_sum sum)
{
    const double rounding = spec->dtype == RAFTER_FLOAT64 ? 0x1p-52 : 0x1p-24;
    const double summing = spec->fractions ? sum.terms * rounding * sum.magnitude : 0;
    return summing + number_spacing(spec->dtype, fabs(sum.value) + summing) / 2;
}

static void expect_add(struct group *group, bool accumulate, const char *found)
{
    const struct group_spec *spec = &group->spec;
    struct exact_sum *sums = zeroed((size_t)(spec->rows * group->width), sizeof *sums);
    for (int64_t i = 0; i < spec->count; i++)
        for (int64_t j = 0; j < group->width && is_row(group, group->index_values[i]); j++)
            add_term(&sums[group->index_values[i] * group->width + j],
                     number_load(spec->dtype, array_at(&group->from, i * group->width + j)));
    for (int64_t i = 0; i < spec->rows * group->width; i++) {
        char *twin = array_at(&group->to, i);
        if (sums[i].terms == 0) {
            if (!accumulate)
                memset(twin, 0, rafter_dtype_size(spec->dtype));
            continue;
        }
        if (accumulate)
            add_term(&sums[i], number_load(spec->dtype, twin));
        memcpy(twin, found + array_offset(&group->to, i), rafter_dtype_size(spec->dtype));
        const double result = number_load(spec->dtype, twin);
        if (!(fabs(result - sums[i].value) <= allowed_error(spec, sums[i])))
            fail_msg("%s row %" PRId64 " of %" PRId64 ", column %" PRId64 " of %" PRId64
                     " is %.17g, but its %.0f terms sum to %.17g",
                     rafter_dtype_name(spec->dtype), i / group->width, spec->rows, i % group->width,
                     group->width, result, sums[i].terms, sums[i].value);
    }
    free(sums);
}

void call_check(struct call *call)
{
    for (struct group *group = call->groups; group < call->groups + call->count; group++) {
        char *found = array_download(&group->to);
        if (call->operation == SELECT)
            expect_select(group);
        else
            expect_add(group, call->operation == ACCUMULATE, found);
        for (size_t i = 0; i < group->to.bytes; i++)
            if (found[i] != group->to.host[i])
                fail_msg("byte %zu of group %td is wrong (%" PRId64 " rows, %" PRId64
                         " indices, width %" PRId64 ")",
                         i, group - call->groups, group->spec.rows, group->spec.count,
                         group->width);
        free(found);
        if (!array_is_unchanged(&group->from) || !array_is_unchanged(&group->indices))
            fail_msg("an input of group %td was written", group - call->groups);
    }
}

void check_groups(enum operation operation, int64_t count, const struct group_spec *specs)
{
    struct call call = call_make(operation, count, specs);
    assert_ok(call_run(&call));
    call_check(&call);
    call_free(&call);
}
