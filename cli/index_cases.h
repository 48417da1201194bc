/* The inputs of the index benchmark. docs/performance.md describes them. */
#ifndef RAFTER_CLI_INDEX_CASES_H
#define RAFTER_CLI_INDEX_CASES_H

#include "cli.h"

enum { MAX_TABLES = 64, INDEX_CASES = 6 };

enum index_law { UNIFORM, SORTED_QUARTER, ZIPF };

/* Table t has first_columns << (t % column_steps) columns. */
struct index_case {
    const char *name;
    int tables;
    int64_t rows, first_columns;
    int column_steps;
    int64_t count; /* Of indices, for each table. */
    enum index_law law;
};

extern const struct index_case index_cases[INDEX_CASES];

/* Draws count indices. work is room for a double for each row. */
void draw_indices(const struct index_case *shape, uint64_t *random, double *work, int32_t *indices);

#endif
