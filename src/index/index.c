/* The public calls: they check, then hand over. */
#include <rafter/index.h>

#include "core/error.h"
#include "core/overlap.h"
#include "core/version.h"
#include "index/backends.h"

#include <stdlib.h>

rafter_status rafter_group_index_select(const rafter_queue *queue,
                                        const rafter_group_index_select_args *args)
{
    rafter_group_index_select_args own;
    TRY(rafter_queue_check(queue));
    TRY(READ_ARGS(&own, args, out));
    const struct index_call call = {INDEX_SELECT, queue->device, own.count, own.tables,
                                    own.indices,  own.out,       false,     scratch_view(NULL, 0)};
    struct index_problem problem;
    TRY(index_describe(&call, &problem));
    rafter_status status = RAFTER_OK;
    if (problem.count > 0)
        status = queue_is_gpu(queue) ? index_select_gpu(queue, &problem)
                                     : index_select_cpu(queue, &problem);
    free(problem.groups);
    return status;
}

static rafter_status describe_add(const rafter_queue *queue, enum index_purpose purpose,
                                  const rafter_group_index_add_args *args,
                                  rafter_group_index_add_args *own, struct index_problem *problem)
{
    REQUIRE(queue);
    TRY(READ_ARGS(own, args, scratch_bytes));
    const struct index_call call = {purpose,
                                    queue->device,
                                    own->count,
                                    own->grads,
                                    own->indices,
                                    own->out,
                                    own->accumulate != 0,
                                    scratch_view(own->scratch, own->scratch_bytes)};
    return index_describe(&call, problem);
}

static rafter_status scratch_needed(const rafter_queue *queue, const struct index_problem *problem,
                                    size_t *bytes)
{
    int64_t total = 0;
    for (int64_t g = 0; g < problem->count; g++) {
        const int64_t share = (queue_is_gpu(queue) ? index_add_gpu_scratch : index_add_cpu_scratch)(
            &problem->groups[g], problem->accumulate);
        if (__builtin_add_overflow(total, share, &total))
            return FAIL(RAFTER_ERROR_MEMORY, "the groups need more than 2^63 bytes of scratch");
    }
    *bytes = (size_t)total;
    return RAFTER_OK;
}

static rafter_status run_add(const rafter_queue *queue, const rafter_group_index_add_args *args,
                             const struct index_problem *problem)
{
    size_t needed = 0;
    struct scratch scratch;
    TRY(scratch_needed(queue, problem, &needed));
    TRY(scratch_acquire(queue, args->scratch, args->scratch_bytes, needed, &scratch));
    const rafter_status status = queue_is_gpu(queue) ? index_add_gpu(queue, problem, scratch.data)
                                                     : index_add_cpu(queue, problem, scratch.data);
    scratch_release(queue, &scratch);
    return status;
}

rafter_status rafter_group_index_add(const rafter_queue *queue,
                                     const rafter_group_index_add_args *args)
{
    rafter_group_index_add_args own;
    struct index_problem problem;
    TRY(rafter_queue_check(queue));
    TRY(describe_add(queue, INDEX_ADD, args, &own, &problem));
    const rafter_status status = problem.count > 0 ? run_add(queue, &own, &problem) : RAFTER_OK;
    free(problem.groups);
    return status;
}

rafter_status rafter_group_index_add_scratch(const rafter_queue *queue,
                                             const rafter_group_index_add_args *args, size_t *bytes)
{
    REQUIRE(bytes);
    rafter_group_index_add_args own;
    struct index_problem problem;
    size_t needed = 0;
    TRY(describe_add(queue, INDEX_ADD_SCRATCH, args, &own, &problem));
    const rafter_status status = scratch_needed(queue, &problem, &needed);
    *bytes = scratch_request(needed);
    free(problem.groups);
    return status;
}
