/* Plans of nufft with made-up points, and the contract that their results are held to. */
#ifndef RAFTER_TESTS_TRANSFORMS_H
#define RAFTER_TESTS_TRANSFORMS_H

#include "arrays.h"
#include "sums.h"
#include "sweep.h"

#include "nufft/forced.h"

#include <inttypes.h>

enum scatter {
    EVEN,
    CROWDED,  /* Ever denser towards the centre, as in a radial scan. */
    ONE_CELL, /* Within a ten-thousandth of the reach. */
    AT_ENDS,  /* Close to either end, so that a periodic kernel wraps round. */
    SCATTERS,
};

/* Coordinates lie within reach of center. A reach of 0 means pi for points, and 8 for targets. */
struct cloud_spec {
    int64_t count;
    enum scatter scatter;
    double center, reach;
};

/* Members left at zero mean double precision, no batch axis, contiguous arrays, and the defaults
 * of rafter_nufft_create_args. */
struct nufft_case {
    int type, dim;
    int64_t modes[3];
    struct cloud_spec points, targets;
    bool single;
    double tolerance;
    int sign;
    bool fft_order;
    int64_t batch;
    bool mixed; /* Coordinates have the precision that the data has not. */
    int layout; /* An enum layout. MISALIGNED is the least alignment that the header allows. */
    bool own_scratch;
    bool spread_only;
    double upsampling;
    struct nufft_forced forced;
    int64_t samples; /* Outputs to compare, if there are more. 0 means all. */
};

struct transform {
    struct nufft_case spec;
    struct sites points, other; /* The other side is modes, or targets. */
    rafter_nufft *plan;
};

/* Between -1 and 1. */
double random_signed(void);

/* A few hundred points, targets and modes, whose axes differ in length, at a tolerance of 1e-4. */
struct nufft_case small_case(int type, int dim, bool single);

/* The small case of each type, dimension and precision, numbered from 0. */
enum { KINDS = 18 };
struct nufft_case case_of_kind(int kind);

/* Any type, shape and options, of modest size. */
struct nufft_case random_nufft_case(void);

void name_nufft_case(const struct nufft_case *spec);
rafter_nufft_create_args create_args_of(const struct nufft_case *spec);

/* Starts a case and draws its points, which a test may change before it sets them. */
struct transform transform_draw(struct nufft_case spec);

/* Makes a plan for t->spec, in place of any earlier one, and sets the points. */
void transform_plan(struct transform *t);

/* Draws and plans. */
struct transform transform_make(struct nufft_case spec);
void transform_free(struct transform *t);

rafter_nufft_info info_of(const rafter_nufft *plan);

/* Uploaded coordinates, rounded to the case's type. The sites are rounded too. */
struct coordinates {
    struct array points[3], targets[3];
};

struct coordinates coordinates_make(struct transform *t);
rafter_nufft_set_points_args set_points_args_of(const struct coordinates *coordinates);
void coordinates_free(struct coordinates *coordinates);

/* Overwrites and frees the arrays afterwards, since the plan must have its own copy. */
rafter_status transform_set_points(struct transform *t);

/* The inputs of one execution, and the right values of some of its outputs. */
struct trial {
    bool adjoint;
    const struct sites *from, *to;
    int64_t batch; /* At least 1. */
    double complex *values, *sums;
    int64_t *places, place_count;
};

/* The values are zeros. Set them to numbers that a float holds, and then call trial_solve. */
struct trial trial_blank(const struct transform *t, bool adjoint);
void trial_draw(struct trial *trial);
void trial_solve(const struct transform *t, struct trial *trial);

/* All three. */
struct trial trial_make(const struct transform *t, bool adjoint);
void trial_free(struct trial *trial);

double complex complex_load(rafter_dtype dtype, const char *from);

/* A trial's uploaded arrays. All that lies around the input's elements, or in scratch, is NaN. */
struct execution {
    struct array in, out, scratch;
    bool adjoint;
};

struct execution execution_make(const struct transform *t, const struct trial *trial);
rafter_nufft_execute_args execute_args_of(const struct execution *execution);

/* Frees the arrays and gives the output, for the caller to free. Complains if a byte changed that
 * is not of the output or the scratch. */
double complex *execution_take(struct execution *execution);

/* Makes, executes and takes. */
double complex *trial_run(const struct transform *t, const struct trial *trial);

/* The relative L2 error that the case's tolerance allows, or outside the promised range, that the
 * plan's own report does. */
double allowed_error(const struct transform *t);

/* Holds all of an output to be finite, and each transform of it to allowed_error. Frees it. */
void check_output(const struct transform *t, const struct trial *trial, double complex *found);

/* Runs and checks. */
void check_trial(const struct transform *t, const struct trial *trial);

/* Checks a new trial in each direction. */
void check_both_ways(const struct transform *t);

/* The same, for inputs that are mostly zeros, which the direct sum skips. */
void check_sparse_inputs(const struct transform *t);

/* Makes, checks both ways and frees. */
void check_transform(struct nufft_case spec);

#endif
