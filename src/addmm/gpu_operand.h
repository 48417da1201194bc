/* Giving the kernels their matrices as aligned lines. An x or a w that is not is repacked. */
#ifndef RAFTER_ADDMM_GPU_OPERAND_H
#define RAFTER_ADDMM_GPU_OPERAND_H

#include "addmm/problem.h"
#include "addmm/records.h"
#include "gpu/gpu.h"

struct source {
    struct operand operand;
    struct matrix given;   /* With a row for each of the operand's lines. */
    int64_t scratch_bytes; /* 0 if it is used in place. Else the lines have no data yet. */
};

/* The kernel needs lines that start on multiples of this many bytes. */
struct source source_of_x(const struct addmm_problem *problem, int alignment);
struct source source_of_w(const struct addmm_problem *problem, int alignment);

/* Whether Hopper's copy engine can move a bias or an output, whose lines it then describes. */
bool is_mappable(struct matrix matrix, int64_t rows, int64_t cols, int element_bytes,
                 struct lines *lines);

/* The lines are described for BIAS_RING. */
enum bias_route route_bias(struct matrix bias, int64_t rows, int64_t cols, int element_bytes,
                           struct lines *lines);

/* Fills the lines of those that need scratch, once they have been given it. */
rafter_status repack(const struct gpu_stream *stream, const struct source *x,
                     const struct source *w, int element_bytes);

#endif
