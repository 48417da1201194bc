/* Sums gradient rows on the CPU, each table row by one thread and in the order of its entries.
 *
 * The functions take the type as a constant and are always inlined, so each table entry below is
 * a loop for one type. Bound by memory latency for narrow rows, and by bandwidth for wide ones. */
#include "index/cpu_kernels.h"

#include "core/arith.h"
#include "core/element.h"

union sums {
    _Alignas(CACHE_LINE_BYTES) float narrow[STRIP_ELEMENTS];
    double wide[STRIP_ELEMENTS];
};

INLINE size_t sums_bytes(rafter_dtype dtype, const struct strip *strip)
{
    return (size_t)strip->width * (dtype == RAFTER_FLOAT64 ? sizeof(double) : sizeof(float));
}

INLINE void add_element(rafter_dtype dtype, union sums *sums, int64_t i, const char *from,
                        bool first)
{
    if (dtype == RAFTER_FLOAT64)
        sums->wide[i] = (first ? 0 : sums->wide[i]) + load_double(from);
    else
        sums->narrow[i] = (first ? 0 : sums->narrow[i]) + load_float(dtype, from);
}

/* The first row replaces the sums, which spares clearing them. */
INLINE void add_row(rafter_dtype dtype, union sums *restrict sums, const char *restrict row,
                    const int64_t *offsets, int64_t width, bool first)
{
    if (offsets)
        for (int64_t i = 0; i < width; i++)
            add_element(dtype, sums, i, row + offsets[i], first);
    else
        for (int64_t i = 0; i < width; i++)
            add_element(dtype, sums, i, row + i * element_bytes(dtype), first);
}

INLINE void store_element(rafter_dtype dtype, char *to, const union sums *sums, int64_t i)
{
    if (dtype == RAFTER_FLOAT64)
        memcpy(to, &sums->wide[i], sizeof(double));
    else
        store_float(dtype, to, sums->narrow[i]);
}

INLINE void store_row(rafter_dtype dtype, char *restrict row, const int64_t *offsets, int64_t width,
                      const union sums *restrict sums)
{
    if (offsets)
        for (int64_t i = 0; i < width; i++)
            store_element(dtype, row + offsets[i], sums, i);
    else
        for (int64_t i = 0; i < width; i++)
            store_element(dtype, row + i * element_bytes(dtype), sums, i);
}

INLINE void write_row(rafter_dtype dtype, const struct strip *strip, char *row,
                      const union sums *sums)
{
    if (!strip->bypass) {
        store_row(dtype, row, strip->to_offsets, strip->width, sums);
        return;
    }
    _Alignas(CACHE_LINE_BYTES) char halves[STRIP_ELEMENTS * sizeof(uint16_t)];
    const bool rounds = element_bytes(dtype) == sizeof(uint16_t);
    if (rounds)
        store_row(dtype, halves, NULL, strip->width, sums);
    bypass_copy(row, rounds ? halves : (const char *)sums, strip->width * element_bytes(dtype));
}

INLINE void zero_rows(rafter_dtype dtype, const struct strip *strip, int64_t begin, int64_t end)
{
    for (int64_t row = begin; row < end; row++) {
        char *to = strip->to + row * strip->to_stride;
        if (strip->bypass)
            bypass_zero(to, strip->width * element_bytes(dtype));
        else if (!strip->to_offsets)
            memset(to, 0, (size_t)(strip->width * element_bytes(dtype)));
        else
            for (int64_t i = 0; i < strip->width; i++)
                memset(to + strip->to_offsets[i], 0, (size_t)element_bytes(dtype));
    }
}

INLINE void add_entry(rafter_dtype dtype, const struct strip *strip, union sums *sums,
                      int64_t entry, bool first)
{
    const int64_t ahead = min64(entry + strip->look.rows, strip->entry_count - 1);
    prefetch_to_l2(strip->from + strip->entries[ahead].position * strip->from_stride,
                   strip->look.bytes);
    add_row(dtype, sums, strip->from + strip->entries[entry].position * strip->from_stride,
            strip->from_offsets, strip->width, first);
}

INLINE void sum_segment(rafter_dtype dtype, const struct strip *strip, int64_t segment)
{
    union sums sums;
    add_entry(dtype, strip, &sums, segment * SEGMENT_ENTRIES, true);
    for (int64_t i = 1; i < SEGMENT_ENTRIES; i++)
        add_entry(dtype, strip, &sums, segment * SEGMENT_ENTRIES + i, false);
    memcpy(strip->segment_sums + segment * strip->segment_stride, &sums, sums_bytes(dtype, strip));
}

/* Sums the run that starts at this entry, and returns its end. Its whole segments come last, so
 * that no single row is added to a sum far larger than itself. */
INLINE int64_t sum_run(rafter_dtype dtype, const struct strip *strip, union sums *sums,
                       int64_t entry)
{
    const struct entry *entries = strip->entries;
    const uint32_t row = entries[entry].row;
    const int64_t first_segment = entry / SEGMENT_ENTRIES + 1;
    int64_t segments = 0;
    add_entry(dtype, strip, sums, entry++, true);
    while (entry < strip->entry_count && entries[entry].row == row) {
        if (entry % SEGMENT_ENTRIES == 0 &&
            segment_is_one_run(entries, strip->entry_count, entry / SEGMENT_ENTRIES)) {
            entry += SEGMENT_ENTRIES;
            segments++;
        } else {
            add_entry(dtype, strip, sums, entry++, false);
        }
    }
    for (int64_t i = first_segment; i < first_segment + segments; i++)
        add_row(dtype == RAFTER_FLOAT64 ? RAFTER_FLOAT64 : RAFTER_FLOAT32, sums,
                strip->segment_sums + i * strip->segment_stride, NULL, strip->width, false);
    return entry;
}

INLINE void sum_rows(rafter_dtype dtype, const struct strip *given, int64_t entry, int64_t next_row,
                     int64_t end_row, bool accumulate)
{
    /* A copy that no store can alias stays in registers. */
    const struct strip strip = *given;
    union sums sums;
    while (entry < strip.entry_count && strip.entries[entry].row < end_row) {
        const int64_t row = strip.entries[entry].row;
        char *to = strip.to + row * strip.to_stride;
        entry = sum_run(dtype, &strip, &sums, entry);
        if (accumulate)
            add_row(dtype, &sums, to, strip.to_offsets, strip.width, false);
        else
            zero_rows(dtype, &strip, next_row, row);
        write_row(dtype, &strip, to, &sums);
        next_row = row + 1;
    }
    if (!accumulate)
        zero_rows(dtype, &strip, next_row, end_row);
    if (strip.bypass)
        bypass_finish();
}

#define SUM_FUNCTIONS(dtype, segment_name, rows_name)                                              \
    static void segment_name(const struct strip *strip, int64_t segment)                           \
    {                                                                                              \
        sum_segment(dtype, strip, segment);                                                        \
    }                                                                                              \
    static void rows_name(const struct strip *strip, int64_t entry, int64_t first_row,             \
                          int64_t end_row, bool accumulate)                                        \
    {                                                                                              \
        sum_rows(dtype, strip, entry, first_row, end_row, accumulate);                             \
    }

SUM_FUNCTIONS(RAFTER_FLOAT16, sum_segment_float16, sum_rows_float16)
SUM_FUNCTIONS(RAFTER_BFLOAT16, sum_segment_bfloat16, sum_rows_bfloat16)
SUM_FUNCTIONS(RAFTER_FLOAT32, sum_segment_float32, sum_rows_float32)
SUM_FUNCTIONS(RAFTER_FLOAT64, sum_segment_float64, sum_rows_float64)

const struct index_cpu_kernels CPU_TABLE(index_cpu_kernels) = {{
    [RAFTER_FLOAT16] = {sum_segment_float16, sum_rows_float16},
    [RAFTER_BFLOAT16] = {sum_segment_bfloat16, sum_rows_bfloat16},
    [RAFTER_FLOAT32] = {sum_segment_float32, sum_rows_float32},
    [RAFTER_FLOAT64] = {sum_segment_float64, sum_rows_float64},
}};
