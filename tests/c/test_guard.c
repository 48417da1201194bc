/* The guards around the tests' own arrays, on which every other test relies. */
#include "support/arrays.h"

#include <unistd.h>

/* The kernel reads the byte, and fails where the program's own load would fault. */
static bool is_readable(const char *byte)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const bool readable = write(ends[1], byte, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return readable;
}

/* Counts the array if a page faults right before its elements, or right after them. */
static void count_edges(struct array array, int *starts, int *ends)
{
    int64_t low = INT64_MAX;
    int64_t high = 0;
    for (int64_t place = 0; place < array.view.shape[0] * array.view.shape[1]; place++) {
        low = min64(low, array_offset(&array, place));
        high = max64(high, array_offset(&array, place) + (int64_t)sizeof(float));
    }
    assert_true(is_readable(array.device + low) && is_readable(array.device + high - 1));
    *starts += !is_readable(array.device + low - 1);
    *ends += !is_readable(array.device + high);
    array_free(&array);
}

TEST(on_the_cpu_the_first_or_the_last_byte_lies_against_a_page_that_faults)
{
    enum { ROUNDS = 64 };
    if (test_device != RAFTER_CPU)
        skip();
    int starts = 0;
    int ends = 0;
    for (int i = 0; i < ROUNDS; i++) {
        count_edges(array_make(RAFTER_FLOAT32, 2, (int64_t[]){1 + i, 7}, i % SHIFTED), &starts,
                    &ends);
        count_edges(array_make_matrix(RAFTER_FLOAT32, 5, 1 + i,
                                      i % ONE_ELEMENT_IN | i / ONE_ELEMENT_IN * ROWS_REVERSED),
                    &starts, &ends);
    }
    assert_int_equal(starts + ends, 2 * ROUNDS);
    assert_in_range(starts, 1, ends);
}

static void check_canary(bool on_host, int place, ptrdiff_t at)
{
    const struct guard guard = guard_make(on_host, 100, place);
    char before = 0;
    assert_ok(rafter_copy(test_queue, &before, guard.data + at, 1));
    assert_ok(rafter_copy(test_queue, guard.data + at, &(char){0}, 1));
    assert_false(guard_is_whole(&guard));
    assert_ok(rafter_copy(test_queue, guard.data + at, &before, 1));
    guard_free(&guard);
}

TEST(a_byte_written_beside_a_buffer_breaks_a_canary)
{
    const bool on_host = test_device == RAFTER_CPU;
    check_canary(on_host, AGAINST_THE_NEXT_PAGE, -1);
    check_canary(on_host, 0, 100);
    check_canary(on_host, 3, -64);
    check_canary(on_host, 3, 163);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_the_cpu_the_first_or_the_last_byte_lies_against_a_page_that_faults),
        cmocka_unit_test(a_byte_written_beside_a_buffer_breaks_a_canary),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
