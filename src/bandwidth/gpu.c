/* Launches stream.cu and reduce.cu. */
#include "bandwidth/backends.h"
#include "core/arith.h"
#include "gpu/launch.h"

extern struct gpu_family bandwidth_stream_kernels, bandwidth_reduce_kernels;

static const int stream_threads[] = {256, 128, 512, 1024};

static rafter_status stream(const rafter_queue *queue, enum stream_kind kind,
                            const struct stream_job *job, int shape)
{
    static struct gpu_kernel kernels[] = {
        [STREAM_READ] = GPU_KERNEL(bandwidth_stream_kernels, "bandwidth_read"),
        [STREAM_WRITE] = GPU_KERNEL(bandwidth_stream_kernels, "bandwidth_write"),
        [STREAM_COPY] = GPU_KERNEL(bandwidth_stream_kernels, "bandwidth_copy"),
    };
    const int threads = stream_threads[shape];
    const int64_t blocks = job->bytes / 16 / threads;
    const struct gpu_grid grid = {
        .blocks = kind == STREAM_READ ? blocks / STREAM_READ_VECTORS * job->passes : blocks,
        .threads = threads};
    return gpu_launch(&queue->stream, &kernels[kind], grid, job);
}

static rafter_status reduce(const rafter_queue *queue, const struct reduce_job *job)
{
    static struct gpu_kernel kernels[] = {
        [RAFTER_INT8] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_int8"),
        [RAFTER_INT16] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_int16"),
        [RAFTER_INT32] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_int32"),
        [RAFTER_INT64] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_int64"),
        [RAFTER_UINT8] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_int8"),
        [RAFTER_UINT16] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_int16"),
        [RAFTER_UINT32] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_int32"),
        [RAFTER_UINT64] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_int64"),
        [RAFTER_FLOAT16] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_float16"),
        [RAFTER_BFLOAT16] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_bfloat16"),
        [RAFTER_FLOAT32] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_float32"),
        [RAFTER_FLOAT64] = GPU_KERNEL(bandwidth_reduce_kernels, "bandwidth_reduce_float64"),
    };
    const struct gpu_grid grid = {.blocks = job->bx * job->column_blocks, .threads = (int)job->tx};
    return gpu_launch(&queue->stream, &kernels[job->dtype], grid, job);
}

static int64_t cached_bytes(const rafter_queue *queue)
{
    /* On large cards L2 has two halves, and each keeps its own copy of what its side reads. */
    return round_up(max64(queue->stream.gpu.l2_bytes / 4, 1), STREAM_GRAIN_BYTES);
}

const struct bandwidth_backend bandwidth_gpu = {.stream_shapes = COUNT_OF(stream_threads),
                                                .stream = stream,
                                                .reduce = reduce,
                                                .cached_bytes = cached_bytes};
