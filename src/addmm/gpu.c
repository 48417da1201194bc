/* addmm on a GPU: repack the operands if need be, multiply, and add the splits if there are any. */
#include "addmm/gpu.h"

#include "addmm/backends.h"
#include "core/arith.h"
#include "core/error.h"
#include "gpu/launch.h"

extern struct gpu_family addmm_finish_kernels;

static struct gpu_kernel finish_kernels[] = {
    GPU_KERNEL(addmm_finish_kernels, "addmm_finish_bfloat16"),
    GPU_KERNEL(addmm_finish_kernels, "addmm_finish_float16"),
    GPU_KERNEL(addmm_finish_kernels, "addmm_finish_float32"),
};

/* Only run.cuh's epilogue can reach elements that are not aligned to their size. */
static bool is_misaligned(const struct addmm_problem *problem)
{
    const struct epilogue *spec = &problem->epilogue;
    return ((uintptr_t)spec->bias.data | (uintptr_t)spec->preact.data | (uintptr_t)spec->out.data) %
           rafter_dtype_size(problem->dtype);
}

static struct partials partials_at(char *data, const struct addmm_problem *problem)
{
    const int64_t row_length = round_up(problem->n, LONGEST_RUN);
    return (struct partials){(float *)data, row_length, problem->m * row_length};
}

struct plan addmm_plan(const struct addmm_problem *problem, struct choice choice)
{
    struct plan plan = {.choice = choice, .counts = addmm_count_jobs(problem, choice)};
    if (problem->k == 0)
        return plan;
    const int alignment = choice.tile == TILE_SHALLOW ? SHALLOW_ALIGNMENT : LINE_ALIGNMENT;
    plan.x = source_of_x(problem, alignment);
    plan.w = source_of_w(problem, alignment);
    if (plan.counts.splits > 1 ||
        (addmm_tiles[choice.tile].engine == ENGINE_HOPPER && is_misaligned(problem)))
        plan.partial_bytes =
            plan.counts.splits * partials_at(NULL, problem).split_length * (int64_t)sizeof(float);
    plan.scratch_bytes = plan.x.scratch_bytes + plan.w.scratch_bytes + plan.partial_bytes;
    return plan;
}

static rafter_status finish(const struct gpu_stream *stream, rafter_dtype dtype,
                            const struct finish_params *params)
{
    const int64_t runs = ceil_div(params->to.n * (int64_t)rafter_dtype_size(dtype), RUN_BYTES);
    const struct gpu_grid grid = {.blocks = ceil_div(params->to.m * runs, FINISH_THREADS),
                                  .threads = FINISH_THREADS,
                                  .early = true};
    return gpu_launch(stream, &finish_kernels[kernel_index(dtype)], grid, params);
}

rafter_status addmm_run_plan(const struct gpu_stream *stream, const struct addmm_problem *problem,
                             struct plan plan, char *scratch)
{
    struct finish_params last = {
        .to = {.epilogue = problem->epilogue, .m = (uint32_t)problem->m, .n = (uint32_t)problem->n},
        .splits = (uint32_t)plan.counts.splits};
    if (problem->k == 0)
        return finish(stream, problem->dtype, &last);
    if (plan.x.scratch_bytes > 0)
        plan.x.operand.lines.data = scratch;
    if (plan.w.scratch_bytes > 0)
        plan.w.operand.lines.data = scratch + plan.x.scratch_bytes;
    TRY(repack(stream, &plan.x, &plan.w, (int)rafter_dtype_size(problem->dtype)));
    if (plan.partial_bytes == 0)
        return addmm_launch_product(stream, problem->dtype, &plan, &last.to);
    last.to.partials = partials_at(scratch + plan.scratch_bytes - plan.partial_bytes, problem);
    struct destination plain_sums = last.to;
    plain_sums.epilogue = (struct epilogue){.alpha = 1};
    TRY(addmm_launch_product(stream, problem->dtype, &plan, &plain_sums));
    return finish(stream, problem->dtype, &last);
}

int64_t addmm_gpu_scratch(const rafter_queue *queue, const struct addmm_problem *problem)
{
    return addmm_plan(problem, addmm_choose(&queue->stream.gpu, problem)).scratch_bytes;
}

rafter_status addmm_gpu(const rafter_queue *queue, const struct addmm_problem *problem, void *given,
                        size_t given_bytes)
{
    const struct gpu *gpu = &queue->stream.gpu;
    TRY(gpu_require_ampere(gpu, "addmm"));
    const struct plan plan = addmm_plan(problem, addmm_choose(gpu, problem));
    struct scratch scratch;
    TRY(scratch_acquire(queue, given, given_bytes, (size_t)plan.scratch_bytes, &scratch));
    const rafter_status status = addmm_run_plan(&queue->stream, problem, plan, scratch.data);
    scratch_release(queue, &scratch);
    return status;
}
