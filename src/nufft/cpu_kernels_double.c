#include <stdint.h>

typedef double real;
typedef int64_t real_bits;

#include "nufft/cpu_kernels_cells.h"
#include "nufft/cpu_kernels_points.h"

const struct nufft_cpu_kernels CPU_TABLE(nufft_double_kernels) = {
    {EACH_WIDTH(WIDTH_ROW)}, file, read_patch, add_patch, bank, add_totals, scale};
