#include "vpq/cpu_kernels.h"

#include "vpq/cpu_kernels_books.h"
#include "vpq/cpu_kernels_box.h"
#include "vpq/cpu_kernels_centers.h"
#include "vpq/cpu_kernels_scan.h"

const struct vpq_cpu_kernels CPU_TABLE(vpq_cpu_kernels) = {
    round_row,      bound_centers, least,      list_up_to, transpose_batch,
    mark_codewords, narrow_book,   fill_table, scan_group};
