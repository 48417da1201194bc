#include "index_cases.h"

#include "values.h"

#include <math.h>
#include <stdlib.h>

#define ZIPF_EXPONENT 1.1

const struct index_case index_cases[INDEX_CASES] = {
    {"A", 32, 4096, 512, 1, 4096, SORTED_QUARTER}, {"B", 32, 100000, 128, 1, 65536, UNIFORM},
    {"C", 32, 100000, 128, 1, 65536, ZIPF},        {"D", 64, 2048, 32, 1, 4096, UNIFORM},
    {"E", 32, 20000, 8, 7, 16384, UNIFORM},        {"F", 64, 100000, 8, 1, 65536, UNIFORM},
};

static int by_value(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

static void draw_zipf(const struct index_case *shape, uint64_t *random, double *totals,
                      int32_t *indices)
{
    double total = 0;
    for (int64_t row = 0; row < shape->rows; row++)
        totals[row] = total += pow((double)(row + 1), -ZIPF_EXPONENT);
    for (int64_t i = 0; i < shape->count; i++) {
        const double goal = draw_fraction(random) * total;
        int32_t low = 0;
        for (int32_t high = (int32_t)shape->rows - 1; low < high;) {
            const int32_t middle = (low + high) / 2;
            if (totals[middle] > goal)
                high = middle;
            else
                low = middle + 1;
        }
        indices[i] = low;
    }
}

void draw_indices(const struct index_case *shape, uint64_t *random, double *work, int32_t *indices)
{
    if (shape->law == ZIPF) {
        draw_zipf(shape, random, work, indices);
        return;
    }
    const int64_t rows = shape->law == SORTED_QUARTER ? shape->rows / 4 : shape->rows;
    for (int64_t i = 0; i < shape->count; i++)
        indices[i] = (int32_t)(draw_fraction(random) * (double)rows);
    if (shape->law == SORTED_QUARTER)
        qsort(indices, (size_t)shape->count, sizeof *indices, by_value);
}
