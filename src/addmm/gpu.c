#include "addmm/backends.h"

#include "core/error.h"

int64_t addmm_gpu_scratch(const rafter_queue *queue, const struct addmm_problem *problem)
{
    (void)queue, (void)problem;
    return 0;
}

rafter_status addmm_gpu(const rafter_queue *queue, const struct addmm_problem *problem,
                        char *scratch) /* NOLINT(readability-non-const-parameter) */
{
    (void)queue, (void)problem, (void)scratch;
    return FAIL(RAFTER_ERROR_UNAVAILABLE, "addmm runs on the CPU only");
}
