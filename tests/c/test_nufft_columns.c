/* How a GPU cuts up a grid and its points, which is worked out on the host for any card. */
#include "support/harness.h"

#include "nufft/gpu.h"

static struct nufft_grid grid_of(int dim, bool single, int width, int64_t longest)
{
    struct nufft_grid grid = {.kernel = {.width = width, .upsampling = 2},
                              .size = {1, 1, 1},
                              .dim = dim,
                              .single = single};
    for (int axis = 0; axis < dim; axis++)
        grid.size[axis] = 2 * (width + random_below(longest / 2));
    return grid;
}

static void check_columns(const struct nufft_grid *grid)
{
    struct columns all;
    assert_ok(columns_choose(grid, &all));
    const int dim = grid->dim;
    const int64_t width = grid->kernel.width;
    const int64_t layers = all.tiles / all.across_x / all.across_y;
    const int64_t record_cells = INT64_C(1) << (32 - fraction_bits(dim));
    assert_int_equal(all.patch_x, all.column_x + width - 1);
    if (dim == 1) {
        assert_true(layers * all.tile_planes * all.column_x >= grid->size[0]);
        assert_in_range((int64_t)all.tile_planes * all.column_x, 1, record_cells);
        return;
    }
    assert_true(layers * all.tile_planes >= grid->size[0]);
    assert_true((int64_t)all.across_x * all.column_x >= grid->size[dim - 1]);
    assert_in_range(all.tile_planes, 1, record_cells);
    assert_in_range(all.column_x, 1, record_cells);
    if (dim == 3) {
        assert_int_equal(all.patch_y, all.column_y + width - 1);
        assert_true((int64_t)all.across_y * all.column_y >= grid->size[1]);
        assert_in_range(all.column_y, 1, record_cells);
    }
}

TEST(tiles_cover_the_grid_and_a_record_can_name_each_of_their_cells)
{
    static const int64_t longest[] = {1 << 30, 1 << 15, 1 << 10};
    for (int kind = 0; kind < 6; kind++)
        for (int width = NUFFT_MIN_WIDTH; width <= NUFFT_MAX_WIDTH; width++)
            for (int round = 0; round < 100; round++) {
                const int dim = 1 + kind / 2;
                const struct nufft_grid grid =
                    grid_of(dim, kind % 2, width, round % 2 ? longest[dim - 1] : 200);
                check_columns(&grid);
            }
}

TEST(a_grid_too_large_to_index_is_refused)
{
    struct nufft_grid grid = grid_of(2, true, 5, 2);
    grid.size[0] = grid.size[1] = 1 << 17;
    struct columns all;
    assert_fails(columns_choose(&grid, &all), RAFTER_ERROR_MEMORY, "17179869184 cells");
}

TEST(on_any_card_rounds_hold_the_points_and_tasks_are_whole_warps)
{
    const struct gpu cards[] = {{.multiprocessors = 14, .l2_bytes = 1 << 20},
                                {.multiprocessors = 132, .l2_bytes = 50 << 20}};
    int64_t most_rounds = 0;
    for (int round = 0; round < 20000; round++) {
        const struct nufft_grid grid = grid_of(1 + round % 3, random_below(2), 6, 300);
        const int64_t points = 1 + random_below(INT32_MAX >> random_below(31));
        const struct sharing sharing = sharing_choose(&cards[round % 2], &grid, points);
        assert_int_equal(sharing.rounds, ceil_div(points, sharing.round_points));
        assert_true(sharing.task_points > 0 && sharing.task_points % 32 == 0);
        assert_in_range(sharing.direct_tasks, 1, sharing.side_tasks);
        /* A key is 32 bits. */
        assert_true(sharing.rounds == 1 || sharing.rounds * nufft_cells(&grid) < INT32_MAX);
        most_rounds = max64(most_rounds, sharing.rounds);
    }
    assert_true(most_rounds > 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_cover_the_grid_and_a_record_can_name_each_of_their_cells),
        cmocka_unit_test(a_grid_too_large_to_index_is_refused),
        cmocka_unit_test(on_any_card_rounds_hold_the_points_and_tasks_are_whole_warps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
