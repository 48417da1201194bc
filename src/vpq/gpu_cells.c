/* Cuts a line or a plane into cells, and lists the codewords that can be nearest in each.
 *
 * The cells are small where the codewords are dense. Boxes of them are halved until few enough
 * codewords are left, and a codeword leaves a box when another beats it at every point there. */
#include "vpq/gpu_steps.h"

#include <math.h>
#include <stdlib.h>

enum { AXES = 2 };

/* Boxes overlap by this much of the grid's half side, which is far above the kernel's rounding. */
#define OVERLAP 1e-5
/* The grid's dense part, in median deviations. For normal values that is 1.5 standard ones. */
#define DENSE_DEVIATIONS 2.2F

struct grid {
    const struct book_table *table;
    const struct book_header *header;
    const float *words;
    uint32_t *cells;
};

struct box {
    uint32_t from[AXES], to[AXES];
    double low[AXES], high[AXES];
};

struct rivals {
    int count;
    uint8_t codes[MOST_CODEWORDS];
};

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static float median(float *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare_floats);
    return values[count / 2];
}

static void place_grid(const float *words, int codewords, int len, struct book_header *header)
{
    float deviations[AXES] = {0};
    float furthest = 0;
    for (int axis = 0; axis < len; axis++) {
        float values[MOST_CODEWORDS];
        for (int code = 0; code < codewords; code++)
            values[code] = words[code * len + axis];
        header->middle[axis] = median(values, codewords);
        for (int code = 0; code < codewords; code++) {
            values[code] = fabsf(values[code] - header->middle[axis]);
            furthest = fmaxf(furthest, values[code]);
        }
        deviations[axis] = median(values, codewords);
    }
    /* Where most codewords are equal along an axis, the grid must still reach past the others. */
    const float fallback = furthest > 0x1p-60F ? furthest / 16 : 1;
    for (int axis = 0; axis < len; axis++)
        header->sharpness[axis] =
            1 / (deviations[axis] > 0x1p-60F ? DENSE_DEVIATIONS * deviations[axis] : fallback);
}

/* The value at this many cells along an axis, and then shift further. */
static double edge(const struct grid *grid, uint32_t axis, double cells, double shift)
{
    const double u = 2 * cells / grid->table->side - 1 + shift;
    const double t = fabs(u) < 1 ? u / sqrt(1 - u * u) : copysign(2 * GRID_REACH, u);
    return grid->header->middle[axis] + t / grid->header->sharpness[axis];
}

/* Of equal codewords, the first wins. */
static bool beats(const struct grid *grid, const struct box *box, uint32_t code, uint32_t other)
{
    const uint32_t len = grid->table->len;
    double worst = 0;
    for (uint32_t axis = 0; axis < len; axis++) {
        const double a = grid->words[code * len + axis];
        const double b = grid->words[other * len + axis];
        worst += (b - a) * (2 * (b > a ? box->high[axis] : box->low[axis]) - a - b);
    }
    return worst < 0 || (worst == 0 && code < other);
}

static void drop_beaten(const struct grid *grid, const struct box *box, uint32_t code,
                        struct rivals *rivals)
{
    int kept = 0;
    for (int i = 0; i < rivals->count; i++)
        if (!beats(grid, box, code, rivals->codes[i]))
            rivals->codes[kept++] = rivals->codes[i];
    rivals->count = kept;
}

static uint32_t nearest_to_middle(const struct grid *grid, const struct box *box,
                                  const struct rivals *rivals)
{
    const uint32_t len = grid->table->len;
    double middle[AXES] = {0};
    for (uint32_t axis = 0; axis < len; axis++)
        middle[axis] = edge(grid, axis, (box->from[axis] + box->to[axis]) / 2.0, 0);
    double least = INFINITY;
    uint32_t nearest = 0;
    for (int i = 0; i < rivals->count; i++) {
        double distance = 0;
        for (uint32_t axis = 0; axis < len; axis++) {
            const double difference = grid->words[rivals->codes[i] * len + axis] - middle[axis];
            distance += difference * difference;
        }
        nearest = distance < least ? rivals->codes[i] : nearest;
        least = distance < least ? distance : least;
    }
    return nearest;
}

static void fill_box(const struct grid *grid, const struct box *box, const struct rivals *rivals)
{
    uint32_t cell = 0;
    for (int i = 0; i < CELL_CODES; i++)
        cell |= (uint32_t)rivals->codes[max64(min64(i, rivals->count - 1), 0)] << 8 * i;
    const uint32_t pitch = grid->table->cells / grid->table->side;
    for (uint32_t i = box->from[0]; i < box->to[0]; i++)
        for (uint32_t j = box->from[1]; j < box->to[1]; j++)
            grid->cells[i * pitch + j] = rivals->count > CELL_CODES ? CELL_OVERFLOW : cell;
}

static void divide_box(const struct grid *grid, struct box box, const struct rivals *outer)
{
    for (uint32_t axis = 0; axis < grid->table->len; axis++) {
        box.low[axis] = edge(grid, axis, box.from[axis], -OVERLAP);
        box.high[axis] = edge(grid, axis, box.to[axis], OVERLAP);
    }
    struct rivals rivals = *outer;
    drop_beaten(grid, &box, nearest_to_middle(grid, &box, outer), &rivals);
    const int longer = box.to[1] - box.from[1] > box.to[0] - box.from[0];
    const uint32_t half = (box.to[longer] - box.from[longer]) / 2;
    if (rivals.count > CELL_CODES && half > 0) {
        struct box upper = box;
        upper.from[longer] = box.to[longer] = box.from[longer] + half;
        divide_box(grid, box, &rivals);
        divide_box(grid, upper, &rivals);
        return;
    }
    const struct rivals all = rivals;
    for (int i = 0; i < all.count && rivals.count > CELL_CODES; i++)
        drop_beaten(grid, &box, all.codes[i], &rivals);
    fill_box(grid, &box, &rivals);
}

static uint32_t cell_of(const struct grid *grid, const float *point)
{
    uint32_t cell = 0;
    for (uint32_t axis = 0; axis < grid->table->len; axis++) {
        const double t =
            (double)(point[axis] - grid->header->middle[axis]) * grid->header->sharpness[axis];
        const int64_t side = grid->table->side;
        cell = (uint32_t)(cell * side +
                          min64((int64_t)((t / hypot(t, 1) + 1) / 2 * (double)side), side - 1));
    }
    return grid->cells[cell];
}

int vpq_make_cells(const struct book_table *table, const float *words, int codewords,
                   struct book_header *header, uint32_t *cells)
{
    place_grid(words, codewords, (int)table->len, header);
    struct grid grid = {.table = table, .header = header, .words = words};
    grid.cells = cells;
    struct rivals all = {.count = codewords};
    for (int code = 0; code < codewords; code++)
        all.codes[code] = (uint8_t)code;
    divide_box(&grid, (struct box){.to = {table->side, table->cells / table->side}}, &all);
    int crowded = 0;
    for (int code = 0; code < codewords; code++)
        crowded += cell_of(&grid, words + (size_t)code * table->len) == CELL_OVERFLOW;
    return crowded;
}
