/* The parameters of the kernels that list and search rows. Shared with device code.
 *
 * A search ranks by cost, which is less for a nearer row. With a row decoded as centre c plus
 * residual w, and the centres' mean m, it is the sum of three parts:
 *
 *                   of the probe    of the row             from the query's table
 *   L2              |q - c|^2       |w|^2 + 2 (c - m) . w  -2 (q - m) . w
 *   inner product   -q . (c - m)    0                      -q . w
 *
 * All but an inner product's q are multiplied by the quantiser's scale. If a centre is so far out
 * that the products with w would swamp the rest, the row's part is a NaN. A row whose L2 cost is
 * not finite is decoded and measured. */
#ifndef RAFTER_VPQ_SEARCH_RECORDS_H
#define RAFTER_VPQ_SEARCH_RECORDS_H

#include "vpq/lists.h"
#include "vpq/records.h"

/* A group is lines of GROUP_ROWS words, with a word for each row. An unused slot is all ones. */
enum { LINE_COST, LINE_POSITION, LINE_LABEL, LINE_CODES };

struct device_lists {
    uint32_t *groups;
    uint32_t *slots; /* Of each row. */
    int64_t *ids;    /* Of each row, or NULL. */
    uint32_t *starts, *members;
    uint32_t lines;
};

struct list_params {
    struct device_model model;
    struct device_lists lists;
    const uint32_t *codes;
    uint32_t first, rows;
};

enum {
    COARSE_TILE = 64,

    SCAN_THREADS = 512,
    SCAN_WARPS = SCAN_THREADS / 32,
    SCAN_GROUPS = 4, /* A warp's in each round, over which a long table's loading is spread. */
    SCAN_KEYS = VPQ_MAX_CANDIDATES + SCAN_THREADS * SCAN_GROUPS,
    SCAN_TABLE_BYTES = 64 * 1024,
    SCAN_SHARED_BYTES = SCAN_KEYS * 8 + SCAN_TABLE_BYTES,
};

struct probe {
    uint32_t start, groups;
    float cost;
};

struct search_params {
    struct device_model model;
    struct device_lists lists;
    struct float_rows queries;
    uint32_t n_probes, k, candidates;
    uint32_t parts;         /* Blocks that share a query's scan. */
    uint32_t table_values;  /* For pq_dim rounded up to SPAN_STEP. */
    float *center_costs;    /* [queries, n_centers] */
    struct probe *probes;   /* [queries, n_probes] */
    uint32_t *probe_counts; /* Empty lists are left out. */
    float *tables;
    uint64_t *keys; /* [queries, parts, candidates] */
    struct any_rows refine;
    bool normalise;
    struct fault_site site;
    float *scores;
    int64_t *ids;
};

#endif
