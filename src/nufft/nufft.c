/* The public calls that read a plan: they check, then hand over. */
#include "core/arith.h"
#include "core/array.h"
#include "core/error.h"
#include "core/version.h"
#include "nufft/check.h"

#include <stdio.h>

static rafter_status read_args(const rafter_queue *queue, const rafter_nufft *plan,
                               const rafter_nufft_execute_args *args,
                               rafter_nufft_execute_args *own)
{
    TRY(nufft_check_queue(queue, plan));
    return READ_ARGS(own, args, scratch_bytes);
}

static size_t scratch_needed(const rafter_nufft *plan, int64_t batch, bool adjoint)
{
    if (batch == 0 || !plan->setting.parts.points.state)
        return 0;
    return (size_t)plan->backend->scratch_bytes(&plan->setting.parts, batch, adjoint);
}

static rafter_status execute(const rafter_queue *queue, const rafter_nufft *plan,
                             const rafter_nufft_execute_args *args)
{
    struct nufft_job job;
    TRY(nufft_check_job(plan, args, false, &job));
    if (array_elements(&job.out) == 0)
        return RAFTER_OK;
    if (array_elements(&job.in) == 0)
        return plan->backend->clear(queue, &job.out);
    struct scratch scratch;
    TRY(scratch_acquire(queue, args->scratch, args->scratch_bytes,
                        scratch_needed(plan, job.in.shape[0], job.adjoint), &scratch));
    const rafter_status status =
        plan->backend->execute(queue, &plan->setting.parts, &job, scratch.data);
    scratch_release(queue, &scratch);
    return status;
}

rafter_status rafter_nufft_execute(const rafter_queue *queue, const rafter_nufft *plan,
                                   const rafter_nufft_execute_args *args)
{
    rafter_nufft_execute_args own;
    TRY(rafter_queue_check(queue));
    TRY(read_args(queue, plan, args, &own));
    nufft_lock_to_read(plan);
    const rafter_status status = execute(queue, plan, &own);
    nufft_unlock(plan);
    return status;
}

rafter_status rafter_nufft_execute_scratch(const rafter_queue *queue, const rafter_nufft *plan,
                                           const rafter_nufft_execute_args *args, size_t *bytes)
{
    REQUIRE(bytes);
    rafter_nufft_execute_args own;
    TRY(read_args(queue, plan, args, &own));
    struct nufft_job job;
    nufft_lock_to_read(plan);
    const rafter_status status = nufft_check_job(plan, &own, true, &job);
    if (status == RAFTER_OK)
        *bytes = scratch_request(scratch_needed(plan, job.in.shape[0], job.adjoint));
    nufft_unlock(plan);
    return status;
}

rafter_status rafter_nufft_describe(const rafter_nufft *plan, rafter_nufft_info *info)
{
    REQUIRE(plan);
    REQUIRE(info);
    nufft_lock_to_read(plan);
    const struct nufft_setting *setting = &plan->setting;
    const struct nufft_grid *grid = setting->grid;
    const struct nufft_parts *parts = &setting->parts;
    const int64_t scratch =
        max64((int64_t)scratch_needed(plan, 1, false), (int64_t)scratch_needed(plan, 1, true));
    rafter_nufft_info own = {.tolerance = setting->tolerance,
                             .upsampling = grid->kernel.upsampling,
                             .grid = {grid->size[0], grid->size[1], grid->size[2]},
                             .n_points = setting->n_points,
                             .n_targets = setting->n_targets,
                             .plan_bytes =
                                 parts->grid.bytes + parts->points.bytes + parts->targets.bytes,
                             .scratch_bytes = (int64_t)scratch_request((size_t)scratch),
                             .kernel_width = (int32_t)grid->kernel.width,
                             .device = plan->device};
    snprintf(own.fft, sizeof own.fft, "%s", setting->fft ? setting->fft : "");
    nufft_unlock(plan);
    return struct_write(info, SIZE_THROUGH(rafter_nufft_info, fft), &own, sizeof own);
}
