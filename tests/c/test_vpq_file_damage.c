/* Files that must not load. Beyond the first tests, their checksums match, so each reaches the
 * check that it is meant for. */
#include "test_vpq_file.h"

#include <stdio.h>

/* The table's entries start here in the file, and their members at these offsets. */
enum { TABLE = 32, ENTRY_BYTES = 32, OFFSET = 8, LENGTH = 16 };

static struct sample sample;
static struct part parts[PARTS + 1];

static int make_sample(void **state __attribute__((unused)))
{
    sample = sample_make((struct spec){3, 2, 4, 5, 9, .ids = true});
    list_parts(&sample, parts);
    return 0;
}

static int free_sample(void **state __attribute__((unused)))
{
    sample_free(&sample);
    return 0;
}

/* Returns errno. */
static int expect_failure(const char *path, rafter_status expected, const char *cause)
{
    struct sample found;
    memset(&found, 0xff, sizeof found);
    errno = 0;
    const rafter_status status = vpq_file_read(path, &found.model, &found.rows);
    const int error = errno;
    assert_fails(status, expected, cause);
    assert_fails(status, expected, path + max64((int64_t)strlen(path) - 200, 0));
    assert_true(!found.model.centers && !found.model.codebooks && !found.model.books &&
                !found.model.mean && !found.rows.codes && !found.rows.ids);
    return error;
}

static void refuse_bytes(const void *data, size_t count, const char *cause)
{
    unlink("bad.vpq"); /* Some file systems sync a file that is overwritten. */
    write_file("bad.vpq", data, count);
    expect_failure("bad.vpq", RAFTER_ERROR_FORMAT, cause);
}

static void refuse_parts(int count, const char *cause)
{
    const struct bytes file = assemble(parts, count);
    refuse_bytes(file.data, file.count, cause);
    free(file.data);
}

/* Changes a number in the header or the table. */
static void refuse_edit(int offset, int width, uint64_t value, const char *cause)
{
    const struct bytes file = assemble(parts, PARTS);
    store(file.data + offset, width, value);
    seal(file, PARTS);
    refuse_bytes(file.data, file.count, cause);
    free(file.data);
}

static void refuse_word(void *word, uint32_t value, const char *cause)
{
    char old[4];
    memcpy(old, word, sizeof old);
    store(word, 4, value);
    refuse_parts(PARTS, cause);
    memcpy(word, old, sizeof old);
}

TEST(every_flipped_bit_is_noticed)
{
    parts[PARTS] = (struct part){"later", "skipped", 7, 1};
    const struct bytes file = assemble(parts, PARTS + 1);
    uint8_t *bytes = (uint8_t *)file.data;
    for (size_t i = 0; i < file.count; i++)
        for (int bit = 0; bit < 8; bit++) {
            bytes[i] ^= (uint8_t)(1 << bit);
            refuse_bytes(bytes, file.count, i < 8 ? "magic" : i < 12 ? "version" : "checksum");
            bytes[i] ^= (uint8_t)(1 << bit);
        }
    free(file.data);
}

TEST(every_other_length_is_refused)
{
    const struct bytes file = assemble(parts, PARTS);
    for (size_t count = 0; count < file.count; count++)
        refuse_bytes(file.data, count, count ? "truncated" : "empty");
    append_file("bad.vpq", "\0\0", 2);
    expect_failure("bad.vpq", RAFTER_ERROR_FORMAT, "too long: it has 833 bytes, but its header");
    free(file.data);
}

TEST(what_only_a_later_release_understands_is_refused)
{
    refuse_edit(8, 4, 2, "format version is 2, but this release reads only version 1");
    refuse_edit(8, 4, 0, "format version is 0");
    parts[PARTS] = (struct part){"rotation", "needed", 6, 0};
    refuse_parts(PARTS + 1, "newer Rafter: this release does not understand section \"rotation\"");
    parts[PARTS] = (struct part){"a\n\xff", NULL, 0, 2};
    refuse_parts(PARTS + 1, "section \"a??\" with flags 2");
    refuse_word(&parts[CODES].flags, 1, "section \"codes\" with flags 1");
    refuse_word(&parts[IDS].flags, 4, "section \"ids\" with flags 4");
}

TEST(sections_must_tile_the_file)
{
    refuse_edit(16, 8, UINT64_MAX, "truncated");
    refuse_edit(12, 4, 200, "no room for a table of 200 sections");
    refuse_edit(12, 4, UINT32_MAX, "no room for a table");
    const uint64_t huge[] = {1000, 1UL << 40, INT64_MAX, 1UL << 63, -64UL, UINT64_MAX};
    for (int entry = TABLE; entry < TABLE + PARTS * ENTRY_BYTES; entry += ENTRY_BYTES) {
        refuse_edit(entry + OFFSET, 8, 0, "starts at byte 0");
        for (int i = 0; i < COUNT_OF(huge); i++) {
            refuse_edit(entry + OFFSET, 8, huge[i], "but belongs at");
            refuse_edit(entry + LENGTH, 8, huge[i], "bytes, but there is room for");
        }
    }
    refuse_edit(TABLE + IDS * ENTRY_BYTES + LENGTH, 8, 8, "last 64 bytes are in no section");
}

TEST(the_table_has_at_most_256_sections)
{
    struct part many[257];
    for (int i = 0; i < COUNT_OF(many); i++)
        many[i] = i < PARTS ? parts[i] : (struct part){"later", NULL, 0, 1};
    const struct bytes file = assemble(many, COUNT_OF(many));
    refuse_bytes(file.data, file.count, "no room for a table of 257 sections");
    free(file.data);
}

TEST(each_section_appears_once_with_its_own_size)
{
    refuse_parts(0, "section \"shape\" is missing");
    for (int i = 0; i < PARTS; i++) {
        const struct part part = parts[PARTS] = parts[i];
        char cause[80];
        snprintf(cause, sizeof cause, "two sections called \"%s\"", part.name);
        refuse_parts(PARTS + 1, cause);
        parts[i].bytes -= 4;
        snprintf(cause, sizeof cause, "\"%s\" has %zu bytes, but should have %zu", part.name,
                 part.bytes - 4, part.bytes);
        refuse_parts(PARTS, cause);
        parts[i] = (struct part){"other", NULL, 0, 1};
        snprintf(cause, sizeof cause, "\"%s\" is missing", part.name);
        if (i != IDS)
            refuse_parts(PARTS, cause);
        parts[i] = part;
    }
}

TEST(the_shape_must_be_in_range)
{
    refuse_word(&sample.shape.dim, 0, "is 0, but it must be from 1 to 8192");
    refuse_word(&sample.shape.dim, UINT32_MAX, "is 4294967295, but it must be from 1 to 8192");
    refuse_word(&sample.shape.pq_dim, 0, "pq_dim is 0");
    refuse_word(&sample.shape.pq_dim, 4, "pq_dim is 4");
    refuse_word(&sample.shape.pq_bits, 3, "pq_bits is 3");
    refuse_word(&sample.shape.pq_bits, 64, "pq_bits is 64");
    refuse_word(&sample.shape.n_centers, 0, "n_centers is 0");
    refuse_word(&sample.shape.n_centers, VPQ_MAX_CENTERS + 1, "n_centers is 1048577");
    refuse_word(&sample.shape.metric, 3, "metric is 3");
    refuse_word(&sample.shape.shared, 2, "shared is 2");
    refuse_word(&sample.shape.rows, 1U << 31, "claims 2147483648 rows");
    sample.shape.rows += 1UL << 61; /* The sizes of the codes and the ids wrap to the right ones. */
    refuse_parts(PARTS, "fewer than 2^31");
}

/* To allocate first would give RAFTER_ERROR_MEMORY. */
TEST(terabytes_that_the_file_does_not_hold_are_not_allocated)
{
    struct sample wide = sample_make((struct spec){VPQ_MAX_DIM, VPQ_MAX_DIM, 4, 1, .shared = true});
    list_parts(&wide, parts);
    wide.shape.rows = VPQ_MAX_ROWS;
    refuse_parts(IDS, "\"codes\" has 0 bytes, but should have 8804682952700");
    wide.shape.n_centers = VPQ_MAX_CENTERS;
    refuse_parts(IDS, "\"centers\" has 32768 bytes, but should have 34359738368");
    sample_free(&wide);
}

TEST(values_labels_and_ids_are_checked)
{
    const uint32_t not_finite[] = {0x7fc00000, 0x7f800000, 0xff800000};
    for (int i = 0; i < COUNT_OF(not_finite); i++) {
        refuse_word(&sample.model.centers[14], not_finite[i], "row 4 of centers holds a NaN");
        refuse_word(&sample.model.codebooks[63], not_finite[i], "1 of codebooks holds a NaN");
    }
    refuse_word(&sample.rows.codes[16], 5, "label 5 in row 8");
    refuse_word(&sample.rows.codes[0], UINT32_MAX, "label 4294967295 in row 0");
    sample.rows.ids[8] = -1;
    refuse_parts(PARTS, "ids[8] is -1");
}

TEST(other_kinds_of_file_are_named_as_such)
{
    refuse_bytes("1,2\n", 4, "not a .vpq file");
    assert_ok(vpq_faiss_write("a.faiss", &sample.model, &sample.rows));
    expect_failure("a.faiss", RAFTER_ERROR_FORMAT, "not a .vpq file");
    assert_int_equal(expect_failure("absent.vpq", RAFTER_ERROR_FILE, "No such file"), ENOENT);
    assert_int_equal(expect_failure("", RAFTER_ERROR_FILE, "read \"\": No such file"), ENOENT);
    assert_int_equal(mkdir("folder", 0700), 0);
    assert_int_equal(expect_failure("folder", RAFTER_ERROR_FILE, "Is a directory"), EISDIR);
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_int_equal(expect_failure("fifo", RAFTER_ERROR_FILE, "not a regular file"), EINVAL);
}

TEST(a_long_path_leaves_room_for_the_cause_and_splits_no_character)
{
    char path[902] = {0};
    for (int i = 0; i < 900; i++)
        path[i] = "\xe2\x82\xac"[i % 3];
    assert_int_equal(expect_failure(path, RAFTER_ERROR_FILE, "name too long"), ENAMETOOLONG);
    assert_non_null(strstr(rafter_last_error(), "cannot read ...\xe2\x82\xac"));
}

#define WITH_SAMPLE(test) cmocka_unit_test_setup_teardown(test, make_sample, free_sample)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SAMPLE(every_flipped_bit_is_noticed),
        WITH_SAMPLE(every_other_length_is_refused),
        WITH_SAMPLE(what_only_a_later_release_understands_is_refused),
        WITH_SAMPLE(sections_must_tile_the_file),
        WITH_SAMPLE(the_table_has_at_most_256_sections),
        WITH_SAMPLE(each_section_appears_once_with_its_own_size),
        WITH_SAMPLE(the_shape_must_be_in_range),
        WITH_SAMPLE(terabytes_that_the_file_does_not_hold_are_not_allocated),
        WITH_SAMPLE(values_labels_and_ids_are_checked),
        WITH_SAMPLE(other_kinds_of_file_are_named_as_such),
        cmocka_unit_test(a_long_path_leaves_room_for_the_cause_and_splits_no_character),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
