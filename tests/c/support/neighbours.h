/* Calls of vpq's add and search, and the plain reference that a search is held to. */
#ifndef RAFTER_TESTS_NEIGHBOURS_H
#define RAFTER_TESTS_NEIGHBOURS_H

#include "codes.h"

/* A quantiser, and spec.rows rows of which the first few have been added to it. */
struct corpus {
    struct quantiser q;
    float *values;
    uint8_t *codes; /* Of the values, unless the test changes them before they are added. */
    int64_t *ids;
    int64_t added;
};

enum refine { UNREFINED, REFINE_ON_DEVICE, REFINE_ON_HOST, REFINE_BY_READER };

/* The queries, and the vectors to refine by, have the type and layout of the corpus's case. */
struct search {
    int64_t queries, k, probes;
    enum refine refine;
    int64_t candidates;
};

#define ASK(queries_, k_, probes_) .queries = (queries_), .k = (k_), .probes = (probes_)

struct results {
    float *scores;
    int64_t *ids;
};

/* Rows in memory, read as a file's are. It fails with EIO at bad_row, unless that is negative. */
struct row_source {
    const float *values;
    int64_t rows, dim, bad_row;
    int64_t reads;
};

rafter_row_reader reader_of(struct row_source *source);

/* Adds no rows. */
struct corpus corpus_make(struct vpq_case spec);
void corpus_free(struct corpus *corpus);

enum add_options { AS_CODES = 0, AS_VECTORS = 1, WITH_IDS = 2 };

/* Adds the next rows. Given ids fall as positions rise, and need more than 32 bits. */
void corpus_add(struct corpus *corpus, int64_t count, int options);

/* Complains unless the quantiser holds just the added rows and their ids. */
void check_stored(const struct corpus *corpus);

/* The position that an id stands for, or -1. */
int64_t position_of(const struct corpus *corpus, int64_t id);

struct results run_search(const struct corpus *corpus, struct search search, const float *queries);
void results_free(struct results *results);

void check_results(const struct corpus *corpus, struct search search, const float *queries,
                   const struct results *results);

/* Draws queries, runs and checks. */
void check_search_of(const struct corpus *corpus, struct search search);

/* The same, on a new corpus whose rows are all added. */
void check_search(struct vpq_case spec, struct search search);

#endif
