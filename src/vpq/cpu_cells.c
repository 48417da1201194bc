/* Cells are the leaves of a k-d tree. Its cuts are rough, since they affect only speed. */
#include "vpq/cpu_cells.h"

#include "core/simd.h"

#include <string.h>

enum {
    /* A run of cells is ordered into this many buckets along one axis, and cut into FANOUT runs. */
    BUCKETS = 64,
    FANOUT = 3,
    /* Points that choose the axis. */
    VOTERS = 24,
    /* Placing a point takes about as long as this many multiply-adds. */
    POINT_WORK = 1024,
};

void vpq_cells_lay_out(struct cpu_cells *cells, struct arena *arena,
                       const struct vpq_kmeans *kmeans)
{
    *cells =
        (struct cpu_cells){.kmeans = kmeans, .count = ceil_div(kmeans->sample.rows, BATCH_POINTS)};
    if (kmeans->len > MAX_BOX_LEN)
        return;
    TAKE(arena, cells->points, kmeans->pieces * cells->count * BATCH_POINTS * kmeans->len);
    TAKE(arena, cells->rows, kmeans->pieces * cells->count * BATCH_POINTS);
    TAKE(arena, cells->boxes, kmeans->pieces * cells->count * 2 * kmeans->len);
}

void vpq_copy_point(const struct vpq_kmeans *kmeans, int64_t row, int64_t piece, float *to)
{
    const struct vpq_sample *sample = &kmeans->sample;
    const int64_t first = piece * kmeans->len;
    const int64_t real = min64(kmeans->len, sample->dim - first);
    int64_t i = 0;
    for (; i + 4 <= real; i += 4)
        memcpy(to + i, sample->values + row * sample->pitch + first + i, 4 * sizeof *to);
    for (; i < kmeans->len; i++)
        to[i] = i < real ? sample->values[row * sample->pitch + first + i] : 0;
}

struct sorter {
    int64_t len;
    float *points; /* In the order of the sample. */
    uint32_t *spare;
    uint8_t *keys;
};

static struct sorter lay_out(const struct cpu_cells *cells, struct arena *arena)
{
    const int64_t rows = cells->kmeans->sample.rows;
    struct sorter sorter = {.len = cells->kmeans->len};
    TAKE(arena, sorter.points, rows * sorter.len);
    TAKE(arena, sorter.spare, rows);
    TAKE(arena, sorter.keys, rows);
    return sorter;
}

static void measure(const void *context, struct arena *arena)
{
    lay_out(context, arena);
}

static void find_box(const struct sorter *sorter, const uint32_t *rows, int64_t count, int64_t step,
                     float *box)
{
    const int64_t len = sorter->len;
    for (int64_t i = 0; i < len; i++) {
        float low = sorter->points[rows[0] * len + i];
        float high = low;
        for (int64_t p = 1; p < count; p++) {
            const float value = sorter->points[rows[p * step] * len + i];
            low = value < low ? value : low;
            high = value > high ? value : high;
        }
        box[i] = low;
        box[len + i] = high;
    }
}

static void order_along_widest(const struct sorter *sorter, uint32_t *rows, int64_t count)
{
    const int64_t len = sorter->len;
    float box[2 * MAX_BOX_LEN] = {0};
    find_box(sorter, rows, VOTERS, count / VOTERS, box);
    int64_t axis = 0;
    for (int64_t i = 1; i < len; i++)
        if (box[len + i] - box[i] > box[len + axis] - box[axis])
            axis = i;
    const float low = box[axis];
    const float factor = box[len + axis] > low ? (float)BUCKETS / (box[len + axis] - low) : 1;
    const float *values = sorter->points + axis;
    uint8_t *keys = sorter->keys;
    uint32_t starts[BUCKETS + 1] = {0};
    for (int64_t p = 0; p < count; p++) {
        float place = (values[rows[p] * len] - low) * factor;
        place = place > 0 ? place : 0;
        keys[p] = (uint8_t)(place < BUCKETS - 1 ? place : BUCKETS - 1);
        starts[keys[p] + 1]++;
    }
    for (int key = 0; key < BUCKETS; key++)
        starts[key + 1] += starts[key];
    for (int64_t p = 0; p < count; p++)
        sorter->spare[starts[keys[p]]++] = rows[p];
    memcpy(rows, sorter->spare, (size_t)count * sizeof *rows);
}

static void split(const struct sorter *sorter, uint32_t *rows, int64_t count)
{
    if (count <= BATCH_POINTS)
        return;
    order_along_widest(sorter, rows, count);
    const int64_t run = round_up(ceil_div(count, FANOUT), BATCH_POINTS);
    for (int64_t first = 0; first < count; first += run)
        split(sorter, rows + first, min64(run, count - first));
}

static void fill_piece(void *context, struct arena *arena, int64_t piece)
{
    const struct cpu_cells *cells = context;
    const struct sorter sorter = lay_out(cells, arena);
    const int64_t len = sorter.len;
    const int64_t count = cells->kmeans->sample.rows;
    const int64_t padded = cells->count * BATCH_POINTS;
    uint32_t *rows = cells->rows + piece * padded;
    for (int64_t row = 0; row < count; row++) {
        vpq_copy_point(cells->kmeans, row, piece, sorter.points + row * len);
        rows[row] = (uint32_t)row;
    }
    split(&sorter, rows, count);
    for (int64_t p = count; p < padded; p++)
        rows[p] = rows[count - 1];
    for (int64_t p = 0; p < padded; p++)
        for (int64_t i = 0; i < len; i++)
            cells->points[(piece * padded + p) * len + i] = sorter.points[rows[p] * len + i];
    for (int64_t cell = 0; cell < cells->count; cell++)
        find_box(&sorter, rows + cell * BATCH_POINTS, BATCH_POINTS, 1,
                 cells->boxes + (piece * cells->count + cell) * 2 * len);
}

rafter_status vpq_cells_fill(struct cpu_cells *cells)
{
    const struct vpq_kmeans *kmeans = cells->kmeans;
    if (!cells->points)
        return RAFTER_OK;
    const double work = (double)(kmeans->sample.rows * kmeans->pieces * POINT_WORK);
    return vpq_run_tasks(&(struct vpq_tasks){kmeans->pieces, work, cells, measure, fill_piece});
}

/* The processor does not foresee reads that are a row apart. */
INLINE void prefetch_point(const struct vpq_kmeans *kmeans, int64_t row, int64_t piece)
{
    const struct vpq_sample *sample = &kmeans->sample;
    const int64_t first = piece * kmeans->len;
    if (row < sample->rows && first < sample->dim)
        __builtin_prefetch(sample->values + row * sample->pitch + first, 0, 2);
}

struct cell vpq_cell_at(const struct cpu_cells *cells, int64_t piece, int64_t number,
                        struct cell_room *room)
{
    const int64_t len = cells->kmeans->len;
    const int64_t count = min64(BATCH_POINTS, cells->kmeans->sample.rows - number * BATCH_POINTS);
    const int64_t place = piece * cells->count + number;
    if (cells->points)
        return (struct cell){count, cells->points + place * BATCH_POINTS * len,
                             cells->rows + place * BATCH_POINTS, cells->boxes + place * 2 * len};
    for (int64_t p = 0; p < BATCH_POINTS; p++) {
        room->rows[p] = (uint32_t)(number * BATCH_POINTS + min64(p, count - 1));
        vpq_copy_point(cells->kmeans, room->rows[p], piece, room->points + p * len);
        prefetch_point(cells->kmeans, room->rows[p] + BATCH_POINTS, piece);
    }
    return (struct cell){count, room->points, room->rows, NULL};
}
