/* The overlap check, against marking every byte. */
#include "support/harness.h"

#include "core/array.h"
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

static rafter_array random_rectangle(void)
{
    return random_slice(1);
}

static rafter_array random_stepped_slice(void)
{
    return random_slice(3);
}

static char memory[4096];

/* Any type, alignment and strides, near the middle of the memory. */
static rafter_array random_view(void)
{
    static const rafter_dtype dtypes[] = {RAFTER_INT8, RAFTER_INT8, RAFTER_INT16, RAFTER_INT32};
    rafter_array view = {.data = memory + sizeof memory / 2 + random_below(256) - 128,
                         .device = RAFTER_CPU,
                         .dtype = dtypes[random_below(COUNT_OF(dtypes))],
                         .rank = random_below(5)};
    const int64_t most_stride = 96 / (int64_t)rafter_dtype_size(view.dtype) >> random_below(3);
    for (int axis = 0; axis < view.rank; axis++) {
        view.shape[axis] = 1 + random_below(16 / view.rank);
        view.strides[axis] = random_below(2 * most_stride + 1) - most_stride;
    }
    return view;
}

/* The first arrays are the outputs. All lie in the bytes from base on. */
static bool truly_overlap(const rafter_array *arrays, int64_t count, int64_t outputs,
                          const char *base)
{
    bool written[sizeof memory] = {false};
    for (int64_t a = 0; a < count; a++) {
        const rafter_array *array = &arrays[a];
        const int64_t size = (int64_t)rafter_dtype_size(array->dtype);
        for (int64_t i = 0; i < array_elements(array); i++) {
            int64_t place = (const char *)array->data - base;
            for (int64_t axis = 0, rest = i; axis < array->rank; rest /= array->shape[axis++])
                place += rest % array->shape[axis] * array->strides[axis] * size;
            for (int64_t byte = place; byte < place + size; byte++) {
                if (written[byte])
                    return true;
                written[byte] = a < outputs;
            }
        }
    }
    return false;
}

static rafter_status check(const rafter_array *arrays, int64_t count, int64_t outputs)
{
    const struct array_list lists[] = {{"in", arrays + outputs, count - outputs, false},
                                       {"out", arrays, outputs, true}};
    return check_overlap(lists, COUNT_OF(lists));
}

static void compare(rafter_array (*draw)(void), int64_t count, const void *base)
{
    int overlapping = 0;
    const int trials = 100000;
    for (int trial = 0; trial < trials; trial++) {
        rafter_array arrays[MOST_ARRAYS];
        for (int i = 0; i < count; i++)
            arrays[i] = draw();
        const int64_t outputs = 1 + random_below(count);
        if (truly_overlap(arrays, count, outputs, base)) {
            overlapping++;
            assert_refused(check(arrays, count, outputs), "but an output needs");
        } else {
            assert_ok(check(arrays, count, outputs));
        }
    }
    assert_in_range(overlapping, trials / 20, trials - trials / 20);
}

TEST(slices_of_one_matrix_are_refused_exactly_when_they_overlap)
{
    compare(random_rectangle, MOST_ARRAYS, matrix);
    compare(random_stepped_slice, MOST_ARRAYS, matrix);
}

TEST(any_views_are_refused_exactly_when_they_overlap)
{
    for (int count = 1; count <= 3; count++)
        compare(random_view, count, memory);
}

/* No element is touched, so the matrix need not exist. Its odd pitch shares no factor with the
 * columns' step. */
TEST(slices_with_more_rows_than_there_are_retries_are_told_apart)
{
    enum { PITCH = 101, LENGTH = 64 * OVERLAP_RETRIES };
    rafter_array slices[2];
    for (int i = 0; i < 2; i++)
        slices[i] = (rafter_array){.data = memory + i,
                                   .device = RAFTER_CPU,
                                   .dtype = RAFTER_INT8,
                                   .rank = 2,
                                   .shape = {LENGTH, 8},
                                   .strides = {(int64_t)(2 + i) * PITCH, 2}};
    assert_ok(check(slices, 2, 1));
    slices[1].data = memory + PITCH + 14;
    assert_refused(check(slices, 2, 1), "out[0] shares memory with in[0]");
}

/* Where their spans meet, one array has only even bytes and the other only odd ones. The search
 * does not see that, and would go through billions of slices. */
TEST(a_search_that_runs_out_of_retries_refuses_nothing)
{
    rafter_array arrays[2];
    for (int i = 0; i < 2; i++)
        arrays[i] = (rafter_array){.data = memory + i,
                                   .device = RAFTER_CPU,
                                   .dtype = RAFTER_INT8,
                                   .rank = RAFTER_MAX_RANK};
    for (int64_t axis = 0, stride = 2; axis < RAFTER_MAX_RANK; axis++, stride *= 9) {
        arrays[0].shape[axis] = 8;
        arrays[0].strides[axis] = stride;
        arrays[1].shape[axis] = 60;
        arrays[1].strides[axis] = 2 * (100000 + random_below(100000));
    }
    arrays[1].strides[0] = ((int64_t)1 << 30) + 1;
    assert_ok(check(arrays, 2, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_of_one_matrix_are_refused_exactly_when_they_overlap),
        cmocka_unit_test(any_views_are_refused_exactly_when_they_overlap),
        cmocka_unit_test(slices_with_more_rows_than_there_are_retries_are_told_apart),
        cmocka_unit_test(a_search_that_runs_out_of_retries_refuses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
