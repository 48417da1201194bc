/* A tiny call of each operation stays on its thread, and a large one does not. */
#include "support/harness.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, DIM = 32, TINY_ROWS = 64, LARGE_ROWS = 1 << 15, CALL_FAILED = 255 };

#if defined(__SANITIZE_THREAD__)
enum { TOOL_THREADS = 1 }; /* It may start its own along with the program's first. */
#else
enum { TOOL_THREADS = 0 };
#endif

/* The calls run in a child process, which never frees these. */
static rafter_array zeros(rafter_dtype dtype, int64_t rows, int64_t cols)
{
    void *data = zeroed((size_t)(rows * max64(cols, 1)), rafter_dtype_size(dtype));
    return rafter_array_view(data, RAFTER_CPU, dtype, cols ? 2 : 1, (int64_t[]){rows, cols});
}

static rafter_array random_floats(int64_t rows, int64_t cols)
{
    const rafter_array array = zeros(RAFTER_FLOAT32, rows, cols);
    for (int64_t i = 0; i < rows * max64(cols, 1); i++)
        ((float *)array.data)[i] = (float)random_below(6000) / 1000 - 3;
    return array;
}

static bool select_rows(int64_t rows)
{
    const rafter_array table = random_floats(rows, DIM);
    const rafter_array indices = zeros(RAFTER_INT32, rows, 0);
    const rafter_array out = zeros(RAFTER_FLOAT32, rows, DIM);
    const rafter_group_index_select_args args = {sizeof args, 1, &table, &indices, &out};
    return rafter_group_index_select(test_queue, &args) == RAFTER_OK;
}

static bool add_rows(int64_t rows)
{
    const rafter_array grads = random_floats(rows, DIM);
    const rafter_array indices = zeros(RAFTER_INT32, rows, 0);
    const rafter_array out = zeros(RAFTER_FLOAT32, rows, DIM);
    const rafter_group_index_add_args args = {sizeof args, 1, &grads, &indices, .out = &out};
    return rafter_group_index_add(test_queue, &args) == RAFTER_OK;
}

static bool multiply(int64_t rows)
{
    const rafter_array x = random_floats(rows, DIM);
    const rafter_array w = random_floats(DIM, DIM);
    const rafter_array out = zeros(RAFTER_FLOAT32, rows, DIM);
    const rafter_addmm_args args = {.struct_size = sizeof args, .x = &x, .w = &w, .out = &out};
    return rafter_addmm(test_queue, &args) == RAFTER_OK;
}

static bool train_add_and_search(int64_t rows)
{
    const rafter_array x = random_floats(rows, DIM);
    const rafter_array query = random_floats(1, DIM);
    const rafter_array scores = zeros(RAFTER_FLOAT32, 1, 1);
    const rafter_array ids = zeros(RAFTER_INT64, 1, 1);
    const rafter_vpq_train_args train = {sizeof train, &x, .pq_bits = 4, .n_centers = 8,
                                         .iterations = 2};
    const rafter_vpq_add_args add = {sizeof add, .x = &x};
    const rafter_vpq_search_args search = {sizeof search, &query, &scores, .ids = &ids};
    rafter_vpq *vpq = NULL;
    return rafter_vpq_train(test_queue, &train, &vpq) == RAFTER_OK &&
           rafter_vpq_add(test_queue, vpq, &add) == RAFTER_OK &&
           rafter_vpq_search(test_queue, vpq, &search) == RAFTER_OK;
}

static bool transform(int64_t points)
{
    const rafter_array x = random_floats(points, 0);
    const rafter_array values = zeros(RAFTER_COMPLEX64, points, 0);
    const rafter_array modes = zeros(RAFTER_COMPLEX64, DIM, DIM);
    const rafter_nufft_create_args create = {sizeof create, 1,    2,
                                             {DIM, DIM},    1e-4, .dtype = RAFTER_COMPLEX64};
    const rafter_nufft_set_points_args set = {sizeof set, .points = {&x, &x}};
    const rafter_nufft_execute_args execute = {sizeof execute, &values, .out = &modes};
    rafter_nufft *plan = NULL;
    return rafter_nufft_create(test_queue, &create, &plan) == RAFTER_OK &&
           rafter_nufft_set_points(test_queue, plan, &set) == RAFTER_OK &&
           rafter_nufft_execute(test_queue, plan, &execute) == RAFTER_OK;
}

/* Plus a constant: the folder has a link for each thread. */
static int count_threads(void)
{
    struct stat tasks = {0};
    stat("/proc/self/task", &tasks);
    return (int)tasks.st_nlink;
}

/* A child starts with none of the pool's threads. */
static int threads_started(bool (*call)(int64_t size), int64_t size)
{
    const pid_t child = fork();
    if (child == 0) {
        const int before = count_threads();
        _exit(call(size) ? count_threads() - before : CALL_FAILED);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

TEST(only_a_large_call_wakes_threads)
{
    bool (*const calls[])(int64_t) = {select_rows, add_rows, multiply, train_add_and_search,
                                      transform};
    setenv("RAFTER_NUM_THREADS", "4", 1);
    for (int i = 0; i < COUNT_OF(calls); i++) {
        assert_int_equal(threads_started(calls[i], TINY_ROWS), 0);
        assert_in_range(threads_started(calls[i], LARGE_ROWS), THREADS - 1,
                        THREADS - 1 + TOOL_THREADS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_large_call_wakes_threads)};
    return run_on_backends(ON_CPU, tests, COUNT_OF(tests)) != 0;
}
