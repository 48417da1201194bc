/* Reads, writes or copies a buffer, 16 bytes to a thread at a time.
 *
 * Each block does one short stretch and ends. Blocks start in order, so the whole GPU moves through
 * the buffer as one narrow front, which keeps DRAM pages open. Bound by memory bandwidth. */
#include "bandwidth/jobs.h"
#include "gpu/device.cuh"

extern "C" __global__ void bandwidth_read(const stream_job job)
{
    const unsigned block_vectors = blockDim.x * STREAM_READ_VECTORS;
    const unsigned stretch = blockIdx.x % (gridDim.x / unsigned(job.passes));
    const auto *from = reinterpret_cast<const ulonglong2 *>(job.from) +
                       size_t(stretch) * block_vectors + threadIdx.x;
    unsigned long long sum = 0;
#pragma unroll
    for (unsigned i = 0; i < STREAM_READ_VECTORS; i++) {
        /* Past L1, so that a repeated read measures L2. */
        const ulonglong2 words = __ldcg(from + size_t(i) * blockDim.x);
        sum += words.x + words.y;
    }
    sum = warp_inclusive_sum(sum);
    if (lane_id() == WARP - 1)
        atomicAdd(reinterpret_cast<unsigned long long *>(job.to) +
                      (blockIdx.x * 33 + warp_id()) * 4 % CHECKSUMS,
                  sum);
}

extern "C" __global__ void bandwidth_write(const stream_job job)
{
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const unsigned long long word = job.first_word + 2 * i * STREAM_STEP;
    reinterpret_cast<ulonglong2 *>(job.to)[i] = {word, word + STREAM_STEP};
}

extern "C" __global__ void bandwidth_copy(const stream_job job)
{
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    reinterpret_cast<uint4 *>(job.to)[i] = reinterpret_cast<const uint4 *>(job.from)[i];
}
