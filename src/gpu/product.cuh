/* The main loop of a matrix product on Hopper. It knows nothing of what becomes of the sums.
 *
 * A block stays for the whole launch. Two producer threads copy steps of x and of w into a ring of
 * slots in shared memory, and two warpgroups multiply them. Either the two share each tile, or they
 * take turns with whole tiles, so that one multiplies while the other runs its epilogue.
 *
 * The tensor cores compute the transposed tile: w is their operand a, in blocks of 64 columns, and
 * x is b. So the rows, which are what varies in a model, may be tiled in any multiple of 32.
 *
 * An Epilogue is made from the kernel's parameters, the shared memory and a warpgroup's number:
 *   init()                     One thread prepares for that warpgroup, before anything else.
 *   assist()                   One spare thread is that warpgroup's own, for as long as it likes.
 *   extra_slots()              How many slots of its own follow each tile's steps in the ring.
 *   prefetch(tile)             A producer may say that it will soon come to those.
 *   produce(ring, tile, of_x)  Both producers pass those slots, and expect what they load there.
 *   begin(part)                The warpgroup is about to multiply its part of a tile.
 *   finish(sums, part, ring)   It has the sums. The extra slots are full, and must be released.
 *   end()                      It has no more tiles. */
#ifndef RAFTER_GPU_PRODUCT_CUH
#define RAFTER_GPU_PRODUCT_CUH

#include "gpu/ring.cuh"
#include "gpu/schedule.cuh"

/* Named barriers: one for each warpgroup's turn, and one for its epilogue's own use. */
constexpr unsigned TURN_BARRIER = 1;
constexpr unsigned EPILOGUE_BARRIER = TURN_BARRIER + CONSUMERS;

/* This block's jobs, and its tile of each. */
template <typename Shape>
struct job_list {
    const hopper_product &product;

    __device__ unsigned blocks() const
    {
        return product.pairing == UNPAIRED ? 1 : 2;
    }

    __device__ unsigned rank() const
    {
        return blockIdx.x & (blocks() - 1);
    }

    __device__ uint32_t first() const
    {
        return blockIdx.x >> (blocks() - 1);
    }

    __device__ uint32_t stride() const
    {
        return gridDim.x >> (blocks() - 1);
    }

    __device__ origin tile(uint32_t job) const
    {
        const uint32_t down = product.pairing == SHARING_W ? Shape::ROWS : 0;
        const uint32_t right = product.pairing == SHARING_X ? Shape::COLS : 0;
        const origin unit = locate(product.schedule, job, Shape::ROWS + down, Shape::COLS + right);
        return {unit.row + rank() * down, unit.col + rank() * right, unit.split};
    }
};

/* What a block loads of one operand, at each step of a tile. */
template <typename Shape>
struct operand_loads {
    const tensor_map *map;
    uint32_t offset, line, place;
    unsigned boxes, bytes;
    bool along_k, shared;

    __device__ operand_loads(const hopper_product &product, bool of_x, origin tile, unsigned rank)
    {
        const operand_boxes &all = of_x ? product.x : product.w;
        const operand_maps &maps = of_x ? product.x_maps : product.w_maps;
        const uint32_t first = of_x ? tile.row : tile.col;
        const uint32_t k = tile.split * product.schedule.steps * Shape::STEP;
        const unsigned whole = of_x ? Shape::ROWS : Shape::COLS;
        const unsigned inside = first < all.extent ? min(all.extent - first, whole) : 0;
        const bool edge = all.along_k && inside < whole;
        const unsigned lines = edge ? all.edge_lines : all.lines;
        const unsigned skipped = all.shared ? rank * lines : 0;
        along_k = all.along_k;
        shared = all.shared;
        map = edge ? &maps.edge : &maps.whole;
        offset = (of_x ? Shape::W_BYTES : 0) + skipped * BOX_LINE_BYTES;
        line = (along_k ? first : k) + skipped;
        place = along_k ? k : first;
        boxes = along_k ? min(inside, 1U) : (inside + CROSSING_BOX_ITEMS - 1) / CROSSING_BOX_ITEMS;
        bytes = boxes * lines * (shared ? 2 : 1) * BOX_LINE_BYTES;
    }

    __device__ void load_step(const ring<Shape> &slots)
    {
        barrier_expect(slots.full(), bytes);
#pragma unroll 1
        for (unsigned box = 0; box < boxes; box++) {
            const uint32_t to = slots.data() + offset + box * WGMMA_BLOCK_BYTES;
            if (shared)
                load_box_to_pair(to, *map, line, place + box * CROSSING_BOX_ITEMS, slots.full());
            else
                load_box(to, *map, line, place + box * CROSSING_BOX_ITEMS, slots.full());
        }
        line += along_k ? 0 : Shape::STEP;
        place += along_k ? Shape::STEP : 0;
    }
};

/* One thread runs this for x, and another for w. */
template <typename Shape, typename Epilogue>
__device__ inline void produce(const hopper_product &product, ring<Shape> slots,
                               const Epilogue &epilogue, bool of_x)
{
    constexpr unsigned STAGGER = 8;
    const job_list<Shape> jobs{product};
    wait_for_previous_kernel();
    let_next_kernel_start();
    for (uint32_t job = jobs.first(); job < product.schedule.jobs; job += jobs.stride()) {
        const origin tile = jobs.tile(job);
        operand_loads<Shape> loads(product, of_x, tile, jobs.rank());
#pragma unroll 1
        for (uint32_t left = product.schedule.steps; left > 0; left--, slots.advance()) {
            slots.wait_until_empty();
            loads.load_step(slots);
            /* With no turns, nothing hides a late epilogue. Blocks run in step, so they ask at
             * different times, or memory would get all their requests at once. */
            if (!Shape::TURNS && of_x && left == Shape::SLOTS + job % STAGGER)
                epilogue.prefetch(tile);
        }
        epilogue.produce(slots, tile, of_x);
    }
    /* This block's barriers must outlive the other block's releases. */
#pragma unroll 1
    for (unsigned slot = 0; of_x && jobs.blocks() > 1 && slot < Shape::SLOTS; slot++) {
        slots.wait_until_empty();
        slots.advance();
    }
}

/* Starts every step of a part's product, calls started, and waits for the sums. */
template <typename Shape, bool X_ALONG_K, bool W_ALONG_K, typename Started>
__device__ inline void multiply(typename Shape::sums &sums, ring<Shape> &slots, uint32_t steps,
                                uint32_t w_offset, Started started)
{
    ring<Shape> previous = slots;
    uint32_t step = 0;
    /* If the loop could run no times, ptxas would make each wgmma wait for the one before. */
#pragma unroll 1
    do {
        const uint64_t w = wgmma_descriptor(slots.data() + w_offset);
        const uint64_t x = wgmma_descriptor(slots.data() + Shape::W_BYTES);
        slots.wait_until_full();
        wgmma_begin();
#pragma unroll
        for (unsigned i = 0; i < BOX_LINE_BYTES / WGMMA_DEPTH_BYTES; i++)
#pragma unroll
            for (unsigned block = 0; block < Shape::BLOCKS; block++)
                wgmma<typename Shape::element, W_ALONG_K, X_ALONG_K>(
                    sums[block],
                    w + (block * WGMMA_BLOCK_BYTES / 16 + i * WGMMA_ADVANCE<W_ALONG_K>),
                    x + i * WGMMA_ADVANCE<X_ALONG_K>, step > 0 || i > 0);
        wgmma_commit();
        wgmma_wait<1>();
        if (step > 0)
            previous.release();
        previous = slots;
        slots.advance();
    } while (++step < steps);
    started();
    wgmma_wait<0>();
    previous.release();
#pragma unroll
    for (auto &block : sums)
        wgmma_hold(block);
}

template <typename Shape, typename Epilogue>
__device__ inline void consume(const hopper_product &product, ring<Shape> slots, Epilogue &epilogue,
                               unsigned self)
{
    const job_list<Shape> jobs{product};
    const uint32_t steps = product.schedule.steps;
    const unsigned first_col = Shape::TURNS ? 0 : self * Shape::PART_COLS;
    uint32_t job = jobs.first();
    const auto skip_a_turn = [&] {
        job += jobs.stride();
        slots.skip(steps + epilogue.extra_slots());
    };
    /* A barrier tells apart only two rounds of the ring. So the other warpgroup may not look at a
     * slot until all the tile's slots, the extra ones too, have been seen full. */
    const auto pass_the_turn = [&] {
        ring<Shape> extra = slots;
#pragma unroll 1
        for (unsigned i = 0; i < epilogue.extra_slots(); i++, extra.advance())
            extra.wait_until_full();
        if (Shape::TURNS && job + jobs.stride() < product.schedule.jobs)
            named_arrive(TURN_BARRIER + (self ^ 1), CONSUMERS * WARPGROUP);
    };
    if (Shape::TURNS && self == 1)
        skip_a_turn();
    wait_for_previous_kernel();
    let_next_kernel_start();
    for (; job < product.schedule.jobs; job += jobs.stride()) {
        origin part = jobs.tile(job);
        part.col += first_col;
        epilogue.begin(part);
        if (Shape::TURNS && job != jobs.first())
            named_sync(TURN_BARRIER + self, CONSUMERS * WARPGROUP);
        typename Shape::sums sums;
        with_orders<Shape::X_MAY_CROSS, Shape::W_MAY_CROSS>(
            product.x.along_k, product.w.along_k, [&](auto x, auto w) {
                multiply<Shape, x.value, w.value>(sums, slots, steps, first_col * BOX_LINE_BYTES,
                                                  pass_the_turn);
            });
        epilogue.finish(sums, part, slots);
        if (Shape::TURNS)
            skip_a_turn();
    }
    epilogue.end();
}

__device__ inline void prefetch_maps(const operand_boxes &boxes, const operand_maps &maps)
{
    prefetch_map(maps.whole);
    if (boxes.edge_lines > 0)
        prefetch_map(maps.edge);
}

/* The body of a kernel of HOPPER_PRODUCT_THREADS and HOPPER_SHARED_BYTES. The first warpgroup has
 * the two producers and the two assistants, a warp each. */
template <typename Shape, typename Epilogue, typename Params>
__device__ inline void run_product(const hopper_product &product, const Params &params)
{
    constexpr unsigned WARPS = WARPGROUP / WARP;
    const ring<Shape> slots{product_memory(), job_list<Shape>{product}.blocks()};
    /* The shuffle tells the compiler that this is the same across a warp. */
    const unsigned warp = __shfl_sync(ALL_LANES, warp_id(), 0);
    const unsigned self = warp < WARPS ? warp % CONSUMERS : warp / WARPS - 1;
    Epilogue epilogue(params, slots.memory, self);
    if (warp <= WARPS && elect_lane()) {
        if (warp < PRODUCERS)
            prefetch_maps(warp == 0 ? product.x : product.w,
                          warp == 0 ? product.x_maps : product.w_maps);
        else if (warp < WARPS)
            epilogue.init();
        else
            slots.init();
    }
    sync_after_barrier_init(slots.blocks);
    /* The three warpgroups have 504 registers a thread between them. */
    if (warp < WARPS) {
        shrink_registers<24>();
        if (!elect_lane())
            return;
        if (warp < PRODUCERS)
            produce<Shape>(product, slots, epilogue, warp == 0);
        else
            epilogue.assist();
    } else {
        grow_registers<240>();
        consume<Shape>(product, slots, epilogue, self);
    }
}

#endif
