/* How a GPU would do a product. None of this needs one. */
#include "support/harness.h"

#include "addmm/gpu.h"

#include <fenv.h>

static const struct gpu hopper = {.path = GPU_HOPPER, .multiprocessors = 132, .l2_bytes = 50 << 20};

/* Contiguous and row-major, with no bias. */
static struct addmm_problem problem_of(rafter_dtype dtype, int64_t m, int64_t n, int64_t k)
{
    const rafter_array x = rafter_array_view(NULL, 0, dtype, 2, (int64_t[]){m, k});
    const rafter_array w = rafter_array_view(NULL, 0, dtype, 2, (int64_t[]){k, n});
    const rafter_array out = rafter_array_view(NULL, 0, dtype, 2, (int64_t[]){m, n});
    const rafter_addmm_args args = {.x = &x, .w = &w, .out = &out};
    struct addmm_problem problem;
    assert_ok(addmm_describe(ADDMM_SCRATCH, 0, &args, &problem));
    return problem;
}

static struct plan plan_on(const struct gpu *gpu, struct addmm_problem problem)
{
    return addmm_plan(&problem, addmm_choose(gpu, &problem));
}

static struct plan plan_of(int64_t m, int64_t n, int64_t k)
{
    return plan_on(&hopper, problem_of(RAFTER_BFLOAT16, m, n, k));
}

static int64_t jobs_of(const struct plan *plan)
{
    return plan->counts.row_units * plan->counts.col_units * plan->counts.splits;
}

TEST(a_large_aligned_product_needs_no_scratch)
{
    for (int64_t m = 20000; m < 200000; m += 7919)
        assert_int_equal(plan_of(m, 1024, 512).scratch_bytes, 0);
}

TEST(a_short_sum_hides_its_epilogue_by_taking_turns)
{
    assert_true(addmm_tiles[plan_of(50000, 1024, 256).choice.tile].turns);
}

TEST(a_long_sum_into_a_small_output_is_split_to_fill_the_card)
{
    const struct plan plan = plan_of(256, 512, 100000);
    assert_true(plan.counts.splits > 1);
    assert_true(jobs_of(&plan) * cluster_blocks(plan.choice) > hopper.multiprocessors * 3 / 4);
    assert_int_equal(plan.scratch_bytes, plan.counts.splits * 256 * 512 * 4);
}

TEST(a_long_product_of_two_large_operands_shares_x)
{
    for (int64_t k = 2000; k < 8192; k += 517)
        assert_int_equal(plan_of(100000, 4000, k).choice.pairing, SHARING_X);
}

TEST(a_single_row_gets_the_lowest_tile)
{
    assert_int_equal(addmm_tiles[plan_of(1, 4096, 1024).choice.tile].rows, 32);
}

TEST(only_an_operand_with_odd_lines_is_repacked)
{
    const struct plan plan = plan_of(10000, 1024, 515);
    assert_int_equal(plan.x.scratch_bytes, 10000 * 1152);
    assert_int_equal(plan.w.scratch_bytes, 0);
}

TEST(a_short_sum_reads_lines_of_any_even_length_in_place)
{
    for (int64_t k = 2; k <= SHALLOW_K; k += 2) {
        assert_int_equal(plan_of(10000, 304, k).scratch_bytes, 0);
        assert_int_equal(plan_of(10000, 304, k).choice.tile == TILE_SHALLOW, k % 8 != 0);
    }
    assert_int_equal(plan_of(3000000, 304, 50).scratch_bytes, 0);
    assert_true(plan_of(10000, 304, SHALLOW_K + 2).scratch_bytes > 0);
}

TEST(a_short_sum_is_repacked_if_its_lines_are_odd_or_its_output_is_wide_or_ragged)
{
    assert_int_not_equal(plan_of(10000, 304, 51).choice.tile, TILE_SHALLOW);
    assert_int_not_equal(plan_of(10000, 2048, 50).choice.tile, TILE_SHALLOW);
    assert_int_not_equal(plan_of(10000, 302, 50).choice.tile, TILE_SHALLOW);
}

TEST(a_short_sum_is_read_in_place_only_if_every_run_of_the_epilogue_is_a_word)
{
    static _Alignas(16) char data[32];
    const struct matrix matrices[] = {{data, 608, 2},  {data + 2, 608, 2}, {data + 8, 608, 2},
                                      {data, 612, 2},  {data, 0, 0},       {data, 16, 0},
                                      {data, 1216, 4}, {data, 608, -2}};
    for (int i = 0; i < COUNT_OF(matrices); i++)
        for (int role = 0; role < 3; role++) {
            struct addmm_problem problem = problem_of(RAFTER_BFLOAT16, 10000, 304, 50);
            struct epilogue *spec = &problem.epilogue;
            *(struct matrix *[]){&spec->bias, &spec->preact, &spec->out}[role] = matrices[i];
            assert_int_equal(plan_on(&hopper, problem).choice.tile == TILE_SHALLOW, i == 0);
        }
}

TEST(lines_that_straddle_are_repacked_only_if_they_are_read_often)
{
    assert_int_equal(plan_of(1000, 2056, 2048).w.scratch_bytes, 0);
    assert_int_equal(plan_of(100000, 2056, 2048).w.scratch_bytes, 2048 * 4224);
}

TEST(float32_stays_off_the_tensor_cores_unless_tf32_is_allowed)
{
    struct addmm_problem problem = problem_of(RAFTER_FLOAT32, 5000, 512, 512);
    assert_int_equal(plan_on(&hopper, problem).choice.tile, TILE_FLOAT32);
    problem.allow_tf32 = true;
    const struct plan plan = plan_on(&hopper, problem);
    assert_int_equal(addmm_tiles[plan.choice.tile].engine, ENGINE_HOPPER);
    assert_true(plan.w.operand.along_k);
}

static int64_t random_length(int bits)
{
    return 1 + random_below(((int64_t)1 << (1 + random_below(bits))) - 1);
}

TEST(any_product_on_any_card_gets_a_choice_that_fits_and_covers_it)
{
    seed_random(7);
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 20000; i++) {
        const struct gpu gpu = {.path = random_below(2) ? GPU_HOPPER : GPU_PORTABLE,
                                .multiprocessors = (int)random_length(8)};
        const int long_axis = (int)random_below(3);
        const struct addmm_problem problem = problem_of(
            random_below(2) ? RAFTER_FLOAT16 : RAFTER_FLOAT32,
            random_length(long_axis == 0 ? 31 : 14), random_length(long_axis == 1 ? 31 : 14),
            random_length(long_axis == 2 ? 31 : 14));
        const struct plan plan = plan_on(&gpu, problem);
        const int64_t k_bytes = problem.k * (int64_t)rafter_dtype_size(problem.dtype);
        const int64_t split_bytes = plan.counts.steps * addmm_tiles[plan.choice.tile].step_bytes;
        assert_true(addmm_choice_fits(&gpu, &problem, plan.choice));
        assert_true(addmm_wave_jobs(&gpu, plan.choice) > 0);
        assert_in_range(k_bytes, (plan.counts.splits - 1) * split_bytes + 1,
                        plan.counts.splits * split_bytes);
        /* Partial sums are bounded by the card, not by the product. */
        assert_true(plan.partial_bytes <= (int64_t)gpu.multiprocessors * (384 << 10));
    }
    assert_false(fetestexcept(FE_INVALID | FE_DIVBYZERO));
}

static uint32_t quotient(uint32_t number, struct divisor by)
{
    return ((uint32_t)((uint64_t)number * by.multiplier >> 32) + number) >> by.shift;
}

TEST(a_schedules_divisors_are_exact_below_2_to_the_31)
{
    seed_random(8);
    for (int i = 0; i < 100000; i++) {
        const uint32_t value = (uint32_t)random_length(31);
        const struct divisor by = schedule_make(value, 1, 1, 1, 1, 1).split_units;
        const uint32_t multiple = INT32_MAX / value * value;
        const uint32_t numbers[] = {value - 1, value, multiple - 1, multiple, INT32_MAX};
        for (int j = 0; j < COUNT_OF(numbers); j++)
            assert_int_equal(quotient(numbers[j], by), numbers[j] / value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_aligned_product_needs_no_scratch),
        cmocka_unit_test(a_short_sum_hides_its_epilogue_by_taking_turns),
        cmocka_unit_test(a_long_sum_into_a_small_output_is_split_to_fill_the_card),
        cmocka_unit_test(a_long_product_of_two_large_operands_shares_x),
        cmocka_unit_test(a_single_row_gets_the_lowest_tile),
        cmocka_unit_test(only_an_operand_with_odd_lines_is_repacked),
        cmocka_unit_test(a_short_sum_reads_lines_of_any_even_length_in_place),
        cmocka_unit_test(
            a_short_sum_is_repacked_if_its_lines_are_odd_or_its_output_is_wide_or_ragged),
        cmocka_unit_test(a_short_sum_is_read_in_place_only_if_every_run_of_the_epilogue_is_a_word),
        cmocka_unit_test(lines_that_straddle_are_repacked_only_if_they_are_read_often),
        cmocka_unit_test(float32_stays_off_the_tensor_cores_unless_tf32_is_allowed),
        cmocka_unit_test(any_product_on_any_card_gets_a_choice_that_fits_and_covers_it),
        cmocka_unit_test(a_schedules_divisors_are_exact_below_2_to_the_31),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
