/* A search's recall, against a file of each query's true neighbours. */
#ifndef RAFTER_CLI_VPQ_TRUTH_H
#define RAFTER_CLI_VPQ_TRUTH_H

#include "input.h"

/* Start it at zero. */
struct truth {
    struct input input;
    int64_t k, true_k; /* Of each query: the neighbours found, and the true ones that count. */
    int64_t *row;
    int64_t wanted, found;
    int64_t found_from_one; /* If the file's ids counted from 1. */
};

int truth_open(struct truth *truth, const char *path, const struct input *queries, int64_t k);

/* Reads every id, so that another set's truth is refused before the search. */
int truth_check(struct truth *truth, const rafter_vpq_info *info, const char *vpq_path);

/* Takes the k ids that were found for a query, and sorts them. */
int truth_count(struct truth *truth, int64_t query, int64_t *ids);

void truth_print_recall(const struct truth *truth);

void truth_close(struct truth *truth);

#endif
