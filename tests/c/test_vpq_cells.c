/* The grids that a GPU codes pieces of 1 or 2 values by. None of this needs one. */
#include "support/quantisers.h"

#include "vpq/gpu_steps.h"

#include <math.h>

enum { POINTS = 5000 };

struct grid {
    struct book_table table;
    struct book_header header;
    int codewords;
    float words[2 * MOST_CODEWORDS];
    uint32_t cells[MOST_CELLS];
};

static double distance(const struct grid *grid, const double *point, uint32_t code)
{
    double sum = 0;
    for (uint32_t i = 0; i < grid->table.len; i++)
        sum += pow(point[i] - grid->words[code * grid->table.len + i], 2);
    return sum;
}

static uint32_t cell_of(const struct grid *grid, const double *point)
{
    uint32_t cell = 0;
    for (uint32_t i = 0; i < grid->table.len; i++) {
        const double t = (point[i] - grid->header.middle[i]) * grid->header.sharpness[i];
        if (fabs(t) >= (double)GRID_REACH)
            return CELL_OVERFLOW;
        cell = cell * grid->table.side + (uint32_t)((t / hypot(t, 1) + 1) / 2 * grid->table.side);
    }
    return grid->cells[cell];
}

/* Returns the points that would need a full search. */
static int check_points(const struct grid *grid, double spread)
{
    int overflows = 0;
    for (int trial = 0; trial < POINTS; trial++) {
        const double first = spread * random_normal();
        const double point[2] = {first, spread * random_normal()};
        const uint32_t cell = cell_of(grid, point);
        if (cell == CELL_OVERFLOW) {
            overflows++;
            continue;
        }
        double listed = INFINITY;
        double least = INFINITY;
        for (int i = 0; i < CELL_CODES; i++)
            listed = fmin(listed, distance(grid, point, cell >> 8 * i & 0xff));
        for (int code = 0; code < grid->codewords; code++)
            least = fmin(least, distance(grid, point, (uint32_t)code));
        assert_true(listed == least);
    }
    return overflows;
}

/* Codewords are normal, and rounded to a multiple of grain. */
static void make_grid(struct grid *grid, int codewords, int len, double grain)
{
    *grid =
        (struct grid){.table = book_table_plan(1, codewords, len, true), .codewords = codewords};
    for (int i = 0; i < codewords * len; i++)
        grid->words[i] = (float)(grain * round(random_normal() / grain));
    vpq_make_cells(&grid->table, grid->words, codewords, &grid->header, grid->cells);
}

static void a_cell_lists_the_nearest_codeword_of_each_of_its_points(void **state)
{
    (void)state;
    const double grains[] = {1e-9, 0.5, 3, 100};
    struct grid grid;
    for (int i = 0; i < 6 * COUNT_OF(grains); i++) {
        seed_random((uint64_t)i);
        make_grid(&grid, 16 << i % 3 * 2, 1 + i / 3 % 2, grains[i / 6]);
        assert_in_range(check_points(&grid, 1) + check_points(&grid, 30), 0, POINTS);
    }
}

static void few_points_like_the_codewords_need_a_full_search(void **state)
{
    (void)state;
    struct grid grid;
    for (int i = 0; i < 10; i++) {
        seed_random((uint64_t)i);
        make_grid(&grid, 16 << i / 2, 1 + i % 2, 1e-9);
        assert_in_range(check_points(&grid, 1), 0, POINTS / 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cell_lists_the_nearest_codeword_of_each_of_its_points),
        cmocka_unit_test(few_points_like_the_codewords_need_a_full_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
