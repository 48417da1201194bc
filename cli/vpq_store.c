#include "progress.h"
#include "vpq.h"

#include <sys/stat.h>

const char *const metric_names[3] = {[RAFTER_METRIC_L2] = "l2",
                                     [RAFTER_METRIC_INNER_PRODUCT] = "inner_product",
                                     [RAFTER_METRIC_COSINE] = "cosine"};

int store_load(struct store *store, const char *device, const char *path)
{
    TRY(device_open_capable(device, VPQ_CAPABILITY, &store->device));
    progress_begin("loading", 0);
    TRY(checked(rafter_vpq_load(store->device.queue, path, &store->vpq)));
    progress_end();
    return store_describe(store);
}

int store_describe(struct store *store)
{
    store->info.struct_size = sizeof store->info;
    return checked(rafter_vpq_describe(store->vpq, &store->info));
}

void store_close(struct store *store)
{
    rafter_vpq_destroy(store->vpq);
    rafter_queue_destroy(store->device.queue);
}

int store_read(const struct store *store, int64_t first, int64_t count, void *codes)
{
    const rafter_array view = host_matrix(codes, RAFTER_UINT8, count, store->info.row_bytes);
    const rafter_vpq_read_args args = {sizeof args, .codes = &view, .first = first};
    return checked(rafter_vpq_read(store->device.queue, store->vpq, &args));
}

int store_encode(const struct store *store, float *values, int64_t count, void *codes)
{
    const rafter_array from = host_matrix(values, RAFTER_FLOAT32, count, store->info.dim);
    const rafter_array to = host_matrix(codes, RAFTER_UINT8, count, store->info.row_bytes);
    const rafter_vpq_encode_args args = {sizeof args, &from, .codes = &to};
    return checked(rafter_vpq_encode(store->device.queue, store->vpq, &args));
}

int store_decode(const struct store *store, void *codes, int64_t count, float *values)
{
    const rafter_array from = host_matrix(codes, RAFTER_UINT8, count, store->info.row_bytes);
    const rafter_array to = host_matrix(values, RAFTER_FLOAT32, count, store->info.dim);
    const rafter_vpq_decode_args args = {sizeof args, &from, &to};
    return checked(rafter_vpq_decode(store->device.queue, store->vpq, &args));
}

int64_t file_bytes(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}
