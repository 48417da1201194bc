/* The CUDA driver, as a table of pointers that is filled at first use.
 *
 * The declarations follow the driver's ABI, so building needs no CUDA header. Handles are
 * pointers, and so are device addresses, which on 64-bit hosts are passed the same way. */
#ifndef RAFTER_GPU_DRIVER_H
#define RAFTER_GPU_DRIVER_H

#include <rafter/core.h>

enum {
    CU_ERROR_OUT_OF_MEMORY = 2,
    CU_ERROR_NOT_INITIALIZED = 3,
    CU_ERROR_NO_DEVICE = 100,
    CU_ERROR_JIT_COMPILER_NOT_FOUND = 221,
    CU_ERROR_UNSUPPORTED_PTX_VERSION = 222,
    CU_ERROR_JIT_COMPILATION_DISABLED = 223,
    CU_ERROR_INVALID_HANDLE = 400,
    CU_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,

    CU_DEVICE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_MEMORY_CLOCK_KHZ = 36,
    CU_DEVICE_MEMORY_BUS_BITS = 37,
    CU_DEVICE_L2_CACHE_BYTES = 38,
    CU_DEVICE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_CAPABILITY_MINOR = 76,
    CU_DEVICE_HAS_MEMORY_POOLS = 115,

    CU_POINTER_MEMORY_TYPE = 2,
    CU_POINTER_RANGE_START = 11,
    CU_POINTER_RANGE_BYTES = 12,
    CU_MEMORY_TYPE_HOST = 1,

    CU_ALLOCATION_PINNED = 1,
    CU_LOCATION_DEVICE = 1,
    CU_POOL_RELEASE_THRESHOLD = 4,

    CU_HOST_ALLOC_DEVICE_MAP = 2,
    CU_STREAM_NON_BLOCKING = 1,
    CU_CAPTURE_MODE_RELAXED = 2,
    CU_FUNCTION_MAX_DYNAMIC_SHARED = 8,

    CU_LAUNCH_CLUSTER_DIMENSION = 4,
    CU_LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION = 6,

    CU_TENSOR_MAP_UINT16 = 1,
    CU_TENSOR_MAP_TFLOAT32 = 11,
    CU_TENSOR_MAP_SWIZZLE_128_BYTES = 3,
    CU_TENSOR_MAP_L2_PROMOTION_128_BYTES = 2,
    CU_TENSOR_MAP_L2_PROMOTION_256_BYTES = 3,
};

struct cu_launch_attribute {
    int id;
    _Alignas(8) unsigned value[16];
};

struct cu_pool_properties {
    int allocation, handle_types, location, ordinal;
    uint64_t unused[9];
};

struct cu_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    struct cu_launch_attribute *attributes;
    unsigned attribute_count;
};

/* X(name, suffix of the symbol, parameters) */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit, "", (unsigned flags))                                                                \
    X(cuGetErrorString, "", (int error, const char **text))                                        \
    X(cuDeviceGetCount, "", (int *count))                                                          \
    X(cuDeviceGet, "", (int *device, int ordinal))                                                 \
    X(cuDeviceGetName, "", (char *name, int size, int device))                                     \
    X(cuDeviceGetAttribute, "", (int *value, int attribute, int device))                           \
    X(cuDeviceTotalMem, "_v2", (size_t *bytes, int device))                                        \
    X(cuDevicePrimaryCtxRetain, "", (void **context, int device))                                  \
    X(cuCtxPushCurrent, "_v2", (void *context))                                                    \
    X(cuCtxPopCurrent, "_v2", (void **context))                                                    \
    X(cuCtxSynchronize, "", (void))                                                                \
    X(cuThreadExchangeStreamCaptureMode, "", (int *mode))                                          \
    X(cuModuleLoadData, "", (void **module, const void *image))                                    \
    X(cuModuleGetFunction, "", (void **function, void *module, const char *name))                  \
    X(cuFuncSetAttribute, "", (void *function, int attribute, int value))                          \
    X(cuLaunchKernelEx, "",                                                                        \
      (const struct cu_launch_config *config, void *function, void **parameters, void **extra))    \
    X(cuTensorMapEncodeTiled, "",                                                                  \
      (void *map, int type, unsigned rank, void *data, const uint64_t *shape,                      \
       const uint64_t *strides, const unsigned *box, const unsigned *steps, int interleave,        \
       int swizzle, int promotion, int fill))                                                      \
    X(cuMemAlloc, "_v2", (void **data, size_t bytes))                                              \
    X(cuMemFree, "_v2", (void *data))                                                              \
    X(cuMemAllocAsync, "", (void **data, size_t bytes, void *stream))                              \
    X(cuMemFreeAsync, "", (void *data, void *stream))                                              \
    X(cuMemPoolCreate, "", (void **pool, const struct cu_pool_properties *properties))             \
    X(cuMemPoolSetAttribute, "", (void *pool, int attribute, void *value))                         \
    X(cuMemPoolTrimTo, "", (void *pool, size_t kept_bytes))                                        \
    X(cuMemAllocFromPoolAsync, "", (void **data, size_t bytes, void *pool, void *stream))          \
    X(cuMemHostAlloc, "", (void **data, size_t bytes, unsigned flags))                             \
    X(cuMemFreeHost, "", (void *data))                                                             \
    X(cuPointerGetAttributes, "",                                                                  \
      (unsigned count, const int *attributes, void **values, const void *data))                    \
    X(cuMemcpyAsync, "", (void *to, const void *from, size_t bytes, void *stream))                 \
    X(cuMemsetD8Async, "", (void *to, unsigned char value, size_t bytes, void *stream))            \
    X(cuStreamCreate, "", (void **stream, unsigned flags))                                         \
    X(cuStreamDestroy, "_v2", (void *stream))                                                      \
    X(cuStreamSynchronize, "", (void *stream))                                                     \
    X(cuEventCreate, "", (void **event, unsigned flags))                                           \
    X(cuEventRecord, "", (void *event, void *stream))                                              \
    X(cuEventElapsedTime, "_v2", (float *milliseconds, void *start, void *stop))                   \
    X(cuEventDestroy, "_v2", (void *event))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration. */
#define DRIVER_POINTER(name, suffix, parameters) int(*name) parameters;
extern struct driver {
    DRIVER_FUNCTIONS(DRIVER_POINTER)
} driver;

#define NO_GPU_MESSAGE "the NVIDIA driver sees no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES"

/* Opens the driver on the first call. Fails, with the same reason each time, if it is unusable. */
rafter_status driver_open(void);

rafter_status driver_check(int result, const char *function);

/* Calls the driver, and turns a failure into a status with a message that names the call. */
#define DRIVER(name, ...) driver_check(driver.name(__VA_ARGS__), #name)

#endif
