/* What a .vpq file and an export hold. The Python tests open exports with Faiss itself. */
#include "test_vpq_file.h"

#include "vpq/checksum.h"

static const struct spec small = {13, 5, 5, 7, 30, RAFTER_METRIC_COSINE, .ids = true};

/* Its codes and its ids each take several of the reader's and the writer's chunks. */
static const struct spec large = {32, 9, 7, 300, 70001, .ids = true};

static struct spec random_spec(void)
{
    struct spec spec = {.dim = 1 + random_below(40)};
    spec.pq_dim = 1 + random_below(spec.dim);
    spec.pq_bits = 4 + random_below(5);
    spec.n_centers = 1 + random_below(50);
    spec.rows = random_below(4) ? random_below(200) : 0;
    spec.metric = (rafter_metric)random_below(3);
    spec.shared = random_below(2);
    spec.ids = random_below(2);
    return spec;
}

static void expect_loads_as(const char *path, const struct sample *sample)
{
    struct sample found = {0};
    assert_ok(vpq_file_read(path, &found.model, &found.rows));
    const struct vpq_model *model = &sample->model;
    assert_int_equal(found.model.dim, model->dim);
    assert_int_equal(found.model.pq_dim, model->pq_dim);
    assert_int_equal(found.model.pq_bits, model->pq_bits);
    assert_int_equal(found.model.n_centers, model->n_centers);
    assert_int_equal(found.model.metric, model->metric);
    assert_int_equal(found.model.shared, model->shared);
    assert_true(found.model.scale == model->scale);
    assert_int_equal(found.rows.words, sample->rows.words);
    struct part parts[PARTS];
    struct part expected[PARTS];
    const int count = list_parts(sample, expected);
    assert_int_equal(list_parts(&found, parts), count);
    for (int i = CENTERS; i < count; i++) {
        assert_int_equal(parts[i].bytes, expected[i].bytes);
        assert_true(!parts[i].bytes || !memcmp(parts[i].data, expected[i].data, parts[i].bytes));
    }
    sample_free(&found);
}

static void check_round_trip(struct spec spec)
{
    struct sample sample = sample_make(spec);
    const struct bytes expected = sample_file(&sample);
    assert_ok(vpq_file_write("a.vpq", &sample.model, &sample.rows));
    expect_contents("a.vpq", expected.data, expected.count);
    expect_loads_as("a.vpq", &sample);
    free(expected.data);
    sample_free(&sample);
}

TEST(the_checksum_is_crc32_at_any_length_alignment_and_split)
{
    assert_int_equal(vpq_checksum(0, "123456789", 9), 0xcbf43926);
    char data[300];
    for (size_t count = 0; count < 280; count++) {
        for (size_t i = 0; i < sizeof data; i++)
            data[i] = (char)random_bits();
        const char *start = data + random_below(16);
        const size_t split = (size_t)random_below((int64_t)count + 1);
        assert_int_equal(vpq_checksum(vpq_checksum(0, start, split), start + split, count - split),
                         plain_crc(start, count));
    }
}

TEST(a_file_has_the_specified_bytes_and_loads_as_it_was_saved)
{
    for (int trial = 0; trial < 100; trial++)
        check_round_trip(random_spec());
    check_round_trip(large);
    check_round_trip((struct spec){1, 1, 4, VPQ_MAX_CENTERS, .rows = 3});
    check_round_trip((struct spec){VPQ_MAX_DIM, VPQ_MAX_DIM - 1, 4, 1, 3, .shared = true});
}

/* Files like this one exist, so no change to the format or to assemble may alter it. */
TEST(version_1_stays_as_it_was_released)
{
    static const uint32_t words[] = {
        0x51505689, 0x0a1a0a0d, 0x00000001, 0x00000005, 0x00000200, 0x00000000, 0xfad53a44,
        0xcd0f81ff, 0x70616873, 0x00000065, 0x000000c0, 0x00000000, 0x00000020, 0x00000000,
        0x00000000, 0x8c0ac72f, 0x746e6563, 0x00737265, 0x00000100, 0x00000000, 0x00000018,
        0x00000000, 0x00000000, 0x0344c453, 0x65646f63, 0x6b6f6f62, 0x00000140, 0x00000000,
        0x00000040, 0x00000000, 0x00000000, 0x0dcbdc1e, 0x65646f63, 0x00000073, 0x00000180,
        0x00000000, 0x00000010, 0x00000000, 0x00000000, 0xce15694b, 0x00736469, 0x00000000,
        0x000001c0, 0x00000000, 0x00000010, 0x00000000, 0x00000000, 0x5a709b67, 0x00000003,
        0x00000003, 0x00000004, 0x00000002, 0x00000001, 0x00000001, 0x00000002, 0x00000000,
        0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000,
        0x00000000, 0x3f800000, 0x40000000, 0x40400000, 0x40800000, 0x40a00000, 0xc0200000,
        0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000,
        0x00000000, 0x00000000, 0x00000000, 0xbf300000, 0xbf200000, 0xbf100000, 0xbf000000,
        0xbee00000, 0xbec00000, 0xbea00000, 0xbe800000, 0xbe400000, 0xbe000000, 0xbd800000,
        0x00000000, 0x3d800000, 0x3e000000, 0x3e400000, 0x3e800000, 0x00000001, 0x00000f21,
        0x00000000, 0x000009a0, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000,
        0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000,
        0xfffffff9, 0xffffffff, 0x00000000, 0x00000100, 0x00000000, 0x00000000, 0x00000000,
        0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000,
        0x00000000, 0x00000000,
    };
    write_file("a.vpq", words, sizeof words);
    struct sample found = {0};
    assert_ok(vpq_file_read("a.vpq", &found.model, &found.rows));
    assert_int_equal(found.model.metric, RAFTER_METRIC_INNER_PRODUCT);
    assert_true(found.model.centers[5] == -2.5F && found.model.codebooks[15] == 0.25F);
    assert_int_equal(found.rows.count, 2);
    assert_memory_equal(found.rows.codes, ((uint32_t[]){1, 0xf21, 0, 0x9a0}), 16);
    assert_memory_equal(found.rows.ids, ((int64_t[]){-7, 1L << 40}), 16);
    assert_ok(vpq_file_write("b.vpq", &found.model, &found.rows));
    expect_contents("b.vpq", words, sizeof words);
    sample_free(&found);
}

TEST(ids_that_are_positions_give_the_same_bytes_as_none)
{
    struct sample sample = sample_make((struct spec){8, 4, 8, 3, .rows = 10});
    const struct bytes without = sample_file(&sample);
    assert_ok(vpq_rows_reserve(&sample.rows, 100, true));
    assert_ok(vpq_file_write("a.vpq", &sample.model, &sample.rows));
    expect_contents("a.vpq", without.data, without.count);
    sample.rows.ids[9] = 10;
    assert_ok(vpq_file_write("a.vpq", &sample.model, &sample.rows));
    expect_loads_as("a.vpq", &sample);
    free(without.data);
    sample_free(&sample);
}

TEST(optional_sections_are_skipped_and_any_order_is_read)
{
    static const char later[10000] = "from a later release";
    struct sample sample = sample_make(small);
    struct part known[PARTS];
    list_parts(&sample, known);
    struct part parts[256];
    for (int i = 0; i < COUNT_OF(parts); i++)
        parts[i] =
            (struct part){"codes2", later, i ? (size_t)i - 1 : sizeof later, 1U | (uint32_t)i};
    for (int i = 0; i < PARTS; i++)
        parts[255 - 60 * i] = known[i];
    const struct bytes file = assemble(parts, COUNT_OF(parts));
    write_file("a.vpq", file.data, file.count);
    expect_loads_as("a.vpq", &sample);
    free(file.data);
    sample_free(&sample);
}

TEST(bits_after_the_last_code_are_ignored)
{
    struct sample sample = sample_make(small);
    sample.rows.codes[1] ^= 1U << 31;
    const struct bytes file = sample_file(&sample);
    sample.rows.codes[1] ^= 1U << 31;
    write_file("a.vpq", file.data, file.count);
    expect_loads_as("a.vpq", &sample);
    free(file.data);
    sample_free(&sample);
}

static void expect_next(const char **next, const void *expected, int64_t bytes)
{
    assert_memory_equal(*next, expected, (size_t)bytes);
    *next += bytes;
}

static void expect_codebooks(const char **next, const struct vpq_model *model)
{
    const int64_t size = model->pq_len << model->pq_bits;
    for (int64_t j = 0; j < model->pq_dim; j++)
        for (int64_t i = 0; i < size; i++) {
            const bool padding = j * model->pq_len + i % model->pq_len >= model->dim;
            const float value = padding ? 0 : model->codebooks[(model->shared ? 0 : j * size) + i];
            expect_next(next, &value, 4);
        }
}

static void expect_list(const char **next, const struct vpq_rows *rows, int64_t list,
                        int64_t code_bytes, const char **size)
{
    int64_t members = 0;
    for (int64_t row = 0; row < rows->count; row++)
        if (rows->codes[row * rows->words] == list) {
            expect_next(next, rows->codes + row * rows->words + 1, code_bytes);
            members++;
        }
    for (int64_t row = 0; row < rows->count; row++)
        if (rows->codes[row * rows->words] == list)
            expect_next(next, rows->ids ? &rows->ids[row] : &row, 8);
    expect_next(size, &members, 8);
}

/* The codebooks and the lists end the file, with 32 bytes between them. */
static void check_export(struct spec spec)
{
    struct sample sample = sample_make(spec);
    assert_ok(vpq_faiss_write("a.faiss", &sample.model, &sample.rows));
    const struct bytes file = slurp("a.faiss");
    const bool transformed = spec.metric == RAFTER_METRIC_COSINE || spec.dim % spec.pq_dim != 0;
    assert_memory_equal(file.data, transformed ? "IxPT" : "IwPQ", 4);
    const int64_t code_bytes = ceil_div(spec.pq_dim * spec.pq_bits, 8);
    const char *lists = file.data + file.count - spec.rows * (code_bytes + 8);
    const char *sizes = lists - 8 * spec.n_centers;
    const char *books = sizes - 32 - (4 * spec.pq_dim * sample.model.pq_len << spec.pq_bits);
    assert_true(books > file.data);
    expect_codebooks(&books, &sample.model);
    for (int64_t list = 0; list < spec.n_centers; list++)
        expect_list(&lists, &sample.rows, list, code_bytes, &sizes);
    free(file.data);
    sample_free(&sample);
}

TEST(an_export_has_a_codebook_for_each_subspace_and_each_list_in_order)
{
    for (int trial = 0; trial < 100; trial++)
        check_export(random_spec());
    check_export(large);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checksum_is_crc32_at_any_length_alignment_and_split),
        cmocka_unit_test(a_file_has_the_specified_bytes_and_loads_as_it_was_saved),
        cmocka_unit_test(version_1_stays_as_it_was_released),
        cmocka_unit_test(ids_that_are_positions_give_the_same_bytes_as_none),
        cmocka_unit_test(optional_sections_are_skipped_and_any_order_is_read),
        cmocka_unit_test(bits_after_the_last_code_are_ignored),
        cmocka_unit_test(an_export_has_a_codebook_for_each_subspace_and_each_list_in_order),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
