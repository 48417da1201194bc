/* The public calls that copy a quantiser and its rows in or out, as arrays or as files. */
#include "core/arith.h"
#include "core/array.h"
#include "core/error.h"
#include "core/overlap.h"
#include "core/version.h"
#include "vpq/check.h"
#include "vpq/file.h"
#include "vpq/object.h"
#include "vpq/transfer.h"

#include <inttypes.h>

static struct array_rule centers_rule(enum array_use use, int64_t n_centers, int64_t dim)
{
    return (struct array_rule){"centers",          use, RAFTER_FLOAT32,
                               "[n_centers, dim]", 2,   {n_centers, dim}};
}

static struct array_rule codebooks_rule(enum array_use use, bool shared, int64_t pq_dim,
                                        int64_t codewords, int64_t pq_len)
{
    if (shared)
        return (struct array_rule){"codebooks",           use, RAFTER_FLOAT32,
                                   "[2^pq_bits, pq_len]", 2,   {codewords, pq_len}};
    return (struct array_rule){"codebooks",
                               use,
                               RAFTER_FLOAT32,
                               "[pq_dim, 2^pq_bits, pq_len]",
                               3,
                               {pq_dim, codewords, pq_len}};
}

static rafter_status describe_given(int device, const rafter_vpq_create_args *args,
                                    struct vpq_model *model)
{
    const rafter_array *books = args->codebooks;
    const bool shared = books && books->rank == 2;
    TRY(vpq_check_array(device, args->centers, centers_rule(ARRAY_READ, ANY_LENGTH, ANY_LENGTH)));
    if (!books)
        return REFUSE("codebooks is NULL");
    TRY(vpq_check_array(device, books,
                        codebooks_rule(ARRAY_READ, shared, ANY_LENGTH, ANY_LENGTH, ANY_LENGTH)));
    const int64_t dim = args->centers->shape[1];
    const int64_t codewords = books->shape[books->rank - 2];
    const int64_t pq_len = books->shape[books->rank - 1];
    const int pq_bits = bits_below(codewords);
    if (pq_bits < VPQ_MIN_BITS || pq_bits > VPQ_MAX_BITS || codewords != (int64_t)1 << pq_bits)
        return REFUSE("codebooks has shape %s, with %" PRId64 " codewords, but there must be "
                      "2^pq_bits, with pq_bits from %d to %d",
                      shape_text(books).chars, codewords, VPQ_MIN_BITS, VPQ_MAX_BITS);
    const int64_t implied = shared ? ceil_div(dim, max64(pq_len, 1)) : books->shape[0];
    *model = (struct vpq_model){.dim = dim,
                                .pq_dim = args->pq_dim ? args->pq_dim : implied,
                                .pq_bits = pq_bits,
                                .n_centers = args->centers->shape[0],
                                .metric = args->metric,
                                .shared = shared};
    TRY(vpq_model_check(model));
    return vpq_check_array(
        device, books, codebooks_rule(ARRAY_READ, shared, model->pq_dim, codewords, model->pq_len));
}

static rafter_status fill_model(const rafter_queue *queue, const rafter_vpq_create_args *args,
                                struct vpq_model *model)
{
    TRY(vpq_model_alloc(model));
    TRY(vpq_fetch(queue, args->centers, model->centers));
    TRY(vpq_fetch(queue, args->codebooks, model->codebooks));
    return vpq_model_finish(model);
}

rafter_status rafter_vpq_create(const rafter_queue *queue, const rafter_vpq_create_args *args,
                                rafter_vpq **vpq)
{
    REQUIRE(vpq);
    *vpq = NULL;
    rafter_vpq_create_args own;
    struct vpq_model model;
    TRY(rafter_queue_check(queue));
    TRY(READ_ARGS(&own, args, pq_dim));
    TRY(describe_given(queue->device, &own, &model));
    const rafter_status status = fill_model(queue, &own, &model);
    if (status == RAFTER_OK)
        return vpq_open(queue, &model, NULL, vpq);
    vpq_model_free(&model);
    return status;
}

rafter_status rafter_vpq_describe(const rafter_vpq *vpq, rafter_vpq_info *info)
{
    REQUIRE(vpq);
    REQUIRE(info);
    const struct vpq_model *model = &vpq->model;
    const rafter_vpq_info own = {.dim = model->dim,
                                 .pq_dim = model->pq_dim,
                                 .pq_bits = model->pq_bits,
                                 .pq_len = model->pq_len,
                                 .n_centers = model->n_centers,
                                 .row_bytes = vpq_row_bytes(model),
                                 .rows = vpq->store->count,
                                 .metric = model->metric,
                                 .shared_codebook = model->shared,
                                 .has_ids = vpq->store->has_ids,
                                 .device = vpq->device};
    return struct_write(info, SIZE_THROUGH(rafter_vpq_info, device), &own, sizeof own);
}

static int64_t rows_wanted(const rafter_vpq_read_args *args)
{
    return args->codes ? args->codes->shape[0] : args->ids ? args->ids->shape[0] : 0;
}

static rafter_status check_read(const rafter_vpq *vpq, const rafter_vpq_read_args *args)
{
    const struct vpq_model *model = &vpq->model;
    const struct array_rule rules[] = {
        centers_rule(ARRAY_WRITTEN, model->n_centers, model->dim),
        codebooks_rule(ARRAY_WRITTEN, model->shared, model->pq_dim, vpq_codewords(model),
                       model->pq_len),
        vpq_codes_rule(ARRAY_WRITTEN, ANY_LENGTH, vpq_row_bytes(model)),
        {"ids", ARRAY_WRITTEN, RAFTER_INT64, "[n]", 1, {rows_wanted(args)}}};
    const rafter_array *arrays[] = {args->centers, args->codebooks, args->codes, args->ids};
    struct array_list lists[COUNT_OF(arrays)];
    for (int i = 0; i < COUNT_OF(arrays); i++) {
        if (arrays[i])
            TRY(vpq_check_array(vpq->device, arrays[i], rules[i]));
        lists[i] = (struct array_list){rules[i].name, arrays[i], arrays[i] ? ONE_ARRAY : 0, true};
    }
    /* Rows are never taken away, so these will still be there under the lock. */
    const int64_t count = vpq->store->count;
    if (args->first < 0 || args->first > count - rows_wanted(args))
        return REFUSE("first is %" PRId64 " and %" PRId64 " rows are asked for, but they must lie "
                      "within the %" PRId64 " that were added",
                      args->first, rows_wanted(args), count);
    return check_overlap(lists, COUNT_OF(lists));
}

static rafter_status deliver_positions(const rafter_queue *queue, const rafter_array *ids,
                                       int64_t first)
{
    int64_t positions[4096];
    for (int64_t done = 0; done < ids->shape[0]; done += COUNT_OF(positions)) {
        const int64_t count = min64(COUNT_OF(positions), ids->shape[0] - done);
        const rafter_array part = array_slice(ids, done, count);
        for (int64_t i = 0; i < count; i++)
            positions[i] = first + done + i;
        TRY(vpq_deliver(queue, &part, positions));
    }
    return RAFTER_OK;
}

static rafter_status deliver_rows(const rafter_queue *queue, const struct vpq_rows *rows,
                                  const rafter_vpq_read_args *args)
{
    if (args->codes)
        TRY(vpq_deliver(queue, args->codes, rows->codes + args->first * rows->words));
    if (!args->ids)
        return RAFTER_OK;
    return rows->ids ? vpq_deliver(queue, args->ids, rows->ids + args->first)
                     : deliver_positions(queue, args->ids, args->first);
}

rafter_status rafter_vpq_read(const rafter_queue *queue, const rafter_vpq *vpq,
                              const rafter_vpq_read_args *args)
{
    rafter_vpq_read_args own;
    TRY(rafter_queue_check(queue));
    TRY(vpq_check_queue(queue, vpq));
    TRY(READ_ARGS(&own, args, first));
    TRY(check_read(vpq, &own));
    if (own.centers)
        TRY(vpq_deliver(queue, own.centers, vpq->model.centers));
    if (own.codebooks)
        TRY(vpq_deliver(queue, own.codebooks, vpq->model.codebooks));
    if (rows_wanted(&own) == 0)
        return RAFTER_OK;
    const rafter_status status = deliver_rows(queue, vpq_lock_to_read(vpq), &own);
    vpq_unlock(vpq);
    return status;
}

rafter_status rafter_vpq_save(const rafter_vpq *vpq, const char *path)
{
    REQUIRE(vpq);
    REQUIRE(path);
    const rafter_status status = vpq_file_write(path, &vpq->model, vpq_lock_to_read(vpq));
    vpq_unlock(vpq);
    return status;
}

rafter_status rafter_vpq_load(const rafter_queue *queue, const char *path, rafter_vpq **vpq)
{
    REQUIRE(vpq);
    *vpq = NULL;
    REQUIRE(path);
    struct vpq_model model = {0};
    struct vpq_rows rows = {0};
    TRY(rafter_queue_check(queue));
    TRY(vpq_file_read(path, &model, &rows));
    return vpq_open(queue, &model, &rows, vpq);
}

rafter_status rafter_vpq_export_faiss(const rafter_vpq *vpq, const char *path)
{
    REQUIRE(vpq);
    REQUIRE(path);
    const rafter_status status = vpq_faiss_write(path, &vpq->model, vpq_lock_to_read(vpq));
    vpq_unlock(vpq);
    return status;
}
