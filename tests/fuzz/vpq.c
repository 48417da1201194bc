/* .vpq files. An input that starts as one does is a file, whose checksums are put right so that the
 * fields behind them are reached. Any other is a shape and its values, which the library saves:
 * few changes to a file keep all its sizes in agreement. */
#include "vpq_checks.h"

#include "../../src/vpq/checksum.h"

enum {
    FIRST_BYTE = 0x89,
    FIELD_BYTES = 224, /* The header, the table and the shape, as the library writes them. */
    RECIPE_BYTES = 6
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

/* Most of a file is values, so most changes are aimed at one of the fields before them. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    if (size < FIELD_BYTES || size > most || data[0] != FIRST_BYTE || seed % 4 == 0)
        return LLVMFuzzerMutate(data, size, most);
    const size_t width = seed & 4 ? 8 : 4;
    LLVMFuzzerMutate(data + seed / 8 % (FIELD_BYTES / width) * width, width, width);
    return size;
}

static void seal(struct bytes file, char *checksum, uint64_t offset, uint64_t bytes)
{
    if (offset > file.count || bytes > file.count - offset)
        return;
    const uint64_t end = (offset + bytes + 63) / 64 * 64;
    if (end <= file.count)
        memcpy(checksum, &(uint32_t){vpq_checksum(0, file.data + offset, end - offset)}, 4);
}

static void repair_checksums(struct bytes file)
{
    if (file.count < 32)
        return;
    const uint64_t sections = number_at(file.data + 12, 4);
    for (uint64_t i = 0; i < sections && 64 + 32 * i <= file.count; i++) {
        char *entry = file.data + 32 + 32 * i;
        seal(file, entry + 28, number_at(entry + 8, 8), number_at(entry + 16, 8));
    }
    seal(file, file.data + 24, 32, 32 * sections);
    memcpy(file.data + 28, &(uint32_t){vpq_checksum(0, file.data, 28)}, 4);
}

/* Repeats the source, from a place that moves on. */
static void fill(void *to, int64_t bytes, const uint8_t *source, size_t size, size_t *place)
{
    for (int64_t i = 0; i < bytes; i++)
        ((uint8_t *)to)[i] = source[(*place)++ % size];
}

static struct contents follow_recipe(const uint8_t *data, size_t size)
{
    rafter_vpq_info info = {.dim = 1 + data[0] % 48,
                            .pq_bits = 4 + data[2] % 5,
                            .n_centers = 1 + data[3] % 80,
                            .rows = data[4],
                            .metric = (rafter_metric)(data[5] / 4 % 3),
                            .shared_codebook = data[5] & 1,
                            .has_ids = data[5] & 2};
    info.pq_dim = 1 + data[1] % info.dim;
    info.pq_len = (info.dim + info.pq_dim - 1) / info.pq_dim;
    info.row_bytes = 4 + (info.pq_dim * info.pq_bits + 31) / 32 * 4;
    const struct contents all = allocate(info);
    size_t place = 0;
    data += RECIPE_BYTES;
    size -= RECIPE_BYTES;
    fill(all.centers, 4 * info.n_centers * info.dim, data, size, &place);
    fill(all.codebooks, 4 * codebook_values(&info), data, size, &place);
    fill(all.codes, info.rows * info.row_bytes, data, size, &place);
    fill(all.ids, 8 * info.rows, data, size, &place);
    for (int64_t row = 0; row < info.rows; row++) {
        const uint32_t label = (uint32_t)(data[place++ % size] % info.n_centers);
        memcpy(all.codes + row * info.row_bytes, &label, sizeof label);
    }
    return all;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!queue)
        EXPECT_OK(rafter_queue_create(RAFTER_CPU, NULL, &queue));
    const bool is_file = size <= RECIPE_BYTES || data[0] == FIRST_BYTE;
    struct bytes file = {0};
    if (is_file) {
        file = copy_bytes(data, size);
        repair_checksums(file);
        write_file("a.vpq", file.data, file.count);
    } else {
        const struct contents all = follow_recipe(data, size);
        const bool valid = save(&all, "a.vpq");
        release(&all);
        if (!valid)
            return 0;
        file = read_file("a.vpq");
    }
    rafter_vpq *vpq = NULL;
    const rafter_status status = rafter_vpq_load(queue, "a.vpq", &vpq);
    if (status == RAFTER_OK) {
        check_loaded(vpq);
        EXPECT(is_file || file_holds("saved.vpq", file));
    } else {
        EXPECT(is_file && !vpq && status == RAFTER_ERROR_FORMAT);
        EXPECT(strstr(rafter_last_error(), "cannot read a.vpq: it"));
    }
    rafter_vpq_destroy(vpq);
    free(file.data);
    return 0;
}
