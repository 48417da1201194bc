/* Runs an add on the CPU: sorts each table's entries, sums the segments of its hot rows, then
 * writes its rows. How the work is dealt out never changes the order of a sum. */
#include "core/alloc.h"
#include "core/arith.h"
#include "index/cpu.h"
#include "index/cpu_kernels.h"

#include <stdlib.h>

/* A pass writes one stream for each digit, and their cache lines must fit in L2. */
enum { MAX_DIGIT_BITS = 11 };

struct table {
    struct entry *entries;
    int64_t entry_count; /* Less than the indices if some are out of range. */
    char *segment_sums;
};

struct add {
    const struct index_problem *problem;
    const struct index_cpu_kernels *kernels;
    struct table *tables;
    bool large;
};

static int64_t row_elements(const struct index_group *group)
{
    return group->row_bytes / (int64_t)rafter_dtype_size(group->dtype);
}

static int64_t count_segments(const struct index_group *group)
{
    return group->indices.count / SEGMENT_ENTRIES;
}

/* The entries, and as many again for the sort. */
static int64_t entries_bytes(const struct index_group *group)
{
    return round_up(2 * group->indices.count * (int64_t)sizeof(struct entry), SCRATCH_ALIGNMENT);
}

int64_t index_add_cpu_scratch(const struct index_group *group, bool accumulate)
{
    (void)accumulate;
    return entries_bytes(group) +
           round_up(count_segments(group) * row_elements(group) * sum_bytes(group->dtype),
                    SCRATCH_ALIGNMENT);
}

static void sort_by_digit(const struct entry *from, struct entry *to, int64_t count, int shift,
                          int bits)
{
    uint32_t places[1 << MAX_DIGIT_BITS];
    const uint32_t mask = (1U << bits) - 1;
    memset(places, 0, sizeof *places << bits);
    for (int64_t i = 0; i < count; i++)
        places[from[i].row >> shift & mask]++;
    for (uint32_t digit = 0, place = 0; digit <= mask; digit++) {
        const uint32_t entries = places[digit];
        places[digit] = place;
        place += entries;
    }
    for (int64_t i = 0; i < count; i++)
        to[places[from[i].row >> shift & mask]++] = from[i];
}

static int64_t one_part(const struct index_group *group)
{
    return group->indices.count > 0;
}

static void sort_table(void *context, int64_t g, int64_t part, int64_t parts)
{
    (void)part, (void)parts;
    const struct add *add = context;
    const struct index_vector indices = add->problem->groups[g].indices;
    struct entry *entries = add->tables[g].entries;
    struct entry *spare = entries + indices.count;
    int64_t count = 0;
    bool sorted = true;
    for (int64_t i = 0, previous = 0; i < indices.count; i++) {
        const int64_t index = index_at(&indices, i);
        if (!in_table(&indices, index))
            continue;
        sorted &= index >= previous;
        previous = index;
        entries[count++] = (struct entry){(uint32_t)index, (uint32_t)i};
    }
    const int bits = bits_below(indices.rows);
    const int passes = sorted ? 0 : (int)ceil_div(bits, MAX_DIGIT_BITS);
    for (int pass = 0; pass < passes; pass++) {
        const int digit_bits = (int)ceil_div(bits, passes);
        struct entry *ordered = spare;
        sort_by_digit(entries, ordered, count, pass * digit_bits, digit_bits);
        spare = entries;
        entries = ordered;
    }
    add->tables[g].entries = entries;
    add->tables[g].entry_count = count;
}

/* Walks a row's columns, a strip at a time. */
struct strips {
    const struct index_group *group;
    const struct table *table;
    bool bypass;
    int64_t column;
    struct row_cursor cursor;
    int64_t from_offsets[STRIP_ELEMENTS], to_offsets[STRIP_ELEMENTS];
};

static void begin_strips(struct strips *strips, const struct add *add, int64_t g)
{
    strips->group = &add->problem->groups[g];
    strips->table = &add->tables[g];
    strips->bypass = add->large && suits_bypass(strips->group);
    strips->column = 0;
    strips->cursor = (struct row_cursor){0};
}

static bool next_strip(struct strips *strips, struct strip *strip)
{
    const struct index_group *group = strips->group;
    const int64_t element = (int64_t)rafter_dtype_size(group->dtype);
    const int64_t columns = row_elements(group);
    if (strips->column == columns)
        return false;
    *strip = (struct strip){
        .entries = strips->table->entries,
        .entry_count = strips->table->entry_count,
        .from = group->from,
        .to = group->to,
        .from_stride = group->from_stride,
        .to_stride = group->to_stride,
        .width = min64(STRIP_ELEMENTS, columns - strips->column),
        .bypass = strips->bypass,
        .segment_stride = columns * sum_bytes(group->dtype),
    };
    if (strip->entry_count > 0)
        strip->segment_sums =
            strips->table->segment_sums + strips->column * sum_bytes(group->dtype);
    if (group->axis_count == 0) {
        strip->from = strip->entry_count > 0 ? strip->from + strips->column * element : NULL;
        strip->to += strips->column * element;
        strip->look = lookahead_for(strip->width * element);
    } else {
        for (int64_t i = 0; i < strip->width; i++) {
            const int64_t in_run = (strips->column + i) * element % group->run_bytes;
            strips->from_offsets[i] = strips->cursor.from + in_run;
            strips->to_offsets[i] = strips->cursor.to + in_run;
            if (in_run + element == group->run_bytes)
                next_run(group, &strips->cursor);
        }
        strip->from_offsets = strips->from_offsets;
        strip->to_offsets = strips->to_offsets;
    }
    strips->column += strip->width;
    return true;
}

static int64_t count_segment_parts(const struct index_group *group)
{
    return min64(count_segments(group),
                 ceil_div(group->indices.count * group->row_bytes, TASK_BYTES));
}

static void sum_segments(void *context, int64_t g, int64_t part, int64_t parts)
{
    const struct add *add = context;
    const struct index_group *group = &add->problem->groups[g];
    const struct table *table = &add->tables[g];
    const int64_t segments = count_segments(group);
    for (int64_t i = segments * part / parts; i < segments * (part + 1) / parts; i++) {
        if (!segment_is_one_run(table->entries, table->entry_count, i))
            continue;
        struct strips strips;
        begin_strips(&strips, add, g);
        for (struct strip strip; next_strip(&strips, &strip);)
            add->kernels->of[group->dtype].sum_segment(&strip, i);
    }
}

/* The first entry for which entry_weight times its place, plus row_weight times its row, reaches
 * the goal. */
static int64_t find_entry(const struct table *table, int entry_weight, int row_weight, int64_t goal)
{
    int64_t low = 0;
    for (int64_t high = table->entry_count; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (entry_weight * middle + row_weight * (int64_t)table->entries[middle].row >= goal)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Parts have equal shares of the entries plus the rows to be zeroed, but never share a row. */
static int64_t first_row(const struct add *add, int64_t g, int64_t part, int64_t parts)
{
    const struct table *table = &add->tables[g];
    const int64_t rows = add->problem->groups[g].indices.rows;
    const int row_weight = !add->problem->accumulate;
    const int64_t goal = (table->entry_count + row_weight * rows) * part / parts;
    const int64_t entry = find_entry(table, 1, row_weight, goal);
    const int64_t after_previous = entry > 0 ? (int64_t)table->entries[entry - 1].row + 1 : 0;
    return max64(after_previous, goal - entry);
}

static int64_t count_parts(const struct index_group *group, int64_t zeroed_rows)
{
    const int64_t bytes = (group->indices.count + zeroed_rows) * group->row_bytes;
    return min64(group->indices.rows, ceil_div(bytes, TASK_BYTES));
}

static int64_t count_overwriting_parts(const struct index_group *group)
{
    return count_parts(group, group->indices.rows);
}

static int64_t count_accumulating_parts(const struct index_group *group)
{
    return count_parts(group, 0);
}

static void sum_rows(void *context, int64_t g, int64_t part, int64_t parts)
{
    const struct add *add = context;
    const int64_t begin = first_row(add, g, part, parts);
    const int64_t end = first_row(add, g, part + 1, parts);
    const int64_t entry = find_entry(&add->tables[g], 0, 1, begin);
    struct strips strips;
    begin_strips(&strips, add, g);
    for (struct strip strip; begin < end && next_strip(&strips, &strip);)
        add->kernels->of[strips.group->dtype].sum_rows(&strip, entry, begin, end,
                                                       add->problem->accumulate);
}

static rafter_status run(struct add *add, char *scratch, int64_t *first_tasks)
{
    const struct index_problem *problem = add->problem;
    for (int64_t g = 0; g < problem->count; g++) {
        const struct index_group *group = &problem->groups[g];
        add->tables[g] = (struct table){0};
        if (group->indices.count == 0)
            continue;
        add->tables[g].entries = (struct entry *)scratch;
        add->tables[g].segment_sums = scratch + entries_bytes(group);
        scratch += index_add_cpu_scratch(group, problem->accumulate);
    }
    for_each_part(problem, first_tasks, (struct group_loop){one_part, sort_table, add});
    for_each_part(problem, first_tasks,
                  (struct group_loop){count_segment_parts, sum_segments, add});
    for_each_part(problem, first_tasks,
                  (struct group_loop){problem->accumulate ? count_accumulating_parts
                                                          : count_overwriting_parts,
                                      sum_rows, add});
    for (int64_t g = 0; g < problem->count; g++)
        if (add->tables[g].entry_count < problem->groups[g].indices.count)
            return report_bad_index(problem, FAULT_ADD_INDEX);
    return RAFTER_OK;
}

rafter_status index_add_cpu(const rafter_queue *queue, const struct index_problem *problem,
                            char *scratch)
{
    struct add add = {problem, CPU_TABLE_FOR(index_cpu_kernels, queue->cpu_path),
                      host_alloc((size_t)problem->count, sizeof *add.tables),
                      !problem->accumulate && output_is_large(problem, true)};
    int64_t *first_tasks = host_alloc((size_t)problem->count, sizeof *first_tasks);
    const rafter_status status =
        add.tables && first_tasks ? run(&add, scratch, first_tasks) : RAFTER_ERROR_MEMORY;
    free(add.tables);
    free(first_tasks);
    return status;
}
