/* Giving the kernels x and w as aligned lines: in place if they are, and else repacked. */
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

struct source source_of_x(const struct addmm_problem *problem);
struct source source_of_w(const struct addmm_problem *problem);

/* Whether the rows of a matrix are aligned lines, which it then describes. */
bool rows_as_lines(struct matrix matrix, int64_t rows, int64_t cols, int element_bytes,
                   struct lines *lines);

/* Fills the lines of those that need scratch, once they have been given it. */
rafter_status repack(const struct gpu_stream *stream, const struct source *x,
                     const struct source *w, int element_bytes);

#endif
