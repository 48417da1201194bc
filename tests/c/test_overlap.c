/* The overlap check, against marking every byte. */
#include "support/harness.h"

#include "core/overlap.h"

enum { ROWS = 12, COLUMNS = 12, MOST_ARRAYS = 5 };

static int16_t matrix[ROWS][COLUMNS];

static rafter_array random_slice(int64_t most_step)
{
    rafter_array view = {.device = RAFTER_CPU, .dtype = RAFTER_INT16, .rank = 2};
    const bool transposed = random_below(2);
    int64_t first = 0;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t step = 1 + random_below(most_step);
        const int64_t length = 1 + random_below(ROWS / 2 / step);
        const int64_t start = random_below(ROWS - (length - 1) * step);
        const int64_t unit = axis == 0 ? COLUMNS : 1;
        const bool reversed = random_below(2);
        first += (start + (reversed ? (length - 1) * step : 0)) * unit;
        view.shape[axis ^ transposed] = length;
        view.strides[axis ^ transposed] = (reversed ? -step : step) * unit;
    }
    view.data = &matrix[first / COLUMNS][first % COLUMNS];
    return view;
}

/* The first arrays are the outputs. */
static bool truly_overlap(const rafter_array *arrays, int64_t outputs)
{
    bool written[ROWS * COLUMNS] = {false};
    for (int64_t a = 0; a < MOST_ARRAYS; a++)
        for (int64_t i = 0; i < arrays[a].shape[0] * arrays[a].shape[1]; i++) {
            const int64_t place = ((char *)arrays[a].data - (char *)matrix) / 2 +
                                  i / arrays[a].shape[1] * arrays[a].strides[0] +
                                  i % arrays[a].shape[1] * arrays[a].strides[1];
            if (written[place])
                return true;
            written[place] = a < outputs;
        }
    return false;
}

static void compare(int64_t most_step, bool must_find_all)
{
    int overlapping = 0;
    const int trials = 100000;
    for (int trial = 0; trial < trials; trial++) {
        rafter_array arrays[MOST_ARRAYS];
        for (int i = 0; i < MOST_ARRAYS; i++)
            arrays[i] = random_slice(most_step);
        const int64_t outputs = 1 + random_below(MOST_ARRAYS);
        const struct array_list lists[] = {{"in", arrays + outputs, MOST_ARRAYS - outputs, false},
                                           {"out", arrays, outputs, true}};
        const bool truth = truly_overlap(arrays, outputs);
        overlapping += truth;
        if (!truth)
            assert_ok(check_overlap(lists, 2));
        else if (must_find_all)
            assert_refused(check_overlap(lists, 2), "shares memory with");
    }
    assert_in_range(overlapping, trials / 20, trials - trials / 20);
}

TEST(slices_of_one_matrix_are_refused_exactly_when_they_overlap)
{
    compare(1, true);
}

TEST(interleaved_arrays_that_are_disjoint_are_never_refused)
{
    compare(3, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_of_one_matrix_are_refused_exactly_when_they_overlap),
        cmocka_unit_test(interleaved_arrays_that_are_disjoint_are_never_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
