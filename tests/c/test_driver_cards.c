/* Every operation keeps to the driver's rules on each kind of card, as the stand-in knows them. */
#include "support/groups.h"
#include "support/neighbours.h"
#include "support/products.h"
#include "support/stand_in.h"
#include "support/transforms.h"

#include "nufft/columns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CASES = 12 };

static void skip_without_ampere(void)
{
    if (test_device == T4)
        skip();
}

SWEEP(bandwidth_keeps_the_rules)
{
    rafter_bandwidth_rates rates = {.struct_size = sizeof rates};
    assert_done(rafter_bandwidth(test_queue, 1, &rates));
    for (rafter_dtype dtype = RAFTER_INT8; dtype <= RAFTER_FLOAT64; dtype++) {
        rafter_bandwidth_shape shape = {.bx = 2, .tx = 1024, .vec = 1};
        const rafter_bandwidth_sweep_args args = {sizeof args, dtype, 2, 3, 1024, 1, &shape};
        assert_done(rafter_bandwidth_sweep(test_queue, &args));
        assert_null(shape.skipped);
    }
}

static void run_groups(enum operation operation, int64_t count, const struct group_spec *specs)
{
    struct call call = call_make(operation, count, specs);
    assert_done(call_enqueue(&call, test_queue));
    call_free(&call);
}

SWEEP(index_keeps_the_rules)
{
    struct group_spec specs[256];
    for (int i = 0; i < COUNT_OF(specs); i++)
        specs[i] = (struct group_spec){MATRIX(3, 2, 1 + i % 5)};
    for (enum operation operation = SELECT; operation <= ADD; operation++) {
        for (int count = 1; count <= COUNT_OF(specs); count *= 4)
            run_groups(operation, count, specs);
        for (int64_t count = 1000; count < 200000; count *= 12)
            run_groups(operation, 1, &(struct group_spec){MATRIX(900, count, 1)});
        for (int i = 0; i < CASES / 4; i++)
            run_groups(operation, 1, (struct group_spec[]){random_spec(operation)});
    }
    for (rafter_dtype dtype = RAFTER_FLOAT16; dtype <= RAFTER_FLOAT64; dtype++)
        for (int64_t width = 1; width <= 8; width *= 2)
            run_groups(ADD, 1, &(struct group_spec){MATRIX(3, 2, width), .dtype = dtype});
}

SWEEP(addmm_keeps_the_rules)
{
    skip_without_ampere();
    for (int i = 0; i < CASES; i++) {
        struct product_call call = product_make(random_product());
        assert_done(product_run(&call));
        product_free(&call);
    }
}

/* Nothing reads or writes their memory, so products that choose the large tiles cost nothing. */
SWEEP(so_do_large_products)
{
    enum { LONGEST = 4096, MATRIX_BYTES = LONGEST * LONGEST * 4 };
    skip_without_ampere();
    char *data = NULL;
    assert_done(rafter_alloc(test_queue, 3 * (size_t)MATRIX_BYTES, (void **)&data));
    for (int i = 0; i < 50 * CASES; i++) {
        int64_t sizes[3];
        for (int axis = 0; axis < 3; axis++)
            sizes[axis] = 8 * (1 + random_below(LONGEST / 8 >> random_below(3)));
        rafter_array arrays[3];
        for (int64_t j = 0; j < 3; j++)
            arrays[j] =
                rafter_array_view(data + j * MATRIX_BYTES, test_device, product_types[i % 3], 2,
                                  (int64_t[]){sizes[j == 1], sizes[1 + (j > 0)]});
        const rafter_addmm_args args = {sizeof args, .x = &arrays[0], .w = &arrays[1],
                                        .out = &arrays[2], .allow_tf32 = i % 4};
        assert_done(rafter_addmm(test_queue, &args));
    }
    rafter_free(test_queue, data);
}

static void run_vpq(struct vpq_case spec)
{
    struct corpus corpus = corpus_make(spec);
    free(decode_rows(&corpus.q, corpus.codes, spec.rows));
    corpus_add(&corpus, spec.rows, AS_VECTORS);
    struct results results = run_search(&corpus, (struct search){ASK(1, 9, 2)}, corpus.values);
    results_free(&results);
    const rafter_array x = host_matrix(corpus.values, RAFTER_FLOAT32, spec.rows, spec.dim);
    const rafter_vpq_train_args args = {sizeof args, &x, .pq_dim = spec.pq_dim,
                                        .pq_bits = spec.bits};
    rafter_vpq *trained = NULL;
    assert_done(rafter_vpq_train(test_queue, &args, &trained));
    rafter_vpq_destroy(trained);
    corpus_free(&corpus);
}

/* These reach each coder, each scorer and each scan. */
SWEEP(vpq_keeps_the_rules)
{
    skip_without_ampere();
    for (int i = 0; i < 6; i++)
        run_vpq((struct vpq_case){SHAPE(20, 3 << i, 3, 5), .bits = 4 + i % 5});
    run_vpq((struct vpq_case){SHAPE(20, 8, 2, 5), .cloud = FAR_MEANS, .contrast = 1e16});
    run_vpq((struct vpq_case){SHAPE(20, 128, 8, 5), .bits = 4});
    run_vpq((struct vpq_case){SHAPE(2100, 130, 5, 5), .bits = 4, .input_on_host = true});
}

static void run_both_ways(struct nufft_case spec)
{
    struct transform t = transform_make(spec);
    for (int adjoint = 0; adjoint < 2; adjoint++) {
        struct trial trial = trial_blank(&t, adjoint);
        free(trial_run(&t, &trial));
        trial_free(&trial);
    }
    transform_free(&t);
}

SWEEP(nufft_keeps_the_rules)
{
    for (int dim = 1; dim <= 3; dim++)
        for (int width = NUFFT_MIN_WIDTH; width <= NUFFT_MAX_WIDTH; width++)
            for (int single = 0; single < 2; single++)
                run_both_ways((struct nufft_case){1,
                                                  dim,
                                                  {4, 5, 6},
                                                  .points = {.count = 9},
                                                  .single = single,
                                                  .forced = {.width = width}});
    for (int kind = 0; kind < KINDS; kind++)
        run_both_ways(case_of_kind(kind));
    run_both_ways((struct nufft_case){1, 2, {4, 5}, .points = {.count = 0}});
}

/* As if the points had been found to crowd one tile. */
static void find_a_crowd(const char *name, const void *parameter)
{
    run_needed_kernel(name, parameter);
    if (strcmp(name, "make_tasks") == 0)
        *(struct crowd_totals *)stand_in->contents(((const struct task_args *)parameter)->totals) =
            (struct crowd_totals){.crowds = 1, .sides = 100};
}

SWEEP(a_plans_scratch_covers_the_side_grids_of_either_direction)
{
    stand_in->run_kernel = find_a_crowd;
    for (int type = 1; type <= 3; type++) {
        struct nufft_case spec = small_case(type, 2, type != 3);
        spec.own_scratch = true;
        struct transform t = transform_make(spec);
        int64_t most = 0;
        for (int adjoint = 0; adjoint < 2; adjoint++) {
            struct trial trial = trial_blank(&t, adjoint);
            struct execution execution = execution_make(&t, &trial);
            const rafter_nufft_execute_args args = execute_args_of(&execution);
            assert_done(rafter_nufft_execute(test_queue, t.plan, &args));
            most = max64(most, (int64_t)args.scratch_bytes);
            free(execution_take(&execution));
            trial_free(&trial);
        }
        assert_int_equal(info_of(t.plan).scratch_bytes, most);
        transform_free(&t);
    }
    stand_in->run_kernel = run_needed_kernel;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bandwidth_keeps_the_rules),
        cmocka_unit_test(index_keeps_the_rules),
        cmocka_unit_test(addmm_keeps_the_rules),
        cmocka_unit_test(so_do_large_products),
        cmocka_unit_test(vpq_keeps_the_rules),
        cmocka_unit_test(nufft_keeps_the_rules),
        cmocka_unit_test(a_plans_scratch_covers_the_side_grids_of_either_direction),
    };
    if (!has_stand_in())
        return 0;
    unsetenv("RAFTER_GPU_PATH");
    load_stand_in_driver();
    load_stand_in_cufft();
    int failures = 0;
    for (test_device = 0; test_device < CARDS; test_device++) {
        if (test_device == V100)
            continue;
        rafter_device_info info = {.struct_size = sizeof info};
        assert_ok(rafter_device_describe(test_device, &info));
        assert_ok(rafter_queue_create(test_device, NULL, &test_queue));
        printf("Testing %s\n", info.name);
        failures += cmocka_run_group_tests_name(info.name, tests, NULL, NULL);
        rafter_queue_destroy(test_queue);
    }
    assert_int_equal(stand_in->misuses, 0);
    assert_int_equal(stand_in->count_held(), 0);
    return failures;
}
