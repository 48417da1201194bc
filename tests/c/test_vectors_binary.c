/* The binary vector formats, and sets of shards. */
#include "support/harness.h"
#include "support/scratch.h"

#include "vectors/vectors.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static struct vectors_message message;

static struct vectors *open_shaped(const char *path, int64_t rows, int64_t dim, rafter_dtype dtype)
{
    struct vectors *set = vectors_open(&path, 1, &message);
    if (!set)
        fail_msg("%s", message.text);
    assert_int_equal(vectors_shape(set).rows, rows);
    assert_int_equal(vectors_shape(set).dim, dim);
    assert_int_equal(vectors_shape(set).dtype, dtype);
    return set;
}

static void expect_refusal(const char *path, rafter_dtype dtype, const char *text)
{
    static int64_t row[VECTORS_MAX_DIM];
    struct vectors *set = vectors_open(&path, 1, &message);
    bool ok = set;
    for (int64_t i = 0; ok && i < vectors_shape(set).rows; i++)
        ok = vectors_read(set, i, 1, dtype, row, &message);
    vectors_close(set);
    assert_false(ok);
    if (!strstr(message.text, path) || !strstr(message.text, text))
        fail_msg("\"%s\" lacks \"%s\"", message.text, text);
}

static void write_bin(const char *name, uint32_t rows, uint32_t dim, const void *data, size_t bytes)
{
    write_file(name, (uint32_t[]){rows, dim}, 8);
    append_file(name, data, bytes);
}

static void write_npy(int version, const char *descr, bool fortran, const char *shape,
                      const void *data, size_t bytes)
{
    char text[200];
    const int length =
        snprintf(text, sizeof text, "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }  \n",
                 descr, fortran ? "True" : "False", shape);
    write_file("a.npy", "\x93NUMPY", 6);
    append_file("a.npy", (char[]){(char)version, 0}, 2);
    append_file("a.npy", &length, version == 1 ? 2 : 4);
    append_file("a.npy", text, (size_t)length);
    append_file("a.npy", data, bytes);
}

TEST(any_range_of_a_file_larger_than_the_buffer_is_read)
{
    enum { ROWS = 9000, DIM = 40 };
    static float rows[ROWS][DIM];
    static float columns[DIM][ROWS];
    static float found[ROWS][DIM];
    for (int i = 0; i < ROWS; i++) {
        for (int j = 0; j < DIM; j++)
            rows[i][j] = columns[j][i] = (float)random_below(1 << 20) / 64 - 99;
        append_file("a.FVecs", &(int32_t){DIM}, 4);
        append_file("a.FVecs", rows[i], sizeof rows[i]);
    }
    write_bin("a.fbin", ROWS, DIM, rows, sizeof rows);
    write_npy(1, "<f4", true, "(9000L, 40L)", columns, sizeof columns);
    const char *paths[] = {"a.FVecs", "a.fbin", "a.npy"};
    for (int p = 0; p < COUNT_OF(paths); p++) {
        struct vectors *set = open_shaped(paths[p], ROWS, DIM, RAFTER_FLOAT32);
        for (int trial = 0; trial < 6; trial++) {
            const int64_t first = trial ? random_below(ROWS) : 0;
            const int64_t count = trial ? random_below(ROWS - first) : ROWS;
            assert_true(vectors_read(set, first, count, RAFTER_FLOAT32, found, &message));
            assert_memory_equal(found, rows[first], (size_t)count * sizeof rows[0]);
        }
        assert_false(vectors_read(set, ROWS, 1, RAFTER_FLOAT32, found, &message));
        assert_false(vectors_read(set, 0, 1, RAFTER_UINT8, found, &message));
        vectors_close(set);
    }
}

TEST(single_rows_of_column_major_shards_are_read_in_any_order)
{
    enum { ROWS = 700, DIM = 3000 };
    static float columns[2][DIM][ROWS];
    static float found[DIM];
    const char *paths[] = {"first.npy", "second.npy"};
    for (int p = 0; p < 2; p++) {
        for (int i = 0; i < DIM * ROWS; i++)
            columns[p][i / ROWS][i % ROWS] = (float)(2 * i + p);
        write_npy(1, "<f4", true, "(700, 3000)", columns[p], sizeof columns[p]);
        assert_int_equal(rename("a.npy", paths[p]), 0);
    }
    struct vectors *set = vectors_open(paths, 2, &message);
    assert_non_null(set);
    const int rows[] = {0, 1, 698, 699, 5, 4, 704, 705, 1399, 700, 6};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        assert_true(vectors_read(set, rows[i], 1, RAFTER_FLOAT32, found, &message));
        for (int j = 0; j < DIM; j++)
            assert_true(found[j] == columns[rows[i] / ROWS][j][rows[i] % ROWS]);
    }
    vectors_close(set);
}

TEST(npy_is_read_in_every_type_and_byte_order)
{
    const struct {
        const char *code;
        rafter_dtype dtype;
        int bytes;
        const void *data;
        float expected[2];
    } cases[] = {
        {"b1", RAFTER_BOOL, 1, (uint8_t[]){0, 1}, {0, 1}},
        {"i1", RAFTER_INT8, 1, (int8_t[]){-128, 3}, {-128, 3}},
        {"u1", RAFTER_UINT8, 1, (uint8_t[]){255, 3}, {255, 3}},
        {"i2", RAFTER_INT16, 2, (int16_t[]){-300, 3}, {-300, 3}},
        {"u2", RAFTER_UINT16, 2, (uint16_t[]){65000, 3}, {65000, 3}},
        {"i4", RAFTER_INT32, 4, (int32_t[]){-70000, 3}, {-70000, 3}},
        {"u4", RAFTER_UINT32, 4, (uint32_t[]){1U << 31, 3}, {0x1p31F, 3}},
        {"i8", RAFTER_INT64, 8, (int64_t[]){INT64_MIN, 3}, {-0x1p63F, 3}},
        {"u8", RAFTER_UINT64, 8, (uint64_t[]){1ULL << 63, 3}, {0x1p63F, 3}},
        {"f2", RAFTER_FLOAT16, 2, (uint16_t[]){0xfbff, 1}, {-65504, 0x1p-24F}},
        {"f4", RAFTER_FLOAT32, 4, (float[]){0.1F, -3}, {0.1F, -3}},
        {"f8", RAFTER_FLOAT64, 8, (double[]){0.1, -3}, {0.1F, -3}},
        {"f16", RAFTER_FLOAT64, 16, (long double[]){0.1L, -3}, {0.1F, -3}},
    };
    for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
        const int c = i / 2;
        const bool big = i % 2;
        const size_t bytes = 2 * (size_t)cases[c].bytes;
        char descr[8];
        char data[32];
        float found[2];
        snprintf(descr, sizeof descr, "%c%s", big ? '>' : '<', cases[c].code);
        for (int b = 0; b < (int)bytes; b++)
            data[b] = ((const char *)cases[c].data)[big ? b ^ (cases[c].bytes - 1) : b];
        write_npy(1 + i % 3, descr, false, big ? "(2,)" : "(1, 2)", data, bytes);
        struct vectors *set = open_shaped("a.npy", 1, 2, cases[c].dtype);
        assert_true(vectors_read(set, 0, 1, RAFTER_FLOAT32, found, &message));
        assert_memory_equal(found, cases[c].expected, sizeof found);
        if (vectors_compact_dtype(set) == cases[c].dtype) {
            assert_true(vectors_read(set, 0, 1, cases[c].dtype, found, &message));
            assert_memory_equal(found, cases[c].data, bytes);
        }
        vectors_close(set);
    }
}

TEST(ground_truth_is_exact_and_its_distances_are_skipped)
{
    int64_t found[2];
    write_bin("a.ibin", 1, 2, (int32_t[]){INT32_MAX, -1, 0, 0}, 16);
    struct vectors *set = open_shaped("a.ibin", 1, 2, RAFTER_INT32);
    assert_true(vectors_read(set, 0, 1, RAFTER_INT64, found, &message));
    assert_true(found[0] == INT32_MAX && found[1] == -1);
    assert_non_null(strstr(vectors_note(set, 0), "distances"));
    vectors_close(set);
    write_bin("a.fbin", 2, 1, (float[]){1, 1.5F}, 8);
    expect_refusal("a.fbin", RAFTER_INT64, "row 1 has 1.5 in column 0, which is not an exact id");
    write_bin("a.fbin", 1, 1, (float[]){0x1p24F}, 4);
    expect_refusal("a.fbin", RAFTER_INT64, "not an exact id in this format; save the ids as");
}

TEST(values_of_another_type_than_the_extensions_are_refused)
{
    write_bin("a.ibin", 2, 2, (int64_t[]){7, 0, 3, -1}, 32);
    expect_refusal("a.ibin", RAFTER_INT64, "seems to hold int64");
    write_bin("a.fbin", 1, 3, (int32_t[]){0, 255, 9}, 12);
    expect_refusal("a.fbin", RAFTER_FLOAT32, "seems to hold int32");
    write_file("a.fvecs", (int32_t[]){3, 0, 255, 9}, 16);
    expect_refusal("a.fvecs", RAFTER_FLOAT32, "seems to hold int32");
    write_bin("a.fbin", 2, 2, (float[]){0, 0, 1, 2}, 16);
    vectors_close(open_shaped("a.fbin", 2, 2, RAFTER_FLOAT32));
    write_bin("a.fbin", 1, 2, (float[]){0x1p-140F, 1}, 8);
    vectors_close(open_shaped("a.fbin", 1, 2, RAFTER_FLOAT32));
}

TEST(bad_values_are_refused_with_their_row)
{
    write_bin("a.fbin", 2, 2, (float[]){1, 2, NAN, 4}, 16);
    expect_refusal("a.fbin", RAFTER_FLOAT32, "row 1 has a NaN in column 0");
    write_npy(1, "<f2", false, "(2, 1)", (uint16_t[]){0, 0xfc00}, 4);
    expect_refusal("a.npy", RAFTER_FLOAT16, "row 1 has an infinity");
    write_npy(1, "<f8", true, "(2, 2)", (double[]){1, 2, 1e39, 4}, 32);
    expect_refusal("a.npy", RAFTER_FLOAT32, "row 0 has 1e+39 in column 1, which is too large");
}

TEST(bad_files_are_refused_with_the_cause)
{
    static const char zeros[512];
    for (int i = 0; i < 1000; i++) {
        const int32_t dim = i == 812 ? 96 : 128;
        append_file("base.fvecs", &dim, 4);
        append_file("base.fvecs", zeros, (size_t)dim * 4);
    }
    expect_refusal("base.fvecs", RAFTER_FLOAT32,
                   "row 812 has 96 values, but earlier rows have 128");
    assert_int_equal(truncate("base.fvecs", 5 * 516 + 9), 0);
    expect_refusal("base.fvecs", RAFTER_FLOAT32, "row 5 is truncated");
    write_file("a.ivecs", (int32_t[]){1, 7, 3, 7, 7, 7, 1, 7}, 32);
    expect_refusal("a.ivecs", RAFTER_INT64, "row 1 has 3 values");
    write_file("a.bvecs", &(int32_t){-1}, 4);
    expect_refusal("a.bvecs", RAFTER_FLOAT32, "row 0 has -1 values");
    write_bin("a.i8bin", UINT32_MAX, 4, zeros, 9);
    expect_refusal("a.i8bin", RAFTER_FLOAT32, "truncated at row 2");
    write_bin("a.u8bin", 1, 4, zeros, 8);
    expect_refusal("a.u8bin", RAFTER_FLOAT32, "4 more bytes");
    write_npy(1, "<f8", false, "(9223372036854775807, 64)", zeros, 512);
    expect_refusal("a.npy", RAFTER_FLOAT32, "truncated at row 1");
    write_npy(1, "<f8", true, "(10, 8)", zeros, 512);
    expect_refusal("a.npy", RAFTER_FLOAT32, "truncated at row 4 of column 6");
    write_npy(1, "<f8", false, "(99999999999999999999, 64)", zeros, 512);
    expect_refusal("a.npy", RAFTER_FLOAT32, "damaged");
    write_npy(1, "<c8", false, "(1, 1)", zeros, 8);
    expect_refusal("a.npy", RAFTER_FLOAT32, "need real numbers");
    write_npy(1, "<f8", false, "(1, 1, 1)", zeros, 8);
    expect_refusal("a.npy", RAFTER_FLOAT32, "3 axes");
    write_file("a.npy", "", 0);
    expect_refusal("a.npy", RAFTER_FLOAT32, "is empty");
    write_file("a.h5", zeros, 8);
    expect_refusal("a.h5", RAFTER_FLOAT32, "not one of .fvecs");
    assert_int_equal(mkdir("folder", 0700), 0);
    expect_refusal("folder", RAFTER_FLOAT32, "is a directory");
    expect_refusal("absent.npy", RAFTER_FLOAT32, "cannot be opened");
}

TEST(thousands_of_shards_need_few_descriptors)
{
    enum { SHARDS = 2000 };
    static char names[SHARDS][24];
    static const char *paths[SHARDS];
    static float found[SHARDS];
    for (int i = 0; i < SHARDS; i++) {
        snprintf(names[i], sizeof names[i], "%d.%s", i, i == 7 ? "u8bin" : "ibin");
        paths[i] = names[i];
        write_bin(names[i], 1, 1, &i, i == 7 ? 1 : 4);
    }
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max}), 0);
    struct vectors *set = vectors_open(paths, SHARDS, &message);
    assert_non_null(set);
    assert_int_equal(vectors_shape(set).dtype, RAFTER_FLOAT32);
    assert_true(vectors_read(set, 0, SHARDS, RAFTER_FLOAT32, found, &message));
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    for (int i = 0; i < SHARDS; i++)
        assert_true(found[i] == (float)i);

    write_bin("1.ibin", 1, 2, found, 8);
    assert_false(vectors_read(set, 1, 1, RAFTER_FLOAT32, found, &message));
    assert_non_null(strstr(message.text, "1.ibin: changed size"));
    vectors_close(set);
    assert_null(vectors_open(paths, SHARDS, &message));
    assert_string_equal(message.text, "1.ibin: row 0 has 2 values, but the rows of 0.ibin have 1");
}

static char *data_folder;

static void *read_real(const char *name, int64_t rows, int64_t dim, bool ids)
{
    char path[4200];
    snprintf(path, sizeof path, "%s/vpq/%s", data_folder, name);
    struct vectors *set = open_shaped(path, rows, dim, ids ? RAFTER_INT32 : RAFTER_UINT8);
    void *values = zeroed((size_t)(rows * dim), ids ? 8 : 1);
    assert_true(vectors_read(set, 0, rows, ids ? RAFTER_INT64 : RAFTER_UINT8, values, &message));
    vectors_close(set);
    return values;
}

static void expect_nearest_first(const char *const names[3], int64_t rows, int64_t dim)
{
    uint8_t *base = read_real(names[0], rows, dim, false);
    uint8_t *queries = read_real(names[1], 100, dim, false);
    int64_t *truth = read_real(names[2], 100, 100, true);
    for (int64_t i = 0, previous = 0; i < 10000; i++) {
        int64_t distance = 0;
        for (int64_t j = 0; j < dim; j++) {
            const int64_t gap = base[truth[i] * dim + j] - queries[i / 100 * dim + j];
            distance += gap * gap;
        }
        assert_true(i % 100 == 0 || distance >= previous);
        previous = distance;
    }
    free(base);
    free(queries);
    free(truth);
}

TEST(real_sets_agree_with_their_ground_truth)
{
    if (!data_folder) {
        print_message("RAFTER_TEST_DATA names no folder\n");
        skip();
    }
    expect_nearest_first(
        (const char *[]){"sift5k_base.bvecs", "sift5k_query.bvecs", "sift5k_groundtruth.ivecs"},
        4900, 128);
    expect_nearest_first((const char *[]){"fashion4k_base.u8bin", "fashion4k_query.u8bin",
                                          "fashion4k_groundtruth.ibin"},
                         4000, 784);
}

int main(void)
{
    const char *data = getenv("RAFTER_TEST_DATA");
    data_folder = data ? realpath(data, NULL) : NULL;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_range_of_a_file_larger_than_the_buffer_is_read),
        cmocka_unit_test(single_rows_of_column_major_shards_are_read_in_any_order),
        cmocka_unit_test(npy_is_read_in_every_type_and_byte_order),
        cmocka_unit_test(ground_truth_is_exact_and_its_distances_are_skipped),
        cmocka_unit_test(values_of_another_type_than_the_extensions_are_refused),
        cmocka_unit_test(bad_values_are_refused_with_their_row),
        cmocka_unit_test(bad_files_are_refused_with_the_cause),
        cmocka_unit_test(thousands_of_shards_need_few_descriptors),
        cmocka_unit_test(real_sets_agree_with_their_ground_truth),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
