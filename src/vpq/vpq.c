/* The public calls that encode, decode and add: they check, then hand over. */
#include "core/arith.h"
#include "core/error.h"
#include "core/overlap.h"
#include "core/version.h"
#include "vpq/check.h"
#include "vpq/object.h"
#include "vpq/transfer.h"

#include <stdlib.h>

static rafter_status check_apart(const char *in_name, const rafter_array *in, const char *out_name,
                                 const rafter_array *out, rafter_array scratch)
{
    const struct array_list lists[] = {{in_name, in, ONE_ARRAY, false},
                                       {out_name, out, ONE_ARRAY, true},
                                       {"scratch", &scratch, ONE_ARRAY, true}};
    return check_overlap(lists, COUNT_OF(lists));
}

static rafter_status check_encode(const rafter_queue *queue, const rafter_vpq *vpq, bool planned,
                                  const rafter_vpq_encode_args *args, rafter_vpq_encode_args *own)
{
    TRY(vpq_check_queue(queue, vpq));
    TRY(READ_ARGS(own, args, scratch_bytes));
    TRY(vpq_check_vectors(vpq->device, "x", planned ? ARRAY_PLANNED : ARRAY_READ, own->x,
                          vpq->model.dim));
    return vpq_check_array(vpq->device, own->codes,
                           vpq_codes_rule(planned ? ARRAY_PLANNED : ARRAY_WRITTEN, own->x->shape[0],
                                          vpq_row_bytes(&vpq->model)));
}

rafter_status rafter_vpq_encode(const rafter_queue *queue, const rafter_vpq *vpq,
                                const rafter_vpq_encode_args *args)
{
    rafter_vpq_encode_args own;
    TRY(rafter_queue_check(queue));
    TRY(check_encode(queue, vpq, false, args, &own));
    if (own.x->shape[0] == 0)
        return RAFTER_OK;
    TRY(check_apart("x", own.x, "codes", own.codes, scratch_view(own.scratch, own.scratch_bytes)));
    const rafter_array codes = vpq_output(own.codes);
    return vpq->backend->encode(queue, vpq->state, own.x, &codes, own.scratch, own.scratch_bytes);
}

rafter_status rafter_vpq_encode_scratch(const rafter_queue *queue, const rafter_vpq *vpq,
                                        const rafter_vpq_encode_args *args, size_t *bytes)
{
    REQUIRE(bytes);
    rafter_vpq_encode_args own;
    TRY(check_encode(queue, vpq, true, args, &own));
    const rafter_array codes = vpq_output(own.codes);
    const int64_t needed =
        own.x->shape[0] == 0 ? 0 : vpq->backend->encode_scratch(queue, vpq->state, own.x, &codes);
    *bytes = scratch_request((size_t)needed);
    return RAFTER_OK;
}

rafter_status rafter_vpq_decode(const rafter_queue *queue, const rafter_vpq *vpq,
                                const rafter_vpq_decode_args *args)
{
    rafter_vpq_decode_args own;
    TRY(rafter_queue_check(queue));
    TRY(vpq_check_queue(queue, vpq));
    TRY(READ_ARGS(&own, args, out));
    TRY(vpq_check_array(vpq->device, own.codes,
                        vpq_codes_rule(ARRAY_READ, ANY_LENGTH, vpq_row_bytes(&vpq->model))));
    const int64_t n = own.codes->shape[0];
    const struct array_rule out_rule = {"out", ARRAY_WRITTEN,      RAFTER_FLOAT32, "[n, dim]",
                                        2,     {n, vpq->model.dim}};
    TRY(vpq_check_array(vpq->device, own.out, out_rule));
    if (n == 0)
        return RAFTER_OK;
    TRY(check_apart("codes", own.codes, "out", own.out, scratch_view(NULL, 0)));
    const rafter_array out = vpq_output(own.out);
    return vpq->backend->decode(queue, vpq->state, own.codes, &out);
}

static rafter_status check_add(const rafter_vpq *vpq, const rafter_vpq_add_args *args, int64_t *n)
{
    TRY(vpq_check_either("x", args->x, "codes", args->codes));
    if (args->x)
        TRY(vpq_check_vectors(vpq->device, "x", ARRAY_READ, args->x, vpq->model.dim));
    else
        TRY(vpq_check_array(vpq->device, args->codes,
                            vpq_codes_rule(ARRAY_READ, ANY_LENGTH, vpq_row_bytes(&vpq->model))));
    *n = (args->x ? args->x : args->codes)->shape[0];
    if (!args->ids)
        return RAFTER_OK;
    return vpq_check_array(vpq->device, args->ids,
                           (struct array_rule){"ids", ARRAY_READ, RAFTER_INT64, "[n]", 1, {*n}});
}

static rafter_status append(const rafter_queue *queue, const rafter_vpq *vpq,
                            const rafter_vpq_add_args *args, int64_t n, struct vpq_rows *rows)
{
    TRY(vpq_rows_reserve(rows, n, args->ids != NULL));
    const rafter_array tail =
        rafter_array_view(rows->codes + rows->count * rows->words, RAFTER_CPU, RAFTER_UINT8, 2,
                          (int64_t[]){n, vpq_row_bytes(&vpq->model)});
    if (args->ids)
        TRY(vpq_fetch(queue, args->ids, rows->ids + rows->count));
    if (args->x)
        TRY(vpq->backend->encode(queue, vpq->state, args->x, &tail, NULL, 0));
    else
        TRY(vpq_fetch(queue, args->codes, tail.data));
    return vpq_rows_commit(rows, &vpq->model, n, args->ids != NULL);
}

rafter_status rafter_vpq_add(const rafter_queue *queue, rafter_vpq *vpq,
                             const rafter_vpq_add_args *args)
{
    rafter_vpq_add_args own;
    int64_t n = 0;
    TRY(rafter_queue_check(queue));
    TRY(vpq_check_queue(queue, vpq));
    TRY(READ_ARGS(&own, args, ids));
    TRY(check_add(vpq, &own, &n));
    if (n == 0)
        return RAFTER_OK;
    struct vpq_rows *rows = vpq_lock_to_add(vpq);
    const bool had_ids = rows->ids != NULL;
    const rafter_status status = append(queue, vpq, &own, n, rows);
    if (status != RAFTER_OK && !had_ids) {
        free(rows->ids);
        rows->ids = NULL;
    }
    vpq_unlock(vpq);
    return status;
}
