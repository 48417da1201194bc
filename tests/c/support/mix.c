#include "mix.h"

#include "groups.h"
#include "products.h"
#include "stand_in.h"
#include "transforms.h"

#include "core/error.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GROUPS = 2, SHARED = 0, OWN = 1, QUANTISERS = 2, MOST_OUTPUTS = 12 };

static const struct search search = {ASK(7, 10, 6)};

struct output {
    const char *name;
    const struct array *array;
    char *wiped, *right, *found; /* Whole buffers. */
};

struct mix {
    int number;
    struct call select, add;
    struct product_call product;
    const struct corpus *corpus;
    float *query_values;
    struct array x, given_codes, queries, codes, decoded, scores[QUANTISERS], ids[QUANTISERS];
    struct transform transform;
    struct coordinates coordinates;
    struct trial trial;
    struct execution execution;
    double allowed_error;
    struct output outputs[MOST_OUTPUTS]; /* nufft's is the last. */
    int output_count;
    char finding[ERROR_MESSAGE_BYTES];
};

/* The calls */

static rafter_status run_index(const struct mix *mix, const rafter_queue *queue)
{
    TRY(call_enqueue(&mix->select, queue));
    return call_enqueue(&mix->add, queue);
}

static rafter_status run_addmm(const struct mix *mix, const rafter_queue *queue)
{
    const rafter_addmm_args args = product_args(&mix->product);
    return rafter_addmm(queue, &args);
}

static rafter_status search_in(const struct mix *mix, const rafter_queue *queue,
                               const rafter_vpq *vpq, int which)
{
    const rafter_vpq_search_args args = {sizeof args, &mix->queries.view, &mix->scores[which].view,
                                         &mix->ids[which].view, .n_probes = search.probes};
    return rafter_vpq_search(queue, vpq, &args);
}

static rafter_status run_shared_vpq(const struct mix *mix, const rafter_queue *queue)
{
    const rafter_vpq *vpq = mix->corpus->q.vpq;
    const rafter_vpq_encode_args encode = {sizeof encode, &mix->x.view, .codes = &mix->codes.view};
    const rafter_vpq_decode_args decode = {sizeof decode, &mix->given_codes.view,
                                           &mix->decoded.view};
    TRY(rafter_vpq_encode(queue, vpq, &encode));
    TRY(rafter_vpq_decode(queue, vpq, &decode));
    return search_in(mix, queue, vpq, SHARED);
}

static rafter_status run_own_vpq(const struct mix *mix, const rafter_queue *queue)
{
    const rafter_vpq_add_args add = {sizeof add, .x = &mix->x.view};
    rafter_vpq *vpq = NULL;
    TRY(quantiser_create(&mix->corpus->q, queue, &vpq));
    rafter_status status = rafter_vpq_add(queue, vpq, &add);
    if (status == RAFTER_OK)
        status = search_in(mix, queue, vpq, OWN);
    rafter_vpq_destroy(vpq);
    return status;
}

static rafter_status run_nufft(const struct mix *mix, const rafter_queue *queue)
{
    const rafter_nufft_create_args create = create_args_of(&mix->transform.spec);
    const rafter_nufft_set_points_args points = set_points_args_of(&mix->coordinates);
    const rafter_nufft_execute_args execute = execute_args_of(&mix->execution);
    rafter_nufft *plan = NULL;
    TRY(rafter_nufft_create(queue, &create, &plan));
    rafter_status status = rafter_nufft_set_points(queue, plan, &points);
    if (status == RAFTER_OK)
        status = rafter_nufft_execute(queue, plan, &execute);
    rafter_nufft_destroy(plan);
    return status;
}

/* Each mix starts with another operation, so that unlike ones meet. */
static rafter_status run_calls(const struct mix *mix, const rafter_queue *queue)
{
    static rafter_status (*const calls[])(const struct mix *, const rafter_queue *) = {
        run_index, run_addmm, run_shared_vpq, run_own_vpq, run_nufft};
    const struct output *end = mix->outputs + mix->output_count;
    for (const struct output *out = mix->outputs; out < end; out++)
        TRY(rafter_copy(queue, out->array->device, out->wiped, out->array->bytes));
    for (int i = 0; i < COUNT_OF(calls); i++)
        TRY(calls[(i + mix->number) % COUNT_OF(calls)](mix, queue));
    for (const struct output *out = mix->outputs; out < end; out++)
        TRY(rafter_copy(queue, out->found, out->array->device, out->array->bytes));
    return RAFTER_OK;
}

static double relative_error(const struct mix *mix, const char *found)
{
    const struct trial *trial = &mix->trial;
    double error = 0;
    double norm = 0;
    for (int64_t i = 0; i < trial->batch * trial->to->count; i++) {
        const struct array *out = &mix->execution.out;
        const double complex value = complex_load(out->view.dtype, found + array_offset(out, i));
        error += pow(cabs(value - trial->sums[i]), 2);
        norm += pow(cabs(trial->sums[i]), 2);
    }
    return sqrt(error / norm);
}

const char *mix_run(struct mix *mix, const rafter_queue *queue)
{
    if (run_calls(mix, queue) != RAFTER_OK) {
        snprintf(mix->finding, sizeof mix->finding, "%s", rafter_last_error());
        return mix->finding;
    }
    if (!kernels_run())
        return NULL;
    const struct output *last = &mix->outputs[mix->output_count - 1];
    const struct output *out = mix->outputs;
    while (out < last && memcmp(out->found, out->right, out->array->bytes) == 0)
        out++;
    if (out == last && relative_error(mix, last->found) <= mix->allowed_error)
        return NULL;
    snprintf(mix->finding, sizeof mix->finding, "the result of %s is wrong", out->name);
    return mix->finding;
}

/* Making one */

static void watch(struct mix *mix, const char *name, const struct array *array)
{
    if (mix->output_count >= MOST_OUTPUTS)
        abort();
    mix->outputs[mix->output_count++] =
        (struct output){name, array, array_download(array), .found = zeroed(array->bytes, 1)};
}

static void make_index(struct mix *mix)
{
    const int64_t count = gpu_or_cpu(12000, 400) * (1 + mix->number);
    const struct group_spec specs[GROUPS] = {
        {MATRIX(900, count, 24), .pattern = SKEWED, .fractions = true},
        {MATRIX(5000, 300, 7 + mix->number), RAFTER_BFLOAT16, RAFTER_INT64, .fractions = true}};
    mix->select = call_make(SELECT, GROUPS, specs);
    mix->add = call_make(mix->number % 3 ? ADD : ACCUMULATE, GROUPS, specs);
    if (mix->number % 2)
        call_make_scratch(&mix->add);
    call_upload(&mix->select);
    call_upload(&mix->add);
    for (int g = 0; g < GROUPS; g++) {
        watch(mix, "select", &mix->select.groups[g].to);
        watch(mix, "index add", &mix->add.groups[g].to);
    }
}

static void make_addmm(struct mix *mix)
{
    mix->product = product_make(random_product());
    product_upload(&mix->product);
    watch(mix, "addmm", &mix->product.out);
}

static void make_vpq(struct mix *mix)
{
    const struct corpus *corpus = mix->corpus;
    struct vpq_case spec = corpus->q.spec;
    spec.input_on_host = mix->number % 4 == 1;
    spec.output_on_host = mix->number % 4 == 2;
    mix->query_values = draw_rows(&corpus->q, search.queries);
    mix->queries = vectors_make(&spec, mix->query_values, search.queries);
    mix->x = vectors_make(&spec, corpus->values, spec.rows);
    mix->given_codes = input_make(RAFTER_UINT8, corpus->codes, spec.rows, corpus->q.row_bytes,
                                  ROW_MAJOR, spec.input_on_host);
    mix->codes = output_make(&spec, RAFTER_UINT8, spec.rows, corpus->q.row_bytes);
    mix->decoded = output_make(&spec, RAFTER_FLOAT32, spec.rows, spec.dim);
    watch(mix, "encode", &mix->codes);
    watch(mix, "decode", &mix->decoded);
    for (int i = 0; i < QUANTISERS; i++) {
        mix->scores[i] = output_make(&spec, RAFTER_FLOAT32, search.queries, search.k);
        mix->ids[i] = output_make(&spec, RAFTER_INT64, search.queries, search.k);
        watch(mix, "search", &mix->scores[i]);
        watch(mix, "search", &mix->ids[i]);
    }
}

static void make_nufft(struct mix *mix)
{
    struct nufft_case spec = case_of_kind(mix->number * 5 % KINDS);
    spec.batch = 2;
    spec.own_scratch = mix->number % 4 == 3;
    mix->transform = transform_make(spec);
    mix->coordinates = coordinates_make(&mix->transform);
    mix->trial = trial_make(&mix->transform, mix->number % 3 == 2);
    mix->execution = execution_make(&mix->transform, &mix->trial);
    mix->allowed_error = allowed_error(&mix->transform);
    /* While any plan lives, a GPU's pool keeps memory that the others have freed. */
    rafter_nufft_destroy(mix->transform.plan);
    mix->transform.plan = NULL;
    watch(mix, "nufft", &mix->execution.out);
}

/* Where the first element of a contiguous output was found. */
static void *found_in(const struct mix *mix, const struct array *array)
{
    const struct output *out = mix->outputs;
    while (out->array != array)
        out++;
    return out->found + array_offset(array, 0);
}

static void check_first_run(struct mix *mix)
{
    const struct corpus *corpus = mix->corpus;
    call_check(&mix->select);
    call_check(&mix->add);
    product_check(&mix->product);
    name_vpq_case(&corpus->q.spec);
    check_same_rows("codes", found_in(mix, &mix->codes), corpus->codes, corpus->added,
                    corpus->q.row_bytes);
    check_codes(&corpus->q, corpus->values, corpus->codes, corpus->added);
    check_decoded(&corpus->q, corpus->codes, found_in(mix, &mix->decoded), corpus->added);
    for (int i = 0; i < QUANTISERS; i++)
        check_results(
            corpus, search, mix->query_values,
            &(struct results){found_in(mix, &mix->scores[i]), found_in(mix, &mix->ids[i])});
}

struct mix *mix_make(const struct corpus *corpus, int number)
{
    struct mix *mix = zeroed(1, sizeof *mix);
    mix->number = number;
    mix->corpus = corpus;
    make_index(mix);
    make_addmm(mix);
    make_vpq(mix);
    make_nufft(mix);
    assert_done(run_calls(mix, test_queue));
    if (kernels_run())
        check_first_run(mix);
    for (int i = 0; i < mix->output_count; i++)
        mix->outputs[i].right = array_download(mix->outputs[i].array);
    return mix;
}

void mix_free(struct mix *mix)
{
    for (int i = 0; i < mix->output_count; i++) {
        free(mix->outputs[i].wiped);
        free(mix->outputs[i].right);
        free(mix->outputs[i].found);
    }
    call_free(&mix->select);
    call_free(&mix->add);
    product_free(&mix->product);
    free(mix->query_values);
    struct array *arrays[] = {&mix->x,           &mix->given_codes, &mix->queries,
                              &mix->codes,       &mix->decoded,     &mix->scores[SHARED],
                              &mix->scores[OWN], &mix->ids[SHARED], &mix->ids[OWN]};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        array_free(arrays[i]);
    free(execution_take(&mix->execution));
    trial_free(&mix->trial);
    coordinates_free(&mix->coordinates);
    transform_free(&mix->transform);
    free(mix);
}
