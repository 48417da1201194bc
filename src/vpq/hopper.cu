/* Scores rows against centres on Hopper's tensor cores, and writes leads in place of the scores.
 *
 * Short rows take sweep.cuh. Long ones have been rounded to float16, and take gpu/product.cuh's
 * main loop with the centres as its x, so that a row's scores lie in four threads. Bound by the
 * tensor cores. */
#include "gpu/product.cuh"
#include "vpq/sweep.cuh"

struct scoring_shape : product_shape<__half, PRODUCT_CENTERS, PRODUCT_ROWS, false, 0> {
    static constexpr bool W_MAY_CROSS = false;
    static constexpr bool X_MAY_CROSS = false;
};

struct lead_epilogue {
    const assign_params &params;

    __device__ lead_epilogue(const assign_params &given, uint32_t /*memory*/, unsigned /*consumer*/)
        : params(given)
    {
    }

    __device__ static void init()
    {
    }
    __device__ static void assist()
    {
    }
    __device__ static void prefetch(origin /*tile*/)
    {
    }
    __device__ static void produce(ring<scoring_shape> & /*slots*/, origin /*tile*/, bool /*of_x*/)
    {
    }
    __device__ static void begin(origin /*part*/)
    {
    }
    __device__ static void end()
    {
    }

    __device__ static unsigned extra_slots()
    {
        return 0;
    }

    __device__ void finish(scoring_shape::sums &sums, origin part,
                           ring<scoring_shape> & /*slots*/) const
    {
        lead_tracker trackers[2];
        add_terms(sums[0], params.table.terms, part.row);
        track(trackers, sums[0], 0);
        write_leads(trackers, params, part.row / PRODUCT_CENTERS,
                    part.col + threadIdx.x % WARPGROUP / WARP * 16 + lane_id() / ROW_THREADS);
    }
};

extern "C" __global__ void __launch_bounds__(HOPPER_PRODUCT_THREADS, 1)
    vpq_score_product(const __grid_constant__ product_params params)
{
    run_product<scoring_shape, lead_epilogue>(params.product, params.assign);
}

#define DEFINE_SWEEP(width)                                                                        \
    extern "C" __global__ void __launch_bounds__(SWEEP_THREADS, 1)                                 \
        vpq_sweep_##width(const __grid_constant__ assign_params params)                            \
    {                                                                                              \
        sweep<width>(params);                                                                      \
    }

DEFINE_SWEEP(32)
DEFINE_SWEEP(64)
DEFINE_SWEEP(96)
DEFINE_SWEEP(128)
