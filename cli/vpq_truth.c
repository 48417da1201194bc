#include "vpq_truth.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FROM_ONE_ADVICE "if its ids count from 1, as in R and MATLAB, subtract 1"

int truth_open(struct truth *truth, const char *path, const struct input *queries, int64_t k)
{
    struct input *input = &truth->input;
    TRY(input_open_ids(input, path));
    if (input->rows != queries->rows)
        return FAIL(EXIT_FAILED, "%s: has %" PRId64 " rows, but %s has %" PRId64 " queries", path,
                    input->rows, queries->name, queries->rows);
    truth->k = k;
    truth->true_k = least(k, input->dim);
    truth->row = malloc((size_t)input->dim * sizeof *truth->row);
    return truth->row ? EXIT_OK : FAIL(EXIT_FAILED, "out of memory for the true neighbours");
}

static int read_row(struct truth *truth, int64_t query)
{
    return input_read(&truth->input, query, 1, RAFTER_INT64, truth->row);
}

int truth_check(struct truth *truth, const rafter_vpq_info *info, const char *vpq_path)
{
    const char *name = truth->input.name;
    for (int64_t query = 0; query < truth->input.rows; query++) {
        TRY(read_row(truth, query));
        for (int64_t i = 0; i < truth->true_k; i++) {
            const int64_t id = truth->row[i];
            if (!info->has_ids && (id < -1 || id >= info->rows))
                return FAIL(EXIT_FAILED,
                            "%s: row %" PRId64 " has the id %" PRId64 ", but %s has %" PRId64
                            " rows%s",
                            name, query, id, vpq_path, info->rows,
                            id == info->rows ? ": " FROM_ONE_ADVICE : "");
            truth->wanted += id != -1;
        }
    }
    return truth->wanted ? EXIT_OK : FAIL(EXIT_FAILED, "%s: every id is -1", name);
}

static int compare_ids(const void *a, const void *b)
{
    const int64_t first = *(const int64_t *)a;
    const int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static bool is_among(int64_t id, const int64_t *ids, int64_t count)
{
    return bsearch(&id, ids, (size_t)count, sizeof *ids, compare_ids);
}

int truth_count(struct truth *truth, int64_t query, int64_t *ids)
{
    TRY(read_row(truth, query));
    qsort(ids, (size_t)truth->k, sizeof *ids, compare_ids);
    for (int64_t i = 0; i < truth->true_k; i++) {
        const int64_t id = truth->row[i];
        truth->found += id != -1 && is_among(id, ids, truth->k);
        truth->found_from_one += id > 0 && is_among(id - 1, ids, truth->k);
    }
    return EXIT_OK;
}

void truth_print_recall(const struct truth *truth)
{
    const double wanted = (double)truth->wanted;
    printf("recall %" PRId64 "@%" PRId64 ": %.4f, over %" PRId64 " queries\n", truth->true_k,
           truth->k, (double)truth->found / wanted, truth->input.rows);
    if (truth->found_from_one > truth->found)
        complain("note: %s: " FROM_ONE_ADVICE ": the recall is then %.4f", truth->input.name,
                 (double)truth->found_from_one / wanted);
}

void truth_close(struct truth *truth)
{
    input_close(&truth->input);
    free(truth->row);
}
