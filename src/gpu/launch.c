#include "gpu/launch.h"

#include "core/error.h"
#include "gpu/driver.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

static rafter_status load(const struct gpu *gpu, struct gpu_kernel *kernel, int shared_bytes,
                          void **function)
{
    void **module = &kernel->family->modules[gpu->path][gpu->ordinal];
    if (!*module) {
        void *loaded = NULL;
        TRY(DRIVER(cuModuleLoadData, &loaded, kernel->family->images[gpu->path]));
        *module = loaded;
    }
    TRY(DRIVER(cuModuleGetFunction, function, *module, kernel->name));
    if (shared_bytes > 0)
        TRY(DRIVER(cuFuncSetAttribute, *function, CU_FUNCTION_MAX_DYNAMIC_SHARED, shared_bytes));
    kernel->functions[gpu->path][gpu->ordinal] = *function;
    return RAFTER_OK;
}

static rafter_status find(const struct gpu *gpu, struct gpu_kernel *kernel, int shared_bytes,
                          void **function)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    *function = kernel->functions[gpu->path][gpu->ordinal];
    if (*function)
        return RAFTER_OK;
    pthread_mutex_lock(&lock);
    const rafter_status status = load(gpu, kernel, shared_bytes, function);
    pthread_mutex_unlock(&lock);
    return status;
}

static rafter_status launch(const struct gpu_stream *stream, struct gpu_kernel *kernel,
                            struct gpu_grid grid, const void *parameter)
{
    void *function = NULL;
    TRY(find(&stream->gpu, kernel, grid.shared_bytes, &function));
    struct cu_launch_attribute attributes[2];
    struct cu_launch_config config = {.grid = {(unsigned)grid.blocks, 1, 1},
                                      .block = {(unsigned)grid.threads, 1, 1},
                                      .shared_bytes = (unsigned)grid.shared_bytes,
                                      .stream = stream->handle,
                                      .attributes = attributes};
    if (grid.cluster > 1)
        attributes[config.attribute_count++] = (struct cu_launch_attribute){
            CU_LAUNCH_CLUSTER_DIMENSION, {(unsigned)grid.cluster, 1, 1}};
    if (grid.early && stream->gpu.path == GPU_HOPPER)
        attributes[config.attribute_count++] =
            (struct cu_launch_attribute){CU_LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
    void *parameters[] = {(void *)parameter};
    return DRIVER(cuLaunchKernelEx, &config, function, parameters, NULL);
}

rafter_status gpu_launch(const struct gpu_stream *stream, struct gpu_kernel *kernel,
                         struct gpu_grid grid, const void *parameter)
{
    if (grid.blocks > GPU_MAX_BLOCKS)
        return REFUSE("%s would need %" PRId64 " blocks, but a launch has fewer than 2^31",
                      kernel->name, grid.blocks);
    const rafter_status status = IN_CONTEXT(&stream->gpu, launch(stream, kernel, grid, parameter));
    if (status != RAFTER_OK)
        return FAIL(status, "cannot run %s on cuda:%d: %s", kernel->name, stream->gpu.ordinal,
                    rafter_last_error());
    return RAFTER_OK;
}
