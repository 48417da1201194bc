#include <stdint.h>

typedef float real;
typedef int32_t real_bits;

#include "nufft/cpu_kernels_cells.h"
#include "nufft/cpu_kernels_points.h"

const struct nufft_cpu_kernels CPU_TABLE(nufft_single_kernels) = {
    {EACH_WIDTH(WIDTH_ROW)}, file, read_patch, add_patch, bank, add_totals, scale};
