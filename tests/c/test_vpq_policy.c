/* The host's side of training and of reading arrays: samples, k-means moves, and staged copies. */
#include "support/harness.h"

#include "vpq/shuffle.h"
#include "vpq/transfer.h"

#include <math.h>
#include <stdlib.h>

TEST(a_shuffle_gives_each_number_once)
{
    uint64_t random = 0;
    for (int64_t count = 1; count < 1100; count++) {
        const struct shuffle shuffle = shuffle_of(count, &random);
        bool *seen = zeroed((size_t)count, sizeof *seen);
        for (int64_t i = 0; i < count; i++) {
            const int64_t value = shuffled(&shuffle, i);
            assert_true(value >= 0 && value < count && !seen[value]);
            seen[value] = true;
        }
        free(seen);
    }
}

/* Data is often sorted, or interleaved. 110 is 5 standard deviations of a part's count. */
TEST(a_shuffles_first_items_are_spread_evenly)
{
    enum { PARTS = 16, SHARE = 512 };
    const int64_t counts[] = {100000, (1 << 22) + PARTS, (int64_t)3 << 60};
    uint64_t random = 0;
    for (int round = 0; round < 30; round++) {
        const int64_t count = counts[round % COUNT_OF(counts)];
        const struct shuffle shuffle = shuffle_of(count, &random);
        int64_t high[PARTS] = {0};
        int64_t low[PARTS] = {0};
        for (int64_t i = 0; i < (int64_t)PARTS * SHARE; i++) {
            high[shuffled(&shuffle, i) / (count / PARTS)]++;
            low[shuffled(&shuffle, i) % PARTS]++;
        }
        for (int part = 0; part < PARTS; part++)
            assert_true(abs64(high[part] - SHARE) < 110 && abs64(low[part] - SHARE) < 110);
    }
}

static rafter_status train(float *values, int64_t rows, int64_t dim, int64_t n_centers,
                           uint64_t seed, rafter_vpq **vpq)
{
    const rafter_array x =
        rafter_array_view(values, RAFTER_CPU, RAFTER_FLOAT32, 2, (int64_t[]){rows, dim});
    const rafter_vpq_train_args args = {
        .struct_size = sizeof args, .x = &x, .pq_bits = 4, .n_centers = n_centers, .seed = seed};
    return rafter_vpq_train(test_queue, &args, vpq);
}

/* Random starts leave about a third of the clumps without a centre. */
TEST(every_clump_gets_a_centre)
{
    enum { CLUMPS = 64, ROWS = 40 * CLUMPS };
    static float values[ROWS][CLUMPS];
    static float centers[CLUMPS][CLUMPS];
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < CLUMPS; i++)
            values[row][i] = (float)random_below(1000) / 1000 + (i == row % CLUMPS ? 100.0F : 0);
    const rafter_array view =
        rafter_array_view(centers, RAFTER_CPU, RAFTER_FLOAT32, 2, (int64_t[]){CLUMPS, CLUMPS});
    const rafter_vpq_read_args args = {.struct_size = sizeof args, .centers = &view};
    for (uint64_t seed = 0; seed < 3; seed++) {
        rafter_vpq *vpq = NULL;
        assert_ok(train(values[0], ROWS, CLUMPS, CLUMPS, seed, &vpq));
        assert_ok(rafter_vpq_read(test_queue, vpq, &args));
        rafter_vpq_destroy(vpq);
        for (int clump = 0; clump < CLUMPS; clump++) {
            int owners = 0;
            for (int center = 0; center < CLUMPS; center++)
                owners += fabsf(centers[center][clump] - 100.5F) < 0.5F;
            assert_int_equal(owners, 1);
        }
    }
}

TEST(residuals_that_overflow_are_named_as_the_cause)
{
    float values[100];
    for (int row = 0; row < COUNT_OF(values); row++)
        values[row] = row == 7 ? -3e38F : 3e38F;
    rafter_vpq *vpq = NULL;
    assert_fails(train(values, COUNT_OF(values), 1, 1, 0, &vpq), RAFTER_ERROR_VALUE, "overflow");
    assert_null(vpq);
}

static void check_fetched(const rafter_array *view, int64_t origin)
{
    const int64_t *shape = view->shape;
    int32_t *packed = zeroed((size_t)(shape[0] * shape[1] * shape[2]), sizeof *packed);
    assert_ok(vpq_fetch(test_queue, view, packed));
    for (int64_t place = 0; place < shape[0] * shape[1] * shape[2]; place++)
        assert_int_equal(packed[place], origin + place / shape[2] / shape[1] * view->strides[0] +
                                            place / shape[2] % shape[1] * view->strides[1] +
                                            place % shape[2] * view->strides[2]);
    free(packed);
}

/* The views say that they are on a GPU, so that they are staged even on a CPU queue. */
TEST(arrays_wider_than_the_stage_are_fetched_at_any_strides)
{
    enum { ELEMENTS = 6 << 20 };
    int32_t *numbers = zeroed(ELEMENTS, sizeof *numbers);
    void *data = NULL;
    for (int32_t i = 0; i < ELEMENTS; i++)
        numbers[i] = i;
    assert_ok(rafter_alloc(test_queue, ELEMENTS * sizeof *numbers, &data));
    assert_ok(rafter_copy(test_queue, data, numbers, ELEMENTS * sizeof *numbers));
    for (int round = 0; round < 30; round++) {
        rafter_array view = {.device = 0, .dtype = RAFTER_INT32, .rank = 3};
        int64_t origin = 0;
        for (int axis = 0; axis < 3; axis++) {
            view.shape[axis] = 1 + random_below(7);
            const int64_t step =
                random_below(random_below(4) ? ELEMENTS / 3 / view.shape[axis] : 2);
            view.strides[axis] = random_below(2) ? step : -step;
            origin -= min64(view.strides[axis], 0) * (view.shape[axis] - 1);
        }
        view.data = (int32_t *)data + origin;
        check_fetched(&view, origin);
    }
    rafter_free(test_queue, data);
    free(numbers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shuffle_gives_each_number_once),
        cmocka_unit_test(a_shuffles_first_items_are_spread_evenly),
        cmocka_unit_test(every_clump_gets_a_centre),
        cmocka_unit_test(residuals_that_overflow_are_named_as_the_cause),
        cmocka_unit_test(arrays_wider_than_the_stage_are_fetched_at_any_strides),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
