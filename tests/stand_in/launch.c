/* The rules for a launch, and for a tensor map. */
#include "inside.h"

#include <string.h>

enum {
    HOPPER_CAPABILITY = 90,
    MOST_PARAMETER_BYTES = 32764,
    MOST_CLUSTER_BLOCKS = 8,
    TENSOR_MAP_BYTES = 128,
};

static int check_attribute(const struct cu_launch_config *config,
                           const struct cu_launch_attribute *attribute)
{
    EXPECT(current_card()->capability >= HOPPER_CAPABILITY, NOT_SUPPORTED);
    if (attribute->id == CU_LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION)
        return 0;
    EXPECT(attribute->id == CU_LAUNCH_CLUSTER_DIMENSION, NOT_SUPPORTED);
    const unsigned *cluster = attribute->value;
    for (int axis = 0; axis < 3; axis++)
        EXPECT(cluster[axis] > 0 && config->grid[axis] % cluster[axis] == 0, INVALID_VALUE);
    const int64_t blocks = (int64_t)cluster[0] * cluster[1] * cluster[2];
    EXPECT(blocks <= min64(MOST_CLUSTER_BLOCKS, current_card()->multiprocessors), INVALID_VALUE);
    return 0;
}

static int check_launch(const struct cu_launch_config *config, const struct kernel *kernel)
{
    static const unsigned most_blocks[] = {INT32_MAX, 65535, 65535};
    static const unsigned most_threads[] = {1024, 1024, 64};
    EXPECT(is_stream(config->stream), INVALID_HANDLE);
    for (int axis = 0; axis < 3; axis++) {
        EXPECT(config->grid[axis] > 0 && config->grid[axis] <= most_blocks[axis], INVALID_VALUE);
        EXPECT(config->block[axis] > 0 && config->block[axis] <= most_threads[axis], INVALID_VALUE);
    }
    const unsigned threads = config->block[0] * config->block[1] * config->block[2];
    EXPECT(threads <= (unsigned)kernel->most_threads, INVALID_VALUE);
    EXPECT(config->shared_bytes <= (unsigned)kernel->most_dynamic_shared_bytes, INVALID_VALUE);
    EXPECT(kernel->parameter_bytes <= MOST_PARAMETER_BYTES, INVALID_VALUE);
    for (unsigned i = 0; i < config->attribute_count; i++)
        PASS_ON(check_attribute(config, &config->attributes[i]));
    return 0;
}

int cuLaunchKernelEx(const struct cu_launch_config *config, void *function, void **parameters,
                     void **extra)
{
    BEGIN();
    const struct holding *found = own(FUNCTION, function);
    EXPECT(found, INVALID_HANDLE);
    EXPECT(parameters && !extra, INVALID_VALUE);
    const struct kernel *kernel = found->contents;
    PASS_ON(check_launch(config, kernel));
    /* AddressSanitizer sees it here if the host's struct is smaller than the kernel's. */
    _Alignas(TENSOR_MAP_BYTES) char parameter[MOST_PARAMETER_BYTES];
    memcpy(parameter, parameters[0], (size_t)kernel->parameter_bytes);
    if (stand_in_controls.run_kernel)
        stand_in_controls.run_kernel(kernel->name, parameter);
    return 0;
}

int cuTensorMapEncodeTiled(void *map, int type, unsigned rank, void *data, const uint64_t *shape,
                           const uint64_t *strides, const unsigned *box, const unsigned *steps,
                           int interleave, int swizzle, int promotion, int fill)
{
    static const unsigned type_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
    BEGIN();
    EXPECT(current_card()->capability >= HOPPER_CAPABILITY, NOT_SUPPORTED);
    EXPECT(type >= 0 && type < COUNT_OF(type_bytes) && interleave == 0 && fill == 0, NOT_SUPPORTED);
    EXPECT((uintptr_t)map % 64 == 0 && (uintptr_t)data % 16 == 0, INVALID_VALUE);
    EXPECT(rank >= 1 && rank <= 5 && promotion >= 0 && promotion <= 3, INVALID_VALUE);
    uint64_t span = shape[0] * type_bytes[type];
    for (unsigned axis = 0; axis < rank; axis++) {
        EXPECT(shape[axis] > 0 && shape[axis] <= (uint64_t)1 << 32, INVALID_VALUE);
        EXPECT(box[axis] > 0 && box[axis] <= 256, INVALID_VALUE);
        EXPECT(steps[axis] > 0 && steps[axis] <= 8, INVALID_VALUE);
        if (axis == 0)
            continue;
        const uint64_t stride = strides[axis - 1];
        EXPECT(stride % 16 == 0 && stride < (uint64_t)1 << 40, INVALID_VALUE);
        EXPECT(stride >= span, INVALID_VALUE);
        span += (shape[axis] - 1) * stride;
    }
    const unsigned line_bytes = box[0] * type_bytes[type];
    EXPECT(line_bytes % 16 == 0, INVALID_VALUE);
    EXPECT(swizzle == 0 || (swizzle > 0 && swizzle <= 3 && line_bytes <= 16U << swizzle),
           INVALID_VALUE);
    /* The driver would leave this for the kernel to run into. */
    EXPECT(holding_around(ON_DEVICE, data, span), INVALID_VALUE);
    memset(map, 0, TENSOR_MAP_BYTES);
    return 0;
}
