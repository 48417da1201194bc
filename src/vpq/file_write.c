/* Writing a .vpq file. */
#include "vpq/checksum.h"
#include "vpq/file.h"
#include "vpq/file_io.h"
#include "vpq/file_layout.h"

#include <string.h>

struct contents {
    struct file_header header;
    struct file_entry table[KNOWN_SECTIONS];
    const void *data[KNOWN_SECTIONS];
};

static const char zeros[FILE_ALIGNMENT];

static uint32_t padded_checksum(const void *data, int64_t offset, int64_t bytes)
{
    const uint32_t checksum = vpq_checksum(0, data, (size_t)bytes);
    return vpq_checksum(checksum, zeros, (size_t)padding_after(offset + bytes));
}

static void write_padded(struct output *output, const void *data, int64_t offset, int64_t bytes)
{
    output_bytes(output, data, bytes);
    output_bytes(output, zeros, padding_after(offset + bytes));
}

/* Ids that are all positions are left out, so the bytes do not depend on how rows were added. */
static bool has_own_ids(const struct vpq_rows *rows)
{
    for (int64_t row = 0; rows->ids && row < rows->count; row++)
        if (rows->ids[row] != row)
            return true;
    return false;
}

static void lay_out(struct contents *contents, const struct vpq_model *model,
                    const struct vpq_rows *rows)
{
    struct file_header *header = &contents->header;
    memcpy(header->magic, FILE_MAGIC, sizeof header->magic);
    header->version = FILE_VERSION;
    header->sections = has_own_ids(rows) ? KNOWN_SECTIONS : SECTION_IDS;
    int64_t offset = first_section_offset(header);
    for (enum section section = SECTION_SHAPE; section < header->sections; section++) {
        struct file_entry *entry = &contents->table[section];
        const int64_t bytes = section_bytes(section, model, rows->count);
        memcpy(entry->name, section_name(section), sizeof entry->name);
        entry->offset = (uint64_t)offset;
        entry->bytes = (uint64_t)bytes;
        entry->checksum = padded_checksum(contents->data[section], offset, bytes);
        offset = round_up(offset + bytes, FILE_ALIGNMENT);
    }
    header->file_bytes = (uint64_t)offset;
    header->table_checksum = padded_checksum(contents->table, sizeof *header, table_bytes(header));
    header->checksum = vpq_checksum(0, header, offsetof(struct file_header, checksum));
}

static void write_contents(struct output *output, const void *context)
{
    const struct contents *contents = context;
    const struct file_header *header = &contents->header;
    output_bytes(output, header, sizeof *header);
    write_padded(output, contents->table, sizeof *header, table_bytes(header));
    for (uint32_t i = 0; i < header->sections; i++)
        write_padded(output, contents->data[i], (int64_t)contents->table[i].offset,
                     (int64_t)contents->table[i].bytes);
}

rafter_status vpq_file_write(const char *path, const struct vpq_model *model,
                             const struct vpq_rows *rows)
{
    const struct file_shape shape = {
        .dim = (uint32_t)model->dim,
        .pq_dim = (uint32_t)model->pq_dim,
        .pq_bits = (uint32_t)model->pq_bits,
        .n_centers = (uint32_t)model->n_centers,
        .metric = model->metric,
        .shared = model->shared,
        .rows = (uint64_t)rows->count,
    };
    struct contents contents = {
        .data = {&shape, model->centers, model->codebooks, rows->codes, rows->ids},
    };
    lay_out(&contents, model, rows);
    return file_replace(path, write_contents, &contents);
}
