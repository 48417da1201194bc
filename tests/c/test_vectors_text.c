/* Text as people save it: the same rows as the clean file, or a message with the cause. */
#include "support/harness.h"
#include "support/scratch.h"

#include "vectors/vectors.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static struct vectors_message message;

static struct vectors *open_text(const char *text)
{
    const char *path = "a.CSV";
    write_file(path, text, strlen(text));
    return vectors_open(&path, 1, &message);
}

/* An empty note must be the whole note. */
static void expect_rows(const char *text, const char *note, int64_t rows, int64_t dim,
                        const float *expected)
{
    float found[16];
    struct vectors *set = open_text(text);
    if (!set)
        fail_msg("%s\n%s", text, message.text);
    const char *said = vectors_note(set, 0);
    if (vectors_shape(set).rows != rows || vectors_shape(set).dim != dim ||
        (*note ? !strstr(said, note) : *said != '\0'))
        fail_msg("%s\nhas the wrong shape, or note: %s", text, said);
    assert_true(vectors_read(set, 0, rows, RAFTER_FLOAT32, found, &message));
    assert_memory_equal(found, expected, (size_t)(rows * dim) * sizeof(float));
    vectors_close(set);
}

static const char *const dialects[][2] = {
    {"0.5,-2\n3,4.25\n1e3,6\n", ""},
    {"\xef\xbb\xbf\r\n0.5, -2\r\n \r\n\"3\",\"4.25\"\r\n1e3,+6", ""},
    {"0.5,-2,\r3,4.25,\r1e3,6,\r", ""},
    {"0.5,\t-2\n3,\t4.25\n1e3,\t6\n", ""},
    {"0.5\t-2\n3\t4.25\n1e3\t6\n", ""},
    {"  0.5  -2\n3 4.25 \n1e3 6\n", ""},
    {"0,5;-2\n3;4,25\n1000;6\n", "decimal marks"},
    {"0.500;-2.000\n3.000;4.250\n1000.000;6.000\n", ""},
    {"\"0,5\",-2\n3,\"4,25\"\n1000,6\n", "decimal marks"},
    {"My vectors 2\n\nx,y\n0.5,-2\n3,4.25\n1e3,6\n", "2 header lines"},
    {"My vectors\nSaved on 3 May\nBy hand\nx;y\n0,5;-2\n3;4,25\n1000;6\n", "4 header lines"},
    {"My vectors\nRun, 7\n\nx\ty\n0.5\t-2\n3\t4.25\n1e3\t6\n", "3 header lines"},
    {"sep=;\r\n\"x\";\"y\"\r\n\"0,5\";\"-2\"\r\n3;4,25\r\n1,0E+03;6\r\n", "2 header lines"},
    {"My vectors,,,\n0.5,-2,,\n3,4.25,,\n1e3,6,,\n", "1 header line"},
    {"My vectors;\n;\nx;y\n0,5;-2\n;\n3;4,25\n1000;6\n;\n", "3 empty rows"},
    {"0.5\t-2\n\t\n3\t4.25\n1e3\t6\n", "1 empty row"},
    {"# x y\n0.5 -2\n3 4.25\n1e3 6\n", "1 header line"},
    {"# 3 rows of 2 values\n0.5 -2\n3 4.25\n1e3 6\n", "1 header line"},
    {"# 0.5 -2\nb 3 4.25\nc 1e3 6\n", "first column"},
    {"0,1\n0.5,-2\n3,4.25\n1e3,6\n", "1 header line"},
    {",0,1\n0,0.5,-2\n1,3,4.25\n2,1e3,6\n", "first column"},
    {"Doc_ID,x,y\n70,0.5,-2\n5,3,4.25\n9,1e3,6\n", "first column"},
    {"userId,x,y\n70,0.5,-2\n5,3,4.25\n9,1e3,6\n", "first column, as ids"},
    {"item id,x,y\n70,0.5,-2\n5,3,4.25\n9,1e3,6\n", "first column, as ids"},
    {"docid,x,y\n70,0.5,-2\n5,3,4.25\n9,1e3,6\n", "first column, as ids"},
    {"node,f0,f1\n7,0.5,-2\n8,3,4.25\n9,1e3,6\n", "counts up by one"},
    {"2010 0.5 -2\nb 3 4.25\nc 1e3 6\n", "first column, as ids"},
    {"null\t0.5\t-2\nb\t3\t4.25\nc\t1e3\t6\n", "first column, as ids"},
    {"\xef\xbb\xbfhash,x,y\r\n\r\n1234,0.5,-2\r\n7a4b,3,4.25\r\nff00,1e3,6",
     "first column, as ids"},
    {"7,0.5,-2\n8,3,4.25\n9,1e3,6\n", "counts up by one"},
    {"\"a, \"\"b\"\"\",0.5,-2\nc d,3,4.25\ne;f,1e3,6\n", "first column"},
    {"3 2\n10 0.5 -2 \nnan 3 4.25 \n; 1e3 6 \n", "first column"},
    {",id,x,y\n0,70,0.5,-2\n1,5,3,4.25\n2,9,1e3,6\n", "first 2 columns"},
    {",Unnamed: 0.1,Unnamed: 0,0,1\n0,0,0,0.5,-2\n1,1,1,3,4.25\n2,2,2,1e3,6\n", "first 3 columns"},
    {",,0,1\na,0,0.5,-2\na,1,3,4.25\nb,0,1e3,6\n", "first 2 columns"},
    {"0,1,label\n0.5,-2,1\n3,4.25,0\n1e3,6,1\n", "last column"},
    {"id;x;y;class;name\n1;0,5;-2;7;a\n2;3;4,25;7;b\n3;1000;6;0;c\n", "last 2 columns"},
    {"\"V1\" \"V2\"\n\"70\" 0.5 -2\n\"5\" 3 4.25\n\"9\" 1000 6\n", "first column"},
    {"\"V1\",\"V2\"\n\"1\",0.5,-2\n\"2\",3,4.25\n\"3\",1000,6\n", "first column"},
    {"\"id\" \"x\" \"y\"\n\"1\" 70 0.5 -2\n\"2\" 5 3 4.25\n\"3\" 9 1000 6\n", "first 2 columns"},
    {"\xef\xbb\xbf\"0.5\",-2\n\xef\xbb\xbf\"3\",4.25\n1e3,6\n", ""},
    {"the 0.5 -2\n\" 3 4.25\n, 1e3 6\n", "first column"},
    {", 0.5 -2\n1999 3 4.25\n. . . 1e3 6\n", "first column"},
};

static void expect_all_dialects(void)
{
    for (int i = 0; i < COUNT_OF(dialects); i++)
        expect_rows(dialects[i][0], dialects[i][1], 3, 2, (float[]){0.5F, -2, 3, 4.25F, 1000, 6});
}

TEST(every_dialect_gives_the_same_rows)
{
    expect_all_dialects();
}

TEST(a_locale_with_decimal_commas_changes_nothing)
{
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        print_message("the locale de_DE.UTF-8 is not installed\n");
        skip();
    }
    expect_all_dialects();
    setlocale(LC_ALL, "C");
}

TEST(values_that_resemble_headers_or_ids_are_kept)
{
    expect_rows("2 2\n7 4\n5 6\n", "", 3, 2, (float[]){2, 2, 7, 4, 5, 6});
    expect_rows("x0,x1\n0,1\n1,.5\n2,3\n", "kept the first", 3, 2, (float[]){0, 1, 1, 0.5F, 2, 3});
    expect_rows("CENTROID,y\n0,1\n1,.5\n2,3\n", "kept the first", 3, 2,
                (float[]){0, 1, 1, 0.5F, 2, 3});
    expect_rows("age,f0\n7,1\n1,.5\n2,3\n", "kept the first", 3, 2, (float[]){7, 1, 1, 0.5F, 2, 3});
    expect_rows("a,b,c\n1,2,3\n.5,2,1\n.5,0,3\n", "1 header line", 3, 3,
                (float[]){1, 2, 3, 0.5F, 2, 1, 0.5F, 0, 3});
    expect_rows("x,key,y\n.5,2,3\n", "kept field 2", 1, 3, (float[]){0.5F, 2, 3});
    expect_rows("id\n7\n3\n", "1 header line", 2, 1, (float[]){7, 3});
    expect_rows("query_id,doc_id\n0,7\n1,3\n", "first column", 2, 1, (float[]){7, 3});
    expect_rows("0 1 2\n3 4 5\n", "", 2, 3, (float[]){0, 1, 2, 3, 4, 5});
    expect_rows("1.125\t59\n7\t2.250\n", "could separate thousands", 2, 2,
                (float[]){1.125F, 59, 7, 2.25F});
    expect_rows("1.125\t5.000\n", "", 1, 2, (float[]){1.125F, 5});
    expect_rows("1.5,2\n", "", 1, 2, (float[]){1.5F, 2});
    expect_rows("1\n2\n3\n", "", 3, 1, (float[]){1, 2, 3});
}

TEST(unnamed_ids_are_known_by_their_order_in_enough_rows)
{
    expect_rows("1,9\n2,4\n3,7\n4,7\n5,0\n6,2\n7,8\n8,1\n", "counts up by one", 8, 1,
                (float[]){9, 4, 7, 7, 0, 2, 8, 1});
    expect_rows("1,.5\n3,4\n4,7\n9,7\n15,0\n16,2\n27,8\n80,1\n", "whole numbers that rise", 8, 1,
                (float[]){0.5F, 4, 7, 7, 0, 2, 8, 1});
}

TEST(bad_or_ambiguous_text_is_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {"1,2,3\r\n\r\n4,5\r\n", "a.CSV: line 3 has 2 values, but earlier rows have 3"},
        {"1,2\n3,nan\n", "line 2 has \"nan\" in field 2"},
        {"NA,NA\n3,4\n", "line 1 has \"NA\""},
        {"1,2\n3,1e39\n", "too large for float32"},
        {"1,2\nx,4\n", "line 2 has \"x\" in field 1"},
        {"1,x\n3,4\n", "line 1 has \"x\""},
        {"1,2\n0x10,4\n", "not a number"},
        {"1\t\t2\n3\t\t4\n", "line 1 has no value in field 2"},
        {"1.5x,2\n3.5,4\n5.5,6\n", "words from line 1 but is mostly numbers"},
        {"70,0.5\n5,3\n9,1\n", "may be ids or values"},
        {"9000000001,0.5\n9000000002,3\n9000000003,1\n", "may be ids or values"},
        {"1,7\n2,3\n3,9\n", "may be ids or values"},
        {"1,5\n3,4\n4,7\n9,7\n15,0\n16,2\n27,8\n80,1\n", "may be ids or values"},
        {"0,1,2\n9,4,7\n", "may be a header or a row"},
        {"400,410,420\n.5,2,1\n.1,0,3\n", "may be a header or a row"},
        {"town,2019,2020,2021\na,.5,2,1\nb,.1,0,3\n", "may be a header or a row"},
        {"0 1 2\n9 4 7\n", "may be a header or a row"},
        {"1,2,3,4,5,6,7,8\n9,4,7,7,0,2,8,1\n", "may be a header or a row"},
        {"10,20,30,40,50,60,70,80\n.5,4,7,7,0,2,8,1\n", "may be a header or a row"},
        {",0,1\n0,.5,2\n,0,1\n0,3,4\n", "line 3 repeats the header"},
        {"0,1\n.5,2\n\xef\xbb\xbf"
         "0,1\n3,4\n",
         "line 3 repeats the header"},
        {"id,x,y\n7,1,2\n8,4,-5\n9,1,0\nMean,2,-1\n", "line 5 alone has no number"},
        {"x,y,label\n.5,2,a\n3\n", "line 3 has 0 values"},
        {"0.5|2\n3|4\n", "between commas, semicolons, tabs or spaces"},
        {"1,2,3\n4,,\n", "line 2 has 1 values"},
        {"1,234\t5\n6\t7,000\n", "decimals or thousands"},
        {"3.934;512\n17;1.200\n", "points in its numbers may mark decimals or thousands"},
        {"id,x,y\n7,1.5,2\n8,3,-4\n9,1,1\nTotal,5.5,-1\n", "line 5 is the total of the rows"},
        {"1,5;2.000\n", "both commas and points"},
        {"a,b,c\n1,2\n", "the header has 3"},
        {"3 2\na 1 2\nb 3 4\n", "claims 3 rows, but the file has 2"},
        {"1 3\na 1 2\n", "line 2 has 2 values, but the header claims 3"},
        {"\xff\xfe\x31", "UTF-16"},
        {"x,y\n", "no rows"},
        {"\n \n", "no rows"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        if (open_text(cases[i][0]) || !strstr(message.text, cases[i][1]))
            fail_msg("%s\nwas not refused with \"%s\": %s", cases[i][0], cases[i][1], message.text);
}

TEST(a_long_file_keeps_every_bit)
{
    enum { ROWS = 3000, DIM = 7 };
    static char text[ROWS * DIM * 20];
    static float values[ROWS * DIM];
    static float found[ROWS * DIM];
    char *end = text;
    for (int i = 0; i < ROWS * DIM; i++) {
        values[i] = ldexpf((float)random_below(1 << 24), (int)random_below(100) - 70);
        end += sprintf(end, "%.9g%s", values[i], i % DIM == DIM - 1 ? "\r\n" : ",");
    }
    struct vectors *set = open_text(text);
    assert_non_null(set);
    assert_true(vectors_read(set, 0, ROWS, RAFTER_FLOAT32, found, &message));
    assert_memory_equal(found, values, sizeof values);
    vectors_close(set);
}

TEST(damaged_text_is_refused_or_gives_finite_rows)
{
    static const char bytes[] = "\"\n\r\t ,;.#012e-x";
    for (int trial = 0; trial < 2000; trial++) {
        char text[128];
        float found[128];
        const int length =
            snprintf(text, sizeof text, "%s", dialects[trial % COUNT_OF(dialects)][0]);
        for (int64_t edits = 1 + random_below(4); edits > 0; edits--)
            text[random_below(length)] = bytes[random_below(sizeof bytes)];
        struct vectors *set = open_text(text);
        if (!set)
            continue;
        const struct vectors_shape shape = vectors_shape(set);
        assert_true(shape.rows > 0 && shape.dim > 0);
        assert_true(vectors_read(set, 0, shape.rows, RAFTER_FLOAT32, found, &message));
        vectors_close(set);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_dialect_gives_the_same_rows),
        cmocka_unit_test(a_locale_with_decimal_commas_changes_nothing),
        cmocka_unit_test(values_that_resemble_headers_or_ids_are_kept),
        cmocka_unit_test(unnamed_ids_are_known_by_their_order_in_enough_rows),
        cmocka_unit_test(bad_or_ambiguous_text_is_refused_with_the_cause),
        cmocka_unit_test(a_long_file_keeps_every_bit),
        cmocka_unit_test(damaged_text_is_refused_or_gives_finite_rows),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
