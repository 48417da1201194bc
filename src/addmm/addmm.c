/* The public calls: they check, then hand over. */
#include <rafter/addmm.h>

#include "addmm/backends.h"
#include "core/error.h"
#include "core/version.h"

static rafter_status describe(const rafter_queue *queue, enum addmm_purpose purpose,
                              const rafter_addmm_args *args, rafter_addmm_args *own,
                              struct addmm_problem *problem)
{
    REQUIRE(queue);
    TRY(READ_ARGS(own, args, scratch_bytes));
    return addmm_describe(purpose, queue->device, own, problem);
}

static bool is_empty(const struct addmm_problem *problem)
{
    return problem->m == 0 || problem->n == 0;
}

static size_t scratch_needed(const rafter_queue *queue, const struct addmm_problem *problem)
{
    return (size_t)(queue_is_gpu(queue) ? addmm_gpu_scratch : addmm_cpu_scratch)(queue, problem);
}

rafter_status rafter_addmm(const rafter_queue *queue, const rafter_addmm_args *args)
{
    rafter_addmm_args own;
    struct addmm_problem problem;
    TRY(rafter_queue_check(queue));
    TRY(describe(queue, ADDMM_RUN, args, &own, &problem));
    if (is_empty(&problem))
        return RAFTER_OK;
    return (queue_is_gpu(queue) ? addmm_gpu : addmm_cpu)(queue, &problem, own.scratch,
                                                         own.scratch_bytes);
}

rafter_status rafter_addmm_scratch(const rafter_queue *queue, const rafter_addmm_args *args,
                                   size_t *bytes)
{
    REQUIRE(bytes);
    rafter_addmm_args own;
    struct addmm_problem problem;
    TRY(describe(queue, ADDMM_SCRATCH, args, &own, &problem));
    *bytes = is_empty(&problem) ? 0 : scratch_request(scratch_needed(queue, &problem));
    return RAFTER_OK;
}
