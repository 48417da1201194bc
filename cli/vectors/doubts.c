/* The rules for text that could be read in two ways. None guesses in silence. */
#include "table.h"

#include <math.h>
#include <string.h>

enum {
    /* With fewer rows, whole numbers in a column say too little. */
    ROWS_TO_JUDGE = 3,
    COLUMNS_TO_JUDGE = 3,
    /* So many values of data rise throughout once in 40320 files. */
    VALUES_TO_JUDGE_ORDER = 8
};

struct column {
    bool whole, varies, rises, counts;
};

static struct column survey_column(const struct shard *shard, int64_t place)
{
    struct column column = {.whole = true, .rises = true, .counts = true};
    for (int64_t row = 0; row < shard->rows; row++) {
        const float *value = &shard->values[row * shard->dim + place];
        column.whole &= *value == truncf(*value);
        /* Ids this large may differ in the file, and be equal in float32. */
        column.varies |= fabsf(*value) >= 0x1p24F;
        if (row > 0) {
            const float step = *value - value[-shard->dim];
            column.varies |= step != 0;
            column.rises &= step > 0;
            column.counts &= step == 1;
        }
    }
    column.counts &= column.whole && shard->rows > 1;
    return column;
}

static bool rows_have_fractions(const struct shard *shard, int64_t first, int64_t count)
{
    for (int64_t i = first * shard->dim; i < (first + count) * shard->dim; i++)
        if (shard->values[i] != truncf(shard->values[i]))
            return true;
    return false;
}

static bool has_fractions(const struct shard *shard)
{
    return rows_have_fractions(shard, 0, shard->rows);
}

static bool row_counts_up(const struct shard *shard, int64_t row)
{
    const float *values = shard->values + row * shard->dim;
    for (int64_t i = 1; i < shard->dim; i++)
        if (values[i] - values[i - 1] != 1)
            return false;
    return true;
}

/* Numbers, years or wavelengths may name the columns: whole numbers that rise, unlike other rows.
 */
static bool first_row_may_be_names(const struct shard *shard)
{
    if (shard->rows < 2 || shard->dim < COLUMNS_TO_JUDGE || rows_have_fractions(shard, 0, 1))
        return false;
    const bool wide = shard->dim >= VALUES_TO_JUDGE_ORDER;
    if ((wide || shard->values[0] == 0) && row_counts_up(shard, 0) && !row_counts_up(shard, 1))
        return true;
    bool may = wide || shard->rows >= ROWS_TO_JUDGE;
    for (int64_t i = 1; may && i < shard->dim; i++)
        may = shard->values[i] > shard->values[i - 1];
    for (int64_t row = 1; may && row < shard->rows; row++)
        may = rows_have_fractions(shard, row, 1);
    return may;
}

static void drop_first_column(struct shard *shard)
{
    const int64_t dim = --shard->dim;
    for (int64_t row = 0; row < shard->rows; row++)
        memmove(shard->values + row * dim, shard->values + row * (dim + 1) + 1,
                (size_t)dim * sizeof(float));
}

static bool settle_first_column(const struct source *source, const struct table *table)
{
    struct shard *shard = source->shard;
    const struct column first = survey_column(shard, 0);
    if (shard->dim < 2 || !first.whole || !first.varies)
        return true;
    const bool stands_out = has_fractions(shard);
    const bool ordered = first.rises && shard->rows >= VALUES_TO_JUDGE_ORDER;
    if (!stands_out && !first.counts && !ordered)
        return true;
    /* Any one sign could be that of sorted data, or of a column of counts. */
    const bool sure = stands_out + first.counts + ordered >= 2;
    const bool named_as_values = table->names.count > 0 && !(sure && table->names.first_stands_out);
    if (named_as_values || shard->rows < ROWS_TO_JUDGE) {
        add_note(shard, "kept the first column, though it looks like ids");
        return true;
    }
    /* Where the queries are a set's first rows, their nearest neighbours count up too. */
    if (shard->holds_ids && table->names.count == 0)
        return REFUSE(source,
                      "the first column may number the queries or be their nearest rows; "
                      "add a header line that names it \"query\" to skip it, or \"n0\" to keep it");
    if (!sure)
        return REFUSE(source, "the first column may be ids or values; add a header line that names "
                              "it \"id\" to skip it, or \"x0\" to keep it");
    drop_first_column(shard);
    add_note(shard, "skipped the first column, as ids: it %s",
             first.counts ? "counts up by one" : "is whole numbers that rise");
    return true;
}

/* Semicolons go with decimal commas, and so with points between thousands. */
static bool settle_marks(const struct source *source, const struct table *table, char separator)
{
    if (table->has_comma && table->has_point)
        return REFUSE(source, "has both commas and points in its numbers; save it with decimal "
                              "points and no thousands separators");
    if (table->has_comma && !table->has_sure_mark && separator != ';')
        return REFUSE(source, "the commas in its numbers may mark decimals or thousands; save it "
                              "with decimal points and no thousands separators");
    if (table->has_point && !table->has_sure_mark && separator == ';')
        return REFUSE(source, "the points in its numbers may mark decimals or thousands; save it "
                              "with commas between values and no thousands separators");
    if (table->has_comma)
        add_note(source->shard, "read commas as decimal marks");
    /* Three fixed decimals would give every value a point. */
    if (table->has_point && !table->has_sure_mark && table->has_unmarked)
        add_note(source->shard,
                 "read points as decimal marks, though they could separate thousands");
    return true;
}

/* To within a spreadsheet's rounding. */
static bool last_row_is_total(const struct shard *shard)
{
    const float *last = shard->values + (shard->rows - 1) * shard->dim;
    int64_t matches = 0;
    for (int64_t i = 0; i < shard->dim; i++) {
        double sum = 0;
        for (int64_t row = 0; row < shard->rows - 1; row++)
            sum += shard->values[row * shard->dim + i];
        if (fabs(sum - last[i]) > 1e-3 * fabsf(last[i]))
            return false;
        matches += last[i] != 0;
    }
    return matches >= 2 && shard->rows > ROWS_TO_JUDGE;
}

static bool settle_rows(const struct source *source, const struct table *table)
{
    const struct shard *shard = source->shard;
    if (table->claimed_dim)
        return table->claimed_rows == shard->rows ||
               REFUSE(source, "the header claims %" PRId64 " rows, but the file has %" PRId64,
                      table->claimed_rows, shard->rows);
    if (table->header_counts && !has_fractions(shard))
        return REFUSE(source, "the line that counts 0, 1 and so on may be a header or a row; "
                              "replace it with column names, or put those above it");
    if (table->names.count == 0 && first_row_may_be_names(shard))
        return REFUSE(source,
                      "line %" PRId64 ", of whole numbers that rise, may be a header or a row; "
                      "replace it with column names, or put those above it",
                      table->first_line);
    if (table->labels > 0 && last_row_is_total(shard))
        return REFUSE(source,
                      "line %" PRId64 " is the total of the rows above it; remove it, or move it "
                      "up if it is a vector",
                      table->last_line);
    if (shard->rows > ROWS_TO_JUDGE && table->numeric_labels == shard->rows - 1 &&
        !table->last_label_is_number)
        return REFUSE(source,
                      "line %" PRId64 " alone has no number for an id, so may be a summary; remove "
                      "it, or move it up if it is a vector",
                      table->last_line);
    return true;
}

bool settle_doubts(const struct source *source, const struct table *table, char separator)
{
    struct shard *shard = source->shard;
    if (!settle_marks(source, table, separator) || !settle_rows(source, table))
        return false;
    if (table->labels_guessed && table->numeric_labels > shard->rows / 2)
        return REFUSE(source,
                      "the first column has words from line %" PRId64 " but is mostly numbers; "
                      "correct them, or add a header line that names it \"id\"",
                      table->first_line);
    if (table->labels == 0 && !settle_first_column(source, table))
        return false;
    if (shard->rows >= VALUES_TO_JUDGE_ORDER && survey_column(shard, shard->dim - 1).counts)
        add_note(shard, "kept the last column, though it looks like ids");
    return true;
}
