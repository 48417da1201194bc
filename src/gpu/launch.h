/* The embedded kernels, and launching them. */
#ifndef RAFTER_GPU_LAUNCH_H
#define RAFTER_GPU_LAUNCH_H

#include "gpu/gpu.h"

#define GPU_MAX_BLOCKS ((int64_t)INT32_MAX)

/* The kernels of one .cu file. The build embeds src/index/sum.cu as index_sum_kernels. */
struct gpu_family {
    const unsigned char *images[GPU_PATHS];
    void *modules[GPU_PATHS][MAX_GPUS];
};

/* A kernel, loaded at its first launch on each GPU. Give it static storage. */
struct gpu_kernel {
    struct gpu_family *family;
    const char *name;
    void *_Atomic functions[GPU_PATHS][MAX_GPUS];
};

#define GPU_KERNEL(family_, name_) {.family = &(family_), .name = (name_)}

struct gpu_grid {
    int64_t blocks;
    int threads;
    int shared_bytes; /* Dynamic. Each launch of a kernel on one path must ask for the same. */
    int cluster;      /* Blocks in a cluster, if more than 1. Hopper path only. */
    /* On the Hopper path, the kernel may start before the previous one ends. It must then call
     * wait_for_previous_kernel() before it touches global memory. */
    bool early;
};

/* Every kernel takes one struct, by value. */
rafter_status gpu_launch(const struct gpu_stream *stream, struct gpu_kernel *kernel,
                         struct gpu_grid grid, const void *parameter);

#endif
