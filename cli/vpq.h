/* What the subcommands of rafter vpq share. */
#ifndef RAFTER_CLI_VPQ_H
#define RAFTER_CLI_VPQ_H

#include "device.h"
#include "flags.h"
#include "input.h"

enum { VPQ_CAPABILITY = 80 }; /* The least that its kernels run on. */

/* A quantiser and its rows, on a device. Start it at zero. */
struct store {
    struct device device;
    rafter_vpq *vpq;
    rafter_vpq_info info;
};

/* A NULL device is the best one. */
int store_load(struct store *store, const char *device, const char *path);

/* Brings info up to date. */
int store_describe(struct store *store);

void store_close(struct store *store);

/* Copies encoded rows to the host. */
int store_read(const struct store *store, int64_t first, int64_t count, void *codes);

/* These go from the host to the host. */
int store_encode(const struct store *store, float *values, int64_t count, void *codes);
int store_decode(const struct store *store, void *codes, int64_t count, float *values);

extern const char *const metric_names[3];

/* 0 if it is unknown. */
int64_t file_bytes(const char *path);

static inline rafter_array host_matrix(void *data, rafter_dtype dtype, int64_t rows,
                                       int64_t columns)
{
    return rafter_array_view(data, RAFTER_CPU, dtype, 2, (int64_t[]){rows, columns});
}

struct coding_error {
    int64_t rows;    /* That were measured. */
    double squared;  /* The mean, over rows, of the squared distance to the decoded row. */
    double variance; /* The same, to the rows' mean. */
};

/* Compares the stored rows, or a sample of them, with the vectors that they came from. */
int measure_error(const struct store *store, struct input *base, struct coding_error *error);

/* Sets whether these stored rows, by a sample of them, came from the same rows of base. */
int match_rows(const struct store *store, struct input *base, int64_t first, int64_t count,
               bool *match);

int print_vpq_usage(void);

int vpq_build_command(int argc, char **argv);
int vpq_search_command(int argc, char **argv);
int vpq_decode_command(int argc, char **argv);
int vpq_info_command(int argc, char **argv);
int vpq_export_command(int argc, char **argv);

#endif
