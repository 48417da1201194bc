/* What only the CPU's addmm promises: bits that no thread count changes, bounded memory, and the
 * accuracy of its own conversions and activations. */
#include "support/arrays.h"
#include "support/numbers.h"

#include "core/half.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct array random_matrix(rafter_dtype dtype, int64_t rows, int64_t cols, bool by_columns)
{
    struct array array = array_make(dtype, 2, (int64_t[]){rows, cols}, MISALIGNED);
    if (by_columns) {
        array.view.strides[0] = 1;
        array.view.strides[1] = rows;
    }
    for (int64_t i = 0; i < rows * cols; i++)
        number_store(dtype, array_at(&array, i), (double)random_below(2001) / 1000 - 1);
    array_upload(&array);
    return array;
}

static void check_thread_counts(rafter_dtype dtype, int64_t m, int64_t n, int64_t k,
                                bool by_columns)
{
    struct array x = random_matrix(dtype, m, k, by_columns);
    struct array w = random_matrix(dtype, k, n, by_columns);
    struct array out = random_matrix(dtype, m, n, false);
    /* In bfloat16, the tiles that meet this value are summed another way. */
    number_store(dtype, array_at(&x, m * k / 2), 0x1p-130);
    array_upload(&x);
    const rafter_addmm_args args = {.struct_size = sizeof args,
                                    .bias = &out.view,
                                    .x = &x.view,
                                    .w = &w.view,
                                    .out = &out.view,
                                    .alpha = &(double){0.3},
                                    .beta = &(double){0.7},
                                    .activation_cols = &(int64_t){n - n / 3},
                                    .activation = RAFTER_ACTIVATION_GELU};
    static const char *const counts[] = {"1", "2", "3", "7", "32"};
    char *first = NULL;
    size_t first_scratch = 0;
    for (int i = 0; i < COUNT_OF(counts); i++) {
        setenv("RAFTER_NUM_THREADS", counts[i], 1);
        size_t scratch = 0;
        assert_ok(rafter_addmm_scratch(test_queue, &args, &scratch));
        array_upload(&out);
        assert_ok(rafter_addmm(test_queue, &args));
        if (i == 0) {
            first = array_download(&out);
            first_scratch = scratch;
        }
        assert_int_equal(scratch, first_scratch);
        if (memcmp(out.device, first, out.bytes) != 0)
            fail_msg("%d x %d x %d differs on %s threads", (int)m, (int)n, (int)k, counts[i]);
    }
    unsetenv("RAFTER_NUM_THREADS");
    free(first);
    array_free(&x);
    array_free(&w);
    array_free(&out);
}

TEST(the_bits_and_the_scratch_are_the_same_at_any_thread_count)
{
    static const int64_t shapes[][3] = {{301, 533, 270}, {790, 70, 40},  {37, 45, 9001},
                                        {1, 4133, 131},  {1, 77, 6500},  {4133, 1, 131},
                                        {5, 1100, 300},  {2111, 3, 260}, {1, 1, 300001}};
    for (int i = 0; i < 4 * COUNT_OF(shapes); i++)
        check_thread_counts(i & 2 ? RAFTER_BFLOAT16 : RAFTER_FLOAT32, shapes[i / 4][0],
                            shapes[i / 4][1], shapes[i / 4][2], i & 1);
}

static rafter_array matrix(void *data, rafter_dtype dtype, int64_t rows, int64_t cols)
{
    return rafter_array_view(data, RAFTER_CPU, dtype, 2, (int64_t[]){rows, cols});
}

TEST(scratch_is_bounded_whatever_the_shape)
{
    for (int shape = 0; shape < 1000; shape++) {
        const int64_t m = 1 + random_below((int64_t)1 << random_below(23));
        const int64_t n = 1 + random_below((int64_t)1 << random_below(23));
        const int64_t k = 1 + random_below((int64_t)1 << random_below(23));
        const rafter_array x = matrix(NULL, RAFTER_FLOAT32, m, k);
        const rafter_array w = matrix(NULL, RAFTER_FLOAT32, k, n);
        const rafter_array out = matrix(NULL, RAFTER_FLOAT32, m, n);
        const rafter_addmm_args args = {.struct_size = sizeof args, .x = &x, .w = &w, .out = &out};
        size_t bytes = 0;
        assert_ok(rafter_addmm_scratch(test_queue, &args, &bytes));
        assert_true(bytes < (2 << 20) + 32);
    }
}

enum starved_outcome { REPORTED, NOT_REPORTED, WROTE, NOT_STARVED };

/* Leaves this process memory for the checks of a call, but none for a workspace. */
static bool use_up_memory(void)
{
    enum { SPARE_BYTES = 2048, BLOCK_BYTES = 4 * SPARE_BYTES, MOST_BLOCKS = 1 << 15 };
    static void *volatile blocks[MOST_BLOCKS];
    void *volatile spare = malloc(SPARE_BYTES);
    int count = 0;
    const bool limited = setrlimit(RLIMIT_AS, &(struct rlimit){0, 0}) == 0;
    for (; limited && count < MOST_BLOCKS; count++) {
        blocks[count] = malloc(BLOCK_BYTES);
        if (!blocks[count])
            break;
    }
    free(spare);
    return limited && count < MOST_BLOCKS;
}

static enum starved_outcome run_starved(const struct array *x, const struct array *out)
{
    const rafter_addmm_args args = {
        .struct_size = sizeof args, .x = &x->view, .w = &x->view, .out = &out->view};
    if (!use_up_memory())
        return NOT_STARVED;
    if (rafter_addmm(test_queue, &args) != RAFTER_ERROR_MEMORY ||
        !strstr(rafter_last_error(), "out of host memory"))
        return NOT_REPORTED;
    return memcmp(out->device, out->host, out->bytes) == 0 ? REPORTED : WROTE;
}

TEST(a_workspace_that_cannot_be_allocated_is_reported_and_nothing_is_written)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    print_message("a sanitizer's allocator does not heed a limit on address space\n");
    skip();
#endif
    struct array x = random_matrix(RAFTER_FLOAT32, 200, 200, false);
    struct array out = random_matrix(RAFTER_FLOAT32, 200, 200, false);
    const pid_t child = fork();
    if (child == 0)
        _exit((int)run_starved(&x, &out));
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    array_free(&x);
    array_free(&out);
    assert_true(WIFEXITED(status));
    if (WEXITSTATUS(status) == NOT_STARVED) {
        print_message("the limit on address space has no effect here\n");
        skip();
    }
    assert_int_equal(WEXITSTATUS(status), REPORTED);
}

/* Each row of x holds one value among zeros, and w is all ones. */
TEST(every_16_bit_value_survives_a_transposing_pack)
{
    enum { VALUES = 1 << 16, DEPTH = 16, COLS = 5 };
    static const rafter_dtype dtypes[] = {RAFTER_FLOAT16, RAFTER_BFLOAT16};
    uint16_t *values = zeroed((size_t)VALUES * DEPTH, sizeof *values);
    uint16_t *found = zeroed((size_t)VALUES * COLS, sizeof *found);
    for (int i = 0; i < VALUES; i++)
        values[i % DEPTH * VALUES + i] = (uint16_t)i;
    for (int t = 0; t < COUNT_OF(dtypes); t++) {
        char one[2];
        number_store(dtypes[t], one, 1);
        rafter_array x = matrix(values, dtypes[t], VALUES, DEPTH);
        rafter_array w = matrix(one, dtypes[t], DEPTH, COLS);
        const rafter_array out = matrix(found, dtypes[t], VALUES, COLS);
        x.strides[0] = 1;
        x.strides[1] = VALUES;
        w.strides[0] = w.strides[1] = 0;
        const rafter_addmm_args args = {.struct_size = sizeof args, .x = &x, .w = &w, .out = &out};
        assert_ok(rafter_addmm(test_queue, &args));
        for (int64_t i = 0; i < VALUES; i++) {
            const double given = number_load(dtypes[t], (char *)&(uint16_t){(uint16_t)i});
            const double result = number_load(dtypes[t], (char *)&found[i * COLS]);
            assert_true(isnan(given) ? isnan(result) : result == given);
        }
    }
    free(values);
    free(found);
}

/* Row i of x and column j of w are zeros but for the same place in each, which holds 2^-i and
 * 2^-j times these factors. alpha makes every product a normal number. */
static void check_small_terms(int64_t depth, int64_t place, double x_factor, double w_factor)
{
    enum { SIDE = 70 };
    uint16_t *xs = zeroed((size_t)(SIDE * depth), sizeof *xs);
    uint16_t *ws = zeroed((size_t)(SIDE * depth), sizeof *ws);
    uint16_t found[SIDE][SIDE];
    for (int i = 0; i < SIDE; i++) {
        number_store(RAFTER_BFLOAT16, (char *)&xs[i * depth + place], ldexp(x_factor, -i));
        number_store(RAFTER_BFLOAT16, (char *)&ws[place * SIDE + i], ldexp(w_factor, -i));
    }
    const rafter_array x = matrix(xs, RAFTER_BFLOAT16, SIDE, depth);
    const rafter_array w = matrix(ws, RAFTER_BFLOAT16, depth, SIDE);
    const rafter_array out = matrix(found, RAFTER_BFLOAT16, SIDE, SIDE);
    const double alpha = 0x1p30;
    const rafter_addmm_args args = {
        .struct_size = sizeof args, .x = &x, .w = &w, .out = &out, .alpha = &alpha};
    assert_ok(rafter_addmm(test_queue, &args));
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            if (number_load(RAFTER_BFLOAT16, (char *)&found[i][j]) !=
                ldexp(alpha * x_factor * w_factor, -i - j))
                fail_msg("%g times %g is lost", ldexp(x_factor, -i), ldexp(w_factor, -j));
    free(xs);
    free(ws);
}

TEST(subnormal_bfloat16_terms_and_products_are_kept)
{
    static const int64_t places[][2] = {{1, 0}, {2, 1}, {33, 32}, {600, 3}, {601, 600}};
    for (int i = 0; i < COUNT_OF(places); i++) {
        check_small_terms(places[i][0], places[i][1], 0x1p-64, -0x1p60);
        check_small_terms(places[i][0], places[i][1], -0x1p60, 0x1p-64);
        check_small_terms(places[i][0], places[i][1], 0x1p-5, 0x1p-6);
    }
}

/* (1 + e)^2 - (1 + 2 e) is the last bit of the first product. */
TEST(normal_bfloat16_products_that_cancel_to_a_subnormal_are_kept)
{
    enum { SIDE = 5 };
    const double e = 0x1p-7;
    for (int exponent = -110; exponent >= -126; exponent--) {
        const double terms[] = {ldexp(1 + e, exponent), ldexp(1 + 2 * e, exponent), 1 + e, -1};
        uint16_t halves[COUNT_OF(terms)];
        uint16_t found[SIDE][SIDE];
        for (int i = 0; i < COUNT_OF(terms); i++)
            number_store(RAFTER_BFLOAT16, (char *)&halves[i], terms[i]);
        rafter_array x = matrix(halves, RAFTER_BFLOAT16, SIDE, 2);
        rafter_array w = matrix(halves + 2, RAFTER_BFLOAT16, 2, SIDE);
        const rafter_array out = matrix(found, RAFTER_BFLOAT16, SIDE, SIDE);
        x.strides[0] = w.strides[1] = 0;
        w.strides[0] = 1;
        const rafter_addmm_args args = {
            .struct_size = sizeof args, .x = &x, .w = &w, .out = &out, .alpha = &(double){0x1p30}};
        assert_ok(rafter_addmm(test_queue, &args));
        assert_true(number_load(RAFTER_BFLOAT16, (char *)found) == ldexp(e * e, exponent + 30));
    }
}

static double activated(rafter_activation activation, double z)
{
    if (activation == RAFTER_ACTIVATION_RELU)
        return z < 0 ? 0 : z;
    return activation == RAFTER_ACTIVATION_SILU ? z / (1 + exp(-z)) : z * erfc(-z / sqrt(2)) / 2;
}

/* Far below 0 the result is much smaller than z, and must still have most of its digits, until its
 * ratio to z is subnormal. */
static bool is_close(double z, double found, double expected)
{
    if (!isfinite(expected))
        return isnan(expected) ? isnan(found) : found == expected;
    const double error = fabs(found - expected) - FLT_TRUE_MIN;
    return error <= 3 * FLT_EPSILON * fabs(z) &&
           error <= 1e-5 * fabs(expected) + 2 * FLT_MIN * fabs(z);
}

TEST(activations_are_accurate_over_the_whole_range)
{
    enum { SPREAD_BITS = 20, SPREAD = 1 << SPREAD_BITS };
    static const float edges[] = {0, FLT_TRUE_MIN, FLT_MIN, 13.19F, 87, 89, FLT_MAX, INFINITY, NAN};
    const int64_t count = SPREAD + 2 * COUNT_OF(edges);
    float *z = zeroed((size_t)count, sizeof *z);
    float *found = zeroed((size_t)count, sizeof *found);
    for (uint32_t i = 0; i < SPREAD; i++)
        z[i] = bits_float(i << (32 - SPREAD_BITS) | (uint32_t)random_bits() >> SPREAD_BITS);
    for (int i = 0; i < 2 * COUNT_OF(edges); i++)
        z[SPREAD + i] = i % 2 ? -edges[i / 2] : edges[i / 2];
    const rafter_array bias = matrix(z, RAFTER_FLOAT32, 1, count);
    const rafter_array x = matrix(NULL, RAFTER_FLOAT32, 1, 0);
    const rafter_array w = matrix(NULL, RAFTER_FLOAT32, 0, count);
    const rafter_array out = matrix(found, RAFTER_FLOAT32, 1, count);
    rafter_addmm_args args = {
        .struct_size = sizeof args, .bias = &bias, .x = &x, .w = &w, .out = &out};
    static const rafter_activation activations[] = {RAFTER_ACTIVATION_RELU, RAFTER_ACTIVATION_SILU,
                                                    RAFTER_ACTIVATION_GELU};
    for (int a = 0; a < COUNT_OF(activations); a++) {
        args.activation = activations[a];
        assert_ok(rafter_addmm(test_queue, &args));
        for (int64_t i = 0; i < count; i++) {
            const double expected = activated(args.activation, z[i]);
            if (!is_close(z[i], found[i], expected))
                fail_msg("activation %d of %.9g is %.9g, not %.9g", (int)args.activation, z[i],
                         found[i], expected);
        }
    }
    free(z);
    free(found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bits_and_the_scratch_are_the_same_at_any_thread_count),
        cmocka_unit_test(scratch_is_bounded_whatever_the_shape),
        cmocka_unit_test(a_workspace_that_cannot_be_allocated_is_reported_and_nothing_is_written),
        cmocka_unit_test(every_16_bit_value_survives_a_transposing_pack),
        cmocka_unit_test(subnormal_bfloat16_terms_and_products_are_kept),
        cmocka_unit_test(normal_bfloat16_products_that_cancel_to_a_subnormal_are_kept),
        cmocka_unit_test(activations_are_accurate_over_the_whole_range),
    };
    return run_on_backends(ON_CPU | ON_BFLOAT16_PATHS, tests, COUNT_OF(tests)) != 0;
}
