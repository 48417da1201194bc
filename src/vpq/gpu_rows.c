/* Bringing a caller's matrix to the form that the kernels read. */
#include "core/array.h"
#include "vpq/gpu_steps.h"

extern struct gpu_family vpq_convert_kernels;

static struct gpu_kernel widen_kernel = GPU_KERNEL(vpq_convert_kernels, "vpq_widen");

struct any_rows vpq_any_rows(const rafter_array *matrix)
{
    return (struct any_rows){.data = matrix->data,
                             .row_step = array_stride_bytes(matrix, 0),
                             .step = array_stride_bytes(matrix, 1),
                             .dim = (uint32_t)matrix->shape[1],
                             .dtype = matrix->dtype};
}

bool vpq_is_float_rows(const rafter_array *x)
{
    const struct any_rows rows = vpq_any_rows(x);
    if (x->dtype != RAFTER_FLOAT32 || rows.dim % 4 != 0)
        return false;
    return x->device == RAFTER_CPU ||
           (rows.step == sizeof(float) && (uintptr_t)rows.data % 16 == 0 &&
            rows.row_step % 16 == 0 && rows.row_step >= 0 && rows.row_step <= UINT32_MAX);
}

rafter_status vpq_widen(const struct gpu_stream *stream, const struct widen_params *params)
{
    return gpu_launch(stream, &widen_kernel, grid_for(params->to.count, VPQ_WARPS), params);
}
