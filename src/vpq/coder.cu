/* Codes the residuals, and writes the encoded rows.
 *
 * A thread owns a row for a span of subspaces, gathers its codes in a register, and writes them a
 * word at a time. The books of the staged subspaces are in shared memory; a shared one is loaded
 * once. Bound by memory for cells, and otherwise by integer minima and shared memory. */
#include "gpu/hopper.cuh"
#include "vpq/cells.cuh"
#include "vpq/tensor.cuh"
#include "vpq/writer.cuh"

extern __shared__ __align__(128) float4 coder_memory[];

/* A thread's row, and the subspaces of it that its block codes. */
struct coder_job {
    uint32_t row, first, end;

    __device__ explicit coder_job(const coder_params &params)
        : row(blockIdx.x / params.spans * VPQ_THREADS + threadIdx.x),
          first(blockIdx.x % params.spans * params.span),
          end(min(first + params.span, params.pq_dim))
    {
    }
};

__device__ inline void start_copy(char *to, const char *from, uint32_t bytes)
{
    for (uint32_t at = 16 * threadIdx.x; at < bytes; at += 16 * VPQ_THREADS)
        copy_async<16>(to + at, from + at);
}

template <typename Finder>
__device__ inline void code_rows(const coder_params &params)
{
    constexpr unsigned LEN = Finder::LEN;
    const book_table &table = params.table;
    const bool shared = table.count == 1;
    char *books = reinterpret_cast<char *>(coder_memory) + STAGE_BYTES + OUTBOX_BYTES;
    const coder_job job(params);
    if (shared)
        start_copy(books, table.books, table.book_bytes + 4 * table.cells);
    const stage residuals(params, coder_memory, job.row);
    code_writer writer(params, coder_memory + STAGE_BYTES / 16, job.row, job.first,
                       residuals.label);
#pragma unroll 1
    for (uint32_t subspace = job.first; subspace < job.end; subspace += STAGE_VALUES / LEN) {
        const unsigned pieces = min(job.end - subspace, STAGE_VALUES / LEN);
        if (!shared) {
            __syncthreads();
            start_copy(books, table.books + size_t(subspace) * table.book_bytes,
                       pieces * table.book_bytes);
        }
        residuals.load<LEN>(subspace * table.len, table.len);
        if (!shared || subspace == job.first) {
            copy_async_wait();
            if constexpr (ON_HOPPER && LEN >= 4)
                engine_fence();
            __syncthreads();
        }
#pragma unroll 1
        for (unsigned place = 0; place < pieces; place++) {
            const book<LEN> words{books + (shared ? 0 : place * table.book_bytes), table.codewords};
            writer.put(Finder::nearest(table, words, residuals, place, subspace + place));
        }
    }
    writer.finish();
}

/* For longer pieces, measures every distance, 32 codewords at a time. */
template <typename Real>
__device__ inline uint32_t nearest_plainly(const book_table &table, const stage &residuals,
                                           uint32_t subspace)
{
    const book<4> words{table.books + size_t(table.count == 1 ? 0 : subspace) * table.book_bytes,
                        table.codewords};
    const float scale = words.header().scale;
    Real least = INFINITY;
    uint32_t nearest = 0;
    for (uint32_t first = 0; first < table.codewords; first += LEAST_CODEWORDS) {
        Real sums[LEAST_CODEWORDS] = {};
#pragma unroll 1
        for (uint32_t at = 0; at < table.len; at += 4) {
            if (at % STAGE_VALUES == 0)
                residuals.load<STAGE_VALUES>(subspace * table.len + at,
                                             min(table.len - at, uint32_t(STAGE_VALUES)));
            const piece<4> residual =
                residuals.read<4>(residuals.own_line, at % STAGE_VALUES / 4, scale);
            const piece<4> *runs = words.runs() + (at / 4 * table.codewords + first);
#pragma unroll
            for (unsigned i = 0; i < LEAST_CODEWORDS; i++) {
                const auto run = bit_cast<piece<4>>(load_four(runs[i].items));
#pragma unroll
                for (unsigned j = 0; j < 4; j++) {
                    const Real difference = residual.items[j] - run.items[j];
                    sums[i] += difference * difference;
                }
            }
        }
#pragma unroll
        for (unsigned i = 0; i < LEAST_CODEWORDS; i++) {
            nearest = sums[i] < least ? first + i : nearest;
            least = sums[i] < least ? sums[i] : least;
        }
    }
    return nearest;
}

template <typename Real>
__device__ inline void code_rows_plainly(const coder_params &params)
{
    const coder_job job(params);
    const stage residuals(params, coder_memory, job.row);
    code_writer writer(params, coder_memory + STAGE_BYTES / 16, job.row, job.first,
                       residuals.label);
    for (uint32_t subspace = job.first; subspace < job.end; subspace++)
        writer.put(nearest_plainly<Real>(params.table, residuals, subspace));
    writer.finish();
}

#define DEFINE_CODER(name, body, blocks)                                                           \
    extern "C" __global__ void __launch_bounds__(VPQ_THREADS, blocks)                              \
        vpq_code_##name(const __grid_constant__ coder_params params)                               \
    {                                                                                              \
        body(params);                                                                              \
    }

DEFINE_CODER(cells_1, code_rows<cell_finder<1>>, 4)
DEFINE_CODER(cells_2, code_rows<cell_finder<2>>, 4)
DEFINE_CODER(tensor_4, code_rows<tensor_finder<4>>, 3)
DEFINE_CODER(tensor_8, code_rows<tensor_finder<8>>, ON_HOPPER ? 3 : 2)
DEFINE_CODER(tensor_16, code_rows<tensor_finder<16>>, ON_HOPPER ? 2 : 1)
DEFINE_CODER(plain, code_rows_plainly<float>, 1)
DEFINE_CODER(wide, code_rows_plainly<double>, 1)
